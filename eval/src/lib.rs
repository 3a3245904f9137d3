//! Task kinds, mining, the pipeline, the run folder, statistics and reports.

mod batch_file;
mod error;
mod files;
pub mod jsonl;
mod kind;
mod progress;
mod prompt_file;
pub mod records;
pub mod report;
mod run;
mod settings;
mod shard;
mod stream;
pub mod throws;

pub use error::Error;
pub use progress::{OnProgress, Progress};
pub use prompt_file::{PromptFile, Sampled, write_prompts};
pub use run::{Evaluation, verify};
pub use settings::{Decode, Settings};
pub use shard::Shard;
