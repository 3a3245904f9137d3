//! The record of one `cfg` task, and how a project yields them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throwback_java::flow::{Code, Fault, Graph, Reading, nesting};
use throwback_java::source::Source;

use crate::Error;
use crate::java::method_id;
use crate::task_file::{self, FORMAT, TaskRecord};
use crate::throws::Judge;

/// The paper's.
const LEAST_NESTING: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    pub format: u32,
    pub id: String,
    pub kind: String,
    pub project: PathBuf,
    pub project_hash: String,
    pub file: String,
    pub method: String,
    pub fault: Fault,
    pub reference: String,
    pub faulty: String,
}

impl Task {
    pub(super) fn true_graph(&self) -> Result<Graph, Error> {
        Code::new(&self.reference)
            .only_graph(Reading::Literal)
            .map_err(|error| Error::Input(error.to_string()))
    }
}

impl TaskRecord for Task {
    const KIND: &str = "cfg";

    fn id_mut(&mut self) -> &mut String {
        &mut self.id
    }

    fn project_mut(&mut self) -> &mut PathBuf {
        &mut self.project
    }

    fn check(&self) -> Result<(), String> {
        match Source::parse_members(&self.reference).first_syntax_error() {
            Some(_) => {
                Err("`reference` does not parse, so it has no true graph; correct or remove the line"
                    .to_owned())
            }
            None => Ok(()),
        }
    }
}

/// A task for each nested method and each fault that it has a place for. The place follows from the task's id.
pub fn mine(judge: &Judge, project: &Path) -> Result<Vec<Task>, Error> {
    let ((build, project_hash), mut tasks) = (judge.open_with_hash(project)?, Vec::new());
    for file in build.main_sources() {
        let source = Source::parse(build.read_source(&file)?);
        for method in source.methods().iter().filter(|_| source.first_syntax_error().is_none()) {
            let reference = source.method_text(method);
            let faults = if nesting(&reference) < LEAST_NESTING { &[] } else { &Fault::ALL[..] };
            tasks.extend(faults.iter().filter_map(|&fault| {
                let id = format!("{} {}", method_id(method), fault.name());
                let [low, high, ..] = *blake3::hash(id.as_bytes()).as_bytes();
                Some(Task {
                    format: FORMAT,
                    faulty: fault.seed(&reference, u16::from_le_bytes([low, high]).into())?,
                    id,
                    kind: Task::KIND.to_owned(),
                    project: project.to_owned(),
                    project_hash: project_hash.clone(),
                    file: file.clone(),
                    method: method.name.clone(),
                    fault,
                    reference: reference.clone(),
                })
            }));
        }
    }
    Ok(tasks)
}

pub fn write_tasks(path: &Path, tasks: &[Task]) -> Result<(), Error> {
    task_file::write(path, tasks)
}
