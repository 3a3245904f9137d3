//! The record of one `cover` task, and which lines become one.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throwback_java::flow::{Code, Reading};
use throwback_java::source::Source;

use super::Cover;
use super::coverage::Coverage;
use crate::java::method_id;
use crate::kind::Benchmark;
use crate::task_file::{self, FORMAT, TaskRecord};
use crate::throws::JudgeOptions;
use crate::{Error, OnProgress};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    pub format: u32,
    pub id: String,
    pub kind: String,
    pub project: PathBuf,
    pub project_hash: String,
    pub file: String,
    pub class: String,
    pub method: String,
    /// Of the file, from 1.
    pub line: usize,
    pub is_throw: bool,
    /// The method's text.
    pub reference: String,
}

impl TaskRecord for Task {
    const KIND: &str = "cover";

    fn id_mut(&mut self) -> &mut String {
        &mut self.id
    }

    fn project_mut(&mut self) -> &mut PathBuf {
        &mut self.project
    }

    fn check(&self) -> Result<(), String> {
        task_file::check_inside(&self.file)
    }
}

impl Cover {
    /// Of each method, the first missed line and each missed `throw`, leaving out the ids that were `tried`. The methods
    /// that miss most come first.
    pub(super) fn targets(
        &self,
        project: &Path,
        coverage: &Coverage,
        tried: &BTreeSet<String>,
    ) -> Result<Vec<Task>, Error> {
        let ((build, project_hash), mut ranked) = (self.judge.open_with_hash(project)?, Vec::new());
        let missed: Vec<_> = coverage.all.difference(&coverage.covered).collect();
        for in_file in missed.chunk_by(|one, next| one.0 == next.0) {
            let file = &in_file[0].0;
            let source = Source::parse(build.read_source(file)?);
            let code = Code::new(source.text());
            let headers = code.methods();
            for method in source.methods() {
                let lines: Vec<_> =
                    in_file.iter().map(|it| it.1).filter(|line| method.lines.contains(line)).collect();
                let header =
                    headers.iter().find(|it| it.name == method.name && it.lines.end() == method.lines.end());
                let Some(Ok(graph)) =
                    header.filter(|_| !lines.is_empty()).map(|it| code.graph(Some(it), Reading::Literal))
                else {
                    continue;
                };
                let tasks = lines.iter().filter_map(|&line| {
                    Some(Task {
                        is_throw: graph
                            .node_at(line)
                            .filter(|node| node.line == line)?
                            .text
                            .starts_with("throw "),
                        format: FORMAT,
                        id: format!("{}:{line}", method_id(&method)),
                        kind: Task::KIND.to_owned(),
                        project: project.to_owned(),
                        project_hash: project_hash.clone(),
                        file: file.clone(),
                        class: method.class.clone(),
                        method: method.name.clone(),
                        line,
                        reference: source.method_text(&method),
                    })
                });
                let (failed, untried): (Vec<_>, Vec<_>) = tasks.partition(|task| tried.contains(&task.id));
                let chosen =
                    untried.into_iter().enumerate().filter(|(place, task)| *place == 0 || task.is_throw);
                // A method that has resisted once waits for the others.
                ranked.extend(chosen.map(|(_, task)| ((failed.len(), Reverse(lines.len())), task)));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, task)| task).collect())
    }
}

/// The tasks, and the project's coverage in words.
pub fn mine(
    project: &Path,
    options: &JudgeOptions,
    progress: OnProgress<'_>,
) -> Result<(Vec<Task>, String), Error> {
    let kind = Cover::open(options)?;
    let coverage = kind.measure(project, progress)?;
    Ok((kind.targets(project, &coverage, &BTreeSet::new())?, coverage.to_string()))
}

pub fn write_tasks(path: &Path, tasks: &[Task]) -> Result<(), Error> {
    task_file::write(path, tasks)
}
