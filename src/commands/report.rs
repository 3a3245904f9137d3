use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use throwback_eval::report::{Report, html};

#[derive(clap::Args)]
pub struct Args {
    /// Folders that `eval` or `verify` wrote, or a folder of them; shards are joined
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// [default: by the extension of FILE, else text]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report here, and not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Md,
    Csv,
    #[value(alias = "tex")]
    Latex,
    Html,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report = || Report::read(&args.runs);
    let by_extension = || clap::ValueEnum::from_str(args.output.as_ref()?.extension()?.to_str()?, true).ok();
    let text = match args.format.or_else(by_extension).unwrap_or(Format::Text) {
        Format::Text => report().map(|report| report.to_text() + &report.analysis_to_text())?,
        Format::Json => report()?.to_json(),
        Format::Md => report()?.to_markdown(),
        Format::Latex => report()?.to_latex(),
        Format::Html => html(&args.runs)?,
        Format::Csv => {
            let report = report()?;
            // The table has no place for them.
            report.warnings.iter().for_each(|warning| eprintln!("{warning}"));
            report.to_csv()
        }
    };
    match &args.output {
        Some(path) => std::fs::write(path, text).with_context(|| path.display().to_string())?,
        None => super::print(text)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Ends a command that has worked on `run`.
pub fn conclude(run: &Path) -> anyhow::Result<ExitCode> {
    let report = Report::read(&[run])?;
    super::print(report.to_text())?;
    Ok(super::exit_code(report.is_complete()))
}
