//! Tests that tools make on a task's reference. They judge the fourth tier, and are never shown to a model.

mod builtin;
mod compare;
mod draft;
mod external;
mod host;
mod record;
mod states;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use throwback_java::Generator;

pub use self::compare::Disagreement;
pub(super) use self::compare::disagreements;
pub(super) use self::host::{WRONG_ENDING, host_edits};
use super::context::TestSources;
use super::mine::in_parallel;
use super::{Judge, Task};
use crate::Error;

/// The paper's cap, for a task.
const MAX_TESTS: usize = 400;
/// Of those. Calls that return are far easier to find than calls that throw, and would crowd them out.
const MAX_RETURNING: usize = 150;

/// One JUnit test method, which calls the task's method once more than its set-up does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolTest {
    pub generator: String,
    /// As `CLASS#METHOD`, by the class that runs it.
    pub name: String,
    /// The test source that it is added to, relative to the project. It need not exist.
    pub file: String,
    /// The binary name of the class that it is added to.
    pub class: String,
    /// Those that it needs if that class does not exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<String>,
    /// Its statements up to the call, on one line.
    pub input: String,
    /// What the reference throws. `None` if it returns.
    pub throws: Option<String>,
    pub source: String,
}

/// Where tool tests come from, beside the built-in generator.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Generators {
    pub randoop_jar: Option<PathBuf>,
    pub evosuite_jar: Option<PathBuf>,
    /// Of tests that such tools made earlier.
    pub folders: Vec<PathBuf>,
}

/// Replaces each task's tool tests. `on_step` is told what is being done, and of a generator that fails on a task.
pub fn add_tool_tests(
    judge: &Judge,
    tasks: &mut [Task],
    generators: &Generators,
    on_step: &(dyn Fn(&str) + Sync),
) -> Result<(), Error> {
    let (sources, external) = (TestSources::default(), external::Suites::read(&generators.folders)?);
    let programs = [
        generators.randoop_jar.clone().map(Generator::Randoop),
        generators.evosuite_jar.clone().map(Generator::EvoSuite),
    ];
    on_step("making tool tests");
    let made = in_parallel(tasks, judge.verifier.jobs(), |task| {
        let target = judge.target(task)?;
        let mut drafts = external.drafts_from_folders(&target)?;
        for program in programs.iter().flatten() {
            match external.drafts_from(program, judge, &target) {
                Ok(more) => drafts.extend(more),
                Err(error) => on_step(&format!("no {} tests for {}: {error}", program.name(), task.id)),
            }
        }
        let (source, method) = target.reference_method();
        drafts.extend(builtin::drafts(judge, &sources, &target, task, source.constants(&method))?);
        record::record(judge, &target, drafts).map(capped)
    })?;
    for (task, tests) in tasks.iter_mut().zip(made) {
        task.tool_test_counts = BTreeMap::new();
        for test in tests.iter().filter(|test| test.throws.is_some()) {
            *task.tool_test_counts.entry(test.generator.clone()).or_default() += 1;
        }
        task.tool_tests = tests;
    }
    Ok(())
}

/// Tests that throw come first. The generators take turns, so that a prolific one does not shut out the rest.
fn capped(tests: Vec<ToolTest>) -> Vec<ToolTest> {
    let mut counts = BTreeMap::new();
    let mut turn = |test: &ToolTest| {
        *counts
            .entry((test.generator.clone(), test.throws.is_none()))
            .and_modify(|count| *count += 1)
            .or_insert(0)
    };
    let mut ranked: Vec<_> =
        tests.into_iter().map(|test| ((test.throws.is_none(), turn(&test)), test)).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let throwing = ranked.iter().filter(|(_, test)| test.throws.is_some()).count();
    ranked.into_iter().take(MAX_TESTS.min(throwing + MAX_RETURNING)).map(|(_, test)| test).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_keeps_the_few_tests_of_one_generator_beside_the_many_of_another() {
        let tests = |generator: &str, throws: Option<&str>, count| {
            let test = serde_json::json!({
                "generator": generator, "throws": throws, "name": "", "file": "", "class": "", "input": "", "source": ""
            });
            vec![serde_json::from_value::<ToolTest>(test).unwrap(); count]
        };
        let kept =
            capped([tests("a", None, 9), tests("a", Some("E"), 900), tests("b", Some("E"), 3)].concat());
        assert_eq!((kept.len(), kept.iter().filter(|test| test.generator == "b").count()), (MAX_TESTS, 3));
        assert!(kept.iter().all(|test| test.throws.is_some()));
        assert_eq!(
            capped([tests("a", None, 900), tests("a", Some("E"), 1)].concat()).len(),
            MAX_RETURNING + 1
        );
    }
}
