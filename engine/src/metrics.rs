//! What a batch cost.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A row is one token's pass through the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Metrics {
    pub prompts: usize,
    pub samples: usize,
    /// Counted once per prompt, however many samples it has.
    pub prompt_tokens: usize,
    /// Summed over the samples.
    pub output_tokens: usize,
    pub steps: usize,
    /// Rows of prompts, and of answers that were computed again after a preemption.
    pub prefill_rows: usize,
    /// Rows of answers, drafts included.
    pub decode_rows: usize,
    /// Rows not computed because samples agreed so far.
    pub rows_saved_by_merging: usize,
    /// Rows not computed because the cache held them.
    pub rows_saved_by_reuse: usize,
    pub drafted_tokens: usize,
    pub accepted_draft_tokens: usize,
    pub preemptions: usize,
    pub seconds: f64,
    /// A step's time is divided between these two by its rows.
    pub prefill_seconds: f64,
    pub decode_seconds: f64,
    /// Of the whole process, on the host.
    pub peak_memory_bytes: u64,
    /// On all cards together; 0 on the CPU.
    pub peak_device_bytes: u64,
}

impl Metrics {
    /// Counts a later batch in.
    #[doc(hidden)]
    pub fn add(&mut self, later: &Self) {
        macro_rules! sum {
            ($($field:ident),*) => { $(self.$field += later.$field;)* };
        }
        sum!(prompts, samples, prompt_tokens, output_tokens, steps, prefill_rows, decode_rows, preemptions);
        sum!(rows_saved_by_merging, rows_saved_by_reuse, drafted_tokens, accepted_draft_tokens);
        sum!(seconds, prefill_seconds, decode_seconds);
        self.peak_memory_bytes = self.peak_memory_bytes.max(later.peak_memory_bytes);
        self.peak_device_bytes = self.peak_device_bytes.max(later.peak_device_bytes);
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = |tokens: usize, seconds: f64| if seconds > 0.0 { tokens as f64 / seconds } else { 0.0 };
        let (prompt, output) = (self.prompt_tokens, self.output_tokens);
        let counted =
            |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let (samples, prompts) = (counted(self.samples, "sample"), counted(self.prompts, "prompt"));
        writeln!(f, "{samples} of {prompts} in {:.1} s", self.seconds)?;
        writeln!(f, "  prompt: {prompt} tokens, {:.0} tokens/s", rate(prompt, self.prefill_seconds))?;
        writeln!(f, "  output: {output} tokens, {:.0} tokens/s", rate(output, self.decode_seconds))?;
        writeln!(
            f,
            "  rows: {} computed, {} saved by merging, {} by prefix reuse; {} of {} drafted tokens stood",
            self.prefill_rows + self.decode_rows,
            self.rows_saved_by_merging,
            self.rows_saved_by_reuse,
            self.accepted_draft_tokens,
            self.drafted_tokens,
        )?;
        write!(f, "  peak memory: {} MiB", self.peak_memory_bytes >> 20)?;
        if self.peak_device_bytes > 0 {
            write!(f, " on the host, {} MiB on the GPU", self.peak_device_bytes >> 20)?;
        }
        Ok(())
    }
}
