//! What a batch cost.

use serde::{Deserialize, Serialize};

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
    pub seconds: f64,
    /// Of the whole process.
    pub peak_memory_bytes: u64,
}

impl std::fmt::Display for Metrics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} samples of {} prompts in {:.1} s", self.samples, self.prompts, self.seconds)
    }
}
