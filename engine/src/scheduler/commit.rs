//! The end of a step: each sample draws, and a branch forks where the draws differ.

use throwback_models::Token;

use super::Scheduler;
use super::branch::{Branch, Job};
use crate::sampler::Scores;
use crate::{Error, FinishReason, Logprob, Sample};

impl Scheduler<'_> {
    /// Takes the rows of logits that the batch asked for and the seconds that they took, and adds to `finished`.
    pub fn commit<'a>(
        &mut self,
        mut logits: impl Iterator<Item = Scores<'a>>,
        seconds: f64,
        finished: &mut Vec<Sample>,
    ) -> Result<(), Error> {
        self.count_step(seconds);
        let (waiting, mut result) = (self.branches.len() - self.scheduled, Ok(()));
        // Every branch is handled even after an error, so that no page is lost.
        for _ in 0..self.scheduled {
            let mut branch = self.branches.pop_front().expect("it was scheduled");
            if branch.reaches_logits() {
                let mut rows = logits.by_ref().take(branch.logit_count());
                result = result.and(match branch.job.request.constraint {
                    Some(_) => self.follow_guides(branch, rows.next().expect("it asked for one"), finished),
                    None => self.follow(branch, &mut rows, finished),
                });
                rows.for_each(drop);
            } else {
                let cached_len = branch.path.cached_len() + branch.step_len;
                self.tree.advance(&mut branch.path, &branch.tokens[..cached_len]);
                self.branches.push_back(branch);
            }
        }
        self.branches.rotate_left(waiting);
        result
    }

    /// Draws from each row in turn, for as long as some sample draws the drafted token that the next row assumes.
    fn follow<'a>(
        &mut self,
        mut branch: Branch,
        rows: impl Iterator<Item = Scores<'a>>,
        finished: &mut Vec<Sample>,
    ) -> Result<(), Error> {
        let (guess, draft_len) = (std::mem::take(&mut branch.guess), std::mem::take(&mut branch.draft_len));
        for (index, row) in rows.enumerate() {
            if let Err(error) = self.draw(&branch, row) {
                self.tree.release(branch.path);
                return Err(error);
            }
            let logprob = branch.job.request.logprobs.then(|| row.log_softmax());
            let guessed = guess.tokens().get(index).copied();
            let on_guess = self.drawn.iter().position(|&(token, _)| Some(token) == guessed);
            if guessed.is_some() {
                self.drafter.record_guess(&guess, index, on_guess.is_some());
            }
            let on_draft = on_guess.filter(|_| index < draft_len);

            // One group keeps the branch, so that samples which agree copy nothing.
            let token = self.take_group(on_draft.unwrap_or(0), &mut branch.samples);
            while !self.drawn.is_empty() {
                let mut child = branch.split_off(self.tree.fork(&branch.path, &branch.tokens));
                let token = self.take_group(0, &mut child.samples);
                child.logprobs.extend(logprob.as_ref().map(|of| of(token)));
                let end = child.push(token, self.vocabulary);
                self.requeue(child, end, finished);
            }
            branch.logprobs.extend(logprob.map(|of| of(token)));
            let (cached_len, end) = (branch.tokens.len(), branch.push(token, self.vocabulary));
            if end.is_some() || on_draft.is_none() {
                self.tree.trim(&mut branch.path, &branch.tokens[..cached_len]);
                self.requeue(branch, end, finished);
                return Ok(());
            }
            self.metrics.accepted_draft_tokens += 1;
        }
        unreachable!("the last row has no draft after it")
    }

    fn draw(&mut self, branch: &Branch, scores: Scores) -> Result<(), Error> {
        let Job { request, draws, .. } = &*branch.job;
        self.distribution.set(scores, &request.sampling)?;
        let position = branch.drawn().len();
        if position > 0 {
            self.metrics.rows_saved_by_merging += branch.samples.len() - 1;
        }
        self.drawn.extend(branch.samples.iter().map(|&sample| {
            let drawn = self.distribution.pick(draws.get(sample, position));
            (request.recorded.get(sample as usize).map_or(drawn, |answer| answer[position]), sample)
        }));
        Ok(())
    }

    /// Takes one of the draws, with those that stay together with it, as `samples`, and gives their token.
    pub(super) fn take_group(&mut self, index: usize, samples: &mut Vec<u32>) -> Token {
        let (token, first) = self.drawn.remove(index);
        let group = self.drawn.extract_if(.., |&mut (drawn, _)| self.policy.merge && drawn == token);
        samples.clear();
        samples.push(first);
        samples.extend(group.map(|(_, sample)| sample));
        token
    }

    fn requeue(&mut self, branch: Branch, end: Option<FinishReason>, finished: &mut Vec<Sample>) {
        match end {
            Some(reason) => self.finish(branch, reason, finished),
            None => self.branches.push_back(branch),
        }
    }

    /// Its full pages stay in the cache for later prompts.
    fn finish(&mut self, branch: Branch, reason: FinishReason, finished: &mut Vec<Sample>) {
        let (id, text, tokens) = (&branch.job.request.id, branch.answer.text(), branch.drawn().len());
        let logprob = |(&token, &logprob): (&Token, &f32)| {
            let bytes = self.vocabulary.bytes[token as usize].to_vec();
            Logprob { token: String::from_utf8_lossy(&bytes).into_owned(), bytes, logprob }
        };
        let (logprobs, prompt_tokens) =
            (branch.drawn().iter().zip(&branch.logprobs).map(logprob).collect(), branch.job.prompt_len);
        let sample = Sample { prompt_tokens, logprobs, ..Sample::new(id.clone(), 0, text, reason, tokens) };
        finished.extend(branch.samples.iter().map(|&index| Sample { index, ..sample.clone() }));
        self.metrics.samples += branch.samples.len();
        self.metrics.output_tokens += branch.samples.len() * tokens;
        branch.job.finished.borrow_mut().push(branch.drawn().to_vec());
        self.tree.release(branch.path);
    }

    fn count_step(&mut self, seconds: f64) {
        let (mut rows, mut decode_rows) = (0, 0);
        for branch in self.branches.range(..self.scheduled) {
            rows += branch.step_len + branch.draft_len;
            decode_rows +=
                branch.draft_len + usize::from(branch.reaches_logits() && !branch.drawn().is_empty());
            self.metrics.drafted_tokens += branch.draft_len;
        }
        let decode_share = decode_rows as f64 / rows as f64;
        self.metrics.steps += 1;
        self.metrics.decode_rows += decode_rows;
        self.metrics.prefill_rows += rows - decode_rows;
        self.metrics.decode_seconds += seconds * decode_share;
        self.metrics.prefill_seconds += seconds * (1.0 - decode_share);
        self.drafter.record_step(rows, decode_rows < rows, seconds);
    }
}
