//! Copy drafts: guesses at the next tokens, taken from where the last ones appeared before.
//!
//! A draft changes only the speed, so it is free to follow measurements: how often a guess of its kind has
//! been right, and what a row costs beside a step.

use throwback_models::Token;

/// Matches this long or longer count as one kind.
const LONGEST_MATCH: usize = 12;
const LONGEST_DRAFT: usize = 24;

/// What followed the longest earlier appearance of a sequence's last tokens.
#[derive(Default)]
pub(crate) struct Guess {
    room: [Token; LONGEST_DRAFT],
    len: usize,
    matched_len: usize,
}

impl Guess {
    /// Of equal matches the last wins, so `sources` should end with the most relevant.
    pub fn find<'a>(sequence: &[Token], sources: impl Iterator<Item = &'a [Token]>) -> Self {
        let mut best: (usize, &[Token]) = (0, &[]);
        for source in sources {
            for end in (1..source.len()).filter(|&end| source.get(end - 1) == sequence.last()) {
                let backwards = source[..end].iter().rev().zip(sequence.iter().rev());
                let matched_len = backwards.take(4 * LONGEST_MATCH).take_while(|(a, b)| a == b).count();
                if matched_len >= best.0 {
                    best = (matched_len, &source[end..]);
                }
            }
        }
        let (mut room, len) = ([0; LONGEST_DRAFT], best.1.len().min(LONGEST_DRAFT));
        room[..len].copy_from_slice(&best.1[..len]);
        Self { room, len, matched_len: best.0 }
    }

    pub fn tokens(&self) -> &[Token] {
        &self.room[..self.len]
    }

    fn kind(&self, index: usize) -> usize {
        (self.matched_len + index).min(LONGEST_MATCH)
    }
}

#[derive(Default)]
pub(crate) struct Drafter {
    /// `(right, tried)` by the length of the match.
    outcomes: [(f64, f64); LONGEST_MATCH + 1],
    /// A prompt's rows have no logits and less to attend to, so they would pass for a high cost of each step.
    decode_steps: StepCost,
    all_steps: StepCost,
    /// The chance that a drafted token stands, and whose it is.
    offers: Vec<(f64, usize)>,
    lens: Vec<usize>,
}

impl Drafter {
    /// How many tokens of each guess pay for their rows, in a step that already has `rows`.
    pub fn worthwhile_lens<'a>(
        &mut self,
        guesses: impl ExactSizeIterator<Item = &'a Guess>,
        rows: usize,
    ) -> &[usize] {
        let Self { outcomes, offers, lens, .. } = self;
        lens.clear();
        lens.resize(guesses.len(), 0);
        let Some((per_step, per_row)) = self.decode_steps.fit().or(self.all_steps.fit()) else { return lens };
        for (owner, guess) in guesses.enumerate() {
            let mut chance = 1.0;
            offers.extend((0..guess.len).map(|index| {
                let (right, tried) = outcomes[guess.kind(index)];
                chance *= (right + 1.0) / (tried + 2.0);
                (chance, owner)
            }));
        }
        // The likeliest first, for as long as one more row raises the step's tokens per second.
        offers.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let (mut tokens, mut seconds) = (rows as f64, per_step + per_row * rows as f64);
        for (chance, owner) in offers.drain(..) {
            if chance * seconds <= per_row * tokens {
                break;
            }
            (tokens, seconds) = (tokens + chance, seconds + per_row);
            lens[owner] += 1;
        }
        lens
    }

    /// Guesses are scored whether or not they were drafted, so learning costs no rows.
    pub fn record_guess(&mut self, guess: &Guess, index: usize, was_right: bool) {
        let (right, tried) = &mut self.outcomes[guess.kind(index)];
        *right += f64::from(was_right);
        *tried += 1.0;
    }

    pub fn record_step(&mut self, rows: usize, has_prefill: bool, seconds: f64) {
        self.all_steps.record(rows as f64, seconds);
        if !has_prefill {
            self.decode_steps.record(rows as f64, seconds);
        }
    }
}

/// A least-squares line through the steps so far.
#[derive(Default)]
struct StepCost {
    steps: f64,
    rows: f64,
    rows_squared: f64,
    seconds: f64,
    row_seconds: f64,
}

impl StepCost {
    fn record(&mut self, rows: f64, seconds: f64) {
        self.steps += 1.0;
        self.rows += rows;
        self.rows_squared += rows * rows;
        self.seconds += seconds;
        self.row_seconds += rows * seconds;
    }

    /// Seconds per step and per row, once steps of different sizes have been seen.
    fn fit(&self) -> Option<(f64, f64)> {
        let spread =
            Some(self.steps * self.rows_squared - self.rows * self.rows).filter(|&spread| spread > 0.0)?;
        let per_row = ((self.steps * self.row_seconds - self.rows * self.seconds) / spread).max(0.0);
        Some((((self.seconds - per_row * self.rows) / self.steps).max(0.0), per_row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guess_follows_the_longest_match() {
        let sequence = [1, 2, 3, 7, 9, 3, 8, 2, 3];
        assert_eq!(Guess::find(&sequence, [&sequence[..]].into_iter()).tokens(), [7, 9, 3, 8, 2, 3]);
        assert_eq!(Guess::find(&sequence, [&[8, 2, 3, 5][..], &sequence].into_iter()).tokens(), [5]);
        assert!(Guess::find(&[1, 2], [&[1, 2][..]].into_iter()).tokens().is_empty());
    }

    #[test]
    fn drafts_are_long_on_an_idle_device_and_absent_on_a_saturated_one() {
        let guess = Guess { room: [0; LONGEST_DRAFT], len: LONGEST_DRAFT, matched_len: LONGEST_MATCH };
        let mut drafter = Drafter::default();
        (0..100).for_each(|trial| drafter.record_guess(&guess, 0, trial % 10 > 0));
        assert_eq!(drafter.worthwhile_lens([&guess].into_iter(), 1), [0], "nothing is known of the cost yet");
        [1, 100].into_iter().for_each(|rows| drafter.record_step(rows, false, 0.020 + 0.003 * rows as f64));
        drafter.record_step(120, true, 0.1);
        assert_eq!(
            [1, 10, 100].map(|rows| drafter.worthwhile_lens([&guess].into_iter(), rows)[0]),
            [8, 4, 0]
        );
    }
}
