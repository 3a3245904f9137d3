use std::env;
use std::path::{self, PathBuf};

use crate::error::{At, Error, Result};

/// How projects are built and candidates are run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most JVMs that run at once.
    pub jobs: usize,
    /// Gives each job a JVM of its own.
    pub fresh_jvm: bool,
    pub sandbox: bool,
    /// Lets sandboxed tests open sockets, to any address.
    pub allow_network: bool,
    /// Keeps Maven from downloading.
    pub offline: bool,
    /// A folder that takes the place of the user's own Maven repository and Gradle home, as `maven` and `gradle`.
    pub dependencies: Option<PathBuf>,
    /// By default `$JAVA_HOME`, else the JDK whose `javac` is on the `PATH`.
    pub java_home: Option<PathBuf>,
    /// By default `$THROWBACK_CACHE`, else `throwback` in the user's cache folder.
    pub cache: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            jobs: 1,
            fresh_jvm: false,
            sandbox: true,
            allow_network: false,
            offline: false,
            dependencies: None,
            java_home: None,
            cache: None,
        }
    }
}

impl Options {
    #[doc(hidden)]
    pub fn cache_folder(&self) -> Result<PathBuf> {
        let folder = (self.cache.clone().or_else(|| path_from_env("THROWBACK_CACHE")))
            .or_else(|| Some(dirs::cache_dir()?.join("throwback")))
            .ok_or(Error::NoCache)?;
        path::absolute(&folder).at(&folder)
    }
}

pub(crate) fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
