//! The data set of the ExCoder paper as tasks.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use throwback_java::source::Source;

use super::{Judge, Task};
use crate::{Error, OnProgress, Progress, jsonl};

#[derive(Deserialize)]
struct Test {
    cname: String,
    mname: String,
    #[serde(default)]
    raw_code: Option<String>,
}

struct Entry {
    id: String,
    project: String,
    key: String,
    stripped: String,
    lines: [usize; 2],
    tests: [Vec<Test>; 2],
}

/// The tasks that could be made, and the number that could not, each of which is reported as progress.
///
/// `data` has a `FIELD.jsonl` for each field, and `projects` a checkout for each project, under its name in the data.
pub fn import_excoder(
    judge: &Judge,
    data: &Path,
    projects: &Path,
    progress: OnProgress<'_>,
) -> Result<(Vec<Task>, usize), Error> {
    let ids: Vec<String> = jsonl::read_values(&data.join("id.jsonl"))?;
    let count = ids.len();
    let (mut names, mut keys, mut stripped) = (
        column(data, "project", count)?,
        column(data, "mut_key", count)?,
        column(data, "mut_no_throw", count)?,
    );
    let (mut starts, mut ends) = (column(data, "start_line", count)?, column(data, "end_line", count)?);
    let (mut exceptional, mut normal) = (column(data, "ebts", count)?, column(data, "nebts", count)?);
    let entry = |id| {
        let (lines, tests) = ([starts.next()?, ends.next()?], [exceptional.next()?, normal.next()?]);
        Some(Entry {
            id,
            project: names.next()?,
            key: keys.next()?,
            stripped: stripped.next()?,
            lines,
            tests,
        })
    };
    let mut tasks = Vec::new();
    for entry in ids.into_iter().map_while(entry) {
        match task(judge, projects, &entry) {
            Ok(task) => tasks.push(task),
            Err(error) => progress(Progress::Note(format!("left out {}: {error}", entry.id))),
        }
    }
    let skipped = count - tasks.len();
    Ok((tasks, skipped))
}

fn column<T: DeserializeOwned>(
    data: &Path,
    field: &str,
    count: usize,
) -> Result<std::vec::IntoIter<T>, Error> {
    let path = data.join(format!("{field}.jsonl"));
    match jsonl::read_values(&path)? {
        values if values.len() == count => Ok(values.into_iter()),
        values => Err(Error::Input(format!(
            "{} has {} lines, and id.jsonl has {count}; take all files from one data set",
            path.display(),
            values.len()
        ))),
    }
}

fn task(judge: &Judge, projects: &Path, entry: &Entry) -> Result<Task, Error> {
    let problem = |text: &str| Error::Input(text.to_owned());
    let project = projects.join(&entry.project);
    let (build, hash) = judge.open_with_hash(&project)?;
    let class = entry.key.split('#').next().unwrap_or_default().replace('/', ".");
    let path = format!("/{}.java", class.split('$').next().unwrap_or_default().replace('.', "/"));
    let given = Source::parse_members(&entry.stripped);
    let stripped =
        given.methods().into_iter().next().ok_or_else(|| problem("`mut_no_throw` is not a method"))?;

    for file in build.main_sources().into_iter().filter(|file| file.ends_with(&path)) {
        let source = Source::parse(build.read_source(&file)?);
        let mut methods =
            source.methods().into_iter().filter(|it| it.class == class && it.name == stripped.name);
        let Some(method) =
            methods.find(|it| it.lines.contains(&entry.lines[1]) && entry.lines[0] <= *it.lines.end())
        else {
            continue;
        };
        let mut task = Task::new(&project, &hash, &file, &method, source.method_text(&method));
        (task.id, task.stripped) = (entry.id.clone(), given.method_text(&stripped));
        [task.exceptional_tests, task.normal_tests] = entry.tests.each_ref().map(|tests| {
            let mut names: Vec<_> =
                tests.iter().map(|test| format!("{}#{}", test.cname, test.mname)).collect();
            names.sort();
            names.dedup();
            names
        });
        task.test_sources = entry.tests[0].iter().filter_map(|test| test.raw_code.clone()).collect();
        task.test_sources.dedup();
        if task.exceptional_tests.is_empty() || task.stripped == task.reference {
            return Err(problem("it has no exception test, or nothing is stripped from it"));
        }
        judge.exceptional_baseline(&task)?;
        return Ok(task);
    }
    Err(problem(&format!(
        "{} has no {} at line {}; check out the commit of the data set",
        project.display(),
        entry.key,
        entry.lines[0]
    )))
}
