//! The record of one `throws` task, and the file that holds them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throwback_java::source::Method;

use super::ToolTest;
use crate::Error;
use crate::java::method_id;
use crate::task_file::{self, FORMAT, TaskRecord};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    pub format: u32,
    pub id: String,
    pub kind: String,
    /// In a file it is relative to that file. In memory it can be opened as it is.
    pub project: PathBuf,
    pub project_hash: String,
    /// Relative to the project, with `/`.
    pub file: String,
    /// The binary name.
    pub class: String,
    /// A constructor has the name of its class.
    pub method: String,
    /// The types as written.
    pub parameters: Vec<String>,
    /// The method as its authors wrote it.
    pub reference: String,
    /// The method without its exception-related code.
    pub stripped: String,
    /// Each is `CLASS#METHOD`.
    pub exceptional_tests: Vec<String>,
    pub normal_tests: Vec<String>,
    /// The text of each distinct exceptional test, for the prompt.
    pub test_sources: Vec<String>,
    /// How many of the tool tests that throw each generator made.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_test_counts: BTreeMap<String, usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_tests: Vec<ToolTest>,
}

impl Task {
    /// A task on `method`, whose text is `reference`, with nothing stripped and no tests yet.
    pub fn new(project: &Path, project_hash: &str, file: &str, method: &Method, reference: String) -> Self {
        Self {
            format: FORMAT,
            id: method_id(method),
            kind: Self::KIND.to_owned(),
            project: project.to_owned(),
            project_hash: project_hash.to_owned(),
            file: file.to_owned(),
            class: method.class.clone(),
            method: method.name.clone(),
            parameters: method.parameters.clone(),
            stripped: reference.clone(),
            reference,
            exceptional_tests: Vec::new(),
            normal_tests: Vec::new(),
            test_sources: Vec::new(),
            tool_test_counts: BTreeMap::new(),
            tool_tests: Vec::new(),
        }
    }

    /// Whether a candidate can reach the tier `tools`, which only the tool tests that throw decide.
    pub fn has_tool_tier(&self) -> bool {
        self.tool_tests.iter().any(|test| test.throws.is_some())
    }
}

impl TaskRecord for Task {
    const KIND: &str = "throws";

    fn id_mut(&mut self) -> &mut String {
        &mut self.id
    }

    fn project_mut(&mut self) -> &mut PathBuf {
        &mut self.project
    }

    fn check(&self) -> Result<(), String> {
        let mut files = [&self.file].into_iter().chain(self.tool_tests.iter().map(|test| &test.file));
        files.try_for_each(|file| task_file::check_inside(file))?;
        if self.exceptional_tests.is_empty() {
            return Err("`exceptional_tests` is empty, so any answer would pass; remove the line".to_owned());
        }
        if self.stripped == self.reference {
            return Err(
                "`stripped` equals `reference`, so there is nothing to write; remove the line".to_owned()
            );
        }
        Ok(())
    }
}

/// Reads and checks a task file. It does not look at the projects.
pub fn read_tasks(path: &Path) -> Result<Vec<Task>, Error> {
    task_file::read(path)
}

/// Writes a task file that still works when it is moved together with its projects.
pub fn write_tasks(path: &Path, tasks: &[Task]) -> Result<(), Error> {
    task_file::write(path, tasks)
}
