//! A project's files, as they were when it was opened.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, at};

const MAX_BYTES: u64 = 256 << 20;
const CLUTTER: [&str; 7] =
    [".git", ".hg", ".mypy_cache", ".pytest_cache", ".tox", "__pycache__", "node_modules"];
const TEST_WORDS: [&str; 7] = ["test", "tests", "testing", "spec", "specs", "__tests__", "e2e"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
}

impl Language {
    pub fn name(self) -> &'static str {
        if self == Self::Python { "python" } else { "javascript" }
    }

    pub(crate) fn is_source(self, file: &str) -> bool {
        let endings: &[_] = if self == Self::Python { &[".py"] } else { &[".js", ".cjs", ".mjs"] };
        endings.iter().any(|ending| file.ends_with(ending))
    }
}

pub struct Project {
    pub folder: PathBuf,
    pub language: Language,
    /// Each with its mode.
    files: BTreeMap<String, (Vec<u8>, u32)>,
}

impl Project {
    /// `test` decides the language where the project has both.
    pub fn open(folder: &Path, test: &str) -> Result<Self, Error> {
        if !folder.is_dir() {
            return Err(Error::Input(format!(
                "{} is not a folder; give the project's folder",
                folder.display()
            )));
        }
        let is_input = |entry: &DirEntry| {
            let is_made =
                ["pyvenv.cfg", "verdicts.jsonl"].iter().any(|name| entry.path().join(name).is_file());
            entry.depth() == 0 || !(is_made || CLUTTER.iter().any(|name| entry.file_name() == *name))
        };
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        for entry in WalkDir::new(folder).into_iter().filter_entry(is_input) {
            let path = entry.map_err(at(folder))?.into_path();
            let Some(found) = path.metadata().ok().filter(fs::Metadata::is_file) else { continue };
            bytes += found.len();
            if bytes > MAX_BYTES {
                let (folder, limit) = (folder.display(), MAX_BYTES >> 20);
                return Err(Error::Input(format!(
                    "{folder} is over the limit of {limit} MiB; give a part of it"
                )));
            }
            let name = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
            files.insert(name, (fs::read(&path).map_err(at(&path))?, found.permissions().mode()));
        }
        let has = |language: Language| files.keys().any(|file| language.is_source(file));
        let runs = |programs: &[&str]| {
            let words = test.split_whitespace().filter_map(|word| word.rsplit('/').next());
            words
                .map(|word| word.trim_end_matches(|it: char| !it.is_alphabetic()))
                .any(|it| programs.contains(&it))
        };
        let language = match (has(Language::Python), has(Language::JavaScript)) {
            (false, false) => {
                return Err(Error::Input(format!(
                    "{} has no Python or JavaScript file; check the path",
                    folder.display()
                )));
            }
            (true, true) if runs(&["node", "npm", "npx", "yarn", "pnpm", "mocha"]) => Language::JavaScript,
            (true, true) if runs(&["python", "py", "pytest", "tox"]) => Language::Python,
            (true, true) if !files.contains_key("package.json") => Language::Python,
            (true, false) => Language::Python,
            _ => Language::JavaScript,
        };
        Ok(Self { folder: folder.to_owned(), language, files })
    }

    pub fn text(&self, file: &str) -> Option<&str> {
        str::from_utf8(&self.files.get(file)?.0).ok()
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str).filter(|file| self.language.is_source(file))
    }

    /// Whether it is the project's own code: no test, and nothing that sets up tests or pins a version.
    pub fn may_edit(&self, file: &str) -> bool {
        let (folders, name) = file.rsplit_once('/').unwrap_or(("", file));
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let is_word = |word: &str| TEST_WORDS.contains(&word.to_lowercase().as_str());
        // unittest runs every `test*.py`.
        let is_test = stem.to_lowercase().starts_with("test")
            || ["Test", "Tests", "Spec"].iter().any(|end| stem.ends_with(end))
            || stem.split(['.', '_', '-']).chain(folders.split('/')).any(is_word);
        let is_setting = ["conftest", "setup", "sitecustomize"].contains(&stem)
            || name.starts_with('.')
            || stem.ends_with(".config");
        self.language.is_source(file) && self.files.contains_key(file) && !is_test && !is_setting
    }

    pub(crate) fn copy_to(&self, folder: &Path, edits: &[(String, String)]) -> Result<(), Error> {
        for (file, (bytes, mode)) in &self.files {
            let (path, edit) = (folder.join(file), edits.iter().find(|edit| edit.0 == *file));
            (fs::create_dir_all(path.parent().unwrap_or(folder)))
                .and_then(|()| fs::write(&path, edit.map_or(&bytes[..], |edit| edit.1.as_bytes())))
                .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(mode | 0o600)))
                .map_err(at(&path))?;
        }
        Ok(())
    }

    /// A test or a setting that is no longer in the copy as it was.
    pub(crate) fn tampered_in(&self, folder: &Path) -> Option<&str> {
        let mut fixed = self.sources().filter(|file| !self.may_edit(file));
        fixed.find(|file| fs::read(folder.join(file)).ok().as_ref() != Some(&self.files[*file].0))
    }

    /// Of its source files, which is all that an answer's prompt is made from.
    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for file in self.sources() {
            hasher.update(file.as_bytes()).update(blake3::hash(&self.files[file].0).as_bytes());
        }
        hasher.finalize().to_hex()[..32].to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(files: &[&str], test: &str) -> Project {
        let folder = tempfile::tempdir().unwrap();
        for path in files.iter().map(|file| folder.path().join(file)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        Project::open(folder.path(), test).unwrap()
    }

    #[test]
    fn tests_are_known_by_the_usual_names() {
        let files =
            ["latest.py", "testcart.py", "CartTest.py", "Tests/cart.py", "a/testing/cart.py", "a_test.py"];
        let project = project(&files, "pytest");
        assert_eq!(Vec::from_iter(files.into_iter().filter(|it| project.may_edit(it))), ["latest.py"]);
    }

    #[test]
    fn the_command_decides_between_two_languages() {
        let language = |test| project(&["a.py", "a.js"], test).language;
        assert_eq!(language("mocha test/copy.js"), Language::JavaScript);
        assert_eq!(language("venv/bin/python3.12 -m unittest"), Language::Python);
    }
}
