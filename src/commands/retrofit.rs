use std::path::PathBuf;
use std::process::ExitCode;

use throwback_eval::Decode;
use throwback_eval::throws::{Retrofit, Scope};

use crate::bundle::Bundle;
use crate::flags::{SamplingFlags, VerifierFlags};
use crate::handover;
use crate::model::{self, EngineFlags};
use crate::patch_flags::PatchFlags;
use crate::progress::Display;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a Maven or Gradle project
    project: PathBuf,
    /// The method that lacks its throws: NAME, CLASS.NAME or CLASS.NAME(TYPES) [default: each that a failing
    /// exception test is about]
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// A failing test to satisfy, as CLASS#METHOD, METHOD or CLASS; may be repeated [default: all that expect an
    /// exception]
    #[arg(long, value_name = "NAME")]
    test: Vec<String>,
    #[command(flatten)]
    output: PatchFlags,
    /// Only list the methods and their failing tests; needs no model
    #[arg(long, conflicts_with_all = ["patch", "write"])]
    list: bool,
    /// A GGUF file, a folder, a hub id, a short name, or openai:NAME
    #[arg(long)]
    model: Option<String>,
    /// Take the model and the dependencies from a folder that `throwback bundle` made, and download nothing
    #[arg(long, value_name = "FOLDER")]
    bundle: Option<PathBuf>,
    /// full, base, excoder, base+CONTEXT, or a template file [default: full]
    #[arg(long)]
    prompt: Option<String>,
    /// insert (only add to the method), top (only add guards at its top) or free [default: insert, and free on a server]
    #[arg(long, value_name = "MODE")]
    decode: Option<Decode>,
    /// The most batches of n fresh samples to draw for a method while nothing passes
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    batches: u32,
    /// The most batches of n samples that are shown why the best one failed
    #[arg(long, value_name = "ROUNDS", default_value_t = 4, value_parser = clap::value_parser!(u32).range(..=100))]
    repair: u32,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.output.check()?;
    let mut options = args.verifier.options_beside_model();
    if let Some(folder) = &args.bundle {
        let bundle = Bundle::open(folder)?;
        (options.offline, options.dependencies) = (true, Some(bundle.dependencies()));
        args.model.get_or_insert(bundle.model());
    }
    let (display, mut scope, mut settings) = (Display::new(), Scope::default(), args.sampling.settings());
    let progress = |progress| display.show(progress);
    (scope.method, scope.tests, scope.prompt) = (args.method, args.test, args.prompt);
    let usual = if model::is_remote(args.model.as_deref()) { Decode::Free } else { Decode::Insert };
    (settings.decode, settings.repair) = (args.decode.unwrap_or(usual), args.repair);

    let retrofit = Retrofit::find(&args.project, &scope, &options, &progress)?;
    let attempt = if retrofit.has_work() && !args.list {
        let mut backend = model::load(args.model.as_deref(), &args.engine, options.offline)?;
        retrofit.solve(&mut *backend, &settings, args.batches, &progress)?
    } else {
        retrofit.findings()
    };
    drop(display);

    eprint!("{}", handover::summary(&attempt, args.list));
    if args.list && !args.output.json {
        super::print(attempt.methods.iter().map(|it| format!("{}\n", it.id)).collect::<String>())?;
    }
    args.output.hand_over(attempt.patch.as_ref(), || handover::json(&attempt))?;
    Ok(super::exit_code(attempt.unsolved_tests.is_empty()))
}
