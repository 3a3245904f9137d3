use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use throwback_eval::throws::{Generators, Judge, add_tool_tests, import_excoder, write_tasks};

use crate::flags::VerifierFlags;
use crate::progress::Display;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of the ExCoder data set, with id.jsonl and the other fields
    data: PathBuf,
    /// A folder with a checkout of each project, under its name in project.jsonl
    #[arg(long, value_name = "FOLDER")]
    projects: PathBuf,
    /// The task file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Make no tests for the tier `tools`
    #[arg(long)]
    no_tool_tests: bool,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let has_folder = std::path::absolute(&args.output)?.parent().is_some_and(|folder| folder.is_dir());
    ensure!(
        has_folder && !args.output.is_dir(),
        "-o {} must name a file in a folder that exists",
        args.output.display()
    );
    let (display, judge) = (Display::new(), Judge::new(&args.verifier.options())?);
    let (mut tasks, skipped) =
        import_excoder(&judge, &args.data, &args.projects, &|progress| display.show(progress))?;
    ensure!(!tasks.is_empty(), "no task could be imported, for the reasons above");
    if !args.no_tool_tests {
        add_tool_tests(&judge, &mut tasks, &Generators::default(), &|step| display.note(step))?;
    }
    write_tasks(&args.output, &tasks)?;
    display.note(format!("Wrote {} tasks to {}, and left out {skipped}", tasks.len(), args.output.display()));
    Ok(super::exit_code(skipped == 0))
}
