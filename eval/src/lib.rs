//! Task kinds, mining, the pipeline, the run folder, statistics and reports.

mod error;
mod files;
pub mod jsonl;
pub mod records;
pub mod throws;

pub use error::Error;
