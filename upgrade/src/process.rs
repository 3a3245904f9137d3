//! Runs a command to its end or to a deadline, and leaves nothing of it behind.

use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use throwback_sandbox::Sandbox;

const KEPT_BYTES: u64 = 256 << 10;
const MAX_FILE_BYTES: libc::rlim_t = 1 << 30;
const MAX_DATA_BYTES: libc::rlim_t = 8 << 30;
const POLL: Duration = Duration::from_millis(5);
/// Runs `$1`, and ends its whole group once our end of the standard input closes, as it does when we are killed.
const WATCHED: &str =
    "exec 9<&0; (read -r _ <&9; kill -KILL 0) >/dev/null 2>&1 & sh -c \"$1\" </dev/null 9<&-";

#[derive(Clone, Debug)]
pub(crate) struct Ended {
    /// `None` if it ran out of time.
    pub succeeded: Option<bool>,
    /// The end of stdout and stderr together.
    pub output: String,
    pub time: Duration,
}

pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", WATCHED, "sh", line]);
    command
}

/// `command` comes from [`shell`].
pub(crate) fn run(mut command: Command, sandbox: Option<Sandbox>, limit: Duration) -> io::Result<Ended> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log.try_clone()?).process_group(0);
    let confine = move || {
        for (resource, most) in [(libc::RLIMIT_FSIZE, MAX_FILE_BYTES), (libc::RLIMIT_DATA, MAX_DATA_BYTES)] {
            // SAFETY: the limit outlives the call, which fails only under a lower limit.
            unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
        }
        sandbox.as_ref().map_or(Ok(()), Sandbox::enter)
    };
    // SAFETY: `confine` makes only system calls, and neither allocates nor locks.
    let (mut child, start) = (unsafe { command.pre_exec(confine) }.spawn()?, Instant::now());
    let _lifeline = child.stdin.take();
    let succeeded = loop {
        match child.try_wait()? {
            Some(status) => break Some(status.success()),
            None if start.elapsed() > limit => break None,
            None => std::thread::sleep(POLL),
        }
    };
    // SAFETY: the call takes integers. The watcher is still in the group, so its number is not yet another's.
    unsafe { libc::killpg(child.id().cast_signed(), libc::SIGKILL) };
    child.wait()?;
    let (time, mut output) = (start.elapsed(), Vec::new());
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(KEPT_BYTES)))?;
    log.read_to_end(&mut output)?;
    Ok(Ended { succeeded, output: String::from_utf8_lossy(&output).into_owned(), time })
}
