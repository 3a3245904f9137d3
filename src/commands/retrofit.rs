use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use throwback_eval::records::Outcome;
use throwback_eval::throws::{Attempt, Retrofit};

use crate::flags::{SamplingFlags, VerifierFlags};
use crate::model::{self, EngineFlags};
use crate::progress::Display;

/// Of the tests that were set aside.
const MAX_LISTED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a Maven or Gradle project
    project: PathBuf,
    /// The method that lacks its throws: NAME, CLASS.NAME or CLASS.NAME(TYPES)
    #[arg(long, value_name = "NAME")]
    method: String,
    /// A failing test to satisfy, as CLASS#METHOD, METHOD or CLASS; may be repeated
    /// [default: those that expect an exception from a call of the method]
    #[arg(long, value_name = "NAME")]
    test: Vec<String>,
    /// Save the diff here too
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Apply the diff to the project
    #[arg(long)]
    write: bool,
    /// A GGUF file, a folder, a hub id or a short name
    #[arg(long)]
    model: Option<String>,
    /// base, full, excoder, base+CONTEXT, or a template file [default: base]
    #[arg(long)]
    prompt: Option<String>,
    /// The most batches of n samples to draw while none passes
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    batches: u32,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(path) = &args.patch {
        let has_folder = std::path::absolute(path)?.parent().is_some_and(|folder| folder.is_dir());
        ensure!(
            has_folder && !path.is_dir(),
            "--patch {} must name a file in a folder that exists",
            path.display()
        );
    }
    let display = Display::new();
    let progress = |progress| display.show(progress);
    let (options, prompt) = (args.verifier.options_beside_model(), args.prompt.as_deref());
    let Some(retrofit) =
        Retrofit::prepare(&args.project, &args.method, &args.test, prompt, &options, &progress)?
    else {
        display.note(format!("Nothing to do: no exception test of `{}` fails.", args.method));
        return Ok(ExitCode::SUCCESS);
    };
    let mut backend = model::load(args.model.as_deref(), &args.engine, args.verifier.offline)?;
    let attempt = retrofit.solve(&mut *backend, &args.sampling.settings(), args.batches, &progress)?;
    drop(display);

    eprintln!("{}", summary(&attempt));
    if let Some(patch) = &attempt.patch {
        super::print(patch.diff())?;
        if let Some(path) = &args.patch {
            std::fs::write(path, patch.diff()).with_context(|| path.display().to_string())?;
        }
        if args.write {
            patch.apply()?;
            eprintln!("Wrote {}", patch.path().display());
        }
    }
    Ok(super::exit_code(attempt.patch.is_some()))
}

fn summary(attempt: &Attempt) -> String {
    let Attempt { judgements, set_aside, tests, .. } = attempt;
    let mut lines: Vec<_> = (set_aside.iter().take(MAX_LISTED))
        .map(|one| format!("Set aside, as it does not pass without a patch either: {}", one.test))
        .collect();
    lines.extend(
        (set_aside.len() > MAX_LISTED).then(|| format!("Set aside {} tests in all.", set_aside.len())),
    );

    let mut by_outcome = BTreeMap::<_, Vec<_>>::new();
    for judgement in judgements {
        by_outcome.entry(judgement.outcome).or_default().push(judgement);
    }
    let drawn = judgements.len();
    if let Some(passed) = by_outcome.get(&Outcome::Pass).map(Vec::len) {
        lines.push(format!("{passed} of {drawn} samples pass all {tests} tests. This is the simplest:"));
    } else {
        lines.push(format!("None of {drawn} samples passes. Try a larger --model, or more --batches."));
        for (outcome, judgements) in by_outcome {
            let example = judgements[0].detail.lines().next().unwrap_or_default();
            lines.push(format!("  {} {}, such as: {example}", judgements.len(), outcome.name()));
        }
    }
    lines.join("\n")
}
