//! Runs Gradle on our copy of a project, and learns the build model from it.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::files::relative;
use super::module::Module;
use super::tools::Attached;
use super::{Build, Builder, tools};
use crate::error::{At, CompileError, Error, Result};

const SCRIPT: &str = include_str!("model.gradle");

impl Builder {
    /// A wrapper downloads its Gradle even with `--offline`, unless it has done so before.
    fn can_use_wrapper(&self, tree: &Path) -> bool {
        let settings =
            fs::read_to_string(tree.join("gradle/wrapper/gradle-wrapper.properties")).unwrap_or_default();
        let url = settings.lines().find(|line| line.starts_with("distributionUrl") && line.contains("http"));
        let name = url.and_then(|url| url.trim().rsplit('/').next()?.strip_suffix(".zip"));
        let home = (self.dependencies.as_ref().map(|it| it.join("gradle")))
            .or_else(|| Some(std::env::var_os("GRADLE_USER_HOME")?.into()))
            .or_else(|| Some(std::env::home_dir()?.join(".gradle")));
        let is_at_hand = name.is_none_or(|name| {
            let files = home
                .iter()
                .flat_map(|it| walkdir::WalkDir::new(it.join("wrapper/dists").join(name)).max_depth(2));
            files.flatten().any(|it| it.path().extension().is_some_and(|it| it == "ok"))
        });
        tree.join("gradle/wrapper/gradle-wrapper.jar").is_file() && (!self.offline || is_at_hand)
    }

    /// Builds the copy at `tree`. Errors name `project`, the original.
    pub(super) fn run_gradle(&self, project: &Path, tree: &Path) -> Result<Build> {
        let [script, models] = ["model.gradle", "models.jsonl"].map(|name| tree.with_file_name(name));
        fs::write(&script, SCRIPT).and_then(|()| fs::write(&models, "")).at(&script)?;
        let mut gradle = if self.can_use_wrapper(tree) {
            // An archive or a checkout may have lost its permission to run.
            let mut shell = Command::new("sh");
            shell.arg("gradlew");
            shell
        } else {
            Command::new(tools::on_path("gradle").ok_or(Error::NoGradle)?)
        };
        let output = (gradle
            .current_dir(tree)
            .env("JAVA_HOME", &self.jdk.home)
            .envs(self.dependencies.iter().map(|it| ("GRADLE_USER_HOME", it.join("gradle")))))
        .args(["--quiet", "--console=plain", "--no-daemon", "--no-parallel", "--continue", "--init-script"])
        .arg(&script)
        .args(["-Dorg.gradle.configuration-cache=false", "-Dfile.encoding=UTF-8"])
        .args([
            format!("-Dthrowback.tree={}", tree.display()),
            format!("-Dthrowback.models={}", models.display()),
            // Even `--no-daemon` forks one. Two that start together in a new registry can erase each other's entry.
            format!("-Dorg.gradle.daemon.registry.base={}", tree.with_file_name("daemon").display()),
        ])
        .args(self.offline.then_some("--offline"))
        .args(["throwbackModel", "throwbackBuild"])
        .run_attached()
        .at(Path::new("gradle"))?;

        let log = String::from_utf8_lossy(&output.stderr);
        let errors = if output.status.success() { Vec::new() } else { compile_errors(&log, tree) };
        if !output.status.success() && errors.is_empty() {
            let log = log.replace(&*tree.to_string_lossy(), &project.to_string_lossy());
            let lines = log.lines().take_while(|line| *line != "* Try:").filter(|line| !line.is_empty());
            return Err(Error::Gradle {
                project: project.to_owned(),
                output: lines.take(20).collect::<Vec<_>>().join("\n"),
            });
        }
        let lines = fs::read_to_string(&models).at(&models)?;
        let modules =
            lines.lines().map(serde_json::from_str::<Module>).collect::<Result<_, _>>().at(&models)?;
        Ok(Build {
            project: project.to_owned(),
            tree: tree.to_owned(),
            modules,
            errors,
            adjustments: Vec::new(),
        })
    }
}

/// Reads lines such as `/a/B.java:12: error: cannot find symbol`, which Gradle may print twice.
fn compile_errors(log: &str, tree: &Path) -> Vec<CompileError> {
    let parse = |line: &str| {
        let (place, message) = line.trim().split_once(": error: ")?;
        let (file, line) = place.rsplit_once(':')?;
        let file = relative(Path::new(file), tree).display().to_string();
        Some(CompileError { file, line: line.parse().ok()?, message: message.to_owned() })
    };
    CompileError::distinct(log.lines().filter_map(parse))
}
