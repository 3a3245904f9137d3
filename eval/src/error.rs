use std::path::{Path, PathBuf};

/// Each message says in full what is wrong, where, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    /// One line of a JSON-lines file is wrong. The others can still be read.
    #[error("{}:{line}: {problem}", path.display())]
    Line { path: PathBuf, line: usize, problem: String },
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Java(#[from] throwback_java::Error),
    #[error(transparent)]
    Upgrade(#[from] throwback_upgrade::Error),
    #[error(transparent)]
    Prompt(#[from] throwback_prompts::Error),
    #[error(transparent)]
    Engine(#[from] throwback_engine::Error),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub fn line(path: &Path, line: usize, problem: impl Into<String>) -> Self {
        Self::Line { path: path.to_owned(), line, problem: problem.into() }
    }
}
