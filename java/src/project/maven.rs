//! Runs Maven on our copy of a project, and learns the build model from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::files::relative;
use super::module::Module;
use super::tools::Attached;
use super::{Build, Builder, files, pom, tools};
use crate::error::{At, CompileError, Error, Result};

// The newest releases that still run on Maven 3.6 and JDK 8.
const HELP: &str = "org.apache.maven.plugins:maven-help-plugin:3.4.0";
pub(super) const DEPENDENCY: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1";
/// Sources with no declared encoding are read as UTF-8, whatever the locale.
const MAVEN_OPTS: &str = "-XX:TieredStopAtLevel=1 -Dfile.encoding=UTF-8";
const CLASSPATH_FILE: &str = ".throwback-classpath";
const SCOPES_FILE: &str = ".throwback-scopes";

/// Checks and reports, which cost time and often need the version history that the copy lacks.
const SKIPPED: [&str; 11] = [
    "animal.sniffer",
    "checkstyle",
    "enforcer",
    "jacoco",
    "license",
    "maven.buildNumber",
    "maven.gitcommitid",
    "pmd",
    "rat",
    "spotbugs",
    "spotless.check",
];

/// Plugins that make no class. Old releases of them fail on new JDKs, and the build can do without them.
const DISPENSABLE: [&str; 6] = ["bundle", "bnd", "checkstyle", "enforcer", "javadoc", "moditect"];
const MAX_ADJUSTMENTS: usize = 4;

impl Builder {
    /// Builds the copy at `tree`. Errors name `project`, the original.
    pub(super) fn run_maven(&self, project: &Path, tree: &Path) -> Result<Build> {
        let effective_pom = tree.with_file_name("effective-pom.xml");
        let mut arguments: Vec<_> = SKIPPED.iter().map(|plugin| format!("-D{plugin}.skip=true")).collect();
        arguments.extend([
            // First, so that we have the model even if the compile fails.
            format!("{HELP}:effective-pom"),
            format!("-Doutput={}", effective_pom.display()),
            "test-compile".into(),
            format!("{DEPENDENCY}:build-classpath"),
            format!("{DEPENDENCY}:list"),
            format!("-DoutputFile={SCOPES_FILE}"),
            "-DoutputAbsoluteArtifactFilename=true".into(),
        ]);
        let mut adjustments = Vec::new();
        let mut raised_level = None;
        let errors = loop {
            let Some(log) = self.maven(tree, &arguments)? else { break Vec::new() };
            let poms = files::list(tree)?.into_iter().filter(|file| file.ends_with("pom.xml"));
            let mut poms = poms.map(|file| tree.join(file));
            if raised_level.is_none() && refuses_level(&log) {
                let level = *raised_level.insert(self.jdk.oldest_level());
                poms.try_for_each(|file| pom::raise_level(&file, level))?;
                arguments.extend(["source", "target"].map(|name| format!("-Dmaven.compiler.{name}={level}")));
                adjustments
                    .push(format!("raised the language level to {level}, the oldest that this JDK compiles"));
            } else if let Some([group, artifact, execution]) = dispensable_failure(&log)
                && adjustments.len() < MAX_ADJUSTMENTS
            {
                poms.try_for_each(|file| pom::unbind(&file, group, artifact, execution))?;
                adjustments.push(format!("left out {artifact}, which fails here and makes no classes"));
            } else {
                match compile_errors(&log, tree) {
                    errors if errors.is_empty() => return Err(failure(project, tree, &log)),
                    errors => break errors,
                }
            }
        };
        let xml = fs::read(&effective_pom).at(&effective_pom)?;
        let mut modules = pom::modules(&String::from_utf8_lossy(&xml), tree, raised_level)
            .ok_or_else(|| failure(project, tree, &format!("{} is not a POM", effective_pom.display())))?;
        if errors.is_empty() {
            modules.iter_mut().try_for_each(|module| self.learn_classpaths(project, module))?;
        }
        Ok(Build { project: project.to_owned(), tree: tree.to_owned(), modules, errors, adjustments })
    }

    /// Returns Maven's output if it fails.
    pub(super) fn maven(&self, folder: &Path, arguments: &[String]) -> Result<Option<String>> {
        let maven = tools::on_path("mvn").ok_or(Error::NoMaven)?;
        let output = Command::new(&maven)
            .current_dir(folder)
            .env("JAVA_HOME", &self.jdk.home)
            .env("MAVEN_OPTS", format!("{MAVEN_OPTS} {}", std::env::var("MAVEN_OPTS").unwrap_or_default()))
            .args(["--batch-mode", "--quiet", "-Dstyle.color=never", "-Dmdep.outputEncoding=UTF-8"])
            .arg(format!("-Dmdep.outputFile={CLASSPATH_FILE}"))
            .args(self.offline.then_some("--offline"))
            .args(
                self.dependencies
                    .iter()
                    .map(|it| format!("-Dmaven.repo.local={}", it.join("maven").display())),
            )
            .args(arguments)
            .run_attached()
            .at(&maven)?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace("\x1b[0m", "");
        Ok((!output.status.success()).then_some(log))
    }

