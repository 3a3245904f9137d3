//! What lies beyond the user's tests: the tool tests' tier, and how a passing answer differs from the reference.

use std::time::Duration;

use serde_json::json;
use throwback_java::source::Source;
use throwback_java::{Job, Report, TestResult, Verifier};

use super::{BASELINE_PATIENCE, Target, patience_after};
use crate::Error;
use crate::records::{Difference, Judgement, Outcome, Tier};
use crate::throws::outline::lost_statements;
use crate::throws::tools::{WRONG_ENDING, host_edits};
use crate::throws::{Candidate, Task, ToolTest};

/// A task's tool tests, ready to run.
#[derive(Debug)]
pub(super) struct Suite {
    /// Those that the reference passes here and now.
    tests: Vec<ToolTest>,
    edits: Vec<(String, String)>,
    patience: Duration,
}

impl Suite {
    pub fn prepare(verifier: &Verifier, target: &Target, task: &Task) -> Result<Self, Error> {
        let edits = host_edits(target.build(), &task.tool_tests)?.edits;
        let mut suite = Self { tests: task.tool_tests.clone(), edits, patience: BASELINE_PATIENCE };
        let job = suite.job(target, target.reference_method().0.text().to_owned(), &suite.tests);
        let report = if suite.tests.is_empty() {
            Report::default()
        } else {
            verifier.run_all(target.module()?, &job)?
        };
        suite.tests.retain(|test| passes(&report, test));
        suite.patience = patience_after(report.longest_wait);
        if task.has_tool_tier() && !suite.tests.iter().any(|test| test.throws.is_some()) {
            let cause = report.errors.first().map_or_else(String::new, |error| format!(" ({error})"));
            return Err(Error::Input(format!(
                "the reference passes none of its tool tests{cause}; mine the task again"
            )));
        }
        Ok(suite)
    }

    /// For a candidate that has passed the user's tests.
    pub fn judge(
        &self,
        verifier: &Verifier,
        target: &Target,
        task: &Task,
        candidate: &Candidate,
    ) -> Result<Judgement, Error> {
        let text = target.text_with(candidate);
        let job = self.job(target, text.clone(), &self.tests);
        let report =
            if self.tests.is_empty() { Report::default() } else { verifier.run(target.module()?, &job)? };
        let message = |test: &ToolTest| match (
            report.result(&test.name),
            &report.interruption,
            report.errors.first(),
        ) {
            // The line would be one of a file that exists only in memory.
            (Some(result), ..) => {
                result.message.rsplit_once(" (at ").map_or(&*result.message, |it| it.0).to_owned()
            }
            (None, Some(stop), _) => stop.message.clone(),
            (None, None, error) => error.map_or("it did not run".into(), |error| error.message.clone()),
        };
        let mut failed: Vec<_> = self.tests.iter().filter(|test| !passes(&report, test)).collect();
        // A hang or a crash leaves innocent tests without a result. Of the rest, the shortest shows most.
        let culprit = report.interruption.as_ref().and_then(|stop| stop.during.as_ref());
        let is_known = |test: &ToolTest| report.result(&test.name).is_some() || Some(&test.name) == culprit;
        failed.sort_by_key(|test| (!is_known(test), test.input.len()));

        let mut judgement = match failed.iter().find(|test| test.throws.is_some()) {
            Some(test) => {
                Judgement::new(Outcome::TestFailure, Tier::User, format!("{}: {}", test.name, message(test)))
            }
            None => {
                Judgement::new(Outcome::Pass, if task.has_tool_tier() { Tier::Tools } else { Tier::User }, "")
            }
        };
        failed.truncate(failed.iter().filter(|test| is_known(test)).count().max(1));
        let shown = |test: &ToolTest| match test.throws {
            Some(_) => format!(
                "{} // {}",
                test.input,
                message(test).trim_start_matches("java.lang.AssertionError: ")
            ),
            None => format!("{} // the reference returns, not {}", test.input, message(test)),
        };
        let (difference, evidence) = match destroyed_statement(task, candidate) {
            Some(statement) => (Difference::DestroyedCode, statement),
            None if failed.is_empty() => (Difference::NoDifferenceFound, String::new()),
            None => {
                let own_throws = self.own_throws(verifier, target, task, text, &failed)?;
                let kind_of =
                    |test: &ToolTest| departure(report.result(&test.name), own_throws.contains(&test.name));
                match failed.iter().find(|test| kind_of(test) != kind_of(failed[0])) {
                    Some(other) => {
                        (Difference::WrongHandling, format!("{}\n{}", shown(failed[0]), shown(other)))
                    }
                    None => (kind_of(failed[0]), shown(failed[0])),
                }
            }
        };
        judgement
            .metrics
            .extend([("difference".into(), json!(difference)), ("evidence".into(), json!(evidence))]);
        Ok(judgement)
    }

    /// Those of `tests` in which one of the candidate's own throw statements runs.
    fn own_throws(
        &self,
        verifier: &Verifier,
        target: &Target,
        task: &Task,
        text: String,
        tests: &[&ToolTest],
    ) -> Result<Vec<String>, Error> {
        let source = Source::parse(text);
        let method = source.find(&task.class, &task.method, &task.parameters);
        let (probed_text, probed) = source.with_probes(0);
        let own = probed.iter().position(|probed| probed.method == method);
        let mut job = self.job(target, probed_text, tests.iter().copied());
        (job.probed_methods, job.confirms) = (probed.len(), false);
        let traces = verifier.run(target.module()?, &job)?.traces.into_iter();
        Ok(traces
            .filter(|(_, trace)| trace.thrown.iter().any(|(by, _)| Some(*by) == own))
            .map(|(test, _)| test)
            .collect())
    }

    /// The tests that decide the tier come first, so that a hang in another cannot cost their results.
    fn job<'a>(&self, target: &Target, text: String, tests: impl IntoIterator<Item = &'a ToolTest>) -> Job {
        let mut stages = vec![Vec::new(); 2];
        for test in tests {
            stages[usize::from(test.throws.is_none())].push(test.name.clone());
        }
        Job::new([&[(target.file().to_owned(), text)], &self.edits[..]].concat(), stages, self.patience)
    }
}

fn passes(report: &Report, test: &ToolTest) -> bool {
    report.result(&test.name).is_some_and(TestResult::passed)
}

/// How the candidate departs from the reference in one test that it fails.
fn departure(result: Option<&TestResult>, has_thrown: bool) -> Difference {
    let reference_throws = result.is_some_and(|result| result.message.contains(WRONG_ENDING));
    match (reference_throws, has_thrown) {
        (true, false) => Difference::TooLenient,
        (false, true) => Difference::TooStrict,
        _ => Difference::WrongHandling,
    }
}

/// Stripping can reshape a method, so only a statement that the reference has in the same form must be kept.
fn destroyed_statement(task: &Task, candidate: &Candidate) -> Option<String> {
    let reshaped = lost_statements(&task.stripped, &task.reference);
    lost_statements(&task.stripped, &candidate.method).into_iter().find(|lost| !reshaped.contains(lost))
}
