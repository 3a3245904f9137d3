//! The end of a step: each sample draws, and a branch forks where the draws differ.

use throwback_models::Token;

use super::Scheduler;
use super::branch::Branch;
use crate::kv_tree::Path;
use crate::{Error, FinishReason, Sample};

impl Scheduler<'_> {
    /// Takes the rows of logits that the batch asked for and the seconds that they took, and adds to `finished`.
    pub fn commit<'a>(
        &mut self,
        mut logits: impl Iterator<Item = &'a [f32]>,
        seconds: f64,
        finished: &mut Vec<Sample>,
    ) -> Result<(), Error> {
        self.count_step(seconds);
        let waiting = self.branches.split_off(self.scheduled);
        let mut result = Ok(());
        // Every branch is handled even after an error, so that no page is lost.
        for mut branch in std::mem::take(&mut self.branches) {
            if branch.reaches_logits() {
                let rows: Vec<_> = logits.by_ref().take(branch.logit_count()).collect();
                let path = std::mem::take(&mut branch.path);
                result = result.and(self.follow(branch, &path, &rows, finished));
                self.tree.release(path);
            } else {
                let cached_len = branch.path.cached_len() + branch.step_len;
                self.tree.advance(&mut branch.path, &branch.tokens[..cached_len]);
                self.branches.push(branch);
            }
        }
        self.branches.extend(waiting);
        result
    }

    /// Draws from each row in turn, for as long as some sample draws the drafted token that the next row assumes.
    fn follow(
        &mut self,
        mut branch: Branch,
        path: &Path,
        rows: &[&[f32]],
        finished: &mut Vec<Sample>,
    ) -> Result<(), Error> {
        let guess = std::mem::take(&mut branch.guess);
        for (index, row) in rows.iter().enumerate() {
            let groups = self.draw(&branch, row)?;
            let guessed = guess.tokens.get(index).copied();
            if guessed.is_some() {
                self.drafter.record_guess(
                    &guess,
                    index,
                    groups.iter().any(|&(token, _)| Some(token) == guessed),
                );
            }

            let mut on_draft = None;
            for (token, samples) in groups {
                let mut child = branch.split_off(samples);
                let end = child.answer.push(token, self.vocabulary, &child.job.request.stop);
                child.tokens.push(token);
                let end = end.or((child.tokens_left() == 0).then_some(FinishReason::Length));
                // Without merging several children can draw the drafted token, and one alone may follow it.
                if end.is_none() && Some(token) == guessed && index + 1 < rows.len() && on_draft.is_none() {
                    on_draft = Some(child);
                    continue;
                }
                // A finished answer is forked too, which leaves its pages in the cache for later prompts.
                child.path = self.tree.fork(path, &branch.tokens);
                match end {
                    Some(reason) => self.finish(child, reason, finished),
                    None => self.branches.push(child),
                }
            }
            let Some(child) = on_draft else { break };
            self.metrics.accepted_draft_tokens += 1;
            branch = child;
        }
        Ok(())
    }

    /// The token that each sample draws, with the samples that stay together.
    fn draw(&mut self, branch: &Branch, logits: &[f32]) -> Result<Vec<(Token, Vec<u32>)>, Error> {
        // Logits past the vocabulary belong to padding, which must never be drawn.
        self.distribution.set(&logits[..self.vocabulary.bytes.len()], &branch.job.request.sampling)?;
        let position = branch.drawn().len();
        if position > 0 {
            self.metrics.rows_saved_by_merging += branch.samples.len() - 1;
        }
        let mut groups: Vec<(Token, Vec<u32>)> = Vec::new();
        for &sample in &branch.samples {
            let token = self.distribution.pick(branch.job.draws.get(sample, position));
            match groups.iter_mut().find(|(drawn, _)| self.policy.merge && *drawn == token) {
                Some((_, samples)) => samples.push(sample),
                None => groups.push((token, vec![sample])),
            }
        }
        Ok(groups)
    }

    fn finish(&mut self, branch: Branch, reason: FinishReason, finished: &mut Vec<Sample>) {
        let (id, text, tokens) = (&branch.job.request.id, branch.answer.text(), branch.drawn().len());
        finished.extend(
            branch.samples.iter().map(|&index| Sample::new(id.clone(), index, text.clone(), reason, tokens)),
        );
        self.metrics.samples += branch.samples.len();
        self.metrics.output_tokens += branch.samples.len() * tokens;
        branch.job.finished.borrow_mut().push(branch.drawn().to_vec());
        self.tree.release(branch.path);
    }

    fn count_step(&mut self, seconds: f64) {
        let (mut rows, mut decode_rows) = (0, 0);
        for branch in &self.branches[..self.scheduled] {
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
