//! What a worker is asked to do, and what comes of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::error::CompileError;

/// Edits to one module, and the tests to run on them. A test is named `a.b.FooTest#method`, by the class that
/// runs it, which may have inherited the method. All runs of a parameterized test count as one test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// New texts for sources, by their path in the project. A test source need not exist yet.
    pub edits: Vec<(String, String)>,
    /// Lists of tests. Each list has ended before the next starts.
    pub stages: Vec<Vec<String>>,
    pub stop_at_failure: bool,
    /// The longest that one test, or the set-up of one class, may take in a warm JVM.
    pub patience: Duration,
    /// How many methods the edits have probes for, by [`crate::source::Source::with_probes`], or how many lines, by
    /// [`crate::source::Source::with_line_probes`].
    pub probed_methods: usize,
    /// Whether a timeout or a crash is tried once more before it stands.
    pub confirms: bool,
    /// After so many of them, [`crate::Verifier::run_all`] counts the remaining tests as lost.
    pub most_interruptions: usize,
}

impl Job {
    pub fn new(edits: Vec<(String, String)>, stages: Vec<Vec<String>>, patience: Duration) -> Self {
        Self {
            edits,
            stages,
            stop_at_failure: false,
            patience,
            probed_methods: 0,
            confirms: true,
            most_interruptions: usize::MAX,
        }
    }
}

/// What came of a [`Job`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    pub compiled: bool,
    pub errors: Vec<CompileError>,
    /// Tests that were never reached have no result.
    pub results: Vec<TestResult>,
    pub interruption: Option<Interruption>,
    /// The least patience that would have served.
    pub longest_wait: Duration,
    /// By test. Empty without probes.
    pub traces: BTreeMap<String, Trace>,
}

impl Report {
    pub fn result(&self, test: &str) -> Option<&TestResult> {
        self.results.iter().find(|result| result.name == test)
    }

    /// Whether the JVM or the load on the machine could be to blame.
    pub(super) fn is_doubtful(&self) -> bool {
        self.interruption.is_some() || self.results.iter().any(|result| result.status == Status::Exhausted)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestResult {
    pub name: String,
    pub status: Status,
    /// How many times it ran, which is more than 1 with parameters.
    pub runs: usize,
    /// Why it did not pass.
    pub message: String,
}

impl TestResult {
    pub fn passed(&self) -> bool {
        self.status == Status::Passed
    }

    /// The result of a test that hung or ended the JVM.
    pub(super) fn lost(name: &str, interruption: &Interruption) -> Self {
        Self { name: name.to_owned(), status: Status::Lost, runs: 0, message: interruption.message.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    Passed,
    Failed,
    /// Failed by running out of heap, or past a time limit of its own.
    Exhausted,
    /// Disabled, or aborted by an assumption.
    Skipped,
    /// Its class ran, but has no such test.
    Missing,
    /// It hung, or ended the JVM.
    Lost,
}

/// A hang or a dead JVM.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interruption {
    pub is_timeout: bool,
    /// The test or the class that had started last. `None` while compiling.
    pub during: Option<String>,
    pub message: String,
}

/// What one test did in main code. Methods, or lines, are known by the number that their probes were given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    pub entered: BTreeSet<usize>,
    /// Those that were entered from outside main code.
    pub called: BTreeSet<usize>,
    /// For each of those, a number that is higher the later its last such call came.
    pub last_called: BTreeMap<usize, u64>,
    /// What each method's own throw statements threw: the binary names of the class and of its superclasses.
    pub thrown: Vec<(usize, Vec<String>)>,
}

/// A test that the build would run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestMethod {
    pub name: String,
    /// The source of `class`, relative to the project. Empty if it has none there.
    pub file: String,
    /// The binary name of the class that declares the method.
    pub class: String,
    pub method: String,
}
