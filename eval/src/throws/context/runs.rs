//! The context that comes from running the exception tests on the stripped method.

use throwback_java::source::simple_name;
use throwback_java::{Job, Report};
use throwback_prompts::context::Run;

use super::{Subject, TestSource};
use crate::Error;
use crate::throws::judge::patience_after;

impl Subject<'_> {
    /// A test that hangs or ends the JVM gives no run, and a method that no probes make compile gives none at all.
    pub(super) fn runs(&self, tests: &[TestSource]) -> Result<Vec<Run>, Error> {
        let report = self.trace(tests)?;
        let run = |test: &TestSource| {
            let trace = report.traces.get(&test.name)?;
            let thrown =
                trace.thrown.iter().map(|(line, lineage)| (*line, simple_name(&lineage[0]).to_owned()));
            Some(Run::new(
                test.method.name.clone(),
                trace.entered.iter().copied().collect(),
                thrown.collect(),
            ))
        };
        Ok(tests.iter().filter_map(run).collect())
    }

    /// Runs the tests with a probe on each statement.
    pub fn trace(&self, tests: &[TestSource]) -> Result<Report, Error> {
        let names: Vec<_> = tests.iter().map(|test| test.name.clone()).collect();
        let run = |initializes| {
            let edit = (self.task.file.clone(), self.source.with_line_probes(&self.method, initializes));
            let mut job = Job::new(vec![edit], vec![names.clone()], patience_after(Default::default()));
            job.probed_methods = self.method.lines.clone().count();
            self.judge.verifier.run_all(self.module, &job)
        };
        Ok(run(false).and_then(|report| if report.compiled { Ok(report) } else { run(true) })?)
    }
}
