use std::process::ExitCode;

use throwback_engine::Options;
use throwback_models::ModelFile;

use crate::model;

#[derive(clap::Args)]
pub struct Args {
    /// A hub id, a short name, or a folder of safetensors to quantize
    #[arg(long)]
    model: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = model::or_default(args.model.as_deref(), &Options::default())?;
    let file = ModelFile::open(name, false, &model::progress())?;
    super::print(format!("{}\n", file.path().display()))?;
    Ok(ExitCode::SUCCESS)
}
