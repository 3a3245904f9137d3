//! Progress on stderr: a bar on a terminal, and a line now and then in a log.

use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use throwback_eval::Progress;

const LOG_INTERVAL: Duration = Duration::from_secs(15);

pub struct Display {
    bar: ProgressBar,
    last_logged: Mutex<Instant>,
    pace: Mutex<Pace>,
}

/// Since the count last began anew, as it does for each arm.
struct Pace {
    start: Instant,
    done_before: usize,
    done: usize,
    total: usize,
    tokens: usize,
}

impl Pace {
    fn new(done: usize, total: usize) -> Self {
        Self { start: Instant::now(), done_before: done, done, total, tokens: 0 }
    }

    fn outlook(&mut self, done: usize, total: usize) -> String {
        // Threads report a little out of order, so only a finished count starts again.
        if total != self.total || self.done == total && done < total {
            *self = Self::new(done, total);
        }
        self.done = self.done.max(done);
        let (elapsed, mut text) = (self.start.elapsed(), String::new());
        if self.tokens > 0 {
            let rate = self.tokens as f64 / elapsed.as_secs_f64();
            text += &format!(", {rate:.0} tokens/s, peak {} MiB", throwback_engine::peak_bytes() >> 20);
        }
        if self.done_before < done && done < total {
            text += &format!(
                ", {} left",
                HumanDuration(elapsed.mul_f64((total - done) as f64 / (done - self.done_before) as f64))
            );
        }
        text
    }
}

impl Display {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} {bar:30} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        Self { bar, last_logged: Mutex::new(Instant::now()), pace: Mutex::new(Pace::new(0, 0)) }
    }

    /// A line that stays.
    pub fn note(&self, text: impl AsRef<str>) {
        // A closed stderr is no reason to stop the work.
        self.bar.suspend(|| writeln!(std::io::stderr(), "{}", text.as_ref()).ok());
    }

    pub fn count(&self, done: usize, total: usize, text: impl AsRef<str>) {
        if self.bar.is_hidden() {
            let mut last_logged = self.last_logged.lock().unwrap_or_else(PoisonError::into_inner);
            let has_just_ended = done == total && self.bar.position() != done as u64;
            self.bar.set_position(done as u64);
            if has_just_ended || last_logged.elapsed() >= LOG_INTERVAL {
                *last_logged = Instant::now();
                self.note(format!("[{} s] {done}/{total} {}", self.bar.elapsed().as_secs(), text.as_ref()));
            }
        } else {
            self.bar.set_length(total as u64);
            self.bar.set_position(done as u64);
            self.bar.set_message(text.as_ref().to_owned());
            self.bar.enable_steady_tick(Duration::from_secs(1));
        }
    }

    pub fn show(&self, progress: Progress) {
        let pace = || self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        match progress {
            Progress::Tokens(count) => pace().tokens += count,
            Progress::Note(text) => self.note(text),
            Progress::Samples { drawn, judged, total } => {
                self.count(judged, total, format!("judged, {drawn} drawn{}", pace().outlook(judged, total)))
            }
            Progress::Drawn { drawn, total } => {
                self.count(drawn, total, format!("drawn{}", pace().outlook(drawn, total)))
            }
            _ => {}
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
