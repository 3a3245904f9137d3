//! Tells a model why its answer failed, in terms of its own code.

use throwback_java::source::simple_name;

use super::context::TestSources;
use super::{Candidate, Judge, Task};
use crate::Error;
use crate::records::{Judgement, Outcome, Tier};

/// Later errors mostly follow from the first.
const MAX_ERRORS: usize = 3;
const MAX_MESSAGE_CHARS: usize = 300;
const MAX_TEST_BYTES: usize = 1500;

pub(super) fn word(
    (judge, tests): (&Judge, &TestSources),
    task: &Task,
    candidate: Option<Candidate>,
    Judgement { outcome, reached, detail, .. }: &Judgement,
) -> Result<String, Error> {
    let problem = match (candidate, outcome) {
        (None, _) => format!("That has no whole declaration of `{}`.", task.method),
        (Some(candidate), Outcome::CompileError) => {
            let text = judge.target(task)?.text_with(&candidate);
            format!("That does not compile:\n{}", compile_errors(detail, &task.file, &text))
        }
        (Some(_), _) => {
            let (name, message) = detail.split_once(": ").unwrap_or(("", detail));
            let what = match outcome {
                Outcome::Timeout => "does not end".to_owned(),
                Outcome::Crash => "ends the JVM".to_owned(),
                _ => format!("fails: {}", brief(message)),
            };
            let kind = if *reached < Tier::Exceptional { "still " } else { "passed before, and now " };
            match tests.find(judge, &judge.target(task)?, &[name.to_owned()])?.pop() {
                Some(test) if test.text().len() <= MAX_TEST_BYTES => {
                    format!("This test {kind}{what}\n```java\n{}\n```", test.text())
                }
                _ => format!("The test `{}` {kind}{what}", simple_name(name)),
            }
        }
    };
    Ok(format!(
        "{problem}\nCorrect `{}`, and answer with only the whole of it, in one java code block.",
        task.method
    ))
}

/// A verdict numbers the lines of the whole file, which the model has not seen, so each is quoted instead.
fn compile_errors(detail: &str, file: &str, text: &str) -> String {
    let mut errors: Vec<String> = Vec::new();
    for line in detail.lines() {
        let place = line.split_once(".java:").and_then(|(path, rest)| Some((path, rest.split_once(": ")?)));
        match (place, errors.last_mut()) {
            (Some((path, (number, message))), _) => {
                let own = number.parse::<usize>().ok().filter(|_| file.strip_suffix(".java") == Some(path));
                errors.push(match own.and_then(|number| text.lines().nth(number.checked_sub(1)?)) {
                    Some(code) => format!("In `{}`: {message}", code.trim()),
                    None => format!("In a caller, {}: {message}", path.rsplit('/').next().unwrap_or(path)),
                });
            }
            (None, Some(error)) => error.extend(["; ", line.trim()]),
            (None, None) => errors.push(line.to_owned()),
        }
    }
    errors.dedup();
    errors.iter().take(MAX_ERRORS).map(|error| format!("- {}", brief(error))).collect::<Vec<_>>().join("\n")
}

fn brief(message: &str) -> String {
    message.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
}
