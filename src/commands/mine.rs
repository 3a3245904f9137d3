//! `throwback mine`: projects to benchmark tasks, and the funnel.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use throwback_eval::throws::{Judge, Task, mine, write_tasks};

use super::{exit_code, print};
use crate::flags::VerifierFlags;
use crate::progress::Display;

#[derive(clap::Args)]
pub struct Args {
    /// Folders of Maven projects; they are not changed
    #[arg(value_name = "PROJECT", required = true)]
    projects: Vec<PathBuf>,
    /// Where to write the tasks
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The kind of task
    #[arg(long, default_value = "throws", value_parser = ["throws"])]
    kind: String,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Mining takes minutes, so what can be refused at once is.
    let folder = args.output.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "{} is not a folder; create it, or pass another -o", folder.display());
    ensure!(!args.output.is_dir(), "{} is a folder; pass a file name to -o", args.output.display());
    for project in &args.projects {
        let name = project.display();
        ensure!(
            project.join("pom.xml").is_file(),
            "{name} has no pom.xml; name the folder of a Maven project"
        );
    }

    let (judge, display) = (Judge::new(&args.verifier.options())?, Display::new());
    let (mut tasks, mut failures) = (Vec::new(), 0);
    for project in &args.projects {
        let name = project.display();
        match mine(&judge, project, &|step| display.note(format!("{name}: {step}"))) {
            Ok(mined) => {
                print(format!("{name}\n{}\n", mined.funnel))?;
                tasks.extend(mined.tasks);
            }
            Err(error) if args.projects.len() == 1 => return Err(error.into()),
            Err(error) => {
                display.note(format!("error: {error}"));
                failures += 1;
            }
        }
    }
    if failures == args.projects.len() {
        bail!("no project could be mined");
    }
    number_equal_ids(&mut tasks);
    write_tasks(&args.output, &tasks)?;
    display.note(format!("wrote {} tasks to {}", tasks.len(), args.output.display()));
    Ok(exit_code(failures == 0))
}

/// Two releases of one library have the same methods.
fn number_equal_ids(tasks: &mut [Task]) {
    let mut counts = HashMap::new();
    for task in tasks {
        let count = counts.entry(task.id.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            task.id = format!("{}~{count}", task.id);
        }
    }
}
