//! A change to one source file, as bytes in the file's own encoding.

use std::path::PathBuf;

use throwback_java::Build;
use throwback_java::source::{Source, apply};

use crate::throws::{Candidate, Task};
use crate::{Error, files};

#[derive(Clone, Debug)]
pub struct Patch {
    path: PathBuf,
    old: Vec<u8>,
    new: Vec<u8>,
    diff: Vec<u8>,
}

impl Patch {
    pub(super) fn new(build: &Build, task: &Task, candidate: &Candidate) -> Result<Self, Error> {
        let Task { file, class, method, parameters, .. } = task;
        let source = Source::parse(build.read_source(file)?);
        let method = source.find(class, method, parameters).expect("the task was made from this text");
        let text = apply(source.text(), &source.splice(&method, &candidate.method, &candidate.imports));

        // Only LF ends a line for `git apply`, and only a tab ends a name that has spaces.
        let lines = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
        let (old_lines, new_lines) = (lines(source.text()), lines(&text));
        let changes =
            similar::TextDiff::configure().newline_terminated(true).diff_slices(&old_lines, &new_lines);
        let tab = if file.contains(' ') { "\t" } else { "" };
        let mut diff = format!("--- a/{file}{tab}\n+++ b/{file}{tab}\n").into_bytes();
        diff.extend(build.encode_source(file, &changes.unified_diff().to_string())?);

        let (old, new) = (build.encode_source(file, source.text())?, build.encode_source(file, &text)?);
        Ok(Self { path: task.project.join(file), old, new, diff })
    }

    /// The source file that it changes.
    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// A unified diff, for `git apply` or `patch -p1` in the project's folder.
    pub fn diff(&self) -> &[u8] {
        &self.diff
    }

    /// Changes the source file in one step, unless it has changed since it was read.
    pub fn apply(&self) -> Result<(), Error> {
        if std::fs::read(&self.path).map_err(Error::io(&self.path))? != self.old {
            let path = self.path.display();
            return Err(Error::Input(format!("{path} has changed meanwhile and was left alone; run again")));
        }
        files::replace(&self.path, &self.new)
    }
}
