use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{Args as _, FromArgMatches};
use throwback_eval::{Decode, Evaluation, Shard};

use crate::flags::{SamplingFlags, VerifierFlags};
use crate::model::{self, EngineFlags};
use crate::progress::Display;
use crate::study;

#[derive(clap::Args)]
pub struct Args {
    /// A task file from `throwback mine`, or a STUDY.toml that has `tasks` and any of these flags
    tasks: PathBuf,
    /// The run folder; required, here or in the study
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    /// A GGUF file, a folder, a hub id, a short name, or openai:NAME; may be repeated
    #[arg(long)]
    model: Vec<String>,
    /// full, base, excoder, base+CONTEXT, a prompt of another kind of task, or a template file; may be repeated
    /// [default: full]
    #[arg(long)]
    prompt: Vec<String>,
    /// free, insert (only add to the method) or top (only add guards at its top); may be repeated
    #[arg(long, value_name = "MODE", default_value = "free")]
    decode: Vec<Decode>,
    /// Show the model why each sample failed and draw it again, up to this often
    #[arg(long, value_name = "ROUNDS", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=100))]
    repair: u32,
    /// Take only every Nth task, from the Ith; each shard needs a folder of its own, and `report` joins them
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    verifier: VerifierFlags,
}

impl Args {
    fn with_study(self) -> anyhow::Result<Self> {
        if self.tasks.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("toml")) {
            return Ok(self);
        }
        let (command, line) =
            (Self::augment_args(clap::Command::new("eval")), || std::env::args_os().skip(1));
        let from_file =
            study::arguments(&self.tasks, &command, &command.clone().try_get_matches_from(line())?)?;
        let whole = line().flat_map(|word| if word == self.tasks { from_file.clone() } else { vec![word] });
        Ok(Self::from_arg_matches(&command.try_get_matches_from(whole)?)?)
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let args = args.with_study()?;
    let output = args.output.context("give the run folder, as -o RUN")?;
    let display = Display::new();
    let progress = |progress| display.show(progress);
    let (mut settings, options) = (args.sampling.settings(), args.verifier.options_beside_model());
    (settings.repair, settings.shard) = (args.repair, args.shard);
    for name in args.model.iter().filter(|name| model::is_remote(Some(name))) {
        ensure!(args.decode == [Decode::Free], "{name} is on a server, which takes only `--decode free`");
        model::load(Some(name), &args.engine, options.offline)?;
    }
    let mut evaluation =
        Evaluation::prepare(&args.tasks, &output, &args.prompt, &settings, &options, &progress)?;
    let needs_model = evaluation.needs_model();
    let default = args.model.is_empty().then_some(None);
    for name in args.model.iter().map(|name| Some(name.as_str())).chain(default).filter(|_| needs_model) {
        let mut backend = model::load(name, &args.engine, options.offline)?;
        args.decode.iter().try_for_each(|&decode| evaluation.run_with(&mut *backend, decode, &progress))?;
    }
    drop(display);
    super::report::conclude(&output)
}
