//! Continuous batching of merged samples. A step is schedule, forward, commit; no tensor appears here.

mod branch;
mod commit;
mod guided;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::rc::Rc;

use throwback_models::{Batch, Token};

use self::branch::{Branch, Job};
use crate::answer::Vocabulary;
use crate::drafts::{Drafter, Guess};
use crate::kv_tree::KvTree;
use crate::sampler::Distribution;
use crate::{Metrics, Request};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// The most rows in a step.
    pub step_rows: usize,
    /// With this many rows decoding the device is busy, and another prompt would only take memory.
    pub busy_rows: usize,
    pub merge: bool,
    pub draft: bool,
}

pub(crate) struct Scheduler<'a> {
    policy: Policy,
    vocabulary: Vocabulary<'a>,
    tree: &'a mut KvTree,
    drafter: &'a mut Drafter,
    /// Oldest first, siblings together. An older branch may take the pages of a younger one, never the reverse.
    branches: VecDeque<Branch>,
    /// The branches before this index are in the current step.
    scheduled: usize,
    distribution: Distribution,
    /// The token and the sample of each draw from the current row.
    drawn: Vec<(Token, u32)>,
    pub metrics: Metrics,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        policy: Policy,
        vocabulary: Vocabulary<'a>,
        tree: &'a mut KvTree,
        drafter: &'a mut Drafter,
    ) -> Self {
        let (branches, scheduled, distribution, drawn, metrics) = Default::default();
        Self { policy, vocabulary, tree, drafter, branches, scheduled, distribution, drawn, metrics }
    }

    /// Fills `batch`, taking new work from `admit` while there is room. An empty batch means that all is done.
    ///
    /// Each prompt must have a token, and must fit the pool together with its `max_tokens`.
    pub fn schedule(&mut self, batch: &mut Batch, mut admit: impl FnMut() -> Option<(Request, Vec<Token>)>) {
        batch.clear();
        self.scheduled = 0;
        let mut rows = 0;
        while rows < self.policy.step_rows {
            if self.scheduled == self.branches.len() {
                let Some((request, prompt)) = self.wants_prompt().then(&mut admit).flatten() else { break };
                self.metrics.prompts += 1;
                self.metrics.prompt_tokens += prompt.len();
                let mut branch = Branch::new(Job::new(request, prompt.len(), self.vocabulary), prompt);
                self.metrics.rows_saved_by_merging += branch.take_queued() * (branch.samples.len() - 1);
                self.branches.push_back(branch);
            }
            if !self.find_room(batch) {
                break;
            }
            let branch = &mut self.branches[self.scheduled];
            branch.step_len = branch.uncached_len().min(self.policy.step_rows - rows);
            rows += branch.step_len;
            self.scheduled += 1;
        }
        assert!(rows > 0 || self.branches.is_empty(), "the oldest branch always finds room");
        if self.policy.draft {
            self.add_drafts(rows, batch);
        }
        self.branches.range_mut(..self.scheduled).for_each(|branch| branch.add_to(batch));
    }

    /// The most candidates that a row of the current step needs, unless one needs all its logits.
    pub fn widest_cut(&self) -> Option<usize> {
        let requests = self.branches.range(..self.scheduled).map(|branch| &branch.job.request);
        let tokens = self.vocabulary.bytes.len();
        let mut cuts =
            requests.map(|it| it.sampling.cut(tokens).filter(|_| it.constraint.is_none() && !it.logprobs));
        cuts.try_fold(1, |widest, cut| Some(cut?.max(widest)))
    }

    fn wants_prompt(&self) -> bool {
        // Samples count too, since one row now can be a row for each of them later.
        let samples: usize = self.branches.iter().map(|branch| branch.samples.len()).sum();
        self.branches.len() < self.policy.busy_rows && samples < 2 * self.policy.busy_rows
    }

    /// Reserves pages for the next branch, preempting younger ones as needed.
    fn find_room(&mut self, batch: &mut Batch) -> bool {
        let mut younger = self.branches.range_mut(self.scheduled..);
        let branch = younger.next().expect("a branch is next");
        let is_starting = branch.path.pages().is_empty();
        if is_starting {
            // The last token is always computed, for its logits.
            branch.path = self.tree.find(&branch.tokens[..branch.tokens.len() - 1]);
        }
        while !self.tree.reserve(&mut branch.path, branch.tokens.len(), |from, to| batch.copy_page(from, to))
        {
            let Some(victim) = younger.rfind(|victim| !victim.path.pages().is_empty()) else {
                if is_starting {
                    self.tree.release(std::mem::take(&mut branch.path));
                }
                return false;
            };
            self.tree.release(std::mem::take(&mut victim.path));
            self.metrics.preemptions += 1;
        }
        if is_starting && !branch.has_started {
            self.metrics.rows_saved_by_reuse += branch.path.cached_len();
        }
        branch.has_started = true;
        true
    }

    fn add_drafts(&mut self, rows: usize, batch: &mut Batch) {
        for index in 0..self.scheduled {
            self.branches[index].guess = self.guess_for(index);
        }
        let lens = self
            .drafter
            .worthwhile_lens(self.branches.range(..self.scheduled).map(|branch| &branch.guess), rows);
        let mut spare_rows = self.policy.step_rows - rows;
        for (branch, &len) in self.branches.iter_mut().zip(lens) {
            let len = len.min(spare_rows).min(branch.tokens_left() - 1);
            if self
                .tree
                .reserve(&mut branch.path, branch.tokens.len() + len, |from, to| batch.copy_page(from, to))
            {
                branch.draft_len = len;
                spare_rows -= len;
            }
        }
    }

    fn guess_for(&self, index: usize) -> Guess {
        let branch = &self.branches[index];
        if !branch.reaches_logits() || branch.job.request.constraint.is_some() {
            return Guess::default();
        }
        let finished = branch.job.finished.borrow();
        let is_sibling = |other: &&Branch| Rc::ptr_eq(&other.job, &branch.job);
        let first = index - self.branches.range(..index).rev().take_while(is_sibling).count();
        let siblings = self.branches.range(first..).take_while(is_sibling).map(Branch::drawn);
        let sources = finished.iter().map(Vec::as_slice).chain(siblings).chain([branch.tokens.as_slice()]);
        Guess::find(&branch.tokens, sources)
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        self.branches.drain(..).for_each(|branch| self.tree.release(branch.path));
    }
}
