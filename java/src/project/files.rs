//! A project as a set of files.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{At, Error, Result};

/// Beside a `pom.xml` these are notes, or what Throwback wrote when it was run in the project's folder.
const UNHASHED_ENDINGS: [&str; 10] =
    ["csv", "diff", "html", "json", "jsonl", "log", "md", "patch", "tex", "txt"];

/// A hash of the names and contents of a project's files. It leaves out the build output, hidden files, notes and
/// results that lie beside a `pom.xml`, and run folders.
pub fn project_hash(project: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for file in list(project)? {
        let path = project.join(&file);
        if UNHASHED_ENDINGS.iter().any(|it| path.extension() == Some(it.as_ref())) && is_beside_pom(&path) {
            continue;
        }
        hasher.update(file.as_os_str().as_bytes()).update(&[0]);
        hasher.update(blake3::hash(&fs::read(&path).at(&path)?).as_bytes());
    }
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

/// The files that a build may need, relative to the project, in a fixed order.
pub(super) fn list(project: &Path) -> Result<Vec<PathBuf>> {
    if !project.join("pom.xml").is_file() {
        return Err(Error::NotAProject(project.to_owned()));
    }
    let mut files = Vec::new();
    // Links are followed so that the copy has none, and no write to it can reach the original.
    for entry in
        WalkDir::new(project).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_input)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                files.push(relative(entry.path(), project).to_owned())
            }
            Ok(_) => {}
            Err(error) if error.path().is_some_and(Path::is_symlink) => {}
            Err(error) => return Err(error).at(project),
        }
    }
    Ok(files)
}

fn is_input(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_bytes();
    let is_clutter = name == b"target" || name.starts_with(b".") && name != b".mvn";
    let is_run = entry.file_type().is_dir() && entry.path().join("verdicts.jsonl").is_file();
    entry.depth() == 0 || !(is_run || is_clutter && is_beside_pom(entry.path()))
}

fn is_beside_pom(path: &Path) -> bool {
    path.with_file_name("pom.xml").is_file()
}

pub(crate) fn relative<'a>(path: &'a Path, base: &Path) -> &'a Path {
    path.strip_prefix(base).unwrap_or(path)
}

/// Makes the folders above `to`, and a copy that its owner can write to even if the original is read-only.
pub(crate) fn copy_file(from: &Path, to: &Path) -> Result<()> {
    if let Some(folder) = to.parent() {
        fs::create_dir_all(folder).at(folder)?;
    }
    fs::copy(from, to).at(from)?;
    let mode = fs::metadata(to).at(to)?.permissions().mode();
    fs::set_permissions(to, fs::Permissions::from_mode(mode | 0o600)).at(to)
}
