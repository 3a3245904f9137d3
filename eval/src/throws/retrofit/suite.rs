//! Checks all edits of a module together, against all its tests.

use std::collections::{BTreeMap, BTreeSet};

use throwback_java::source::{Source, apply};
use throwback_java::{Build, CompileError, Job, Module, Report, TestResult, Verifier};

use crate::Error;
use crate::throws::judge::BASELINE_PATIENCE;
use crate::throws::{Candidate, Task};

pub(super) type Change<'a> = (&'a Task, Candidate);

/// The new text of each file that `changes` touch.
pub(super) fn texts(build: &Build, changes: &[Change]) -> Result<Vec<(String, String)>, Error> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    changes.iter().for_each(|change| by_file.entry(&change.0.file).or_default().push(change));
    let text = |(file, changes): (&String, Vec<&Change>)| {
        let source = Source::parse(build.read_source(file)?);
        let mut imports: Vec<_> =
            changes.iter().flat_map(|(_, candidate)| candidate.imports.clone()).collect();
        let edits = changes.iter().flat_map(|(task, candidate)| {
            let method = source
                .find(&task.class, &task.method, &task.parameters)
                .expect("the task came from this file");
            source.splice(&method, &candidate.method, &std::mem::take(&mut imports))
        });
        Ok((file.clone(), apply(source.text(), &Vec::from_iter(edits))))
    };
    by_file.into_iter().map(text).collect()
}

pub(super) struct Suite<'a> {
    pub verifier: &'a Verifier,
    /// With its placeholders.
    pub build: &'a Build,
    pub module: &'a Module,
}

#[derive(Default)]
pub(super) struct Checked {
    /// The tests that pass with the changes that stay.
    pub passed: BTreeSet<String>,
    /// By the id of its task, why a change had to go.
    pub rejected: BTreeMap<String, String>,
    /// Tests that passed at first, and now fail even with no change.
    pub flaky: Vec<String>,
}

impl Suite<'_> {
    /// The first of `tests` that fails with these changes, or why they do not compile.
    pub fn first_failure(&self, changes: &[Change], tests: &[String]) -> Result<Option<String>, Error> {
        let report = self.run(changes, tests)?;
        let failure = report.results.iter().find(|result| !result.passed());
        Ok(match failure {
            _ if !report.compiled => Some(CompileError::list(&report.errors)),
            failure => failure.map(|TestResult { name, message, .. }| format!("{name}: {message}")),
        })
    }

    /// Removes from `changes` those that break one of the `passing` tests, alone or together.
    pub fn check(
        &self,
        changes: &mut Vec<Change>,
        passing: &[String],
        wanted: &[String],
    ) -> Result<Checked, Error> {
        let (mut checked, all) =
            (Checked::default(), BTreeSet::from_iter(passing.iter().chain(wanted).cloned()));
        let all = Vec::from_iter(all);
        while !changes.is_empty() {
            let report = self.run(changes, &all)?;
            checked.passed =
                report.results.into_iter().filter(TestResult::passed).map(|result| result.name).collect();
            let mut broken: Vec<_> = passing
                .iter()
                .filter(|test| !checked.passed.contains(*test) && !checked.flaky.contains(test))
                .cloned()
                .collect();
            if report.compiled && !broken.is_empty() {
                // All of them again, since a test may fail only after others.
                let unchanged = self.run(&[], &all)?;
                checked.flaky.extend(
                    broken.extract_if(.., |test| !unchanged.result(test).is_some_and(TestResult::passed)),
                );
            }
            if report.compiled && broken.is_empty() {
                return Ok(checked);
            }
            let mut culprit = (changes.len() - 1, broken.first().cloned().unwrap_or_default());
            for index in 0..changes.len() {
                if let Some(failure) = self.first_failure(&changes[..=index], &broken)? {
                    culprit = (index, failure);
                    break;
                }
            }
            checked.rejected.insert(changes.remove(culprit.0).0.id.clone(), culprit.1);
        }
        checked.passed = passing.iter().cloned().collect();
        Ok(checked)
    }

    fn run(&self, changes: &[Change], tests: &[String]) -> Result<Report, Error> {
        let job = Job::new(texts(self.build, changes)?, vec![tests.to_vec()], BASELINE_PATIENCE * 2);
        Ok(self.verifier.run_all(self.module, &job)?)
    }
}
