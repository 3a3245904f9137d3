//! The record of one `throws` task, and the file that holds them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use throwback_java::source::Method;

use super::ToolTest;
use crate::files::folder_of;
use crate::{Error, jsonl};

const FORMAT: u32 = 1;
const KIND: &str = "throws";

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
            id: format!("{}#{}({})", method.class, method.name, method.parameters.join(", ")),
            kind: KIND.to_owned(),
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

    fn parse(record: serde_json::Value) -> Result<Self, String> {
        // These two come first, since the other fields depend on them.
        if let Some(format) = record.get("format").filter(|format| format.is_u64() && **format != FORMAT) {
            return Err(format!(
                "task format {format} is not {FORMAT}, which this version reads; upgrade Throwback"
            ));
        }
        if let Some(kind) = record.get("kind").filter(|kind| **kind != KIND) {
            return Err(format!(
                "this version has no task kind {kind}; remove the line or upgrade Throwback"
            ));
        }
        let task: Self = serde_json::from_value(record)
            .map_err(|error| format!("not a task: {error}; `throwback mine` writes task files"))?;
        for file in [&task.file].into_iter().chain(task.tool_tests.iter().map(|test| &test.file)) {
            if !Path::new(file).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(format!("`file` must be a path inside the project, not `{file}`"));
            }
        }
        if task.exceptional_tests.is_empty() {
            return Err("`exceptional_tests` is empty, so any answer would pass; remove the line".to_owned());
        }
        if task.stripped == task.reference {
            return Err(
                "`stripped` equals `reference`, so there is nothing to write; remove the line".to_owned()
            );
        }
        Ok(task)
    }
}

/// Reads and checks a task file. It does not look at the projects.
pub fn read_tasks(path: &Path) -> Result<Vec<Task>, Error> {
    let mut tasks = Vec::new();
    let mut lines = HashMap::new();
    for next in jsonl::Reader::open(path)? {
        let (line, record) = next?;
        let mut task = Task::parse(record).map_err(|problem| Error::line(path, line, problem))?;
        if let Some(first) = lines.insert(task.id.clone(), line) {
            return Err(Error::line(
                path,
                line,
                format!("line {first} has the id `{}` too; remove one", task.id),
            ));
        }
        task.project = folder_of(path).join(&task.project).components().collect();
        tasks.push(task);
    }
    if tasks.is_empty() {
        return Err(Error::Input(format!("{} has no tasks; `throwback mine` writes them", path.display())));
    }
    Ok(tasks)
}

/// Writes a task file that still works when it is moved together with its projects.
pub fn write_tasks(path: &Path, tasks: &[Task]) -> Result<(), Error> {
    let folder = folder_of(path).canonicalize().map_err(Error::io(folder_of(path)))?;
    let portable = tasks.iter().map(|task| {
        let project = task.project.canonicalize().map_err(Error::io(&task.project))?;
        Ok(Task { project: relative_to(&folder, &project), ..task.clone() })
    });
    jsonl::write_all(path, portable.collect::<Result<Vec<_>, Error>>()?)
}

/// Both paths are canonical.
fn relative_to(folder: &Path, target: &Path) -> PathBuf {
    let shared = folder.components().zip(target.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path: PathBuf = up.chain(target.components().skip(shared)).collect();
    if path.as_os_str().is_empty() { PathBuf::from(".") } else { path }
}
