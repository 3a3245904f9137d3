//! From logits to a token, by a draw that depends only on its key.

use throwback_models::Token;
use throwback_models::shortlist::{Candidate, Shortlist, likeliest_first};

use crate::{Error, Request, Sampling};

/// A token this far below the likeliest is drawn less than once in a million times.
const NEGLIGIBLE_LOGITS: f64 = 14.0;
/// One this far below the cut of min-p is never drawn, and adds next to nothing to the mass that top-p divides.
const LOGITS_PAST_MIN_P: f64 = 2.0;

/// The source of one request's random numbers.
pub(crate) struct Draws([u8; 32]);

impl Draws {
    pub fn new(request: &Request) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&request.sampling.seed.to_le_bytes()).update(&request.round.to_le_bytes());
        Self(hasher.update(request.id.as_bytes()).finalize().into())
    }

    /// Uniform in `[0, 1)`. `position` counts from the start of the answer.
    pub fn get(&self, sample: u32, position: usize) -> f64 {
        let hash = blake3::keyed_hash(&self.0, &(u64::from(sample) << 32 | position as u64).to_le_bytes());
        (u64::from_le_bytes(hash.as_bytes().as_chunks().0[0]) >> 11) as f64 / (1u64 << 53) as f64
    }
}

impl Sampling {
    /// Says which setting is out of range, if one is.
    pub fn check(&self) -> Result<(), Error> {
        let ranges = [
            ("temperature", self.temperature, f64::MAX, "0 or more"),
            ("top-p", self.top_p, 1.0, "from 0 to 1"),
            ("min-p", self.min_p, 1.0, "from 0 to 1"),
        ];
        match ranges.into_iter().find(|(_, value, highest, _)| !(0.0..=*highest).contains(value)) {
            Some((name, value, _, range)) => {
                Err(Error::Setting(format!("{name} is {value}, and must be {range}")))
            }
            None => Ok(()),
        }
    }

    /// How many of `tokens` the first cut keeps, unless that is all of them.
    pub(crate) fn cut(&self, tokens: usize) -> Option<usize> {
        Some(if self.temperature == 0.0 { 1 } else { self.top_k }).filter(|len| (1..tokens).contains(len))
    }
}

/// What the model gave for one row.
#[derive(Clone, Copy)]
pub(crate) enum Scores<'a> {
    /// A logit for each token.
    All(&'a [f32]),
    /// In order, and at least as many as the cut keeps.
    Likeliest(&'a [Candidate]),
}

impl<'a> Scores<'a> {
    pub fn log_softmax(self) -> impl Fn(Token) -> f32 + 'a {
        let Self::All(logits) = self else { unreachable!("such a row asks for all its logits") };
        let highest = logits.iter().copied().fold(f32::MIN, f32::max);
        let total: f64 = logits.iter().map(|logit| f64::from(logit - highest).exp()).sum();
        move |token| logits[token as usize] - highest - total.ln() as f32
    }
}

/// What is left of one row of logits after the cuts. It is made once, and serves every sample on that row.
#[derive(Default)]
pub(crate) struct Distribution {
    candidates: Vec<Candidate>,
    cumulative: Vec<f64>,
    /// The whole row in order, for [`Self::set_among`].
    ranked: Vec<Candidate>,
}

impl Distribution {
    pub fn set(&mut self, scores: Scores, sampling: &Sampling) -> Result<(), Error> {
        self.candidates.clear();
        let mut is_sorted = true;
        match scores {
            Scores::Likeliest(sorted) => {
                self.candidates.extend(&sorted[..sampling.cut(sorted.len()).unwrap_or(sorted.len())])
            }
            Scores::All(logits) => match sampling.cut(logits.len()) {
                Some(len) => Shortlist::new(len, logits.len()).select(0, logits, &mut self.candidates),
                None => {
                    self.candidates.extend(logits.iter().copied().zip(0..));
                    is_sorted = false;
                }
            },
        }
        if self.candidates.iter().any(|(logit, _)| !logit.is_finite()) {
            return Err(Error::BadLogits);
        }
        self.weigh(is_sorted, sampling);
        Ok(())
    }