    fn learn_classpaths(&self, project: &Path, module: &mut Module) -> Result<()> {
        let scopes = module.folder.join(SCOPES_FILE);
        let scopes = String::from_utf8_lossy(&fs::read(&scopes).at(&scopes)?).into_owned();
        let is_hidden_from_main = |entry: &Path| {
            ["test", "runtime"].iter().any(|scope| scopes.contains(&format!(":{scope}:{}", entry.display())))
        };
        module.test.classpath = read_classpath(&module.folder)?;
        module.main.classpath =
            module.test.classpath.iter().filter(|it| !is_hidden_from_main(it)).cloned().collect();

        // Surefire adds these itself, in the versions that match the project's.
        let missing = [
            ("junit-platform-commons", "org.junit.platform", "junit-platform-launcher"),
            ("junit-jupiter-api", "org.junit.jupiter", "junit-jupiter-engine"),
        ];
        let mut missing: Vec<_> = (missing.iter().filter(|(_, _, needed)| module.library(needed).is_none()))
            .filter_map(|(sibling, group, needed)| {
                Some(format!("{group}:{needed}:{}", module.library(sibling)?.1))
            })
            .collect();
        // JUnit 4 has all of JUnit 3, and the runner that the worker uses.
        if let Some(old) =
            module.library("junit").filter(|it| it.1.starts_with('3')).map(|it| it.0.to_owned())
        {
            module.test.classpath.retain(|jar| *jar != old);
            missing.push("junit:junit:4.13.2".to_owned());
        }
        for jar in self.resolve(project, &module.tree, &missing)? {
            if !module.test.classpath.contains(&jar) {
                module.test.classpath.push(jar);
            }
        }

        let processors = self.resolve(project, &module.tree, &module.processors)?;
        if !processors.is_empty() {
            let path = processors.iter().map(|jar| jar.display().to_string()).collect::<Vec<_>>().join(":");
            for half in [&mut module.main, &mut module.test] {
                half.options.extend(["-processorpath".to_owned(), path.clone()]);
            }
        }
        Ok(())
    }

    /// The jars of these artifacts and of their dependencies.
    fn resolve(&self, project: &Path, tree: &Path, artifacts: &[String]) -> Result<Vec<PathBuf>> {
        if artifacts.is_empty() {
            return Ok(Vec::new());
        }
        let dependency = |coordinates: &String| {
            let tags = ["groupId", "artifactId", "version"].iter().zip(coordinates.split(':'));
            let fields: String = tags.map(|(tag, value)| format!("<{tag}>{value}</{tag}>")).collect();
            format!("<dependency>{fields}</dependency>")
        };
        let dependencies: String = artifacts.iter().map(dependency).collect();
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>throwback</groupId><artifactId>tools</artifactId>\
             <version>1</version><dependencies>{dependencies}</dependencies></project>"
        );
        // Modules of one project mostly ask for the same.
        let folder = tree.with_file_name(format!("tools-{}", &blake3::hash(pom.as_bytes()).to_hex()[..16]));
        if !folder.join(CLASSPATH_FILE).exists() {
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("pom.xml"), pom)).at(&folder)?;
            if let Some(log) = self.maven(&folder, &[format!("{DEPENDENCY}:build-classpath")])? {
                return Err(failure(project, tree, &log));
            }
        }
        read_classpath(&folder)
    }
}

fn read_classpath(folder: &Path) -> Result<Vec<PathBuf>> {
    let file = folder.join(CLASSPATH_FILE);
    let entries = fs::read_to_string(&file).at(&file)?;
    Ok(entries.trim().split(':').filter(|entry| !entry.is_empty()).map(PathBuf::from).collect())
}

fn refuses_level(log: &str) -> bool {
    let is_too_old = |line: &str| {
        let release =
            line.split_once("release version ").and_then(|(_, rest)| rest.strip_suffix(" not supported"));
        line.contains("is no longer supported. Use") || matches!(release, Some("5" | "6" | "7"))
    };
    log.lines().any(|line| is_too_old(line.trim_end_matches(" -> [Help 1]")))
}

/// The group, artifact and execution in `Failed to execute goal GROUP:ARTIFACT:VERSION:GOAL (EXECUTION)`.
fn dispensable_failure(log: &str) -> Option<[&str; 3]> {
    let (goal, rest) = log.split_once("Failed to execute goal ")?.1.split_once(" (")?;
    let mut coordinates = goal.split(':');
    let (group, artifact) = (coordinates.next()?, coordinates.next()?);
    artifact.split('-').any(|word| DISPENSABLE.contains(&word)).then_some([
        group,
        artifact,
        rest.split_once(')')?.0,
    ])
}

/// Reads lines such as `[ERROR] /a/B.java:[12,5] cannot find symbol`, which Maven prints twice.
fn compile_errors(log: &str, tree: &Path) -> Vec<CompileError> {
    let parse = |line: &str| {
        let (file, rest) = line.strip_prefix("[ERROR] ")?.split_once(".java:[")?;
        let (position, message) = rest.split_once(']')?;
        Some(CompileError {
            file: format!("{}.java", relative(Path::new(file), tree).display()),
            line: position.split(',').next()?.parse().ok()?,
            message: message.trim().to_owned(),
        })
    };
    CompileError::distinct(log.lines().filter_map(parse))
}

/// Keeps what Maven says before its general advice, with paths that lead to the user's own files.
fn failure(project: &Path, tree: &Path, log: &str) -> Error {
    let log = log.replace(&*tree.to_string_lossy(), &project.to_string_lossy());
    let lines = log.lines().take_while(|line| !line.contains("To see the full stack trace"));
    let lines = lines.filter(|line| line.trim() != "[ERROR]" && !line.trim_start().starts_with("at "));
    Error::Maven { project: project.to_owned(), output: lines.take(20).collect::<Vec<_>>().join("\n") }
}
