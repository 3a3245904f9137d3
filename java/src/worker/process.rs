//! A child process, the two pipes that are its channel, and its end.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use throwback_sandbox::Sandbox;

const MAX_FILE_BYTES: libc::rlim_t = 1 << 30;
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
const KEPT_OUTPUT_BYTES: usize = 1000;
const ESCAPES: [(char, char); 4] = [('\\', '\\'), ('\t', 't'), ('\n', 'n'), ('\r', 'r')];

pub(super) struct Process {
    child: Child,
    requests: PipeWriter,
    replies: Receiver<Vec<String>>,
    last_output: Receiver<String>,
    is_reaped: bool,
}

impl Process {
    /// The child reads requests from descriptor 3, and writes replies to 4.
    pub fn spawn(mut command: Command, sandbox: Option<Sandbox>) -> io::Result<Self> {
        let ((request_reader, requests), (reply_reader, reply_writer)) = (io::pipe()?, io::pipe()?);
        let (output_reader, output_writer) = io::pipe()?;
        command
            .stdin(Stdio::null())
            .stdout(output_writer.try_clone()?)
            .stderr(output_writer)
            .process_group(0);
        let channel = [request_reader.as_raw_fd(), reply_writer.as_raw_fd()];
        let prepare = move || {
            sandbox.as_ref().map_or(Ok(()), Sandbox::enter)?;
            // SAFETY: these calls take integers, and limits that outlive them.
            let failed = unsafe {
                // By way of high numbers, since either end may now be 3 or 4.
                let [requests, replies] = channel.map(|end| libc::fcntl(end, libc::F_DUPFD_CLOEXEC, 10));
                // It fails only under a lower limit, which serves as well.
                libc::setrlimit(
                    libc::RLIMIT_FSIZE,
                    &libc::rlimit { rlim_cur: MAX_FILE_BYTES, rlim_max: MAX_FILE_BYTES },
                );
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                libc::dup2(requests, 3) < 0 || libc::dup2(replies, 4) < 0
            };
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(prepare) }.spawn()?;

        let (reply_sender, replies) = mpsc::sync_channel(1024);
        thread::spawn(move || messages(reply_reader).try_for_each(|message| reply_sender.send(message)));
        let (output_sender, last_output) = mpsc::channel();
        thread::spawn(move || output_sender.send(tail(output_reader)));
        Ok(Self { child, requests, replies, last_output, is_reaped: false })
    }

    /// A failure to send shows as a disconnection at the next `receive`.
    pub fn send(&mut self, fields: impl IntoIterator<Item = impl AsRef<str>>) {
        let _ = self.requests.write_all(encode(fields).as_bytes());
    }

    pub fn receive(&self, patience: Duration) -> Result<Vec<String>, RecvTimeoutError> {
        self.replies.recv_timeout(patience)
    }

    /// Ends the process if it still runs, and says how it ended and what it printed last.
    pub fn post_mortem(&mut self) -> String {
        self.kill();
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let output = self.last_output.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        format!("({status}) {}", output.trim()).trim_end().to_owned()
    }

    /// Takes with it whatever the process has started.
    fn kill(&mut self) {
        if !std::mem::replace(&mut self.is_reaped, true) {
            // SAFETY: the call takes integers. The child has not been waited for, so the group is still its own.
            unsafe { libc::killpg(self.child.id().cast_signed(), libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn messages(pipe: PipeReader) -> impl Iterator<Item = Vec<String>> {
    let mut pipe = BufReader::new(pipe);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        pipe.by_ref().take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).ok()?;
        Some(decode(&String::from_utf8_lossy(line.strip_suffix(b"\n")?)))
    })
}

/// Reads to the end, and keeps only the last of it.
fn tail(mut pipe: PipeReader) -> String {
    let (mut kept, mut chunk) = (VecDeque::new(), [0; 8192]);
    while let Ok(length @ 1..) = pipe.read(&mut chunk) {
        kept.extend(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT_BYTES));
    }
    String::from_utf8_lossy(kept.make_contiguous()).into_owned()
}

fn encode(fields: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let escape = |field: &str| {
        ESCAPES
            .iter()
            .fold(field.to_owned(), |text, (raw, letter)| text.replace(*raw, &format!("\\{letter}")))
    };
    fields.into_iter().map(|field| escape(field.as_ref())).collect::<Vec<_>>().join("\t") + "\n"
}

fn decode(line: &str) -> Vec<String> {
    let unescape = |field: &str| {
        let mut chars = field.chars();
        let next = || match chars.next()? {
            '\\' => chars.next().and_then(|found| ESCAPES.iter().find(|it| it.1 == found)).map(|it| it.0),
            plain => Some(plain),
        };
        std::iter::from_fn(next).collect()
    };
    line.split('\t').map(unescape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_fields_survive_the_channel_as_one_line() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut field = || {
                (0..random.usize(..6))
                    .filter_map(|_| random.choice(['\\', '\t', '\n', '\r', 't', 'é']))
                    .collect()
            };
            let fields: [String; 3] = std::array::from_fn(|_| field());
            let line = encode(&fields);
            let line = line.strip_suffix('\n').unwrap();
            assert!(!line.contains(['\n', '\r']));
            assert_eq!(decode(line), fields);
        }
    }
}
