//! The context that comes from running the exception tests on the stripped method.

use throwback_java::Job;
use throwback_java::source::simple_name;
use throwback_prompts::context::Run;

use super::{Subject, TestSource};
use crate::Error;
use crate::throws::judge::patience_after;

impl Subject<'_> {
    /// A test that hangs or ends the JVM gives no run, and a method that no probes make compile gives none at all.
    pub(super) fn runs(&self, tests: &[TestSource]) -> Result<Vec<Run>, Error> {
        let names: Vec<_> = tests.iter().map(|test| test.name.clone()).collect();
        for initializes in [false, true] {
            let edit = (self.task.file.clone(), self.source.with_line_probes(&self.method, initializes));
            let mut job = Job::new(vec![edit], vec![names.clone()], patience_after(Default::default()));
            job.probed_methods = self.method.lines.clone().count();
            let report = self.judge.verifier.run_all(self.module, &job)?;
            if report.compiled {
                let run = |test: &TestSource| {
                    let trace = report.traces.get(&test.name)?;
                    let thrown = trace
                        .thrown
                        .iter()
                        .map(|(line, lineage)| (*line, simple_name(&lineage[0]).to_owned()));
                    Some(Run::new(
                        test.method.name.clone(),
                        trace.entered.iter().copied().collect(),
                        thrown.collect(),
                    ))
                };
                return Ok(tests.iter().filter_map(run).collect());
            }
        }
        Ok(Vec::new())
    }
}
