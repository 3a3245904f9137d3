//! What the compiler and a run of the tests say about a method, beyond its text.

use std::collections::BTreeSet;

use serde::Serialize;

/// An exception type that the tests expect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Exception {
    /// Qualified.
    pub name: String,
    pub is_checked: bool,
    pub constructors: Vec<String>,
}

/// A type whose members the method can use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Symbols {
    pub class: String,
    pub origin: Origin,
    /// The method's parameters and local variables of this type.
    pub variables: Vec<String>,
    pub members: Vec<Symbol>,
}

/// How the method comes by a type, from the nearest way to the farthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    Own,
    Enclosing,
    Parameter,
    Local,
    Nested,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Symbol {
    pub name: String,
    pub declaration: String,
    pub is_inherited: bool,
}

/// What one exception test did in the method. Lines count from 0 at its first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Run {
    pub test: String,
    pub lines: Vec<usize>,
    /// Each exception that left the method, with the line at which it arose.
    pub thrown: Vec<(usize, String)>,
}

impl Exception {
    pub fn new(name: String, is_checked: bool, constructors: Vec<String>) -> Self {
        Self { name, is_checked, constructors }
    }
}

impl Symbols {
    pub fn new(class: String, origin: Origin, variables: Vec<String>, members: Vec<Symbol>) -> Self {
        Self { class, origin, variables, members }
    }
}

impl Symbol {
    pub fn new(name: String, declaration: String, is_inherited: bool) -> Self {
        Self { name, declaration, is_inherited }
    }
}

impl Run {
    pub fn new(test: String, lines: Vec<usize>, thrown: Vec<(usize, String)>) -> Self {
        Self { test, lines, thrown }
    }
}

/// The method with a comment on each line that threw, or that ran, or both.
pub(crate) fn annotate(method: &str, runs: &[Run], shows_thrown: bool, shows_coverage: bool) -> String {
    let mut is_in_text_block = false;
    let lines = method.split('\n').enumerate().map(|(index, line)| {
        let mut notes = Vec::new();
        if shows_coverage {
            notes.extend(
                tests_that(runs, |run| run.lines.contains(&index)).map(|tests| format!("run by {tests}")),
            );
        }
        let thrown: BTreeSet<_> = runs
            .iter()
            .flat_map(|run| &run.thrown)
            .filter(|(line, _)| shows_thrown && *line == index)
            .collect();
        for event @ (_, exception) in thrown {
            notes.extend(
                tests_that(runs, |run| run.thrown.contains(event))
                    .map(|tests| format!("throws {exception} in {tests}")),
            );
        }
        // A comment there would become part of the string.
        is_in_text_block ^= line.matches(r#"""""#).count() % 2 == 1;
        if notes.is_empty() || is_in_text_block {
            line.to_owned()
        } else {
            format!("{line} // {}", notes.join("; "))
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn tests_that(runs: &[Run], did: impl Fn(&Run) -> bool) -> Option<String> {
    let names: BTreeSet<_> = runs.iter().filter(|run| did(run)).map(|run| run.test.as_str()).collect();
    match names.len() {
        0 => None,
        2.. if runs.iter().all(did) => Some("all the failing tests".to_owned()),
        _ => Some(Vec::from_iter(names).join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_names_each_test_once_and_stays_out_of_text_blocks() {
        let run =
            |test: &str, lines: &[usize]| Run::new(test.into(), lines.into(), vec![(lines[1], "E".into())]);
        let runs = [run("a", &[0, 1]), run("a", &[0, 1]), run("b", &[0, 2])];
        let annotated = annotate("x();\ny();\nz(\"\"\"\n\"\"\");", &runs, true, true);
        assert_eq!(
            annotated,
            "x(); // run by all the failing tests\ny(); // run by a; throws E in a\nz(\"\"\"\n\"\"\");"
        );
    }
}
