//! All that the pipeline needs to know about a kind of task.

use std::hash::Hash;
use std::sync::Arc;

use throwback_engine::{Constraint, Prompt};
use throwback_prompts::Template;

use crate::records::{Judgement, SetAside};
use crate::{Decode, Error};

pub(crate) trait Kind: Sync {
    type Task: Sync;
    /// The edits that an answer stands for. Equal candidates of one task are judged once.
    type Candidate: Clone + Eq + Hash + Send;

    fn id(task: &Self::Task) -> &str;

    /// Gathers the facts and words them.
    fn prompt(&self, task: &Self::Task, template: &Template) -> Result<Prompt, Error>;

    /// What its answers are held to, if anything.
    fn constraint(&self, _: &Self::Task, _: Decode) -> Result<Option<Arc<dyn Constraint>>, Error> {
        Ok(None)
    }

    /// A cap on an answer's length that leaves a right answer ample room.
    fn max_tokens(&self, task: &Self::Task) -> usize;

    /// The error says why the answer holds nothing to judge.
    fn candidate(&self, task: &Self::Task, answer: &str) -> Result<Self::Candidate, String>;

    /// Checks that the task can be judged at all.
    fn check(&self, task: &Self::Task) -> Result<(), Error>;

    /// The tests that the task is judged without. It may have to run them all.
    fn set_aside(&self, task: &Self::Task) -> Result<Vec<SetAside>, Error>;

    /// Called from several threads at once. A fault of our own is a `harness_error`.
    fn judge(&self, task: &Self::Task, candidate: &Self::Candidate) -> Judgement;

    /// What to tell the model about an answer whose judgement invites repair.
    fn feedback(&self, task: &Self::Task, answer: &str, judgement: &Judgement) -> Result<String, Error>;
}
