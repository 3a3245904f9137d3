//! The `throws` kind: given a method without its exception-related code, and tests that expect the exceptions,
//! write the missing code.

mod judge;
mod mine;
mod task;

pub use judge::{Baseline, Judge, SetAside};
pub use mine::{Dropped, Filter, Funnel, Mined, mine};
pub use task::{Task, read_tasks, write_tasks};
pub use throwback_java::Options as JudgeOptions;
pub use throwback_prompts::Candidate;
