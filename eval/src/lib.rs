//! Task kinds, mining, the pipeline, the run folder, statistics and reports.

mod batch_file;
#[doc(hidden)]
pub mod cfg;
#[doc(hidden)]
pub mod cover;
mod error;
mod files;
mod java;
pub mod jsonl;
mod kind;
mod memo;
mod patch;
mod progress;
mod prompt_file;
pub mod records;
pub mod report;
mod run;
mod settings;
mod shard;
mod stream;
mod task_file;
pub mod throws;
#[doc(hidden)]
pub mod upgrade;

pub use error::Error;
pub use progress::{OnProgress, Progress};
pub use prompt_file::{PromptFile, Sampled, write_prompts};
pub use run::{Evaluation, verify};
pub use settings::{Decode, Settings};
pub use shard::Shard;
