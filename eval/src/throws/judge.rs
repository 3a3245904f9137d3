//! The verdict on a candidate for a `throws` task.

mod baseline;
mod beyond;
mod placeholders;
mod target;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use throwback_java::{
    Build, CompileError, Options, Report, Status, TestMethod, TestResult, Verifier, project_hash,
};

use super::{Candidate, Release, Task};
use crate::Error;
use crate::memo::Memo;
use crate::records::{Judgement, Outcome, Tier};
pub(crate) use baseline::{BASELINE_PATIENCE, patience_after};
pub use baseline::{Baseline, SetAside};
use beyond::Suite;
pub(super) use target::Target;

/// Judges candidates for any number of tasks and projects. Threads may share it.
pub struct Judge {
    pub(crate) verifier: Verifier,
    /// Each with the project's hash.
    projects: Memo<PathBuf, (Arc<Build>, String)>,
    runnable: Memo<PathBuf, Arc<Build>>,
    baselines: Memo<blake3::Hash, Arc<Baseline>>,
    suites: Memo<blake3::Hash, Arc<Suite>>,
}

impl Judge {
    /// Fails if the JDK or the sandbox is missing.
    pub fn new(options: &Options) -> Result<Self, Error> {
        Ok(Self {
            verifier: Verifier::new(options)?,
            projects: Memo::default(),
            runnable: Memo::default(),
            baselines: Memo::default(),
            suites: Memo::default(),
        })
    }

    pub fn jdk_version(&self) -> &str {
        self.verifier.jdk_version()
    }

    /// Unpacks a published release as a project under `parent`, unless it is there, and gives its folder.
    pub fn fetch(&self, release: &Release, parent: &Path) -> Result<PathBuf, Error> {
        Ok(self.verifier.fetch(release, parent)?)
    }

    /// Builds the project, once. One with compile errors opens too; see [`Build::ensure_compiles`].
    pub fn open(&self, project: &Path) -> Result<Arc<Build>, Error> {
        Ok(self.open_with_hash(project)?.0)
    }

    pub(crate) fn open_with_hash(&self, project: &Path) -> Result<(Arc<Build>, String), Error> {
        let open = || Ok((Arc::new(self.verifier.build(project)?), project_hash(project)?));
        self.projects.get(project.to_owned(), open)
    }

    /// As [`Self::open`], with placeholders in the methods that do not compile.
    pub fn open_runnable(&self, project: &Path) -> Result<Arc<Build>, Error> {
        self.runnable
            .get(project.to_owned(), || placeholders::with_placeholders(&self.verifier, &self.open(project)?))
    }

    /// Runs all the exceptional tests on a candidate, whether or not one fails.
    pub(super) fn run_exceptional(&self, task: &Task, candidate: &Candidate) -> Result<Report, Error> {
        let baseline = self.exceptional_baseline(task)?;
        let mut job = baseline.target.job(candidate, baseline.stages.to_vec(), baseline.patience);
        job.confirms = false;
        Ok(self.verifier.run(baseline.target.module()?, &job)?)
    }

    /// What the task's tests do on its reference. It is measured once.
    ///
    /// A task whose `reference` equals `stripped` is a retrofit: its exceptional tests need not pass yet, and its
    /// method need not compile.
    pub fn baseline(&self, task: &Task) -> Result<Arc<Baseline>, Error> {
        self.baseline_with(task, &task.normal_tests)
    }

    /// As [`Self::baseline`], without the normal tests.
    pub(super) fn exceptional_baseline(&self, task: &Task) -> Result<Arc<Baseline>, Error> {
        self.baseline_with(task, &[])
    }

    fn baseline_with(&self, task: &Task, normal_tests: &[String]) -> Result<Arc<Baseline>, Error> {
        let measure =
            || Baseline::measure(&self.verifier, self.target(task)?, task, normal_tests).map(Arc::new);
        self.baselines.get(key(task, &(&task.exceptional_tests, normal_tests)), measure)
    }

    /// The tests of the module that the task's method is in.
    pub fn tests(&self, task: &Task) -> Result<Vec<TestMethod>, Error> {
        Ok(self.verifier.tests(self.target(task)?.module()?)?)
    }

