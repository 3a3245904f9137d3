//! Task files, of any kind.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::files::folder_of;
use crate::{Error, jsonl};

pub(crate) const FORMAT: u32 = 1;
const KINDS: [&str; 4] = ["throws", "cfg", "cover", "upgrade"];

pub(crate) trait TaskRecord: Clone + Serialize + DeserializeOwned + Sync {
    const KIND: &str;

    fn id_mut(&mut self) -> &mut String;

    /// In a file it is relative to that file. In memory it can be opened as it is.
    fn project_mut(&mut self) -> &mut PathBuf;

    /// Says what is wrong with it, and the cure.
    fn check(&self) -> Result<(), String>;
}

/// That of the first task. A file that has none is left for [`read`] to refuse.
pub(crate) fn kind_of(path: &Path) -> Result<&'static str, Error> {
    let first = jsonl::Reader::<Value>::open(path)?.next().transpose()?;
    let named = |(_, record): (usize, Value)| KINDS.into_iter().find(|kind| record["kind"] == *kind);
    Ok(first.and_then(named).unwrap_or(KINDS[0]))
}

/// Reads and checks a task file. It does not look at the projects.
pub(crate) fn read<T: TaskRecord>(path: &Path) -> Result<Vec<T>, Error> {
    let (mut tasks, mut lines) = (Vec::new(), HashMap::new());
    for next in jsonl::Reader::open(path)? {
        let (line, record) = next?;
        let mut task: T = parse(record).map_err(|problem| Error::line(path, line, problem))?;
        let id = task.id_mut();
        if let Some(first) = lines.insert(id.clone(), line) {
            return Err(Error::line(path, line, format!("line {first} has the id `{id}` too; remove one")));
        }
        let project = task.project_mut();
        *project = folder_of(path).join(&*project).components().collect();
        tasks.push(task);
    }
    if tasks.is_empty() {
        return Err(Error::Input(format!("{} has no tasks; `throwback mine` writes them", path.display())));
    }
    Ok(tasks)
}

fn parse<T: TaskRecord>(record: Value) -> Result<T, String> {
    // These two come first, since the other fields depend on them.
    if let Some(format) = record.get("format").filter(|format| format.is_u64() && **format != FORMAT) {
        return Err(format!(
            "task format {format} is not {FORMAT}, which this version reads; upgrade Throwback"
        ));
    }
    if let Some(kind) = record.get("kind").filter(|kind| **kind != T::KIND) {
        return Err(match KINDS.iter().any(|known| kind == known) {
            true => format!(
                "this task is of the kind {kind}, among `{}` tasks; give each kind its own file",
                T::KIND
            ),
            false => format!("this version has no task kind {kind}; remove the line or upgrade Throwback"),
        });
    }
    let task: T = serde_json::from_value(record)
        .map_err(|error| format!("not a task: {error}; `throwback mine` writes task files"))?;
    task.check().map(|()| task)
}

pub(crate) fn check_inside(file: &str) -> Result<(), String> {
    let is_inside = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    is_inside.then_some(()).ok_or_else(|| format!("`file` must be a path inside the project, not `{file}`"))
}

/// Writes a task file that still works when it is moved together with its projects. Equal ids get a number, since two
/// releases of one library have the same methods.
pub(crate) fn write<T: TaskRecord>(path: &Path, tasks: &[T]) -> Result<(), Error> {
    let folder = folder_of(path).canonicalize().map_err(Error::io(folder_of(path)))?;
    let (mut tasks, mut counts) = (tasks.to_vec(), HashMap::new());
    for task in &mut tasks {
        let project = task.project_mut();
        *project = relative_to(&folder, &project.canonicalize().map_err(Error::io(project))?);
        let count = counts.entry(task.id_mut().clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            *task.id_mut() += &format!("~{count}");
        }
    }
    jsonl::write_all(path, tasks)
}

/// Of the records and not the bytes, and without the projects' paths, so that a run can move to another machine.
pub(crate) fn hash<T: TaskRecord>(tasks: &[T]) -> String {
    let mut hasher = blake3::Hasher::new();
    for mut task in tasks.iter().cloned() {
        task.project_mut().clear();
        serde_json::to_writer(&mut hasher, &task).expect("a task without a path is always JSON");
    }
    hasher.finalize().to_hex().to_string()
}

/// Both paths are canonical.
fn relative_to(folder: &Path, target: &Path) -> PathBuf {
    let shared = folder.components().zip(target.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path: PathBuf = up.chain(target.components().skip(shared)).collect();
    if path.as_os_str().is_empty() { PathBuf::from(".") } else { path }
}
