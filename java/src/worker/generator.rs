//! Runs another project's test generator on one class.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use tempfile::TempDir;
use walkdir::WalkDir;

use throwback_sandbox::Sandbox;

use super::process::Process;
use crate::error::{At, Error, Result};
use crate::options::Options;
use crate::project::Builder;
use crate::project::module::Module;

const PATIENCE: Duration = Duration::from_secs(600);

/// Each with the tool's jar. Their budgets count steps and not seconds, so that a run can be repeated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Generator {
    EvoSuite(PathBuf),
    Randoop(PathBuf),
}

impl Generator {
    pub fn name(&self) -> &'static str {
        match self {
            Self::EvoSuite(_) => "evosuite",
            Self::Randoop(_) => "randoop",
        }
    }

    fn arguments(&self, classpath: &str, class: &str) -> Result<Vec<String>> {
        let absolute = |jar: &Path| Ok::<_, Error>(jar.canonicalize().at(jar)?.display().to_string());
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        Ok(match self {
            Self::EvoSuite(jar) => [
                vec!["-jar".into(), absolute(jar)?, "-projectCP".into(), classpath.into(), "-class".into(), class.into()],
                words("-seed 0 -criterion branch:exception -Dstopping_condition=MaxStatements -Dsearch_budget=30000"),
                // The calls are all that we take, and they must run without its mocks.
                words("-Dassertions=false -Djunit_check=false -Dno_runtime_dependency=true -Dshow_progress=false"),
                words("-Dp_functional_mocking=0 -Dp_reflection_on_private=0"),
            ]
            .concat(),
            Self::Randoop(jar) => {
                let package = class.rsplit_once('.').map(|(package, _)| format!("--junit-package-name={package}"));
                let start = vec!["-cp".into(), format!("{classpath}:{}", absolute(jar)?)];
                let limits = words("randoop.main.Main gentests --time-limit=0 --generated-limit=2000");
                [start, limits, vec![format!("--testclass={class}")], package.into_iter().collect()].concat()
            }
        })
    }

    /// Gives the folder of the tests. The tool may write only there, but it may open sockets, as EvoSuite must.
    pub(super) fn run(
        &self,
        builder: &Builder,
        options: &Options,
        module: &Module,
        class: &str,
    ) -> Result<TempDir> {
        let failure = |cause: String| Error::Generator { name: self.name(), cause };
        let folder = tempfile::tempdir_in(&builder.cache).at(&builder.cache)?;
        let entries = [&module.main.classes].into_iter().chain(&module.main.classpath);
        let classpath = entries.map(|entry| entry.display().to_string()).collect::<Vec<_>>().join(":");

        let mut java = Command::new(builder.jdk.tool("java"));
        java.current_dir(&folder).env_clear().env("HOME", folder.path()).env("JAVA_HOME", &builder.jdk.home);
        // By way of the environment, so that the JVMs that it starts get them too.
        java.env(
            "JAVA_TOOL_OPTIONS",
            format!("-XX:-UsePerfData \"-Djava.io.tmpdir={}\"", folder.path().display()),
        );
        java.args(self.arguments(&classpath, class)?);
        let sandbox = options.sandbox.then(|| Sandbox::new(&[folder.path()], true)).transpose()?;
        let mut process = Process::spawn(java, sandbox).at(&builder.jdk.tool("java"))?;
        if process.receive(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            return Err(failure(format!("it took over {} s on {class}", PATIENCE.as_secs())));
        }
        let ending = process.post_mortem();
        let mut files = WalkDir::new(&folder).into_iter().flatten();
        if !files.any(|file| file.path().extension().is_some_and(|ending| ending == "java")) {
            return Err(failure(format!("it wrote no tests of {class} {ending}")));
        }
        Ok(folder)
    }
}
