//! Changes to source files, as bytes in each file's own encoding.

use std::path::{Path, PathBuf};

use throwback_java::Build;

use crate::{Error, files};

#[derive(Clone, Debug)]
pub struct Patch {
    /// At least one.
    files: Vec<Changed>,
    diff: Vec<u8>,
    diff_text: String,
}

#[derive(Clone, Debug)]
struct Changed {
    path: PathBuf,
    /// `None` for a new file.
    old: Option<Vec<u8>>,
    new: Vec<u8>,
}

impl Patch {
    /// `texts` are the new ones, by file. With none there is no patch.
    pub(crate) fn new(
        build: &Build,
        project: &Path,
        texts: &[(String, String)],
    ) -> Result<Option<Self>, Error> {
        let old =
            |(file, new): &(String, String)| Ok((file.clone(), Some(build.read_source(file)?), new.clone()));
        let changes = texts.iter().map(old).collect::<Result<Vec<_>, Error>>()?;
        Self::of(project, &changes, |file, text| Ok(build.encode_source(file, text)?))
    }

    /// Each change is a file, its old text if it has one, and its new text.
    pub(crate) fn of(
        project: &Path,
        changes: &[(String, Option<String>, String)],
        encode: impl Fn(&str, &str) -> Result<Vec<u8>, Error>,
    ) -> Result<Option<Self>, Error> {
        let mut patch = Self { files: Vec::new(), diff: Vec::new(), diff_text: String::new() };
        for (file, old, new) in changes {
            // Only LF ends a line for `git apply`, and only a tab ends a name that has spaces.
            let lines = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
            let (old_lines, new_lines) = (lines(old.as_deref().unwrap_or_default()), lines(new));
            let changes =
                similar::TextDiff::configure().newline_terminated(true).diff_slices(&old_lines, &new_lines);
            let tab = if file.contains(' ') { "\t" } else { "" };
            let from = if old.is_some() { format!("a/{file}{tab}") } else { "/dev/null".to_owned() };
            let (header, hunks) =
                (format!("--- {from}\n+++ b/{file}{tab}\n"), changes.unified_diff().to_string());
            patch.diff.extend(header.bytes().chain(encode(file, &hunks)?));
            patch.diff_text.extend([header, hunks]);
            let (old, new) = (old.as_ref().map(|old| encode(file, old)).transpose()?, encode(file, new)?);
            patch.files.push(Changed { path: project.join(file), old, new });
        }
        Ok((!changes.is_empty()).then_some(patch))
    }

    /// The first of [`Self::paths`].
    pub fn path(&self) -> &Path {
        &self.files[0].path
    }

    /// The source files that it changes.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.path)
    }

    /// A unified diff, for `git apply` or `patch -p1` in the project's folder.
    pub fn diff(&self) -> &[u8] {
        &self.diff
    }

    /// The same for reading. It applies only where the sources are in UTF-8.
    pub fn diff_text(&self) -> &str {
        &self.diff_text
    }

    /// Changes all files or none. It refuses if one has changed since it was read.
    pub fn apply(&self) -> Result<(), Error> {
        for Changed { path, old, .. } in &self.files {
            if path.exists().then(|| std::fs::read(path)).transpose().map_err(Error::io(path))? != *old {
                let path = path.display();
                return Err(Error::Input(format!(
                    "{path} has changed meanwhile, so nothing was written; run again"
                )));
            }
        }
        let staged = self.files.iter().map(|Changed { path, new, .. }| {
            std::fs::create_dir_all(files::folder_of(path)).map_err(Error::io(path))?;
            files::Staged::new(path, new)
        });
        for (index, staged) in staged.collect::<Result<Vec<_>, _>>()?.into_iter().enumerate() {
            if let Err(error) = staged.commit() {
                self.files[..index].iter().try_for_each(|Changed { path, old, .. }| match old {
                    Some(old) => files::replace(path, old),
                    None => std::fs::remove_file(path).map_err(Error::io(path)),
                })?;
                return Err(error);
            }
        }
        Ok(())
    }
}
