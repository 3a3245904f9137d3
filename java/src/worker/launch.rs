//! Compiles the worker's Java source, and composes the command and the settings that start it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::scratch::Scratch;
use crate::error::{At, Error, Result};
use crate::project::Builder;
use crate::project::module::Module;
use crate::project::tools::Attached;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../worker/throwback/", $name, ".java")))),*] };
}

const CORE: [(&str, &str); 16] = sources!(
    "Channel",
    "ClassFile",
    "Compiler",
    "Framework",
    "JvmState",
    "Layout",
    "MemoryFiles",
    "Overlay",
    "Probe",
    "ProjectLoader",
    "Results",
    "SourceSet",
    "Symbols",
    "SystemLoader",
    "Tests",
    "Worker"
);
const FRAMEWORKS: [(&str, &str); 2] = sources!("JUnit4", "JUnit5");

/// The project's own arguments come later, and so win.
const JVM_ARGUMENTS: [&str; 7] = [
    "-Xmx2g",
    "-XX:MaxMetaspaceSize=512m",
    // Each candidate loads its classes afresh, so the optimising compiler's work would be thrown away.
    "-XX:TieredStopAtLevel=1",
    "-XX:-OmitStackTraceInFastThrow",
    "-XX:-UsePerfData",
    "-Djava.system.class.loader=throwback.SystemLoader",
    "-Djava.awt.headless=true",
];
/// The rest of the environment may hold secrets, and is kept from candidates.
const INHERITED_VARIABLES: [&str; 5] = ["PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ"];

fn frameworks(module: &Module) -> Vec<(&'static str, &'static str)> {
    let has_junit_4 =
        ["junit", "junit-dep"].iter().filter_map(|name| module.library(name)).any(|it| it.1.starts_with('4'));
    let present = [has_junit_4, module.library("junit-jupiter-engine").is_some()];
    FRAMEWORKS
        .into_iter()
        .zip(present)
        .filter_map(|(framework, present)| present.then_some(framework))
        .collect()
}

fn jars(module: &Module) -> impl Iterator<Item = &PathBuf> {
    module.test.classpath.iter().filter(|entry| entry.is_file())
}

fn strings<'a>(paths: impl IntoIterator<Item = impl AsRef<Path> + 'a>) -> Vec<String> {
    paths.into_iter().map(|path| path.as_ref().display().to_string()).collect()
}

/// The folder of the worker's classes, compiled against this module's JUnit.
pub(super) fn worker_classes(builder: &Builder, module: &Module) -> Result<PathBuf> {
    let sources = [CORE.to_vec(), frameworks(module)].concat();
    let classpath = strings(jars(module)).join(":");
    let key = blake3::hash(format!("{:?}", (&sources, &classpath, &builder.jdk)).as_bytes()).to_hex();
    let workers = builder.cache.join("workers");
    let classes = workers.join(&key[..32]);
    if classes.is_dir() {
        return Ok(classes);
    }
    let draft = fs::create_dir_all(&workers).and_then(|()| tempfile::tempdir_in(&workers)).at(&workers)?;
    let mut javac = Command::new(builder.jdk.tool("javac"));
    javac.current_dir(&draft).args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-d", ".", "-cp", &classpath]);
    for (name, text) in sources {
        let file = draft.path().join(format!("{name}.java"));
        fs::write(&file, text).at(&file)?;
        javac.arg(file);
    }
    let output = javac.run_attached().at(&builder.jdk.tool("javac"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Worker(format!("it does not compile with this JDK and JUnit:\n{errors}")));
    }
    // Another process may have finished first, with the same result.
    fs::rename(&draft, &classes)
        .or_else(|error| if classes.is_dir() { Ok(()) } else { Err(error) })
        .at(&classes)?;
    Ok(classes)
}

pub(super) fn command(
    builder: &Builder,
    module: &Module,
    worker_classes: &Path,
    scratch: &Scratch,
) -> Command {
    let in_copy =
        |text: &String| text.replace(&*module.folder.to_string_lossy(), &scratch.module.to_string_lossy());
    let mut java = Command::new(builder.jdk.tool("java"));
    java.current_dir(&scratch.module).env_clear();
    java.envs(INHERITED_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    java.env("HOME", &scratch.temp).env("TMPDIR", &scratch.temp);
    java.envs(module.environment.iter().map(|(name, value)| (name, in_copy(value))));
    java.args(JVM_ARGUMENTS);
    if !module
        .jvm_arguments
        .iter()
        .any(|argument| argument.starts_with("-XX:+Use") && argument.ends_with("GC"))
    {
        java.arg("-XX:+UseSerialGC");
    }
    // Mockito would otherwise attach its agent through a socket, which the sandbox refuses.
    java.args(module.library("byte-buddy-agent").map(|(jar, _)| format!("-javaagent:{}", jar.display())));
    java.arg(format!("-Djava.io.tmpdir={}", scratch.temp.display()));
    java.arg(format!("-Dbasedir={}", scratch.module.display()));
    java.args(module.jvm_arguments.iter().map(in_copy));
    let classpath = [strings([worker_classes]), strings(jars(module))].concat().join(":");
    java.args(["-cp", &classpath, "throwback.Worker"]);
    java
}

/// What `Layout.java` reads.
pub(super) fn settings(
    module: &Module,
    worker_classes: &Path,
    scratch: &Scratch,
) -> Vec<(String, Vec<String>)> {
    let (main, test) = (&module.main, &module.test);
    let folders =
        [&test.classes, &main.classes].into_iter().chain(test.classpath.iter().filter(|it| it.is_dir()));
    let mut settings: Vec<_> = [
        ("project", strings([&module.tree])),
        ("scratch", strings([&scratch.temp])),
        ("encoding", vec![module.encoding.clone()]),
        ("includes", module.includes.clone()),
        ("excludes", module.excludes.clone()),
        ("frameworks", frameworks(module).iter().map(|(name, _)| name.to_string()).collect()),
        ("descriptor", strings(module.descriptor())),
        ("probe.classpath", strings([worker_classes])),
        ("main.classpath", strings([&main.classes].into_iter().chain(&main.classpath))),
        ("test.classpath", strings([&test.classes, &main.classes].into_iter().chain(&test.classpath))),
        ("run.classpath", strings(folders.map(|folder| scratch.locate(folder)))),
    ]
    .map(|(key, values)| (key.to_owned(), values))
    .into();
    for (name, half) in [("main", main), ("test", test)] {
        settings.push((format!("{name}.roots"), strings(module.roots(half))));
        settings.push((format!("{name}.classes"), strings([&half.classes])));
        settings.push((format!("{name}.options"), half.options.clone()));
    }
    settings
}
