//! Finds the JDK and the build tools.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{At, Error, Result};
use crate::options::{Options, path_from_env};

#[derive(Debug)]
pub(crate) struct Jdk {
    pub home: PathBuf,
    /// As in `17.0.15` or `1.8.0_392`.
    pub version: String,
}

impl Jdk {
    pub fn find(options: &Options) -> Result<Self> {
        let home = (options.java_home.clone().or_else(|| path_from_env("JAVA_HOME")))
            .or_else(|| Some(on_path("javac")?.canonicalize().ok()?.parent()?.parent()?.to_owned()))
            .ok_or_else(|| Error::NoJdk("`javac` is not on the PATH".into()))?;
        if !home.join("bin/javac").is_file() {
            return Err(Error::NoJdk(format!("{} has no bin/javac", home.display())));
        }
        let home = home.canonicalize().at(&home)?;
        let java = home.join("bin/java");
        let banner = Command::new(&java).arg("-version").output().at(&java)?.stderr;
        let banner = String::from_utf8_lossy(&banner);
        let version = banner.split_once(" version \"").and_then(|(_, rest)| rest.split('"').next());
        let version = version.ok_or_else(|| Error::NoJdk(format!("{} says: {banner}", java.display())))?;
        Ok(Self { home, version: version.to_owned() })
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }

    /// The oldest language level that this JDK compiles.
    pub fn oldest_level(&self) -> u32 {
        match level_number(&self.version) {
            Some(..=8) => 5,
            Some(9..=11) => 6,
            Some(12..=19) => 7,
            _ => 8,
        }
    }
}

pub(crate) trait Attached {
    /// Runs it to its end, or to ours: a build would otherwise go on after a kill.
    fn run_attached(&mut self) -> std::io::Result<Output>;
}

impl Attached for Command {
    fn run_attached(&mut self) -> std::io::Result<Output> {
        #[cfg(target_os = "linux")]
        // SAFETY: the hook makes one system call, which takes integers.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(self, || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        self.stdin(Stdio::null()).output()
    }
}

/// 8 for `1.8`, `8` and `1.8.0_392`.
pub(crate) fn level_number(version: &str) -> Option<u32> {
    version.strip_prefix("1.").unwrap_or(version).split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| Path::is_file(path))
}
