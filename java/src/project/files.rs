//! A project as a set of files.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{At, Error, Result};

/// Beside a build file these are notes, or what Throwback wrote when it was run in the project's folder.
const UNHASHED_ENDINGS: [&str; 10] =
    ["csv", "diff", "html", "json", "jsonl", "log", "md", "patch", "tex", "txt"];

#[derive(Clone, Copy)]
pub(super) enum Tool {
    Maven,
    Gradle,
}

impl Tool {
    /// A project that has both is built with Maven.
    pub fn of(project: &Path) -> Result<Self> {
        let found = [Self::Maven, Self::Gradle].into_iter().find(|tool| tool.has_build_file(project));
        found.ok_or_else(|| Error::NotAProject(project.to_owned()))
    }

    fn has_build_file(self, folder: &Path) -> bool {
        let names: &[_] = match self {
            Self::Maven => &["pom.xml"],
            Self::Gradle => &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
        };
        names.iter().any(|name| folder.join(name).is_file())
    }

    /// A Gradle subproject needs no script of its own.
    fn is_beside_build_file(self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| {
            self.has_build_file(folder) || matches!(self, Self::Gradle) && folder.join("src/main").is_dir()
        })
    }

    fn is_input(self, entry: &DirEntry) -> bool {
        let name = entry.file_name().as_bytes();
        let output: &[u8] = if matches!(self, Self::Maven) { b"target" } else { b"build" };
        let is_clutter = name == output || name.starts_with(b".") && name != b".mvn";
        let is_run = entry.file_type().is_dir() && entry.path().join("verdicts.jsonl").is_file();
        entry.depth() == 0 || !(is_run || is_clutter && self.is_beside_build_file(entry.path()))
    }
}

/// Fails at once unless `folder` is a Maven or a Gradle project.
pub fn check_project(folder: &Path) -> Result<()> {
    Tool::of(folder).map(drop)
}

/// A hash of the names and contents of a project's files. It leaves out the build output, hidden files, notes and
/// results that lie beside a build file, and run folders.
pub fn project_hash(project: &Path) -> Result<String> {
    let (mut hasher, tool) = (blake3::Hasher::new(), Tool::of(project)?);
    for file in list(project)? {
        let path = project.join(&file);
        if UNHASHED_ENDINGS.iter().any(|it| path.extension() == Some(it.as_ref()))
            && tool.is_beside_build_file(&path)
        {
            continue;
        }
        hasher.update(file.as_os_str().as_bytes()).update(&[0]);
        hasher.update(blake3::hash(&fs::read(&path).at(&path)?).as_bytes());
    }
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

/// The files that a build may need, relative to the project, in a fixed order.
pub(super) fn list(project: &Path) -> Result<Vec<PathBuf>> {
    let tool = Tool::of(project)?;
    let mut files = Vec::new();
    // Links are followed so that the copy has none, and no write to it can reach the original.
    for entry in WalkDir::new(project)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| tool.is_input(entry))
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