    /// Runs tests on the task's reference, or on a placeholder for it, and gives a result for each.
    pub fn run_as_is(&self, task: &Task, tests: &[String]) -> Result<Vec<TestResult>, Error> {
        Ok(self.target(task)?.run_reference(&self.verifier, vec![tests.to_vec()])?.results)
    }

    /// A fault of our own, or of the task, is a `harness_error`.
    pub fn judge(&self, task: &Task, candidate: &Candidate) -> Judgement {
        let against = |baseline: Arc<Baseline>| {
            let target = &baseline.target;
            let mut job = target.job(candidate, baseline.stages.to_vec(), baseline.patience);
            job.stop_at_failure = true;
            Ok(verdict(&baseline, &self.verifier.run(target.module()?, &job)?))
        };
        // Normal tests can take minutes, on the reference too, so they wait for a candidate that gets that far.
        let judged = self.exceptional_baseline(task).and_then(against).and_then(|judgement| {
            let goes_on = judgement.outcome == Outcome::Pass && !task.normal_tests.is_empty();
            if goes_on { self.baseline(task).and_then(against) } else { Ok(judgement) }
        });
        // A retrofit has no reference to differ from.
        let judged = judged.and_then(|judgement| {
            let goes_on = judgement.outcome == Outcome::Pass && task.reference != task.stripped;
            if goes_on { self.judge_beyond(task, candidate) } else { Ok(judgement) }
        });
        judged.unwrap_or_else(|error| Judgement::new(Outcome::HarnessError, Tier::None, error.to_string()))
    }

    fn judge_beyond(&self, task: &Task, candidate: &Candidate) -> Result<Judgement, Error> {
        let target = &self.exceptional_baseline(task)?.target;
        let prepare = || Suite::prepare(&self.verifier, target, task).map(Arc::new);
        self.suites.get(key(task, &task.tool_tests), prepare)?.judge(&self.verifier, target, task, candidate)
    }

    pub(super) fn target(&self, task: &Task) -> Result<Target, Error> {
        let (build, hash) = self.open_with_hash(&task.project)?;
        if hash != task.project_hash {
            let project = task.project.display();
            return Err(Error::Input(format!(
                "{project} has changed since its tasks were made; mine it again"
            )));
        }
        Target::find(
            if task.reference == task.stripped { self.open_runnable(&task.project)? } else { build },
            task,
        )
    }
}

/// Stands for these tests on the task's method and reference.
fn key(task: &Task, tests: &impl Debug) -> blake3::Hash {
    let Task { project, project_hash, file, class, method, parameters, reference, stripped, .. } = task;
    let inputs = (project, project_hash, file, class, method, parameters, reference, stripped, tests);
    blake3::hash(format!("{inputs:?}").as_bytes())
}

fn verdict(baseline: &Baseline, report: &Report) -> Judgement {
    if !report.errors.is_empty() {
        return Judgement::new(Outcome::CompileError, Tier::None, CompileError::list(&report.errors));
    }
    let passes = |test: &String| report.result(test).is_some_and(|result| baseline.is_met_by(result));
    let reached = match baseline.stages.each_ref().map(|stage| stage.iter().all(passes)) {
        _ if !report.compiled => Tier::None,
        [false, _] => Tier::Compiled,
        [true, false] => Tier::Exceptional,
        [true, true] => Tier::User,
    };
    let failure = report.results.iter().find(|result| !baseline.is_met_by(result));
    let (outcome, detail) = match (failure, &report.interruption) {
        (Some(test), _) if test.status == Status::Passed => {
            (Outcome::TestFailure, format!("{}: it ran fewer cases than on the baseline", test.name))
        }
        (Some(test), _) => (Outcome::TestFailure, format!("{}: {}", test.name, test.message)),
        (None, Some(stop)) => (
            if stop.is_timeout { Outcome::Timeout } else { Outcome::Crash },
            format!("{}: {}", stop.during.as_deref().unwrap_or("the compiler"), stop.message),
        ),
        (None, None) if reached == Tier::User => (Outcome::Pass, String::new()),
        (None, None) => (Outcome::HarnessError, "the worker left out the result of a test".to_owned()),
    };
    // Code that brings the JVM down after its last test has not passed.
    let reached = if outcome == Outcome::Pass { reached } else { reached.min(Tier::Exceptional) };
    Judgement::new(outcome, reached, detail)
}
