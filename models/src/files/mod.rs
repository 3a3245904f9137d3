//! From a name that a user gives to an open GGUF file.

mod cache;
mod checksum;
mod convert;
mod gguf;
mod hub;
pub(crate) mod k_quants;
pub(crate) mod random;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use checksum::sha256;
pub(crate) use gguf::{Gguf, RawMatrix};
pub use hub::is_hub_offline;

use crate::config::Config;
use crate::{Error, Result, Tokenizer};

/// Is told of slow work: what it is, and the bytes done of the total.
pub type Progress = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

/// A model whose header has been read and checked, and whose weights have not.
pub struct ModelFile {
    name: String,
    pub(crate) gguf: Gguf,
    pub(crate) config: Config,
}

impl ModelFile {
    /// Opens a GGUF file, a folder, a hub id or a short name. Downloads what is missing unless `offline`, and
    /// quantizes safetensors to Q8_0 once.
    pub fn open(name: &str, offline: bool, progress: &Progress) -> Result<Self> {
        let (name, gguf) = locate(name, offline, progress)?;
        let config = Config::read(&gguf)?;
        Ok(Self { name, gguf, config })
    }

    /// Short and free of paths.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The GGUF file, or the first part of a split one.
    pub fn path(&self) -> &Path {
        self.gguf.path()
    }

    /// All its GGUF files.
    pub fn parts(&self) -> Vec<PathBuf> {
        gguf::parts(self.path())
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        Tokenizer::read(&self.gguf, self.config.vocabulary)
    }
}

impl Tokenizer {
    /// Takes the same names as [`ModelFile::open`], and also a GGUF file that holds only a vocabulary.
    pub fn open(name: &str, offline: bool, progress: &Progress) -> Result<Self> {
        Self::read(&locate(name, offline, progress)?.1, usize::MAX)
    }
}

/// The model's short name, and its file.
fn locate(name: &str, offline: bool, progress: &Progress) -> Result<(String, Gguf)> {
    let (short_name, location) = match Path::new(name) {
        path if path.exists() => (local_name(path), path.to_owned()),
        _ if name.starts_with(random::PREFIX) => (name.to_owned(), random::cached(name)?),
        _ => hub::fetch(name, offline, progress)?,
    };
    let path = if location.is_dir() { gguf_for_folder(&location, progress)? } else { location };
    Ok((short_name, Gguf::open(&path)?))
}

fn local_name(location: &Path) -> String {
    let location = std::path::absolute(location).unwrap_or_else(|_| location.to_owned());
    let name = location.file_name().unwrap_or("model".as_ref()).to_string_lossy();
    gguf::split_name(&name).map_or(name.trim_end_matches(".gguf"), |(stem, _)| stem).to_owned()
}

fn gguf_for_folder(folder: &Path, progress: &Progress) -> Result<PathBuf> {
    if folder.join("config.json").exists() && !files_ending(folder, "safetensors")?.is_empty() {
        return convert::cached(folder, progress);
    }
    let mut models: Vec<_> =
        files_ending(folder, "gguf")?.iter().map(|path| gguf::parts(path).swap_remove(0)).collect();
    models.dedup();
    match models.len() {
        1 => Ok(models.remove(0)),
        0 => Err(Error::file(
            folder,
            "no model is here; give a GGUF file, or a folder with config.json and safetensors",
        )),
        count => Err(Error::file(folder, format!("{count} GGUF models are here; give the file of one"))),
    }
}

fn files_ending(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).map_err(|error| Error::file(folder, error))?;
    let mut paths: Vec<_> = (entries.flatten().map(|entry| entry.path()))
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    paths.sort();
    Ok(paths)
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?)
        .map_err(|error| Error::file(path, format!("{error}; download it again")))
}

fn read_text(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| Error::file(path, format!("{error}; download it again")))
}
