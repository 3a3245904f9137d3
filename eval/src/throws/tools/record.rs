//! Runs drafts on the reference, and makes tests of those whose ending is the method's own and always the same.

use std::time::Duration;

use throwback_java::{Job, Report, TestResult};

use super::draft::Draft;
use super::{ToolTest, host_edits};
use crate::Error;
use crate::throws::Judge;
use crate::throws::judge::Target;

/// A draft that takes longer is dropped.
const PATIENCE: Duration = Duration::from_secs(1);
/// A task with all its tests must fit on one line of a task file.
const MAX_INPUT_BYTES: usize = 12_000;
/// Each hang costs a new JVM, and the results of its stage.
const MOST_HANGS: usize = 3;
const STAGE_TESTS: usize = 25;
/// Each in the opposite order to the one before, which shows tests that depend on others.
const CLEAN_RUNS: usize = 2;

pub(super) fn record(judge: &Judge, target: &Target, mut drafts: Vec<Draft>) -> Result<Vec<ToolTest>, Error> {
    drafts.retain(|draft| draft.steps.concat().len() + draft.call().len() <= MAX_INPUT_BYTES);
    // Those that are likeliest to hang come last.
    drafts.sort_by_key(|draft| draft.is_extreme);
    let (source, method) = target.reference_method();
    let (probed_text, probed) = source.with_probes(0);
    let own = probed.iter().position(|probed| probed.method.as_ref() == Some(&method));
    let runner = Runner { judge, target };

    let mut calls: Vec<_> =
        drafts.iter().enumerate().map(|(number, it)| ToolTest::new(it, number, None)).collect();
    let report = runner.run(&mut calls, probed_text, probed.len())?;
    let mut tests = Vec::new();
    for (number, draft) in drafts.iter().enumerate() {
        let call = ToolTest::new(draft, number, None);
        let Some((result, trace)) = report.result(&call.name).zip(report.traces.get(&call.name)) else {
            continue;
        };
        let mut thrown =
            trace.thrown.iter().filter(|(thrower, _)| Some(*thrower) == own).map(|(_, it)| &it[0]);
        if let Some(class) = thrown.find(|class| ended_with(result, class)) {
            tests.push(ToolTest::new(draft, number, Some(class)));
        } else if result.passed() && !draft.is_extreme && own.is_some_and(|own| trace.called.contains(&own)) {
            tests.push(call);
        }
    }

    let mut clean_runs = 0;
    while clean_runs < CLEAN_RUNS {
        tests.reverse();
        let (count, report) = (tests.len(), runner.run(&mut tests, source.text().to_owned(), 0)?);
        tests.retain(|test| report.result(&test.name).is_some_and(TestResult::passed));
        clean_runs = if tests.len() == count { clean_runs + 1 } else { 0 };
    }
    tests.sort_by_cached_key(|test| calls.iter().position(|call| call.name == test.name));
    Ok(tests)
}

fn ended_with(result: &TestResult, class: &str) -> bool {
    result.message.strip_prefix(class).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', ' ']))
}

pub(super) struct Runner<'a> {
    pub judge: &'a Judge,
    pub target: &'a Target,
}

impl Runner<'_> {
    /// Runs `tests` with `text` for the method's file, and removes those that do not compile.
    pub fn run(
        &self,
        tests: &mut Vec<ToolTest>,
        text: String,
        probed_methods: usize,
    ) -> Result<Report, Error> {
        while !tests.is_empty() {
            let hosted = host_edits(self.target.build(), tests)?;
            let edits = [vec![(self.target.file().to_owned(), text.clone())], hosted.edits].concat();
            let names: Vec<_> = tests.iter().map(|test| test.name.clone()).collect();
            let mut job = Job::new(edits, names.chunks(STAGE_TESTS).map(<[_]>::to_vec).collect(), PATIENCE);
            (job.probed_methods, job.confirms, job.most_interruptions) = (probed_methods, false, MOST_HANGS);
            let report = self.judge.verifier.run_all(self.target.module()?, &job)?;
            if report.compiled {
                return Ok(report);
            }
            let count = tests.len();
            let errors_in = |test: &ToolTest| {
                report.errors.iter().filter(|error| error.file == test.file).collect::<Vec<_>>()
            };
            tests.retain(|test| {
                !errors_in(test).iter().any(|error| hosted.lines[&test.name].contains(&error.line))
            });
            if tests.len() == count {
                // The fault is in a file as a whole, as with an import that cannot be found.
                tests.retain(|test| errors_in(test).is_empty());
            }
            if tests.len() == count {
                tests.clear();
            }
        }
        Ok(Report::default())
    }
}
