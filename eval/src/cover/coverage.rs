//! Which lines the tests run. A line counts if a statement starts on it, and one with a `throw` has run only if that has.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use throwback_java::source::{ProbeKind, Source};
use throwback_java::{Build, Job, Module, Trace};

use super::Cover;
use crate::throws::BASELINE_PATIENCE;
use crate::{Error, OnProgress, Progress, java};

/// The worker keeps a trace for each test of a job.
const TESTS_PER_JOB: usize = 300;

/// A file and a line in it.
pub(super) type Line = (String, usize);

/// The main sources of one module, with a probe on each statement.
pub(super) struct Probes {
    edits: Vec<(String, String)>,
    /// By the number of the probe.
    places: Vec<(Line, ProbeKind)>,
    notes: Vec<String>,
}

impl Probes {
    pub fn job(&self, added: Vec<(String, String)>, tests: Vec<String>, patience: Duration) -> Job {
        let mut job = Job::new([self.edits.clone(), added].concat(), vec![tests], patience);
        job.probed_methods = self.places.len();
        job
    }

    fn statements(&self) -> impl Iterator<Item = &Line> {
        let files = BTreeSet::from_iter(self.edits.iter().map(|(file, _)| file));
        self.places
            .iter()
            .filter(move |(line, probed)| *probed == ProbeKind::Statement && files.contains(&line.0))
            .map(|it| &it.0)
    }

    pub fn on(&self, file: &str, line: usize) -> Result<&Line, Error> {
        let found = self.statements().find(|it| it.0 == file && it.1 == line);
        found
            .ok_or_else(|| Error::Input(format!("no statement starts at {file}:{line}; mine the task again")))
    }

    pub fn has(&self, line: &Line) -> bool {
        self.places.iter().any(|(place, probed)| *probed == ProbeKind::Statement && place == line)
    }

    pub fn reached(&self, trace: &Trace) -> BTreeSet<Line> {
        self.entered(trace).filter(|it| it.1 == ProbeKind::Statement).map(|it| it.0.clone()).collect()
    }

    pub fn entered<'a>(&'a self, trace: &'a Trace) -> impl Iterator<Item = &'a (Line, ProbeKind)> {
        trace.entered.iter().filter_map(|number| self.places.get(*number))
    }

    /// Each `catch` that took an exception and threw none, with the exception's class.
    pub fn swallowed<'a>(&'a self, trace: &'a Trace) -> impl Iterator<Item = (&'a Line, &'a str)> {
        trace
            .thrown
            .iter()
            .filter_map(|(number, lineage)| Some((&self.places.get(*number)?.0, &**lineage.first()?)))
    }
}

#[derive(Clone, Default)]
pub(super) struct Coverage {
    pub all: BTreeSet<Line>,
    pub covered: BTreeSet<Line>,
    /// The tests that pass, for each module of the build.
    pub passing: Vec<Vec<String>>,
}

impl Coverage {
    pub fn share(&self) -> f64 {
        self.covered.len() as f64 / self.all.len().max(1) as f64
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "The tests run {} of {} lines ({:.1}%)",
            self.covered.len(),
            self.all.len(),
            100.0 * self.share()
        )
    }
}

impl Cover {
    pub(super) fn probes(&self, module: &Module, build: &Build) -> Result<Arc<Probes>, Error> {
        self.probes.get(module.folder().to_owned(), || {
            let mut probes = Probes { edits: Vec::new(), places: Vec::new(), notes: Vec::new() };
            for file in module.main_sources() {
                let (text, lines) =
                    Source::parse(build.read_source(&file)?).with_statement_probes(probes.places.len());
                probes.edits.extend((!lines.is_empty()).then(|| (file.clone(), text)));
                probes.places.extend(lines.into_iter().map(|(line, probed)| ((file.clone(), line), probed)));
            }
            let mut job = probes.job(Vec::new(), Vec::new(), BASELINE_PATIENCE);
            java::drop_files_that_fail(&self.judge.verifier, module, &mut job, &mut probes.notes)?;
            Ok(Arc::new(Probes { edits: job.edits, ..probes }))
        })
    }

    /// A module's tests count for its own lines only.
    pub(super) fn measure(&self, project: &Path, progress: OnProgress<'_>) -> Result<Coverage, Error> {
        java::build_projects(&self.judge, [project].into_iter(), progress)?;
        progress(Progress::Note("Running the tests with probes".to_owned()));
        let (build, mut coverage) = (self.judge.open(project)?, Coverage::default());
        for module in build.modules() {
            let mut passing = Vec::new();
            if module.has_annotated_tests() && !module.main_sources().is_empty() {
                let probes = self.probes(module, &build)?;
                probes.notes.iter().for_each(|note| progress(Progress::Note(note.clone())));
                coverage.all.extend(probes.statements().cloned());
                for tests in self.judge.verifier.tests(module)?.chunks(TESTS_PER_JOB) {
                    let job = probes.job(
                        Vec::new(),
                        tests.iter().map(|it| it.name.clone()).collect(),
                        BASELINE_PATIENCE,
                    );
                    let report = self.judge.verifier.run_all(module, &job)?;
                    coverage.covered.extend(report.traces.values().flat_map(|trace| probes.reached(trace)));
                    passing.extend(report.results.into_iter().filter(|it| it.passed()).map(|it| it.name));
                }
            }
            coverage.passing.push(passing);
        }
        if coverage.all.is_empty() {
            let project = project.display();
            return Err(Error::Input(format!(
                "{project} has no module with both main code and JUnit 4 or 5; add JUnit as a test dependency"
            )));
        }
        Ok(coverage)
    }
}
