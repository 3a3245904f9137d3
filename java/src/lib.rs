//! Java source as text, a project's build model, and the supervised JVM that judges edits.

mod calls;
mod error;
#[doc(hidden)]
pub mod flow;
mod options;
mod project;
pub mod source;
mod worker;

#[doc(hidden)]
pub use calls::{CallGraph, CallSite};
pub use error::{CompileError, Error};
pub use options::Options;
pub use project::Build;
pub use project::files::{check_project, project_hash};
pub use project::module::Module;
pub use project::release::Release;
pub use worker::Verifier;
pub use worker::generator::Generator;
pub use worker::job::{Interruption, Job, Report, Status, TestMethod, TestResult, Trace};
pub use worker::symbols::{Member, MemberKind, ResolvedType, Role};
