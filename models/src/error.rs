use std::fmt::Display;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("cannot get the model `{name}`: {problem}")]
    Unavailable { name: String, problem: String },
    #[error("{0}")]
    Device(String),
    /// Concerns one prompt; the model is still usable.
    #[error("{0}")]
    Text(String),
    #[error("the model failed: {0}")]
    Compute(String),
}

impl Error {
    pub(crate) fn file(path: &Path, problem: impl Display) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Compute(without_backtrace(error))
    }
}

/// candle appends a backtrace to its messages when `RUST_BACKTRACE` is set.
pub(crate) fn without_backtrace(error: candle_core::Error) -> String {
    match error {
        candle_core::Error::WithBacktrace { inner, .. } => inner.to_string(),
        other => other.to_string(),
    }
}
