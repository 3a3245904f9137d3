use std::path::PathBuf;
use std::process::ExitCode;

use crate::flags::VerifierFlags;
use crate::progress::Display;

#[derive(clap::Args)]
pub struct Args {
    /// A task file from `throwback mine`
    tasks: PathBuf,
    /// JSON lines with `id`, `sample` and `text`
    samples: PathBuf,
    /// The run folder
    #[arg(short, long, value_name = "RUN")]
    output: PathBuf,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let display = Display::new();
    let progress = |progress| display.show(progress);
    throwback_eval::verify(&args.tasks, &args.samples, &args.output, &args.verifier.options(), &progress)?;
    drop(display);
    super::report::conclude(&args.output)
}
