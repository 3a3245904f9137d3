use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, anyhow, ensure};
use throwback_engine::{DefaultModel, Device, Kernels, Options};
use throwback_eval::throws::{Judge, JudgeOptions};
use throwback_models::ModelFile;

use crate::bundle::Bundle;
use crate::model;

const GIB: f64 = (1u64 << 30) as f64;
/// Beside the weights: the KV cache of a few prompts, and a JVM.
const WORKING_BYTES: u64 = 2 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// The model to look for [default: that of the bundle, else one that suits this machine]
    #[arg(long)]
    model: Option<String>,
    /// Check every file of this bundle too
    #[arg(long, value_name = "FOLDER")]
    bundle: Option<PathBuf>,
    /// The JDK to check [default: JAVA_HOME, else the one on the PATH]
    #[arg(long, value_name = "FOLDER")]
    java_home: Option<PathBuf>,
    /// Accepted for scripts; it never downloads
    #[arg(long)]
    offline: bool,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let mut checks = Vec::new();
    let mut options = JudgeOptions::default();
    (options.java_home, options.sandbox) = (args.java_home, false);
    let jdk = Judge::new(&options).map(|judge| judge.jdk_version().to_owned());
    options.sandbox = true;
    let sandbox = jdk.is_ok().then(|| Judge::new(&options).map(|_| "Landlock and seccomp".to_owned()));
    checks.push(("JDK", jdk.map_err(Into::into)));
    checks.push(("build tool", build_tools(options.java_home.as_deref())));
    checks.push(("sandbox", sandbox.context("not checked; it needs the JDK first").and_then(|it| Ok(it?))));
    checks.push(("GPU", Ok(device())));

    if let Some(folder) = &args.bundle {
        let bundle = Bundle::open(folder);
        args.model = args.model.or(bundle.as_ref().ok().map(Bundle::model));
        checks.push((
            "bundle",
            bundle.and_then(|it| Ok(format!("{} files match their checksums", it.verify()?))),
        ));
    }
    let default = DefaultModel::choose(&Options::default())?;
    let file = ModelFile::open(args.model.as_deref().unwrap_or(default.name), true, &model::progress());
    let sizes =
        |file: &ModelFile| file.parts().iter().filter_map(|part| Some(part.metadata().ok()?.len())).sum();
    checks.push(("memory", memory(file.as_ref().map_or((default.weight_gigabytes * 1e9) as u64, sizes))));
    checks.push((
        "model",
        file.map(|file| format!("{}, in {}", file.name(), file.path().display())).map_err(Into::into),
    ));

    for (name, result) in &checks {
        super::print(match result {
            Ok(found) => format!("ok       {name}: {found}\n"),
            Err(problem) => format!("PROBLEM  {name}: {problem:#}\n"),
        })?;
    }
    Ok(super::exit_code(checks.iter().all(|(_, result)| result.is_ok())))
}

fn build_tools(java_home: Option<&Path>) -> anyhow::Result<String> {
    let version = |(program, name): (&str, &str)| {
        let output = Command::new(program)
            .envs(java_home.map(|it| ("JAVA_HOME", it)))
            .args(["--version", "--offline"])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let number = text
            .split_once(&format!("{name} "))?
            .1
            .split(|it: char| !it.is_ascii_digit() && it != '.')
            .next()?;
        Some(format!("{name} {number}"))
    };
    let found: Vec<_> = [("mvn", "Maven"), ("gradle", "Gradle")].into_iter().filter_map(version).collect();
    ensure!(
        !found.is_empty(),
        "neither `mvn` nor `gradle` runs. Install one (Debian and Ubuntu: `apt install maven`), unless the project has a Gradle wrapper"
    );
    Ok(found.join(", "))
}

fn device() -> String {
    let kernels = Kernels::available().last().map_or("portable", |kernels| kernels.name());
    match Device::Cuda(0).total_memory() {
        Ok(bytes) => format!("card 0 has {:.1} GiB", bytes.unwrap_or(0) as f64 / GIB),
        Err(cause) => format!("none, so models run on the CPU with {kernels} kernels ({cause})"),
    }
}

fn memory(weight_bytes: u64) -> anyhow::Result<String> {
    let host = throwback_engine::host_bytes();
    let room = Device::Auto.total_memory()?.unwrap_or(host);
    let [room, needed] = [room, weight_bytes + WORKING_BYTES].map(|bytes| bytes as f64 / GIB);
    let figures = format!("{room:.1} GiB, and the model needs about {needed:.1}");
    if room >= needed {
        Ok(figures)
    } else {
        Err(anyhow!("{figures}; take a smaller --model, or a Q4_K_M file"))
    }
}
