use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use throwback_eval::PromptFile;

use crate::flags::{OfflineFlag, SamplingFlags};
use crate::model::{self, EngineFlags};
use crate::progress::Display;

#[derive(clap::Args)]
pub struct Args {
    /// JSON lines, each with `id`, and `messages` or `prompt`; or a batch in OpenAI's format
    prompts: PathBuf,
    /// The file of samples; those in it that would be drawn again are kept, and the rest replaced
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A GGUF file, a folder, a hub id, a short name, or openai:NAME
    #[arg(long)]
    model: Option<String>,
    /// Give the log-probability of each token
    #[arg(long)]
    logprobs: bool,
    #[command(flatten)]
    offline: OfflineFlag,
    /// Save the counts, times and peak memory here, as JSON
    #[arg(long, value_name = "FILE")]
    metrics: Option<PathBuf>,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        !(args.logprobs && model::is_remote(args.model.as_deref())),
        "--logprobs needs a local model; leave it out for a server"
    );
    let display = Display::new();
    let progress = |progress| display.show(progress);
    let mut settings = args.sampling.settings();
    settings.logprobs = args.logprobs;
    let prompts = PromptFile::read(&args.prompts, &args.output, &settings, &progress)?;
    let sampled = prompts
        .sample(&mut *model::load(args.model.as_deref(), &args.engine, args.offline.is_set())?, &progress)?;
    drop(display);

    eprintln!("{}", sampled.metrics);
    if sampled.skipped > 0 {
        eprintln!("Prompts skipped for the errors above: {}", sampled.skipped);
    }
    if let Some(path) = &args.metrics {
        let json = serde_json::to_string_pretty(&sampled.metrics)? + "\n";
        std::fs::write(path, json).with_context(|| path.display().to_string())?;
    }
    Ok(super::exit_code(sampled.skipped == 0))
}
