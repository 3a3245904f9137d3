//! Turns a project into `throws` tasks, by the rules of the ExCoder paper.

mod funnel;
mod survey;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use throwback_java::source::simple_name;

use super::judge::{BASELINE_PATIENCE, patience_after};
use super::{Candidate, Judge, Task};
use crate::Error;
pub use funnel::{Dropped, Filter, Funnel};
pub(super) use survey::{Survey, Test};

#[derive(Debug)]
#[non_exhaustive]
pub struct Mined {
    pub tasks: Vec<Task>,
    pub funnel: Funnel,
}

/// Why a method is no task, and the particulars.
type Refusal = (Filter, String);

/// Every method that has a throw statement and that an exception test reaches becomes a task, or is in the funnel.
/// `on_step` is told what is being done.
pub fn mine(judge: &Judge, project: &Path, on_step: &dyn Fn(&str)) -> Result<Mined, Error> {
    on_step("building");
    let (build, hash) = judge.open_with_hash(project)?;
    build.ensure_compiles()?;
    let mut mined = Mined { tasks: Vec::new(), funnel: Funnel::default() };
    mined.funnel.notes.extend_from_slice(build.adjustments());
    for module in build.modules() {
        on_step("running the tests with probes");
        let survey = Survey::take(&judge.verifier, &build, module, &mut mined.funnel, false)?;
        let reached: Vec<_> = (0..survey.methods.len())
            .filter(|number| survey.methods[*number].1.has_throw)
            .filter(|number| survey.exception_tests().any(|test| test.trace.entered.contains(number)))
            .collect();
        on_step("checking references and stripped methods");
        let miner = Miner { judge, project, hash: &hash, survey: &survey };
        let outcomes = in_parallel(&reached, judge.verifier.jobs(), |number| match miner.draft(*number) {
            Ok(task) => miner.check(task),
            Err(refusal) => Ok(Err(refusal)),
        })?;
        for (number, outcome) in reached.into_iter().zip(outcomes) {
            match outcome {
                Ok(task) => mined.tasks.push(task),
                Err((filter, detail)) => {
                    mined.funnel.dropped.push(Dropped { method: survey.name_of(number), filter, detail });
                }
            }
        }
    }
    mined.funnel.tasks = mined.tasks.len();
    Ok(mined)
}

struct Miner<'a> {
    judge: &'a Judge,
    project: &'a Path,
    hash: &'a str,
    survey: &'a Survey,
}

impl Miner<'_> {
    /// Applies the filters that the traces can decide.
    fn draft(&self, number: usize) -> Result<Task, Refusal> {
        let narrow = |tests: &mut Vec<&Test>, filter, keeps: &dyn Fn(&Test) -> bool| {
            let example = tests[0].name.clone();
            tests.retain(|test| keeps(test));
            if tests.is_empty() { Err((filter, format!("as in {example}"))) } else { Ok(()) }
        };
        let is_expected = |test: &Test, class: &String| {
            let is_named = |expected: &String| simple_name(expected) == simple_name(class);
            test.expected.iter().any(|expected| expected.as_ref().is_none_or(is_named))
        };
        let mut tests: Vec<_> =
            self.survey.exception_tests().filter(|it| it.trace.entered.contains(&number)).collect();
        narrow(&mut tests, Filter::DoesNotThrow, &|test| test.thrown_by(number).next().is_some())?;
        narrow(&mut tests, Filter::NotCalledDirectly, &|test| test.trace.called.contains(&number))?;
        narrow(&mut tests, Filter::OtherException, &|test| {
            test.thrown_by(number).any(|it| is_expected(test, it))
        })?;
        narrow(&mut tests, Filter::ReferenceFails, &|test| test.passed)?;

        let (file, probed) = &self.survey.methods[number];
        let unnamed = || (Filter::CannotBeStripped, "it is in a local or anonymous class".to_owned());
        let method = probed.method.as_ref().ok_or_else(unnamed)?;
        let source = &self.survey.sources[file];
        let mut task = Task::new(self.project, self.hash, file, method, source.method_text(method));
        task.stripped =
            source.strip(method).map_err(|cause| (Filter::CannotBeStripped, cause.to_string()))?;
        task.exceptional_tests = tests.iter().map(|test| test.name.clone()).collect();
        task.normal_tests = (self.survey.tests.iter())
            .filter(|test| test.passed && test.expected.is_empty() && test.trace.called.contains(&number))
            .map(|test| test.name.clone())
            .collect();
        Ok(task)
    }

    /// Applies the filters that take a run of the exception tests alone, as a candidate will get.
    fn check(&self, mut task: Task) -> Result<Result<Task, Refusal>, Error> {
        let (verifier, target) = (&self.judge.verifier, self.judge.target(&task)?);
        let mut report;
        loop {
            report = match target.run_reference(verifier, vec![task.exceptional_tests.clone()]) {
                Err(Error::Input(cause)) => return Ok(Err((Filter::ReferenceFails, cause))),
                other => other?,
            };
            let Some(failure) = report.results.iter().find(|result| !result.passed()) else { break };
            task.exceptional_tests.retain(|test| report.result(test).is_some_and(|result| result.passed()));
            if task.exceptional_tests.is_empty() {
                return Ok(Err((Filter::ReferenceFails, format!("{}: {}", failure.name, failure.message))));
            }
        }
        let stripped = Candidate::new(&task.stripped, Vec::new());
        let patience = patience_after(report.longest_wait);
        let mut job = target.job(&stripped, vec![task.exceptional_tests.clone()], patience);
        job.stop_at_failure = true;
        let report = verifier.run(target.module()?, &job)?;
        if task.exceptional_tests.iter().all(|test| report.result(test).is_some_and(|result| result.passed()))
        {
            return Ok(Err((Filter::PassesStripped, String::new())));
        }
        // Subclasses run one inherited test many times.
        let mut seen = HashSet::new();
        task.test_sources = (self.survey.tests.iter())
            .filter(|test| task.exceptional_tests.contains(&test.name) && seen.insert(&test.text))
            .map(|test| test.text.clone())
            .collect();
        Ok(Ok(task))
    }
}

/// Maps `items` on up to `threads` threads, and keeps their order.
pub(super) fn in_parallel<T: Sync, U: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<U, Error> + Sync,
) -> Result<Vec<U>, Error> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || queue.lock().ok()?.next();
    thread::scope(|scope| {
        for _ in 0..threads.min(items.len()) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|(item, result)| *result = Some(work(item))));
        }
    });
    results.into_iter().flatten().collect()
}
