//! Facts to prompt, and answer to candidate.

mod answer;
#[doc(hidden)]
pub mod context;
mod facts;
#[doc(hidden)]
pub mod graphs;
#[doc(hidden)]
pub mod kinds;
mod relevance;
mod template;

pub use answer::Candidate;
pub use facts::Facts;
pub use template::{Error, Template};
