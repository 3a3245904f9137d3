//! The `throwback` command.

mod bundle;
mod commands;
mod flags;
mod handover;
mod model;
mod patch_flags;
mod progress;
mod study;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Samples a local code model many times per prompt, and verifies each sample against Java tests.
#[derive(Parser)]
#[command(
    name = "throwback",
    version,
    after_help = "Exit status: 0 done; 1 something is left unsolved or unprocessed; 2 bad usage or input."
)]
enum Command {
    /// Turn failing exception tests into a verified patch
    Retrofit(commands::retrofit::Args),
    /// Turn Maven and Gradle projects into benchmark tasks
    Mine(commands::mine::Args),
    /// Turn the data set of the ExCoder paper into tasks
    Import(commands::import::Args),
    /// Sample and verify every task; the same command resumes
    Eval(commands::eval::Args),
    /// Write the prompt of each task, for `sample` or another engine
    Prompts(commands::prompts::Args),
    /// Draw n samples of any prompts; the same command resumes
    Sample(commands::sample::Args),
    /// Judge samples from any source
    Verify(commands::verify::Args),
    /// Print the scores of runs
    Report(commands::report::Args),
    /// Print the control-flow graph of a Java method, even a broken one
    Cfg(commands::cfg::Args),
    /// Print the calls, paths and conditions that lead to a line
    Explain(commands::explain::Args),
    /// Write tests for the lines that no test runs
    Cover(commands::cover::Args),
    /// Find and repair what a library upgrade broke in a Python or JavaScript project
    Upgrade(commands::upgrade::Args),
    /// Print a file's token ids as a JSON array
    Tokenize(commands::tokenize::Args),
    /// Download and quantize a model, and print the path of its GGUF file
    Pull(commands::pull::Args),
    /// Pack a model and projects' dependencies into a folder, for a machine without a network
    Bundle(commands::bundle::Args),
    /// Check the JDK, build tool, sandbox, GPU, memory and model, and say how to mend each
    Doctor(commands::doctor::Args),
    /// Measure a model's prefill and decode speed against this machine's ceilings
    Bench(commands::bench::Args),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Retrofit(args) => commands::retrofit::run(args),
        Command::Mine(args) => commands::mine::run(args),
        Command::Import(args) => commands::import::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "throwback", &mut script);
            commands::print(script).map(|()| ExitCode::SUCCESS)
        }
        Command::Eval(args) => commands::eval::run(args),
        Command::Prompts(args) => commands::prompts::run(args),
        Command::Sample(args) => commands::sample::run(args),
        Command::Tokenize(args) => commands::tokenize::run(args),
        Command::Pull(args) => commands::pull::run(args),
        Command::Bundle(args) => commands::bundle::run(args),
        Command::Doctor(args) => commands::doctor::run(args),
        Command::Bench(args) => commands::bench::run(args),
        Command::Cfg(args) => commands::cfg::run(args),
        Command::Explain(args) => commands::explain::run(args),
        Command::Cover(args) => commands::cover::run(args),
        Command::Upgrade(args) => commands::upgrade::run(args),
        Command::Verify(args) => commands::verify::run(args),
        Command::Report(args) => commands::report::run(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
