use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    /// It says in full what is wrong, and what to do about it.
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Sandbox(#[from] throwback_sandbox::Unavailable),
}

/// For `map_err`.
pub(crate) fn at<E: Into<std::io::Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause: cause.into() }
}
