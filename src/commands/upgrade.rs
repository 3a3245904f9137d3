use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::json;
use throwback_eval::records::Outcome;
use throwback_eval::throws::Patch;
use throwback_eval::upgrade::{DEFAULT_TIMEOUT, Repair, Repaired, Upgrade};

use crate::flags::{SamplingFlags, VerifierFlags};
use crate::model::{self, EngineFlags};
use crate::patch_flags::PatchFlags;
use crate::progress::Display;

const FORMAT: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a Python or JavaScript project
    project: PathBuf,
    /// As pip or npm names it
    #[arg(long, value_name = "NAME")]
    library: String,
    /// The version with which the tests pass
    #[arg(long, value_name = "OLD")]
    from: String,
    /// The version with which they fail
    #[arg(long, value_name = "NEW")]
    to: String,
    /// A shell command that runs pytest, unittest, node's test runner or mocha
    #[arg(long, value_name = "COMMAND")]
    test: String,
    /// Another package to install, such as pytest; may be repeated
    #[arg(long, value_name = "PACKAGE")]
    with: Vec<String>,
    /// Install from the wheels or npm tarballs in this folder, and not from a registry
    #[arg(long, value_name = "FOLDER")]
    packages: Option<PathBuf>,
    /// The longest that the tests may take
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT.as_secs(), value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// Only print the evidence; needs no model
    #[arg(long, conflicts_with_all = ["patch", "write"])]
    evidence_only: bool,
    /// Show the model why each sample failed and draw it again, up to this often
    #[arg(long, value_name = "ROUNDS", default_value_t = 4, value_parser = clap::value_parser!(u32).range(..=100))]
    repair: u32,
    #[command(flatten)]
    output: PatchFlags,
    /// A GGUF file, a folder, a hub id, a short name, or openai:NAME
    #[arg(long)]
    model: Option<String>,
    /// full, base, base+calls, base+diff, or a template file [default: full]
    #[arg(long)]
    prompt: Option<String>,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.output.check()?;
    let (display, options, mut settings) =
        (Display::new(), args.verifier.options_beside_model(), args.sampling.settings());
    let progress = |progress| display.show(progress);
    settings.repair = args.repair;
    let upgrade =
        Upgrade { library: args.library, from: args.from, to: args.to, test: args.test, with: args.with };
    let limits = (args.packages, Duration::from_secs(args.timeout));
    let repair =
        Repair::examine((&args.project, upgrade), limits, args.prompt.as_deref(), &options, &progress)?;

    let mut repaired = Repaired::default();
    if !args.evidence_only {
        display.note(format!("\n{}", repair.evidence()));
        repair.check()?;
        repaired = repair.solve(
            &mut *model::load(args.model.as_deref(), &args.engine, options.offline)?,
            &settings,
            &progress,
        )?;
    } else if !args.output.json {
        super::print(repair.evidence().to_string())?;
    }
    drop(display);

    let Repaired { judgements, patch, .. } = &repaired;
    let (drawn, passing) =
        (judgements.len(), judgements.iter().filter(|it| it.outcome == Outcome::Pass).count());
    match judgements.iter().max_by_key(|it| it.reached) {
        Some(_) if patch.is_some() => {
            eprintln!("{passing} of {drawn} samples pass all tests, and the patch has the smallest:")
        }
        Some(best) => eprintln!(
            "None of {drawn} samples passes. Try a larger --model or -n. The best ends in:\n{}",
            best.detail
        ),
        None => {}
    }
    args.output.hand_over(patch.as_ref(), || {
        let mut all = json!(repair.evidence());
        (all["format"], all["samples"], all["passing_samples"]) =
            (FORMAT.into(), drawn.into(), passing.into());
        all["diff"] = patch.as_ref().map(Patch::diff_text).into();
        all
    })?;
    Ok(super::exit_code(args.evidence_only || patch.is_some()))
}
