use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use throwback_eval::cover::{Campaign, Covered, Plan};
use throwback_eval::throws::Patch;

use crate::flags::{SamplingFlags, VerifierFlags};
use crate::model::{self, EngineFlags};
use crate::patch_flags::PatchFlags;
use crate::progress::Display;

const FORMAT: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a Maven or Gradle project
    project: PathBuf,
    /// Stop once the tests run this percentage of the lines
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = clap::value_parser!(u8).range(..=100))]
    goal: u8,
    /// Lines to aim at in each round
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    targets: u16,
    /// The most rounds; it also stops after two that bring nothing
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Show the model why a test missed and draw it again, up to this often
    #[arg(long, value_name = "ROUNDS", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=100))]
    repair: u32,
    #[command(flatten)]
    output: PatchFlags,
    /// A GGUF file, a folder, a hub id, a short name, or openai:NAME
    #[arg(long)]
    model: Option<String>,
    /// full, base, or a template file [default: full]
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
    let plan = Plan {
        goal: f64::from(args.goal) / 100.0,
        targets_per_round: args.targets.into(),
        most_rounds: args.rounds.into(),
        prompt: args.prompt,
    };
    let campaign = Campaign::measure(&args.project, plan, &options, &progress)?;
    let covered = match campaign.has_work() {
        true => campaign.run(
            &mut *model::load(args.model.as_deref(), &args.engine, options.offline)?,
            &settings,
            &progress,
        )?,
        false => campaign.findings(),
    };
    drop(display);

    let Covered { lines, covered_before, covered_after, targets_tried, tests, patch, .. } = &covered;
    eprintln!(
        "Kept {} tests for {targets_tried} lines tried. The tests ran {covered_before} of {lines} lines, and now run {covered_after}.",
        tests.len()
    );
    if patch.is_some() {
        eprintln!("They assert what the code does now, which need not be what it should do.");
    }
    args.output.hand_over(patch.as_ref(), || {
        let mut all = json!(covered);
        (all["format"], all["diff"]) = (FORMAT.into(), patch.as_ref().map(Patch::diff_text).into());
        all
    })?;
    Ok(super::exit_code(patch.is_some() || !campaign.has_work()))
}
