//! `throwback mine`: projects to benchmark tasks, and the funnel.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Error, Result, bail, ensure};
use throwback_eval::throws::{Generators, Judge, Release, add_tool_tests, check_project, mine, write_tasks};
use throwback_eval::{cfg, cover};

use super::{exit_code, print};
use crate::flags::VerifierFlags;
use crate::progress::Display;

/// Beside the task file, which refers to its projects by relative paths.
const RELEASES: &str = "releases";

#[derive(clap::Args)]
pub struct Args {
    /// Folders of Maven or Gradle projects; they are not changed. maven:GROUP:ARTIFACT:VERSION fetches a release
    #[arg(value_name = "PROJECT", required = true)]
    projects: Vec<PathBuf>,
    /// Where to write the tasks
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The kind of task
    #[arg(long, default_value = "throws", value_parser = ["throws", "cfg", "cover"])]
    kind: String,
    /// Make no tool tests, not even with the built-in generator
    #[arg(long, conflicts_with_all = ["evosuite", "randoop", "tool_tests"])]
    no_tool_tests: bool,
    /// Also run EvoSuite on each class that has a task; version 1.0.6 needs JDK 8
    #[arg(long, value_name = "JAR")]
    evosuite: Option<PathBuf>,
    /// Also run Randoop on each class that has a task
    #[arg(long, value_name = "JAR")]
    randoop: Option<PathBuf>,
    /// Also use the tests that such a tool wrote earlier; may be repeated
    #[arg(long, value_name = "FOLDER")]
    tool_tests: Vec<PathBuf>,
    #[command(flatten)]
    verifier: VerifierFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Mining takes minutes, so what can be refused at once is.
    let folder = args.output.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "{} is not a folder; create it, or pass another -o", folder.display());
    ensure!(!args.output.is_dir(), "{} is a folder; pass a file name to -o", args.output.display());
    for project in &args.projects {
        if release(project)?.is_none() {
            check_project(project)?;
        }
    }
    for path in args.evosuite.iter().chain(&args.randoop).chain(&args.tool_tests) {
        ensure!(path.exists(), "{} is not there; check the path", path.display());
    }
    let mut generators = Generators::default();
    (generators.evosuite_jar, generators.randoop_jar) = (args.evosuite.clone(), args.randoop.clone());
    generators.folders.clone_from(&args.tool_tests);

    let options = args.verifier.options();
    let miner = Miner { args: &args, folder, judge: Judge::new(&options)?, display: Display::new() };
    match args.kind.as_str() {
        "cfg" => miner.run(cfg::write_tasks, |project, _| {
            let tasks = cfg::mine(&miner.judge, project)?;
            let summary = format!("{} faulty methods", tasks.len());
            Ok((tasks, summary))
        }),
        "cover" => miner.run(cover::write_tasks, |project, _| {
            cover::mine(project, &options, &|it| miner.display.show(it))
        }),
        _ => miner.run(write_tasks, |project, on_step| {
            let mut mined = mine(&miner.judge, project, on_step)?;
            if !args.no_tool_tests {
                add_tool_tests(&miner.judge, &mut mined.tasks, &generators, on_step)?;
                mined.funnel.tasks_with_tool_tests =
                    mined.tasks.iter().filter(|task| task.has_tool_tier()).count();
            }
            Ok((mined.tasks, mined.funnel.to_string()))
        }),
    }
}

struct Miner<'a> {
    args: &'a Args,
    folder: &'a Path,
    judge: Judge,
    display: Display,
}

impl Miner<'_> {
    /// `mine` gives a project's tasks, and what to print about them.
    fn run<T>(
        &self,
        write: fn(&Path, &[T]) -> Result<(), throwback_eval::Error>,
        mine: impl Fn(&Path, &(dyn Fn(&str) + Sync)) -> Result<(Vec<T>, String), throwback_eval::Error>,
    ) -> Result<ExitCode> {
        let Self { args: Args { projects, output, .. }, folder, judge, display } = self;
        let (mut tasks, mut failures) = (Vec::new(), 0);
        for project in projects {
            let name = project.display();
            let fetched = release(project)?
                .map_or(Ok(project.clone()), |release| judge.fetch(&release, &folder.join(RELEASES)));
            match fetched.and_then(|project| mine(&project, &|step| display.note(format!("{name}: {step}"))))
            {
                Ok((mined, summary)) => {
                    print(format!("{name}\n{summary}\n"))?;
                    tasks.extend(mined);
                }
                Err(error) if projects.len() == 1 => return Err(error.into()),
                Err(error) => {
                    display.note(format!("error: {error}"));
                    failures += 1;
                }
            }
        }
        if failures == projects.len() {
            bail!("no project could be mined");
        }
        write(output, &tasks)?;
        display.note(format!("wrote {} tasks to {}", tasks.len(), output.display()));
        Ok(exit_code(failures == 0))
    }
}

fn release(project: &Path) -> Result<Option<Release>> {
    let name = project.to_str().and_then(|name| name.strip_prefix("maven:")).filter(|_| !project.exists());
    name.map(str::parse).transpose().map_err(Error::msg)
}
