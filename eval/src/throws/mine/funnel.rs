//! The account of a mining run: what was found, and why each method that is no task was dropped.

use std::fmt;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Funnel {
    pub tests: usize,
    pub exception_tests: usize,
    /// Each with the reason. They are in no task.
    pub tests_not_passed: Vec<(String, String)>,
    pub dropped: Vec<Dropped>,
    pub tasks: usize,
    pub tasks_with_tool_tests: usize,
    /// Changes to the build, and files that could not be used.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// In the form of a task's id.
    pub method: String,
    pub filter: Filter,
    pub detail: String,
}

/// In the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    DoesNotThrow,
    NotCalledDirectly,
    OtherException,
    ReferenceFails,
    CannotBeStripped,
    PassesStripped,
}

const FILTERS: [(Filter, &str); 6] = [
    (Filter::DoesNotThrow, "no exception test makes it throw"),
    (
        Filter::NotCalledDirectly,
        "it throws on behalf of another method, which is the one that the test calls",
    ),
    (Filter::OtherException, "it throws another type than the test expects"),
    (Filter::ReferenceFails, "its exception tests do not pass on the original"),
    (Filter::CannotBeStripped, "its throws cannot be removed cleanly"),
    (Filter::PassesStripped, "its exception tests still pass without its throws"),
];

impl fmt::Display for Funnel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dropped_by = |filter| self.dropped.iter().filter(move |dropped| dropped.filter == filter);
        writeln!(f, "{:>6}  tests, of which {} do not pass", self.tests, self.tests_not_passed.len())?;
        writeln!(f, "{:>6}  tests expect an exception", self.exception_tests)?;
        writeln!(
            f,
            "{:>6}  methods with a throw statement are reached by them",
            self.tasks + self.dropped.len()
        )?;
        for (filter, reason) in FILTERS {
            writeln!(f, "{:>6}  dropped: {reason}", dropped_by(filter).count())?;
        }
        writeln!(f, "{:>6}  tasks", self.tasks)?;
        writeln!(f, "{:>6}  of them have tool tests", self.tasks_with_tool_tests)?;
        for (filter, reason) in FILTERS {
            let methods =
                dropped_by(filter).map(|dropped| (dropped.method.as_str(), dropped.detail.as_str()));
            section(f, &format!("Dropped: {reason}"), methods)?;
        }
        let tests = self.tests_not_passed.iter().map(|(test, reason)| (test.as_str(), reason.as_str()));
        section(f, "Tests that do not pass", tests)?;
        section(f, "Notes", self.notes.iter().map(|note| (note.as_str(), "")))
    }
}

fn section<'a>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    entries: impl Iterator<Item = (&'a str, &'a str)>,
) -> fmt::Result {
    for (index, (name, detail)) in entries.enumerate() {
        if index == 0 {
            writeln!(f, "\n{title}")?;
        }
        match detail.lines().next() {
            Some(detail) => writeln!(f, "  {name}: {detail}")?,
            None => writeln!(f, "  {name}")?,
        }
    }
    Ok(())
}
