use std::path::PathBuf;
use std::process::ExitCode;

use throwback_eval::{Decode, Evaluation};

use crate::flags::{SamplingFlags, VerifierFlags};
use crate::model::{self, EngineFlags};
use crate::progress::Display;

#[derive(clap::Args)]
pub struct Args {
    /// A task file from `throwback mine`
    tasks: PathBuf,
    /// The run folder
    #[arg(short, long, value_name = "RUN")]
    output: PathBuf,
    /// A GGUF file, a folder, a hub id or a short name; may be repeated
    #[arg(long)]
    model: Vec<String>,
    /// base, full, excoder, base+CONTEXT, or a template file; may be repeated [default: base]
    #[arg(long)]
    prompt: Vec<String>,
    /// free, insert (only add to the method) or top (only add guards at its top); may be repeated
    #[arg(long, value_name = "MODE", default_value = "free")]
    decode: Vec<Decode>,
    /// Show the model why each sample failed and draw it again, up to this often
    #[arg(long, value_name = "ROUNDS", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=100))]
    repair: u32,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let display = Display::new();
    let progress = |progress| display.show(progress);
    let (mut settings, options) = (args.sampling.settings(), args.verifier.options_beside_model());
    settings.repair = args.repair;
    let mut evaluation =
        Evaluation::prepare(&args.tasks, &args.output, &args.prompt, &settings, &options, &progress)?;
    let default = args.model.is_empty().then_some(None);
    for name in args.model.iter().map(|name| Some(name.as_str())).chain(default) {
        let mut backend = model::load(name, &args.engine, options.offline)?;
        args.decode.iter().try_for_each(|&decode| evaluation.run_with(&mut *backend, decode, &progress))?;
    }
    drop(display);
    super::report::conclude(&args.output)
}
