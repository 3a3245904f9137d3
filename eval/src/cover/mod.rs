//! The `cover` kind: given a line that no test runs, write a test that does.

mod campaign;
mod coverage;
mod explain;
mod facts;
mod host;
mod judge;
mod task;

use std::path::PathBuf;
use std::sync::Arc;

pub use campaign::{Campaign, Covered, KeptTest, Plan};
pub use explain::{Explanation, explain};
pub use task::{Task, mine, write_tasks};
use throwback_engine::{Message, Prompt};
use throwback_java::CallGraph;
use throwback_prompts::{Candidate, Template, kinds};

use self::coverage::Probes;
use crate::kind::{Benchmark, Kind};
use crate::memo::Memo;
use crate::records::{Judgement, Outcome, Tier};
use crate::run::folder::MethodRecord;
use crate::throws::{Judge, JudgeOptions};
use crate::{Error, OnProgress, java};

const MAX_TOKENS: usize = 320;

pub(crate) struct Cover {
    judge: Judge,
    /// By project.
    calls: Memo<PathBuf, Arc<CallGraph>>,
    /// By module.
    probes: Memo<PathBuf, Arc<Probes>>,
}

impl Kind for Cover {
    type Task = Task;
    type Candidate = Candidate;

    fn id(task: &Task) -> &str {
        &task.id
    }

    fn prompt(&self, task: &Task, template: &Template) -> Result<Prompt, Error> {
        Ok(Prompt::Chat(vec![Message::new("user", template.render_any(self.facts(task)?)?)]))
    }

    fn max_tokens(&self, _: &Task) -> usize {
        MAX_TOKENS
    }

    fn candidate(&self, _: &Task, answer: &str) -> Result<Candidate, String> {
        Candidate::test_from_answer(answer).ok_or_else(|| "the answer has no whole `@Test` method".to_owned())
    }

    fn check(&self, task: &Task) -> Result<(), Error> {
        let build = self.judge.open(&task.project)?;
        self.probes(build.module_of(&task.file)?, &build)?.on(&task.file, task.line).map(drop)
    }

    fn judge(&self, task: &Task, candidate: &Candidate) -> Judgement {
        let judged = self.try_out(task, candidate);
        judged.unwrap_or_else(|error| Judgement::new(Outcome::HarnessError, Tier::None, error.to_string()))
    }

    fn feedback(
        &self,
        _: &Task,
        _: &str,
        Judgement { outcome, detail, .. }: &Judgement,
    ) -> Result<String, Error> {
        let problem = if *outcome == Outcome::CompileError {
            "That does not compile:\n"
        } else {
            "That is not yet right: "
        };
        Ok(format!(
            "{problem}{detail}\nCorrect the test, and answer with only that method, in one java code block."
        ))
    }
}

impl Benchmark for Cover {
    fn open(options: &JudgeOptions) -> Result<Self, Error> {
        Ok(Self { judge: Judge::new(options)?, calls: Memo::default(), probes: Memo::default() })
    }

    fn jdk(&self) -> String {
        self.judge.jdk_version().to_owned()
    }

    fn template(name: Option<&str>) -> Result<Template, Error> {
        Ok(Template::among(&kinds::COVER, name)?)
    }

    fn check_projects(tasks: &[Task]) -> Result<(), Error> {
        java::check_projects(tasks.iter().map(|task| (&*task.id, &*task.project, &*task.project_hash)))
    }

    fn prepare(&self, tasks: &[&Task], progress: OnProgress<'_>) -> Result<(), Error> {
        java::build_projects(&self.judge, tasks.iter().map(|task| &*task.project), progress)
    }

    fn record(task: &Task) -> MethodRecord {
        let group = if task.is_throw { "throw statements" } else { "other statements" };
        MethodRecord {
            groups: vec![group.to_owned()],
            ..MethodRecord::of_java(&task.id, &task.method, &task.reference)
        }
    }
}
