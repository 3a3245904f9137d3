//! One module for each command. An `Err` from its `run` is bad usage or input, and exits with 2.

pub mod bench;
pub mod bundle;
pub mod cfg;
pub mod cover;
pub mod doctor;
pub mod eval;
pub mod explain;
pub mod import;
pub mod mine;
pub mod prompts;
pub mod pull;
pub mod report;
pub mod retrofit;
pub mod sample;
pub mod tokenize;
pub mod upgrade;
pub mod verify;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

/// Writes a result to stdout. A reader that leaves early, as `head` does, is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(anyhow::anyhow!("stdout: {error}")),
        _ => Ok(()),
    }
}

/// 1 means that the command ran, and something is left unsolved or unprocessed.
pub fn exit_code(is_done: bool) -> ExitCode {
    ExitCode::from(u8::from(!is_done))
}
