//! Prompts to samples.

mod backend;
mod error;
mod metrics;
mod request;

pub use backend::{Backend, Event, ModelInfo};
pub use error::Error;
pub use metrics::Metrics;
pub use request::{FinishReason, Message, Prompt, Request, Sample, Sampling};
