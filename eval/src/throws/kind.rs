//! `throws` tasks, as the pipeline sees them.

use std::sync::Arc;

use throwback_engine::{Constraint, Message, Prompt};
use throwback_prompts::Template;

use super::context::{self, TestSources};
use super::insert::Insertions;
use super::{Candidate, Judge, JudgeOptions, Task, feedback};
use crate::kind::{Benchmark, Kind};
use crate::records::{Judgement, SetAside};
use crate::run::folder::MethodRecord;
use crate::{Decode, Error, OnProgress, java};

/// For the new code, a class around the method, and a few sentences.
const SPARE_TOKENS: usize = 384;
/// Code has 3 to 4 bytes to a token, so the method's copy fits with room left.
const BYTES_PER_TOKEN: usize = 2;

pub(crate) struct Throws {
    pub(super) judge: Judge,
    pub(super) tests: TestSources,
    jobs: usize,
}

impl Throws {
    /// Checks for a JDK and the sandbox.
    pub(crate) fn new(options: &JudgeOptions) -> Result<Self, Error> {
        Ok(Self { judge: Judge::new(options)?, tests: TestSources::default(), jobs: options.jobs })
    }

    pub(crate) fn jobs(&self) -> usize {
        self.jobs
    }
}

impl Benchmark for Throws {
    const CAN_CONSTRAIN: bool = true;

    fn open(options: &JudgeOptions) -> Result<Self, Error> {
        Self::new(options)
    }

    fn jdk(&self) -> String {
        self.judge.jdk_version().to_owned()
    }

    fn template(name: Option<&str>) -> Result<Template, Error> {
        Ok(Template::load(name.unwrap_or(Template::DEFAULT))?)
    }

    fn check_projects(tasks: &[Task]) -> Result<(), Error> {
        java::check_projects(tasks.iter().map(|task| (&*task.id, &*task.project, &*task.project_hash)))
    }

    fn prepare(&self, tasks: &[&Task], progress: OnProgress<'_>) -> Result<(), Error> {
        java::build_projects(&self.judge, tasks.iter().map(|task| &*task.project), progress)
    }

    fn record(task: &Task) -> MethodRecord {
        MethodRecord {
            stripped: task.stripped.clone(),
            tests: task.test_sources.clone(),
            ..MethodRecord::of_java(&task.id, &task.method, &task.reference)
        }
    }

    fn has_tool_tier(task: &Task) -> bool {
        task.has_tool_tier()
    }
}

impl Kind for Throws {
    type Task = Task;
    type Candidate = Candidate;

    fn id(task: &Task) -> &str {
        &task.id
    }

    fn prompt(&self, task: &Task, template: &Template) -> Result<Prompt, Error> {
        let facts = context::facts(&self.judge, &self.tests, task, template)?;
        Ok(Prompt::Chat(vec![Message::new("user", template.render(&facts)?)]))
    }

    fn constraint(&self, task: &Task, decode: Decode) -> Result<Option<Arc<dyn Constraint>>, Error> {
        Ok(Insertions::new(&self.judge, &self.tests, task, decode)?
            .map(|insertions| Arc::new(insertions) as _))
    }

    fn max_tokens(&self, task: &Task) -> usize {
        task.stripped.len() / BYTES_PER_TOKEN + SPARE_TOKENS
    }

    fn candidate(&self, task: &Task, answer: &str) -> Result<Candidate, String> {
        Candidate::from_answer(answer, &task.class, &task.method, &task.parameters)
            .ok_or_else(|| format!("the answer has no whole declaration of `{}`", task.method))
    }

    fn check(&self, task: &Task) -> Result<(), Error> {
        self.judge.exceptional_baseline(task).map(drop)
    }

    fn set_aside(&self, task: &Task) -> Result<Vec<SetAside>, Error> {
        let baseline = self.judge.baseline(task)?;
        let tests = baseline.set_aside.iter().cloned();
        Ok(tests.map(|one| SetAside { id: task.id.clone(), test: one.test, reason: one.reason }).collect())
    }

    fn judge(&self, task: &Task, candidate: &Candidate) -> Judgement {
        self.judge.judge(task, candidate)
    }

    fn feedback(&self, task: &Task, answer: &str, judgement: &Judgement) -> Result<String, Error> {
        feedback::word((&self.judge, &self.tests), task, self.candidate(task, answer).ok(), judgement)
    }
}
