use std::path::PathBuf;
use std::process::ExitCode;

use crate::flags::VerifierFlags;

#[derive(clap::Args)]
pub struct Args {
    /// A task file from `throwback mine`
    tasks: PathBuf,
    /// The file of prompts
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// As for `eval` [default: full]
    #[arg(long)]
    prompt: Option<String>,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let count = throwback_eval::write_prompts(
        &args.tasks,
        args.prompt.as_deref(),
        &args.verifier.options(),
        &args.output,
    )?;
    eprintln!("Wrote {count} prompts to {}", args.output.display());
    Ok(ExitCode::SUCCESS)
}
