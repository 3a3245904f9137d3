//! All that the pipeline needs to know about a kind of task.

use std::hash::Hash;
use std::sync::Arc;

use throwback_engine::{Backend, Constraint, Prompt};
use throwback_prompts::Template;

use crate::records::{Judgement, SetAside};
use crate::run::folder::MethodRecord;
use crate::task_file::TaskRecord;
use crate::throws::JudgeOptions;
use crate::{Decode, Error, OnProgress};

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
    fn set_aside(&self, _: &Self::Task) -> Result<Vec<SetAside>, Error> {
        Ok(Vec::new())
    }

    /// Called from several threads at once. A fault of our own is a `harness_error`.
    fn judge(&self, task: &Self::Task, candidate: &Self::Candidate) -> Judgement;

    /// What to tell the model about an answer whose judgement invites repair.
    fn feedback(&self, task: &Self::Task, answer: &str, judgement: &Judgement) -> Result<String, Error>;
}

/// A kind whose tasks come in files, and whose runs are kept in folders.
pub(crate) trait Benchmark: Kind<Task: TaskRecord> + Sized {
    const CAN_CONSTRAIN: bool = false;
    const CAN_REPAIR: bool = true;

    /// Checks for the tools that it judges with.
    fn open(options: &JudgeOptions) -> Result<Self, Error>;

    /// The version of the JDK, if verdicts depend on one.
    fn jdk(&self) -> String {
        String::new()
    }

    /// A built-in prompt or a file, or else the default.
    fn template(name: Option<&str>) -> Result<Template, Error>;

    /// Checks quickly that the projects are those that the tasks were made from.
    fn check_projects(tasks: &[Self::Task]) -> Result<(), Error>;

    /// Does what is slow and can fail for a whole project.
    fn prepare(&self, tasks: &[&Self::Task], progress: OnProgress<'_>) -> Result<(), Error>;

    fn record(task: &Self::Task) -> MethodRecord;

    fn has_tool_tier(_: &Self::Task) -> bool {
        false
    }

    /// What answers this prompt with no model, if anything does.
    fn without_model(_: &Template) -> Option<Box<dyn Backend>> {
        None
    }

    /// What answers this prompt by asking `model` several times, if it is such a prompt.
    fn in_steps<'a>(_: &Template, _model: &'a mut dyn Backend) -> Option<Box<dyn Backend + 'a>> {
        None
    }
}

/// Evaluates `$work` with `$K` as the kind of the tasks in a file.
macro_rules! with_kind {
    ($file:expr, $K:ident => $work:expr) => {
        match $crate::task_file::kind_of($file)? {
            "cfg" => {
                type $K = $crate::cfg::Graphs;
                $work
            }
            "cover" => {
                type $K = $crate::cover::Cover;
                $work
            }
            "upgrade" => {
                type $K = $crate::upgrade::Upgrades;
                $work
            }
            _ => {
                type $K = $crate::throws::Throws;
                $work
            }
        }
    };
}
pub(crate) use with_kind;
