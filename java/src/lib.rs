//! Java source as text, a project's build model, and the supervised JVM that judges edits.

pub mod source;
