use std::process::ExitCode;

use throwback_engine::Options;
use throwback_models::{ModelFile, sha256};

use crate::flags::OfflineFlag;
use crate::model;

#[derive(clap::Args)]
pub struct Args {
    /// A hub id, a short name, or a folder of safetensors to quantize
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    offline: OfflineFlag,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = model::or_default(args.model.as_deref(), &Options::default())?;
    let file = ModelFile::open(name, args.offline.is_set(), &model::progress())?;
    for part in file.parts() {
        eprintln!("SHA-256 {}  {}", sha256(&part)?, part.display());
    }
    super::print(format!("{}\n", file.path().display()))?;
    Ok(ExitCode::SUCCESS)
}
