//! Chooses among the candidates that pass, and says what the tests have left open.

use std::collections::HashSet;

use throwback_java::source::{Source, apply};

use super::additive::size;
use super::recombine::Mixer;
use crate::Error;
use crate::records::Outcome;
use crate::throws::tools::{Disagreement, disagreements};
use crate::throws::{Candidate, Task, Throws};

const MOST_COMPARED: usize = 4;

pub(super) struct Choice {
    pub candidate: Candidate,
    pub warnings: Vec<String>,
    pub disagreements: Vec<Disagreement>,
}

/// The simplest, not the most frequent: a small model's samples often share a mistake.
pub(super) fn choose(
    kind: &Throws,
    task: &Task,
    mut passing: Vec<Candidate>,
) -> Result<Option<Choice>, Error> {
    passing.sort_by_cached_key(size);
    let Some(simplest) = passing.first() else { return Ok(None) };
    let (candidate, unneeded) = Mixer::new(&kind.judge, task).trim(simplest);
    let mut warnings: Vec<_> = unneeded
        .iter()
        .map(|it| format!("The model also refused `{it}`. No test needs that, so it is left out."))
        .collect();
    if never_returns(kind, task, &candidate) {
        warnings.push(format!(
            "No test sees `{}` return, so one that always throws would pass too.",
            task.method
        ));
    }

    // Those that differ only by their messages do the same.
    let (mut seen, mut distinct) = (HashSet::new(), [vec![candidate.clone()], passing].concat());
    distinct.retain(|it| {
        seen.insert(it.method.split('"').step_by(2).flat_map(str::split_whitespace).collect::<String>())
    });
    distinct.truncate(MOST_COMPARED);
    let disagreements = disagreements(&kind.judge, &kind.tests, task, &distinct)?;
    Ok(Some(Choice { candidate, warnings, disagreements }))
}

fn never_returns(kind: &Throws, task: &Task, candidate: &Candidate) -> bool {
    let source = Source::parse_members(&candidate.method);
    let edit = source.methods().first().and_then(|method| source.without_returning(method));
    let changed = Source::parse(apply(source.text(), edit.as_slice()));
    changed.methods().first().is_some_and(|method| {
        let candidate = Candidate::new(changed.method_text(method), candidate.imports.clone());
        kind.judge.judge(task, &candidate).outcome == Outcome::Pass
    })
}
