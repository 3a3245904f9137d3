//! What the kinds of task on Java projects have in common.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use throwback_java::source::Method;
use throwback_java::{CompileError, Job, Module, Verifier};

use crate::throws::Judge;
use crate::{Error, OnProgress, Progress};

pub(crate) fn method_id(method: &Method) -> String {
    format!("{}#{}({})", method.class, method.name, method.parameters.join(", "))
}

/// Checks that each project is as it was when its tasks were mined. A task is its id, its project and that one's hash.
pub(crate) fn check_projects<'a>(
    tasks: impl Iterator<Item = (&'a str, &'a Path, &'a str)>,
) -> Result<(), Error> {
    let mut hashes = HashMap::new();
    for (id, project, hash) in tasks {
        let problem =
            |problem| Error::Input(format!("{}, the project of `{id}`, {problem}", project.display()));
        if !hashes.contains_key(project) {
            if !project.is_dir() {
                return Err(problem("is not there; a task file must be moved together with its projects"));
            }
            hashes.insert(project, throwback_java::project_hash(project)?);
        }
        if hashes[project] != hash {
            return Err(problem("has changed since it was mined; restore it, or run `throwback mine` again"));
        }
    }
    Ok(())
}

pub(crate) fn build_projects<'a>(
    judge: &Judge,
    projects: impl Iterator<Item = &'a Path>,
    progress: OnProgress<'_>,
) -> Result<(), Error> {
    for project in BTreeSet::from_iter(projects) {
        progress(Progress::Note(format!("Preparing {}", project.display())));
        judge.open(project)?.ensure_compiles()?;
    }
    Ok(())
}

/// Takes out of a job of probed sources those that do not compile, and notes each.
pub(crate) fn drop_files_that_fail(
    verifier: &Verifier,
    module: &Module,
    job: &mut Job,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    loop {
        let report = verifier.run(module, job)?;
        if report.compiled {
            return Ok(());
        }
        let files_before = job.edits.len();
        job.edits.retain(|(file, _)| {
            let error = report.errors.iter().find(|error| error.file == *file);
            notes.extend(error.map(|error| format!("left out a file that takes no probes: {error}")));
            error.is_none()
        });
        if job.edits.len() == files_before {
            let cause =
                report.interruption.map_or_else(|| CompileError::list(&report.errors), |it| it.message);
            return Err(Error::Input(format!("the project does not compile outside its build: {cause}")));
        }
    }
}
