//! Task kinds, mining, the pipeline, the run folder, statistics and reports.

mod error;
mod files;
pub mod jsonl;
mod kind;
mod progress;
pub mod records;
pub mod report;
mod run;
mod settings;
mod stream;
pub mod throws;

pub use error::Error;
pub use progress::{OnProgress, Progress};
pub use run::{Evaluation, verify};
pub use settings::Settings;
