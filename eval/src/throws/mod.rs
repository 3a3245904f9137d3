//! The `throws` kind: given a method without its exception-related code, and tests that expect the exceptions,
//! write the missing code.

mod context;
mod excoder;
mod feedback;
mod insert;
mod judge;
mod kind;
mod mine;
mod outline;
mod retrofit;
mod task;
mod tools;

pub use excoder::import_excoder;
pub(crate) use judge::{BASELINE_PATIENCE, patience_after};
pub use judge::{Baseline, Judge, SetAside};
pub(crate) use kind::Throws;
pub use mine::{Dropped, Filter, Funnel, Mined, mine};
pub use retrofit::{Attempt, MethodAttempt, Retrofit, Scope};
pub use task::{Task, read_tasks, write_tasks};
pub use throwback_java::{Options as JudgeOptions, Release, check_project};
pub use throwback_prompts::Candidate;
pub use tools::{Disagreement, Generators, ToolTest, add_tool_tests};

pub use crate::patch::Patch;
