//! From failing exception tests to a verified patch, on the same chain as a benchmark run.

mod additive;
mod choice;
mod guarded;
mod recombine;
mod scope;
mod search;
mod suite;
mod work;

use std::path::{Path, PathBuf};

pub use scope::Scope;
use throwback_engine::{Backend, Prompt};
use throwback_prompts::Template;

use self::additive::Additive;
use self::suite::{Change, Suite};
use self::work::Work;
use super::{Disagreement, JudgeOptions, Task, Throws};
use crate::kind::Kind;
use crate::patch::Patch;
use crate::records::{Judgement, SetAside};
use crate::{Error, OnProgress, Progress, Settings};

/// The methods whose exception tests fail, ready for a model. Nothing here writes to the project.
pub struct Retrofit {
    kind: Additive,
    project: PathBuf,
    /// By module, with a prompt for each task.
    work: Vec<(Work, Vec<Prompt>)>,
}

/// What came of [`Retrofit::solve`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Attempt {
    /// For each method that was solved, the simplest code that passed.
    pub patch: Option<Patch>,
    pub methods: Vec<MethodAttempt>,
    /// Those of all methods, in order.
    pub judgements: Vec<Judgement>,
    /// How many tests pass with the patch: failing ones, and all others that passed before. Those of modules without
    /// a change are not run again.
    pub tests: usize,
    /// The exception tests that still fail.
    pub unsolved_tests: Vec<String>,
    /// The tests that fail for other reasons, or were not asked for. `id` is empty, since they belong to no method.
    pub set_aside: Vec<SetAside>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MethodAttempt {
    pub id: String,
    pub file: String,
    /// Those that failed.
    pub tests: Vec<String>,
    /// Whether they pass with the patch.
    pub is_solved: bool,
    /// One can be solved without this, by a change in a method that it calls.
    pub is_changed: bool,
    /// With the patch. If not, tests ran with a placeholder for it, and the build tool cannot run them yet.
    pub compiles: bool,
    /// Of each sample drawn, in order. An answer that changed the existing code counts as `no_code`.
    pub judgements: Vec<Judgement>,
    pub warnings: Vec<String>,
    pub disagreements: Vec<Disagreement>,
}

