//! A Python or JavaScript project under two versions of one library: what differs, and whether an edit mends it.

mod calls;
mod counts;
mod definitions;
mod environment;
mod error;
mod evidence;
mod library_diff;
mod process;
mod project;
mod subject;

use std::path::PathBuf;
use std::time::Duration;

pub use calls::{Difference, Recording};
pub use definitions::merge;
pub use error::Error;
pub use evidence::{Evidence, Excerpt, tail};
pub use project::{Language, Project};
use serde::{Deserialize, Serialize};
pub use subject::{Subject, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upgrade {
    pub library: String,
    pub from: String,
    pub to: String,
    /// A shell command, which is run in the project's folder.
    pub test: String,
    /// More packages that the tests need, as pip or npm names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub cache: PathBuf,
    pub offline: bool,
    /// A folder of wheels or npm tarballs, which takes the registry's place.
    pub packages: Option<PathBuf>,
    pub sandbox: bool,
    pub allow_network: bool,
    /// For one run of the project's own tests.
    pub timeout: Duration,
}
