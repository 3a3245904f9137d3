//! What a retrofit tells its user beside the diff.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use throwback_eval::records::Outcome;
use throwback_eval::throws::{Attempt, Disagreement, MethodAttempt, Patch};

const FORMAT: u32 = 1;
/// Of each kind of test. The JSON has all.
const MOST_LISTED: usize = 10;

pub fn summary(attempt: &Attempt, is_untried: bool) -> String {
    let Attempt { methods, set_aside, unsolved_tests, tests, patch, .. } = attempt;
    let mut lines = Vec::new();
    let others = set_aside.iter().map(|one| format!("{}: {}", one.test, first_line(&one.reason)));
    list("Left alone, as they fail for other reasons or were not asked for:", others, &mut lines);
    if methods.is_empty() {
        lines.push("Nothing to do: no failing exception test leads to a method.".to_owned());
    } else if !is_untried {
        methods.iter().for_each(|method| describe(method, &mut lines));
        let tried = unsolved_tests.iter().filter(|test| set_aside.iter().all(|it| it.test != **test));
        list(
            "These tests still fail. Try a larger --model, or more --batches:",
            Vec::from_iter(tried.cloned()).into_iter(),
            &mut lines,
        );
        let solved = methods.iter().filter(|method| method.is_solved).count();
        let caveat = if methods.iter().all(|method| method.compiles) {
            ""
        } else {
            ", once the other methods compile"
        };
        lines.extend(patch.is_some().then(|| {
            format!("Solved {solved} of {}. With this patch {tests} tests pass{caveat}:", methods.len())
        }));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn list(heading: &str, items: impl ExactSizeIterator<Item = String>, lines: &mut Vec<String>) {
    let count = items.len();
    lines.extend((count > 0).then(|| heading.to_owned()));
    lines.extend(items.take(MOST_LISTED).map(|item| format!("  {item}")));
    lines.extend((count > MOST_LISTED).then(|| format!("  and {} more", count - MOST_LISTED)));
}

fn describe(method: &MethodAttempt, lines: &mut Vec<String>) {
    let MethodAttempt { id, judgements, is_solved, is_changed, .. } = method;
    let mut by_outcome = BTreeMap::<_, Vec<_>>::new();
    judgements.iter().for_each(|judgement| by_outcome.entry(judgement.outcome).or_default().push(judgement));
    let (passed, drawn) = (by_outcome.get(&Outcome::Pass).map_or(0, Vec::len), judgements.len());
    lines.push(match (is_solved, is_changed, passed) {
        (true, false, _) => format!("{id}: solved by a change in another method."),
        (true, true, 0) => format!("{id}: solved by recombining the guards of {drawn} samples."),
        (true, true, _) => {
            format!("{id}: solved. {passed} of {drawn} samples pass, and the patch has the simplest.")
        }
        (false, ..) => format!("{id}: not solved with {drawn} samples."),
    });
    for (outcome, all) in by_outcome.iter().filter(|(outcome, _)| !is_solved && **outcome != Outcome::Pass) {
        lines.push(format!("  {} {}, such as: {}", all.len(), outcome.name(), first_line(&all[0].detail)));
    }
    lines.extend(
        (!method.compiles)
            .then(|| "  It still does not compile, so the tests ran with a placeholder for it.".to_owned()),
    );
    lines.extend(method.warnings.iter().map(|warning| format!("  warning: {warning}")));
    for Disagreement { input, throws, rival_throws, test, test_file, .. } in &method.disagreements {
        let ending = |throws: &Option<String>| {
            throws.as_ref().map_or("returns".to_owned(), |it| format!("throws {it}"))
        };
        lines.push(format!("  The tests leave this open: {input}"));
        lines.push(format!(
            "    The patch {}, and another passing answer {}.",
            ending(throws),
            ending(rival_throws)
        ));
        lines.push(format!(
            "    If the patch is right, add this to {test_file}. If not, add its opposite and run again."
        ));
        lines.extend(test.lines().map(|line| format!("      {line}")));
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

pub fn json(attempt: &Attempt) -> Value {
    let method = |method: &MethodAttempt| {
        json!({
            "id": method.id,
            "file": method.file,
            "tests": method.tests,
            "solved": method.is_solved,
            "changed": method.is_changed,
            "compiles": method.compiles,
            "samples": method.judgements.len(),
            "passing_samples": method.judgements.iter().filter(|it| it.outcome == Outcome::Pass).count(),
            "warnings": method.warnings,
            "disagreements": method.disagreements,
        })
    };
    json!({
        "format": FORMAT,
        "methods": Vec::from_iter(attempt.methods.iter().map(method)),
        "unsolved_tests": attempt.unsolved_tests,
        "other_failures": Vec::from_iter(attempt.set_aside.iter().map(|it| json!({"test": it.test, "reason": it.reason}))),
        "passing_tests": attempt.tests,
        "diff": attempt.patch.as_ref().map(Patch::diff_text),
    })
}
