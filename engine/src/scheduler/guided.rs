//! The end of a step for a constrained request. Samples stay one row for as long as their tokens agree, whether
//! those are drawn or forced.

use super::Scheduler;
use super::branch::Branch;
use crate::sampler::Scores;
use crate::{Error, FinishReason, Sample};

impl Scheduler<'_> {
    pub(super) fn follow_guides(
        &mut self,
        mut branch: Branch,
        row: Scores,
        finished: &mut Vec<Sample>,
    ) -> Result<(), Error> {
        let Scores::All(logits) = row else { unreachable!("a constrained row asks for all its logits") };
        self.tree.trim(&mut branch.path, &branch.tokens);
        let result = self.draw_guided(&branch, logits, finished);
        while !self.drawn.is_empty() {
            let mut child = branch.split_off(self.tree.fork(&branch.path, &branch.tokens));
            self.take_group(0, &mut child.samples);
            self.metrics.rows_saved_by_merging += child.take_queued() * (child.samples.len() - 1);
            self.branches.push_back(child);
        }
        self.tree.release(branch.path);
        result
    }

    /// Finishes some samples, and notes the next token of the others.
    fn draw_guided(
        &mut self,
        branch: &Branch,
        logits: &[f32],
        finished: &mut Vec<Sample>,
    ) -> Result<(), Error> {
        let (job, vocabulary, position) = (&branch.job, self.vocabulary, branch.drawn().len());
        self.distribution.rank(logits)?;
        let mut guides = job.guides.borrow_mut();
        for &sample in &branch.samples {
            let guide = guides.get_mut(&sample).expect("each sample has a guide");
            if guide.queued.is_empty() && !guide.is_whole() {
                let allows = |token| guide.allows(&vocabulary.bytes[token as usize]);
                if self.distribution.set_among(allows, &job.request.sampling) {
                    guide.push(self.distribution.pick(job.draws.get(sample, position)), vocabulary);
                }
            }
            let tokens = position + guide.queued.len();
            let reason = match guide.queued.front() {
                _ if guide.is_whole() => FinishReason::Stop,
                Some(&token) if tokens < job.request.max_tokens => {
                    self.drawn.push((token, sample));
                    continue;
                }
                _ => FinishReason::Length,
            };
            let sample = Sample::new(job.request.id.clone(), sample, guide.text(), reason, tokens);
            finished.push(Sample { prompt_tokens: job.prompt_len, ..sample });
            self.metrics.samples += 1;
            self.metrics.output_tokens += tokens;
        }
        Ok(())
    }
}
