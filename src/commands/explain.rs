use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use throwback_eval::cover::explain;

use crate::flags::VerifierFlags;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a Maven or Gradle project
    project: PathBuf,
    /// A main source, by the end of its path, and a line in it
    #[arg(value_name = "FILE:LINE")]
    place: String,
    /// Print the facts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let place =
        args.place.rsplit_once(':').and_then(|(file, line)| Some((Path::new(file), line.parse().ok()?)));
    let (file, line) = place
        .with_context(|| format!("`{}` is no place; give FILE:LINE, as in Account.java:12", args.place))?;
    let mut options = args.verifier.options();
    // It runs no test.
    options.sandbox = false;
    let explanation = explain(&args.project, file, line, &options)?;
    super::print(if args.json {
        serde_json::to_string_pretty(&explanation)? + "\n"
    } else {
        explanation.to_string()
    })?;
    Ok(ExitCode::SUCCESS)
}
