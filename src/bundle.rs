//! A folder with all that a retrofit needs on a machine without a network, but for the JDK and the build tool.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use throwback_models::{ModelFile, sha256};
use walkdir::WalkDir;

/// In the form of `sha256sum`. It is written last, so it also marks the bundle as whole.
const CHECKSUMS: &str = "SHA256SUMS";
const PROGRAM: &str = "throwback";
const MODEL: &str = "model";
const DEPENDENCIES: &str = "dependencies";

pub struct Bundle {
    folder: PathBuf,
    /// Each file with its checksum.
    files: Vec<(String, String)>,
}

impl Bundle {
    /// Takes a new folder, or one that was left unfinished or is to be brought up to date.
    pub fn start(folder: &Path, model: &ModelFile) -> anyhow::Result<Self> {
        // They would be deleted, or emptied by a copy onto themselves.
        for input in model.parts().into_iter().chain([std::env::current_exe()?]) {
            let real = input.canonicalize()?;
            let is_inside = folder.canonicalize().is_ok_and(|it| real.starts_with(it));
            ensure!(!is_inside, "{} is in the bundle; use a copy", input.display());
        }
        let is_foreign = |entry: fs::DirEntry| {
            ![CHECKSUMS, PROGRAM, MODEL, DEPENDENCIES].iter().any(|name| entry.file_name() == *name)
        };
        let has_files = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
        let is_ours = folder.join(DEPENDENCIES).join("maven").is_dir()
            && fs::read_dir(folder).is_ok_and(|entries| !entries.flatten().any(is_foreign));
        ensure!(!has_files || is_ours, "{} has other files; give a new folder", folder.display());
        let bundle = Self { folder: folder.to_owned(), files: Vec::new() };
        fs::create_dir_all(bundle.dependencies().join("maven"))
            .with_context(|| folder.display().to_string())?;
        Ok(bundle)
    }

    /// Adds the model and this program.
    pub fn finish(self, model: &ModelFile) -> anyhow::Result<()> {
        let (models, parts) = (self.folder.join(MODEL), model.parts());
        let copy = |from: &Path, to: PathBuf| {
            fs::copy(from, &to).with_context(|| format!("cannot write {}", to.display()))
        };
        if self.folder.join(CHECKSUMS).exists() {
            fs::remove_file(self.folder.join(CHECKSUMS))?;
        }
        if models.exists() {
            fs::remove_dir_all(&models)?;
        }
        fs::create_dir(&models)?;
        for part in &parts {
            let name = part.file_name().filter(|_| parts.len() > 1);
            copy(
                part,
                name.map_or_else(|| models.join(format!("{}.gguf", model.name())), |it| models.join(it)),
            )?;
        }
        copy(&std::env::current_exe()?, self.folder.join(PROGRAM))?;

        let mut checksums = String::new();
        for entry in WalkDir::new(&self.folder).sort_by_file_name() {
            let path = entry?.into_path();
            let name = path.strip_prefix(&self.folder)?.to_string_lossy();
            if name.ends_with("/_remote.repositories") {
                // With it, Maven takes a file only if the mirror that it came from is still in its settings.
                fs::remove_file(&path)?;
            } else if path.is_file()
                && (name == PROGRAM || [".gguf", ".jar", ".pom"].iter().any(|it| name.ends_with(it)))
            {
                checksums += &format!("{}  {name}\n", sha256(&path)?);
            }
        }
        Ok(fs::write(self.folder.join(CHECKSUMS), checksums)?)
    }

    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let list = folder.join(CHECKSUMS);
        let text = fs::read_to_string(&list).with_context(|| {
            format!("{} cannot be read; give a folder that `throwback bundle` finished", list.display())
        })?;
        let mut files = Vec::new();
        for (number, line) in
            (1..).zip(text.trim_start_matches('\u{feff}').lines()).filter(|(_, it)| !it.trim().is_empty())
        {
            match line.split_once("  ").filter(|(_, name)| folder.join(name).is_file()) {
                Some((checksum, name)) => files.push((name.to_owned(), checksum.to_owned())),
                None => {
                    bail!("{}:{number}: this file is missing; copy the bundle again: {line}", list.display())
                }
            }
        }
        Ok(Self { folder: folder.to_owned(), files })
    }

    /// Reads every file.
    pub fn verify(&self) -> anyhow::Result<usize> {
        for (name, checksum) in &self.files {
            ensure!(
                sha256(&self.folder.join(name))? == *checksum,
                "{name} is damaged; copy the bundle again"
            );
        }
        Ok(self.files.len())
    }

    pub fn dependencies(&self) -> PathBuf {
        self.folder.join(DEPENDENCIES)
    }

    pub fn model(&self) -> String {
        let file = self.files.iter().map(|(name, _)| name.as_str()).find(|name| name.ends_with(".gguf"));
        self.folder.join(file.unwrap_or(MODEL)).to_string_lossy().into_owned()
    }
}
