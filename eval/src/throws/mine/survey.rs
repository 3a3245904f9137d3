//! One run of a module's tests with probes in every main method: who calls what, and what throws.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use throwback_java::source::{Probed, Source};
use throwback_java::{Build, Job, Module, Report, Status, TestMethod, Trace, Verifier};

use super::{BASELINE_PATIENCE, Funnel, in_parallel};
use crate::Error;
use crate::java::{drop_files_that_fail, method_id};
use crate::throws::context::TestSource;

#[derive(Default)]
pub(in crate::throws) struct Survey {
    /// The main sources, by their path.
    pub sources: BTreeMap<String, Source>,
    /// Each with its file. A method's number in a trace is its place here.
    pub methods: Vec<(String, Probed)>,
    pub tests: Vec<Test>,
}

pub(in crate::throws) struct Test {
    pub name: String,
    pub text: String,
    /// The exceptions that it expects, where it names them. A normal test has none.
    pub expected: Vec<Option<String>>,
    pub source: TestSource,
    pub passed: bool,
    /// The message of one that ran and did not pass.
    pub failure: Option<String>,
    pub trace: Trace,
}

impl Test {
    /// The classes and superclasses of all that the method's own throw statements threw.
    pub fn thrown_by(&self, method: usize) -> impl Iterator<Item = &String> {
        self.trace
            .thrown
            .iter()
            .filter(move |(thrower, _)| *thrower == method)
            .flat_map(|(_, classes)| classes)
    }
}

impl Survey {
    pub fn take(
        verifier: &Verifier,
        build: &Build,
        module: &Module,
        funnel: &mut Funnel,
        needs_all_results: bool,
    ) -> Result<Self, Error> {
        let mut survey = Self::default();
        if module.main_sources().is_empty() {
            return Ok(survey);
        }
        survey.tests = read_tests(build, verifier.tests(module)?, funnel);
        funnel.tests += survey.tests.len();
        funnel.exception_tests += survey.exception_tests().count();
        if survey.tests.is_empty() || !needs_all_results && survey.exception_tests().next().is_none() {
            return Ok(survey);
        }
        let job = survey.add_probes(verifier, build, module, funnel)?;
        let reports = in_parallel(&survey.shares(verifier.jobs()), verifier.jobs(), |share| {
            let mut job = job.clone();
            job.stages.push(share.clone());
            Ok(verifier.run_all(module, &job)?)
        })?;
        for Report { results, mut traces, .. } in reports {
            let results: HashMap<_, _> = results.iter().map(|result| (&result.name, result)).collect();
            for test in &mut survey.tests {
                let Some(result) = results.get(&test.name) else { continue };
                test.passed = result.passed();
                let has_run = !matches!(result.status, Status::Passed | Status::Skipped | Status::Missing);
                test.failure = has_run.then(|| result.message.clone());
                test.trace = traces.remove(&test.name).unwrap_or_default();
                if !test.passed {
                    funnel.tests_not_passed.push((test.name.clone(), result.message.clone()));
                }
            }
        }
        funnel.tests_not_passed.sort();
        Ok(survey)
    }

    pub fn exception_tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().filter(|test| !test.expected.is_empty())
    }

    pub fn name_of(&self, number: usize) -> String {
        let (file, probed) = &self.methods[number];
        match &probed.method {
            Some(method) => method_id(method),
            None => format!("{} at {file}:{}", probed.name, probed.line),
        }
    }

    /// Gives a job that compiles. A file that cannot take probes is left out, and noted.
    fn add_probes(
        &mut self,
        verifier: &Verifier,
        build: &Build,
        module: &Module,
        funnel: &mut Funnel,
    ) -> Result<Job, Error> {
        let mut job = Job::new(Vec::new(), Vec::new(), BASELINE_PATIENCE);
        for file in module.main_sources() {
            let Some(source) = parse(build, &file, funnel) else { continue };
            let (text, methods) = source.with_probes(self.methods.len());
            if !methods.is_empty() {
                self.methods.extend(methods.into_iter().map(|method| (file.clone(), method)));
                self.sources.insert(file.clone(), source);
                job.edits.push((file, text));
            }
        }
        job.probed_methods = self.methods.len();
        drop_files_that_fail(verifier, module, &mut job, &mut funnel.notes)?;
        Ok(job)
    }

    /// Deals whole test classes out to `count` JVMs.
    fn shares(&self, count: usize) -> Vec<Vec<String>> {
        let mut shares = vec![Vec::new(); count];
        let classes =
            self.tests.chunk_by(|one, next| one.name.split('#').next() == next.name.split('#').next());
        for (turn, class) in classes.enumerate() {
            shares[turn % count].extend(class.iter().map(|test| test.name.clone()));
        }
        shares.retain(|share| !share.is_empty());
        shares
    }
}

fn read_tests(build: &Build, tests: Vec<TestMethod>, funnel: &mut Funnel) -> Vec<Test> {
    let mut files = HashMap::new();
    let mut read = Vec::new();
    for test in tests {
        let parsed = files.entry(test.file.clone()).or_insert_with(|| {
            let source = parse(build, Some(&test.file).filter(|file| !file.is_empty())?, funnel)?;
            Some((source.methods(), Arc::new(source)))
        });
        let found = parsed.as_ref().and_then(|(methods, source)| {
            let mut named: Vec<_> =
                methods.iter().filter(|it| it.class == test.class && it.name == test.method).collect();
            // A helper may share the test's name. Only JUnit 3 has tests without annotations.
            if named.iter().any(|method| !method.annotations.is_empty()) {
                named.retain(|method| !method.annotations.is_empty());
            }
            (!named.is_empty()).then_some((named, source))
        });
        let Some((methods, source)) = found else {
            funnel.notes.push(format!("left out the test {}, whose source was not found", test.name));
            continue;
        };
        read.push(Test {
            name: test.name.clone(),
            source: TestSource {
                name: test.name,
                file: test.file,
                source: source.clone(),
                method: methods[0].clone(),
            },
            failure: None,
            text: methods.iter().map(|method| source.method_text(method)).collect::<Vec<_>>().join("\n\n"),
            expected: methods
                .iter()
                .flat_map(|method| source.expectations(method))
                .map(|it| it.exception)
                .collect(),
            passed: false,
            trace: Trace::default(),
        });
    }
    read
}

fn parse(build: &Build, file: &str, funnel: &mut Funnel) -> Option<Source> {
    let problem = match build.read_source(file).map(Source::parse) {
        Ok(source) => match source.first_syntax_error() {
            None => return Some(source),
            Some(line) => format!("{file}:{line} has syntax that Throwback does not know"),
        },
        Err(error) => error.to_string(),
    };
    funnel.notes.push(format!("left out a file: {problem}"));
    None
}
