//! Facts to prompt, and answer to candidate.

mod answer;
mod facts;
mod template;

pub use answer::Candidate;
pub use facts::Facts;
pub use template::{Error, Template};