    pub fn rank(&mut self, logits: &[f32]) -> Result<(), Error> {
        if logits.iter().any(|logit| !logit.is_finite()) {
            return Err(Error::BadLogits);
        }
        self.ranked.clear();
        self.ranked.extend(logits.iter().copied().zip(0..));
        self.ranked.sort_unstable_by(likeliest_first);
        Ok(())
    }

    /// As [`Self::set`], as if the row that was ranked had only the allowed tokens. `false` if there is none.
    ///
    /// The mask is worked out from the likeliest token down, and only as far as it matters.
    pub fn set_among(&mut self, allows: impl Fn(Token) -> bool, sampling: &Sampling) -> bool {
        let Some(first) = self.ranked.iter().position(|&(_, token)| allows(token)) else { return false };
        let depth =
            (NEGLIGIBLE_LOGITS * sampling.temperature.max(1.0)).min(LOGITS_PAST_MIN_P - sampling.min_p.ln());
        let floor = self.ranked[first].0 - depth as f32;
        let possible = self.ranked[first..].iter().take_while(|(logit, _)| *logit >= floor);
        let len = sampling.cut(self.ranked.len()).unwrap_or(usize::MAX);
        self.candidates.clear();
        self.candidates.extend(possible.filter(|(_, token)| allows(*token)).take(len));
        self.weigh(true, sampling);
        true
    }

    fn weigh(&mut self, is_sorted: bool, sampling: &Sampling) {
        let highest = self.candidates.iter().fold(f32::MIN, |highest, &(logit, _)| highest.max(logit));
        let weight =
            |logit: f32, temperature: f64| ((f64::from(logit) - f64::from(highest)) / temperature).exp();
        // Both cuts keep a prefix of the same order, so min-p can go first and leave less to sort.
        let mut mass_left =
            sampling.top_p * self.candidates.iter().map(|&(logit, _)| weight(logit, 1.0)).sum::<f64>();
        self.candidates.retain(|&(logit, _)| weight(logit, 1.0) >= sampling.min_p);
        if !is_sorted && sampling.top_p < 1.0 {
            self.candidates.sort_unstable_by(likeliest_first);
        }
        if sampling.top_p < 1.0 {
            let last = self.candidates.iter().position(|&(logit, _)| {
                mass_left -= weight(logit, 1.0);
                mass_left <= 0.0
            });
            self.candidates.truncate(last.map_or(usize::MAX, |last| last + 1));
        }

        let mut total = 0.0;
        self.cumulative.clear();
        self.cumulative.extend(self.candidates.iter().map(|&(logit, _)| {
            total += weight(logit, sampling.temperature.max(f64::MIN_POSITIVE));
            total
        }));
    }