impl Retrofit {
    /// Runs the project's tests, and finds the method that each failing exception test is about.
    pub fn find(
        project: &Path,
        scope: &Scope,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Self, Error> {
        let template = Template::load(scope.prompt.as_deref().unwrap_or(Template::DEFAULT))?;
        let kind = Throws::new(options)?;
        progress(Progress::Note(format!("Building {}, and running its tests", project.display())));
        let mut work = Vec::new();
        for found in work::find(&kind.judge, project, scope, progress)? {
            for Task { id, exceptional_tests, .. } in &found.tasks {
                let more = Some(exceptional_tests.len() - 1)
                    .filter(|more| *more > 0)
                    .map(|more| format!(" and {more} more"));
                progress(Progress::Note(format!(
                    "{id} fails {}{}",
                    exceptional_tests[0],
                    more.unwrap_or_default()
                )));
            }
            let prompts =
                found.tasks.iter().map(|task| kind.prompt(task, &template)).collect::<Result<_, _>>()?;
            work.push((found, prompts));
        }
        Ok(Self { kind: Additive(kind), project: project.to_owned(), work })
    }

    /// As [`Self::find`] for the [`Scope`] of these parts, but `None` if there is nothing to do.
    pub fn prepare(
        project: &Path,
        method: &str,
        tests: &[String],
        prompt: Option<&str>,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Option<Self>, Error> {
        let scope = Scope {
            method: Some(method.to_owned()),
            tests: tests.to_vec(),
            prompt: prompt.map(String::from),
        };
        Ok(Some(Self::find(project, &scope, options, progress)?).filter(Self::has_work))
    }

    pub fn has_work(&self) -> bool {
        self.work.iter().any(|(work, _)| !work.tasks.is_empty())
    }

    /// What was found, with nothing solved.
    pub fn findings(&self) -> Attempt {
        let modules = || self.work.iter().map(|(work, _)| work);
        let method = |task: &Task| MethodAttempt {
            id: task.id.clone(),
            file: task.file.clone(),
            tests: task.exceptional_tests.clone(),
            compiles: modules().all(|work| !work.uncompilable.contains(&task.id)),
            ..MethodAttempt::default()
        };
        Attempt {
            methods: modules().flat_map(|work| &work.tasks).map(method).collect(),
            tests: modules().map(|work| work.passing.len()).sum(),
            unsolved_tests: modules()
                .flat_map(|work| work.wanted.iter().chain(&work.untraced))
                .cloned()
                .collect(),
            set_aside: modules().flat_map(|work| work.other_failures.clone()).map(set_aside).collect(),
            ..Attempt::default()
        }
    }

    /// For each method, draws `settings.n` samples at a time until something passes, or `batches` and
    /// `settings.repair` are used up. Then it checks all changes together.
    pub fn solve(
        &self,
        backend: &mut dyn Backend,
        settings: &Settings,
        batches: u32,
        progress: OnProgress<'_>,
    ) -> Result<Attempt, Error> {
        settings.check()?;
        let judge = &self.kind.0.judge;
        let (mut attempt, build) = (self.findings(), judge.open_runnable(&self.project)?);
        let (mut methods, mut all_changes) = (&mut attempt.methods[..], Vec::new());
        for (work, prompts) in self.work.iter().filter(|(work, _)| !work.tasks.is_empty()) {
            let methods = methods.split_off_mut(..work.tasks.len()).expect("each task has its attempt");
            let suite = Suite {
                verifier: &judge.verifier,
                build: &build,
                module: build.module_of(&work.tasks[0].file)?,
            };
            let mut changes: Vec<Change> = Vec::new();
            for ((task, prompt), method) in work.tasks.iter().zip(prompts).zip(&mut *methods) {
                if !changes.is_empty()
                    && method.compiles
                    && suite.first_failure(&changes, &task.exceptional_tests)?.is_none()
                {
                    continue;
                }
                progress(Progress::Note(format!("Solving {}", task.id)));
                let found =
                    search::search((&self.kind, task, prompt), backend, (settings, batches), progress)?;
                method.judgements = found.judgements;
                if let Some(choice) = choice::choose(&self.kind.0, task, found.passing)? {
                    (method.warnings, method.disagreements) = (choice.warnings, choice.disagreements);
                    changes.push((task, choice.candidate));
                }
            }

            progress(Progress::Note("Checking all changes together".to_owned()));
            let mut checked = suite.check(&mut changes, &work.passing, &work.wanted)?;
            for method in methods {
                method.is_changed = changes.iter().any(|(task, _)| task.id == method.id);
                method.compiles |= method.is_changed;
                method.is_solved =
                    method.compiles && method.tests.iter().all(|test| checked.passed.contains(test));
                if let Some(failure) = checked.rejected.remove(&method.id) {
                    method.warnings =
                        vec![format!("Its change is left out, as it fails the whole suite: {failure}")];
                    method.disagreements.clear();
                }
            }
            attempt.tests = attempt.tests + checked.passed.len() - work.passing.len();
            attempt
                .unsolved_tests
                .retain(|test| !(work.wanted.contains(test) && checked.passed.contains(test)));
            attempt
                .set_aside
                .extend(checked.flaky.into_iter().map(|test| set_aside((test, "flaky".to_owned()))));
            all_changes.extend(changes);
        }
        let original = judge.open(&self.project)?;
        attempt.patch = Patch::new(&original, &self.project, &suite::texts(&original, &all_changes)?)?;
        attempt.judgements = attempt.methods.iter().flat_map(|method| method.judgements.clone()).collect();
        Ok(attempt)
    }
}

fn set_aside((test, reason): (String, String)) -> SetAside {
    SetAside { id: String::new(), test, reason }
}
