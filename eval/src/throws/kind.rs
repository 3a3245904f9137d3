//! `throws` tasks, as the pipeline sees them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use throwback_engine::{Constraint, Message, Prompt};
use throwback_prompts::Template;

use super::context::{self, TestSources};
use super::insert::Insertions;
use super::{Candidate, Judge, JudgeOptions, Task, feedback};
use crate::kind::Kind;
use crate::records::{Judgement, SetAside};
use crate::{Decode, Error, OnProgress, Progress};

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

    pub(crate) fn jdk_version(&self) -> String {
        self.judge.jdk_version().to_owned()
    }

    /// Checks that each project is as it was when its tasks were mined.
    pub(crate) fn check_projects(tasks: &[Task]) -> Result<(), Error> {
        let mut hashes = HashMap::new();
        for Task { id, project, project_hash, .. } in tasks {
            let problem =
                |problem| Error::Input(format!("{}, the project of `{id}`, {problem}", project.display()));
            if !hashes.contains_key(project) {
                if !project.is_dir() {
                    return Err(problem(
                        "is not there; a task file must be moved together with its projects",
                    ));
                }
                hashes.insert(project, throwback_java::project_hash(project)?);
            }
            if hashes[project] != *project_hash {
                return Err(problem(
                    "has changed since it was mined; restore it, or run `throwback mine` again",
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn build_projects<'a>(
        &self,
        tasks: impl IntoIterator<Item = &'a Task>,
        progress: OnProgress<'_>,
    ) -> Result<(), Error> {
        for project in tasks.into_iter().map(|task| &task.project).collect::<BTreeSet<_>>() {
            progress(Progress::Note(format!("Preparing {}", project.display())));
            self.judge.open(project)?.ensure_compiles()?;
        }
        Ok(())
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