    pub fn pick(&self, draw: f64) -> Token {
        let last = self.cumulative.len() - 1;
        let target = draw * self.cumulative[last];
        self.candidates[self.cumulative.partition_point(|&sum| sum <= target).min(last)].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prompt;

    fn probabilities(logits: &[f32], sampling: &Sampling) -> Vec<f64> {
        let mut distribution = Distribution::default();
        distribution.set(Scores::All(logits), sampling).unwrap();
        let mut probabilities = vec![0.0; logits.len()];
        let mut before = 0.0;
        for (&(_, token), &sum) in distribution.candidates.iter().zip(&distribution.cumulative) {
            probabilities[token as usize] = (sum - before) / distribution.cumulative.last().unwrap();
            before = sum;
        }
        probabilities
    }

    /// Each cut in turn, on the sorted vocabulary.
    fn by_definition(logits: &[f32], sampling: &Sampling) -> Vec<f64> {
        let softmax = |tokens: &[usize], temperature: f64| {
            let weights: Vec<_> =
                tokens.iter().map(|&token| (f64::from(logits[token]) / temperature).exp()).collect();
            weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect::<Vec<_>>()
        };
        let mut tokens: Vec<_> = (0..logits.len()).collect();
        tokens.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        tokens.truncate(if sampling.top_k == 0 { usize::MAX } else { sampling.top_k });
        let shares = softmax(&tokens, 1.0);
        let reached = (1..tokens.len()).find(|&len| shares[..len].iter().sum::<f64>() >= sampling.top_p);
        tokens.truncate(reached.unwrap_or(usize::MAX));
        tokens.truncate(shares.iter().filter(|&&share| share >= sampling.min_p * shares[0]).count());
        let mut probabilities = vec![0.0; logits.len()];
        for (&token, share) in tokens.iter().zip(softmax(&tokens, sampling.temperature)) {
            probabilities[token] = share;
        }
        probabilities
    }

    #[test]
    fn the_cuts_equal_their_definition_even_with_ties() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let logits: Vec<_> = (0..rng.usize(1..200)).map(|_| rng.u8(..40) as f32 * 0.31).collect();
            let sampling = Sampling {
                top_k: rng.choice([0, 1, 3, 40, 500]).unwrap(),
                top_p: rng.choice([0.0, 0.537, 0.951, 1.0]).unwrap(),
                min_p: rng.choice([0.0, 0.05, 1.0]).unwrap(),
                temperature: rng.choice([0.3, 0.8, 2.0]).unwrap(),
                seed: 0,
            };
            for (found, expected) in
                probabilities(&logits, &sampling).iter().zip(by_definition(&logits, &sampling))
            {
                assert!((found - expected).abs() < 1e-9, "{sampling:?} on {logits:?}");
            }
        }
    }

    #[test]
    fn a_mask_comes_before_the_cuts() {
        let (mut rng, sampling) = (fastrand::Rng::with_seed(2), Sampling { top_k: 5, ..Sampling::default() });
        for _ in 0..100 {
            let logits: Vec<_> = (0..90).map(|_| rng.f32() * 9.0).collect();
            let (mut masked, mut plain) = (Distribution::default(), Distribution::default());
            masked.rank(&logits).unwrap();
            assert!(!masked.set_among(|_| false, &sampling));
            assert!(masked.set_among(|token| token % 3 == 0, &sampling));
            plain.set(Scores::All(&Vec::from_iter(logits.into_iter().step_by(3))), &sampling).unwrap();
            assert_eq!(masked.cumulative, plain.cumulative);
            assert_eq!(masked.pick(0.7), 3 * plain.pick(0.7));
        }
    }

    #[test]
    fn frequencies_match_the_probabilities() {
        let (logits, sampling) = ([2.0, 0.5, 1.0, -9.0, 1.7], Sampling::default());
        let mut distribution = Distribution::default();
        distribution.set(Scores::All(&logits), &sampling).unwrap();
        let draws = Draws::new(&Request::new("id", Prompt::Raw(String::new()), 1));
        let (mut counts, total) = ([0.0; 5], 40_000);
        for index in 0..total {
            counts[distribution.pick(draws.get(index % 200, index as usize / 200)) as usize] += 1.0;
        }
        for (count, share) in counts.into_iter().zip(by_definition(&logits, &sampling)) {
            let expected = share * f64::from(total);
            assert!((count - expected).abs() <= 4.0 * (expected * (1.0 - share)).sqrt(), "{counts:?}");
        }
    }

    #[test]
    fn every_part_of_the_key_changes_the_draw() {
        let draw = |id: &str, seed, round, sample, position| {
            let mut request = Request::new(id, Prompt::Raw(String::new()), 1);
            (request.sampling.seed, request.round) = (seed, round);
            Draws::new(&request).get(sample, position).to_bits()
        };
        let draws = [
            ("a", 0, 0, 0, 0),
            ("b", 0, 0, 0, 0),
            ("a", 1, 0, 0, 0),
            ("a", 0, 1, 0, 0),
            ("a", 0, 0, 1, 0),
            ("a", 0, 0, 0, 1),
        ]
        .map(|(id, seed, round, sample, position)| draw(id, seed, round, sample, position));
        assert_eq!(std::collections::HashSet::from(draws).len(), draws.len());
    }

    #[test]
    fn temperature_zero_takes_the_likeliest_token() {
        let greedy = Sampling { temperature: 0.0, ..Sampling::default() };
        assert_eq!(probabilities(&[1.0, 3.0, 2.9], &greedy), [0.0, 1.0, 0.0]);
    }

    #[test]
    fn log_probabilities_are_those_of_the_whole_row() {
        let logits = [100.0, 100.0 + 3f32.ln()];
        assert!((Scores::All(&logits).log_softmax()(0) - 0.25f32.ln()).abs() < 1e-5);
    }

    #[test]
    fn a_nan_logit_is_an_error() {
        let result = Distribution::default().set(Scores::All(&[1.0, f32::NAN]), &Sampling::default());
        assert!(matches!(result, Err(Error::BadLogits)));
    }
}
