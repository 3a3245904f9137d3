use std::collections::HashSet;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throwback_sandbox::Unavailable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a project could not be built or a job could not be run. What a candidate does is never an `Error`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },

    #[error(
        "no JDK found: {0}. Install JDK 8 or later (Debian and Ubuntu: `apt install default-jdk`; elsewhere: \
         https://adoptium.net), then put `javac` on the PATH, set JAVA_HOME, or pass --java-home"
    )]
    NoJdk(String),

    #[error(
        "Maven was not found: `mvn` is not on the PATH. Install it (Debian and Ubuntu: `apt install maven`; \
         elsewhere: https://maven.apache.org/install.html)"
    )]
    NoMaven,

    #[error("Gradle was not found: the project has no wrapper, and `gradle` is not on the PATH. Add either")]
    NoGradle,

    #[error("{}", Unavailable(.0.clone()))]
    NoSandbox(String),

    #[error("there is no cache folder; set THROWBACK_CACHE to one")]
    NoCache,

    #[error("{} has no pom.xml or Gradle script; name the folder of a Maven or Gradle project", .0.display())]
    NotAProject(PathBuf),

    #[error("{} does not build; fix it until `mvn test-compile` passes. Maven says:\n{output}", project.display())]
    Maven { project: PathBuf, output: String },

    #[error("{} does not build; fix it until `gradle testClasses` passes. Gradle says:\n{output}", project.display())]
    Gradle { project: PathBuf, output: String },

    #[error(
        "{} does not build; fix it until its code and tests compile. The compiler says:\n{}",
        project.display(),
        CompileError::list(errors)
    )]
    DoesNotCompile { project: PathBuf, errors: Vec<CompileError> },

    #[error(
        "cannot get {name}; check the name, and that it has `sources` and `test-sources` jars. Maven says:\n{cause}"
    )]
    NoRelease { name: String, cause: String },

    #[error("{0} is not among the project's main sources")]
    NotASource(String),

    #[error(
        "{file} is not valid {encoding}; declare its real encoding as project.build.sourceEncoding in pom.xml, or as \
         options.encoding in Gradle"
    )]
    WrongEncoding { file: String, encoding: String },

    #[error("the source encoding {0} is not supported; convert the sources to UTF-8")]
    UnknownEncoding(String),

    #[error("{name} failed: {cause}")]
    Generator { name: &'static str, cause: String },

    #[error("the JVM worker failed: {0}")]
    Worker(String),
}

/// One error from the compiler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompileError {
    /// Relative to the project. Empty if the error is about no file.
    pub file: String,
    /// From 1. 0 if the error is about no line.
    pub line: usize,
    pub message: String,
}

impl CompileError {
    pub(crate) fn distinct(errors: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut seen = HashSet::new();
        errors.filter(|error| seen.insert(error.to_string())).collect()
    }

    /// The errors, one after another.
    pub fn list(errors: &[Self]) -> String {
        errors.iter().map(Self::to_string).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => f.write_str(&self.message),
            (file, 0) => write!(f, "{file}: {}", self.message),
            (file, line) => write!(f, "{file}:{line}: {}", self.message),
        }
    }
}

/// Names the path in an I/O error.
impl From<Unavailable> for Error {
    fn from(Unavailable(cause): Unavailable) -> Self {
        Self::NoSandbox(cause)
    }
}

pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause: cause.into() })
    }
}
