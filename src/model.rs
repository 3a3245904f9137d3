//! From `--model` to a source of samples.

use throwback_engine::Backend;

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineFlags {
    /// Threads for the model [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
}

pub fn load(_model: Option<&str>, _flags: &EngineFlags) -> anyhow::Result<Box<dyn Backend>> {
    anyhow::bail!("this build has no engine, so it cannot load a model")
}
