//! A task's method in its built project: the place where candidates go.

use std::sync::Arc;
use std::time::Duration;

use throwback_java::source::{Method, Source, apply};
use throwback_java::{Build, CompileError, Job, Module, Report, Verifier};

use super::BASELINE_PATIENCE;
use crate::Error;
use crate::throws::{Candidate, Task};

#[derive(Debug)]
pub(in crate::throws) struct Target {
    build: Arc<Build>,
    file: String,
    source: Source,
    method: Method,
    /// The file's text with the reference in it, or with a placeholder that compiles.
    reference: String,
}

impl Target {
    pub(super) fn find(build: Arc<Build>, task: &Task) -> Result<Self, Error> {
        let source = Source::parse(build.read_source(&task.file)?);
        let method = source.find(&task.class, &task.method, &task.parameters).ok_or_else(|| {
            let (name, parameters) = (&task.method, task.parameters.join(", "));
            Error::Input(format!("{} has no method {name}({parameters}) in {}", task.file, task.class))
        })?;
        build.ensure_compiles()?;
        let reference = match task.reference == task.stripped {
            true => source.text().to_owned(),
            false => apply(source.text(), &source.splice(&method, &task.reference, &[])),
        };
        Ok(Self { build, file: task.file.clone(), source, method, reference })
    }

    pub fn module(&self) -> Result<&Module, Error> {
        Ok(self.build.module_of(&self.file)?)
    }

    pub fn build(&self) -> &Build {
        &self.build
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// The file with the reference in it, and the method there.
    pub fn reference_method(&self) -> (Source, Method) {
        let (source, Method { class, name, parameters, .. }) =
            (Source::parse(&*self.reference), &self.method);
        match source.find(class, name, parameters) {
            Some(method) => (source, method),
            // A hand-made task can have anything there, and its baseline will say so.
            None => (self.source.clone(), self.method.clone()),
        }
    }

    /// Of the file. Only the method and its imports are taken from a candidate.
    pub fn text_with(&self, candidate: &Candidate) -> String {
        apply(self.source.text(), &self.source.splice(&self.method, &candidate.method, &candidate.imports))
    }

    pub fn job(&self, candidate: &Candidate, stages: Vec<Vec<String>>, patience: Duration) -> Job {
        Job::new(vec![(self.file.clone(), self.text_with(candidate))], stages, patience)
    }

    /// Every test gets a result.
    pub fn run_reference(&self, verifier: &Verifier, stages: Vec<Vec<String>>) -> Result<Report, Error> {
        let job = Job::new(vec![(self.file.clone(), self.reference.clone())], stages, BASELINE_PATIENCE);
        let report = verifier.run_all(self.module()?, &job)?;
        if !report.compiled {
            let cause =
                report.interruption.map_or_else(|| CompileError::list(&report.errors), |stop| stop.message);
            return Err(Error::Input(format!("the reference does not compile outside its build: {cause}")));
        }
        Ok(report)
    }
}
