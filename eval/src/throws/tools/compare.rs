//! Finds inputs on which candidates differ although all pass the tests.

use std::collections::BTreeSet;

use serde::Serialize;
use throwback_java::source::{Source, simple_name};
use throwback_java::{Status, TestResult};

use super::draft::Draft;
use super::record::Runner;
use super::{ToolTest, builtin};
use crate::Error;
use crate::throws::context::TestSources;
use crate::throws::{Candidate, Judge, Task};

const MOST_SHOWN: usize = 3;

/// An input about which the tests have left the intent open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Disagreement {
    /// Java statements.
    pub input: String,
    /// What the patch throws on it. `None` if it returns.
    pub throws: Option<String>,
    /// A method that passes the tests too, and what it throws.
    pub rival: String,
    pub rival_throws: Option<String>,
    /// A test that holds the method to what the patch does, and the file that it fits into.
    pub test: String,
    pub test_file: String,
}

/// Between the first candidate and the others: the shortest input for each way in which they differ.
pub(in crate::throws) fn disagreements(
    judge: &Judge,
    sources: &TestSources,
    task: &Task,
    candidates: &[Candidate],
) -> Result<Vec<Disagreement>, Error> {
    if candidates.len() < 2 {
        return Ok(Vec::new());
    }
    let target = judge.target(task)?;
    let versions: Vec<_> =
        candidates.iter().map(|candidate| Source::parse(target.text_with(candidate))).collect();
    let methods =
        versions.iter().filter_map(|it| Some((it, it.find(&task.class, &task.method, &task.parameters)?)));
    let constants = BTreeSet::from_iter(methods.flat_map(|(source, method)| source.constants(&method)));
    let mut drafts = builtin::drafts(judge, sources, &target, task, constants.into_iter().collect())?;
    drafts.retain(|draft| !draft.is_extreme);
    drafts.sort_by_key(|draft| draft.steps.concat().len() + draft.call().len());

    let all: Vec<_> =
        drafts.iter().enumerate().map(|(number, draft)| ToolTest::new(draft, number, None)).collect();
    let (runner, mut calls) = (Runner { judge, target: &target }, all.clone());
    let mut reports = Vec::new();
    for version in &versions {
        reports.push(runner.run(&mut calls, version.text().to_owned(), 0)?);
    }
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for (draft, call) in drafts.iter().zip(all) {
        let endings = reports.iter().map(|report| ending(report.result(&call.name)?));
        let Some(endings) = endings.collect::<Option<Vec<_>>>() else { continue };
        let Some(rival) = endings.iter().position(|ending| *ending != endings[0]) else { continue };
        if found.len() < MOST_SHOWN && seen.insert((endings[0].clone(), endings[rival].clone())) {
            found.push(Disagreement {
                input: call.input,
                throws: endings[0].clone(),
                rival: candidates[rival].method.clone(),
                rival_throws: endings[rival].clone(),
                test: pin(
                    draft,
                    &format!("{}Boundary{}", task.method, found.len() + 1),
                    endings[0].as_deref(),
                ),
                test_file: call.file,
            });
        }
    }
    Ok(found)
}

/// What it threw, if anything. `None` if it hung or did not run.
fn ending(result: &TestResult) -> Option<Option<String>> {
    match result.status {
        Status::Passed => Some(None),
        Status::Failed => Some(Some(result.message.split([':', ' ']).next()?.replace('$', "."))),
        _ => None,
    }
}

/// It needs no import, in any JUnit.
fn pin(draft: &Draft, name: &str, throws: Option<&str>) -> String {
    let name = format!(
        "test{}{}",
        name[..name.ceil_char_boundary(1)].to_uppercase(),
        &name[name.ceil_char_boundary(1)..]
    );
    let mut lines: Vec<_> = draft.home.annotation.iter().cloned().collect();
    lines.push(format!("public void {name}() throws Exception {{"));
    lines.extend(draft.steps.iter().map(|step| format!("    {step}")));
    lines.push(match throws {
        None => format!("    {}", draft.call()),
        Some(class) => format!(
            "    try {{\n        {}\n    }} catch ({} expected) {{\n        return;\n    }}\n    \
             throw new AssertionError(\"expected {}\");",
            draft.call(),
            class.strip_prefix("java.lang.").filter(|rest| !rest.contains('.')).unwrap_or(class),
            simple_name(class),
        ),
    });
    lines.join("\n") + "\n}"
}
