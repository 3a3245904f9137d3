//! Token masks and top-k, which a card applies itself so that a row of logits need not leave it.

use std::cmp::Ordering;

use crate::Token;

/// A logit and its token.
pub type Candidate = (f32, Token);

/// Which candidates are wanted of each row: the likeliest allowed tokens, in order, with ties to the lower id.
///
/// A row with too few allowed tokens is filled with logits of minus infinity. One that has a logit which is not a
/// finite number is all NaNs.
pub struct Shortlist {
    pub(crate) len: usize,
    pub(crate) tokens: usize,
    pub(crate) masks: Vec<u32>,
    mask_starts: Vec<Option<usize>>,
}

impl Shortlist {
    /// The most that a card takes.
    pub const LONGEST: usize = 256;

    /// `len` candidates from the first `tokens` logits; any others belong to padding.
    pub fn new(len: usize, tokens: usize) -> Self {
        assert!((1..=tokens).contains(&len));
        Self { len, tokens, masks: Vec::new(), mask_starts: Vec::new() }
    }

    /// Token `32 w + b` is allowed in this row of logits if bit `b` of word `w` is set.
    pub fn set_mask(&mut self, row: usize, mask: &[u32]) {
        self.mask_starts.resize(self.mask_starts.len().max(row + 1), None);
        self.mask_starts[row] = Some(self.masks.len());
        self.masks.extend(&mask[..self.tokens.div_ceil(32)]);
    }

    pub(crate) fn mask_start(&self, row: usize) -> Option<usize> {
        self.mask_starts.get(row).copied().flatten()
    }

    /// Adds a row's candidates to `out`. It sorts no vocabulary: once a few are in hand, nearly every chunk falls
    /// below the worst of them.
    pub fn select(&self, row: usize, logits: &[f32], out: &mut Vec<Candidate>) {
        let (logits, start, end) = (&logits[..self.tokens], out.len(), out.len() + self.len);
        // One pass without an early exit vectorizes.
        if logits.iter().fold(false, |bad, logit| bad | !logit.is_finite()) {
            return out.resize(end, (f32::NAN, 0));
        }
        let (mask_start, mut floor) = (self.mask_start(row), f32::NEG_INFINITY);
        for (word, chunk) in logits.chunks(32).enumerate() {
            if chunk.iter().fold(false, |any, &logit| any | (logit > floor)) {
                let allowed = mask_start.map_or(u32::MAX, |start| self.masks[start + word]);
                let candidates = chunk.iter().copied().zip(32 * word as Token..);
                out.extend(
                    candidates.filter(|&(logit, token)| logit > floor && allowed >> (token % 32) & 1 == 1),
                );
                if out.len() >= end + self.len {
                    floor = out[start..].select_nth_unstable_by(self.len - 1, likeliest_first).1.0;
                    out.truncate(end);
                }
            }
        }
        out[start..].sort_unstable_by(likeliest_first);
        out.resize(end, (f32::NEG_INFINITY, 0));
    }
}

pub fn likeliest_first(a: &Candidate, b: &Candidate) -> Ordering {
    b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_candidates_are_the_start_of_the_sorted_allowed_tokens() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..300 {
            let logits: Vec<_> = (0..400).map(|_| f32::from(rng.i8(..))).collect();
            let mask: Vec<_> = (0..13).map(|_| rng.u32(..) & rng.u32(..)).collect();
            let mut shortlist = Shortlist::new(rng.usize(1..=120), rng.usize(120..=400));
            shortlist.set_mask(1, &mask);
            for row in 0..3 {
                let mut expected: Vec<Candidate> =
                    logits[..shortlist.tokens].iter().copied().zip(0..).collect();
                expected.retain(|&(_, token)| row != 1 || mask[token as usize / 32] & 1 << (token % 32) != 0);
                expected.sort_by(|a, b| b.0.total_cmp(&a.0));
                expected.resize(shortlist.len, (f32::NEG_INFINITY, 0));
                let mut found = vec![(0.0, 0)];
                shortlist.select(row, &logits, &mut found);
                assert_eq!(found[1..], expected);
            }
        }
    }
}
