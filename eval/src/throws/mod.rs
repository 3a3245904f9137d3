//! The `throws` kind: given a method without its exception-related code, and tests that expect the exceptions,
//! write the missing code.

mod task;

pub use task::{Task, read_tasks, write_tasks};
pub use throwback_prompts::Candidate;
