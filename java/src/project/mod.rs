//! A project's build model: what Maven or Gradle knows about it, learned once, on a copy, and kept by content.

pub(crate) mod files;
mod gradle;
mod maven;
pub(crate) mod module;
mod pom;
pub(crate) mod release;
pub(crate) mod tools;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{At, CompileError, Error, Result};
use crate::options::Options;
use files::Tool;
use module::Module;
use tools::Jdk;

/// Part of the cache key. Raise it when the model, or how it is learned, changes.
const MODEL_FORMAT: u32 = 2;

/// A project that its build tool has been run on. Files are named relative to the project.
#[derive(Debug, Serialize, Deserialize)]
pub struct Build {
    #[serde(skip)]
    project: PathBuf,
    tree: PathBuf,
    modules: Vec<Module>,
    errors: Vec<CompileError>,
    adjustments: Vec<String>,
}

impl Build {
    /// A project with compile errors has sources and encodings, but nothing to run.
    pub fn ensure_compiles(&self) -> Result<()> {
        match self.errors.as_slice() {
            [] => Ok(()),
            errors => Err(Error::DoesNotCompile { project: self.project.clone(), errors: errors.to_vec() }),
        }
    }

    /// What had to be changed in the copy's build for it to run on this JDK, in words.
    pub fn adjustments(&self) -> &[String] {
        &self.adjustments
    }

    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The module that has this main or test source.
    pub fn module_of(&self, file: &str) -> Result<&Module> {
        let is_inside =
            Path::new(file).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        let module = self.modules.iter().find(|module| is_inside && module.has_source(file));
        module.ok_or_else(|| Error::NotASource(file.to_owned()))
    }

    pub fn main_sources(&self) -> Vec<String> {
        self.modules.iter().flat_map(Module::main_sources).collect()
    }

    /// A source file's text as it was when the project was built, with its own line ends.
    pub fn read_source(&self, file: &str) -> Result<String> {
        self.module_of(file)?.read_source(file)
    }

    /// `text` in the encoding of `file`. Characters that the encoding lacks become Unicode escapes.
    pub fn encode_source(&self, file: &str, text: &str) -> Result<Vec<u8>> {
        self.module_of(file)?.encode_source(text)
    }

    /// Users clean out their Maven repository.
    fn is_intact(&self) -> bool {
        let mut needed = self.modules.iter().flat_map(|module| &module.test.classpath);
        self.tree.is_dir() && needed.all(|entry| entry.exists() || entry.starts_with(&self.tree))
    }
}

pub(crate) struct Builder {
    pub jdk: Jdk,
    pub cache: PathBuf,
    offline: bool,
    dependencies: Option<PathBuf>,
}

impl Builder {
    pub fn new(options: &Options) -> Result<Self> {
        let jdk = Jdk::find(options)?;
        let cache = options.cache_folder()?;
        // Maven reports real paths, and we compare ours with them.
        let cache = fs::create_dir_all(&cache).and_then(|()| cache.canonicalize()).at(&cache)?;
        let dependencies =
            options.dependencies.as_ref().map(|folder| folder.canonicalize().at(folder)).transpose()?;
        Ok(Self { jdk, cache, offline: options.offline, dependencies })
    }

    /// Builds `project` as it would be with these contents for these files.
    pub fn build(&self, project: &Path, replaced: &[(&str, Vec<u8>)]) -> Result<Build> {
        // The model holds absolute paths, so a cache that was moved starts afresh.
        let inputs = (MODEL_FORMAT, files::project_hash(project)?, replaced, &self.jdk, &self.cache);
        let key = blake3::hash(format!("{inputs:?}{:?}", self.dependencies).as_bytes()).to_hex();
        let entry = self.cache.join("projects").join(&key[..32]);
        fs::create_dir_all(&entry).at(&entry)?;
        let lock = File::create(entry.join("lock")).at(&entry)?;
        lock.lock().at(&entry)?;

        let model = entry.join("model.json");
        let cached = fs::read(&model).ok().and_then(|json| serde_json::from_slice::<Build>(&json).ok());
        if let Some(build) = cached.filter(Build::is_intact) {
            return Ok(Build { project: project.to_owned(), ..build });
        }
        for stale in
            fs::read_dir(&entry).at(&entry)?.flatten().map(|found| found.path()).filter(|it| it.is_dir())
        {
            fs::remove_dir_all(&stale).at(&stale)?;
        }
        let tree = entry.join("tree");
        for file in files::list(project)? {
            files::copy_file(&project.join(&file), &tree.join(&file))?;
        }
        for (file, bytes) in replaced {
            fs::write(tree.join(file), bytes).at(&tree.join(file))?;
        }
        let build = match Tool::of(project)? {
            Tool::Maven => self.run_maven(project, &tree)?,
            Tool::Gradle => self.run_gradle(project, &tree)?,
        };
        fs::write(&model, serde_json::to_vec(&build).at(&model)?).at(&model)?;
        Ok(build)
    }

    pub fn rebuild(&self, build: &Build, texts: &[(String, String)]) -> Result<Build> {
        let encoded = texts.iter().map(|(file, text)| Ok((file.as_str(), build.encode_source(file, text)?)));
        self.build(&build.project, &encoded.collect::<Result<Vec<_>>>()?)
    }
}
