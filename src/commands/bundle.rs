use std::path::PathBuf;
use std::process::ExitCode;

use throwback_engine::Options;
use throwback_eval::throws::{Judge, JudgeOptions, check_project};
use throwback_models::ModelFile;

use crate::bundle::Bundle;
use crate::flags::OfflineFlag;
use crate::model;

#[derive(clap::Args)]
pub struct Args {
    /// Maven or Gradle projects whose dependencies to pack
    #[arg(value_name = "PROJECT", required = true)]
    projects: Vec<PathBuf>,
    /// The folder to make
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// A GGUF file, a folder, a hub id or a short name [default: one that suits this machine]
    #[arg(long)]
    model: Option<String>,
    /// The JDK to build with, of the same version as on the other machine [default: JAVA_HOME, else the one on the PATH]
    #[arg(long, value_name = "FOLDER")]
    java_home: Option<PathBuf>,
    #[command(flatten)]
    offline: OfflineFlag,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.projects.iter().try_for_each(|project| check_project(project))?;
    let name = model::or_default(args.model.as_deref(), &Options::default())?;
    let model = ModelFile::open(name, args.offline.is_set(), &model::progress())?;
    let bundle = Bundle::start(&args.output, &model)?;

    // An empty cache, so that the build tool runs and downloads. Nothing of the projects runs but their builds.
    let (cache, mut options) = (tempfile::tempdir()?, JudgeOptions::default());
    (options.cache, options.dependencies) = (Some(cache.path().to_owned()), Some(bundle.dependencies()));
    (options.java_home, options.sandbox, options.offline) = (args.java_home, false, args.offline.is_set());
    let judge = Judge::new(&options)?;
    for project in &args.projects {
        eprintln!("Fetching the dependencies of {}", project.display());
        judge.open_runnable(project)?;
    }
    eprintln!("Copying {}", model.name());
    bundle.finish(&model)?;
    let folder = args.output.display();
    eprintln!("Carry {folder} across, and there run: {folder}/throwback retrofit PROJECT --bundle {folder}");
    Ok(ExitCode::SUCCESS)
}
