//! Gathers what a prompt can say beyond the method and its exception tests. All of it comes from the stripped method.

mod runs;
mod symbols;
mod test_sources;

use throwback_java::Module;
use throwback_java::source::{Method, Source};
use throwback_prompts::{Facts, Template};

pub(super) use self::test_sources::{TestSource, TestSources};
use super::judge::Target;
use super::{Judge, Task};
use crate::Error;

/// A task's file as the model is to see it, without the exception-related code of one method.
pub(super) struct Subject<'a> {
    pub judge: &'a Judge,
    pub task: &'a Task,
    pub module: &'a Module,
    pub source: Source,
    pub method: Method,
}

impl<'a> Subject<'a> {
    pub fn new(judge: &'a Judge, target: &'a Target, task: &'a Task) -> Result<Self, Error> {
        let source = Source::parse(target.text_with(&super::Candidate::new(&task.stripped, Vec::new())));
        let method = source.find(&task.class, &task.method, &task.parameters).ok_or_else(|| {
            Error::Input(format!(
                "the `stripped` of `{}` is not that method; run `throwback mine` again",
                task.id
            ))
        })?;
        Ok(Self { judge, task, module: target.module()?, source, method })
    }
}

/// Only the context that `template` reads is gathered, so `base` needs no JVM.
pub(super) fn facts(
    judge: &Judge,
    tests: &TestSources,
    task: &Task,
    template: &Template,
) -> Result<Facts, Error> {
    let mut facts = Facts::new(&task.class, &task.method, &task.stripped, &task.test_sources);
    let variables = template.variables()?;
    let wanted @ [constructors, symbols, runs, normal_tests] = [
        &["constructors"][..],
        &["symbols", "relevant_symbols"],
        &["runs", "method_with_thrown", "method_with_coverage", "method_with_both"],
        &["normal_tests"],
    ]
    .map(|names| names.iter().any(|name| variables.contains(*name)));
    if !wanted.contains(&true) {
        return Ok(facts);
    }

    let target = judge.target(task)?;
    let subject = Subject::new(judge, &target, task)?;
    let find = |names: &[String]| tests.find(judge, &target, names);
    let mut shown = find(&task.exceptional_tests)?;
    shown.retain(|test| facts.shows(&test.text()));

    if constructors {
        facts = facts.with_constructors(subject.exceptions(&shown)?);
    }
    if symbols {
        facts = facts.with_symbols(subject.symbols()?);
    }
    if runs {
        facts = facts.with_runs(subject.runs(&shown)?);
    }
    if normal_tests {
        let callers =
            find(&task.normal_tests)?.into_iter().filter(|TestSource { source, method, .. }| {
                source.expectations(method).is_empty()
                    && source.calls(method).iter().any(|call| call.could_call(&subject.method))
            });
        facts = facts.with_normal_tests(callers.map(|test| test.text()).collect());
    }
    Ok(facts)
}
