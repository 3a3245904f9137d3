//! Why a sample failed, more finely than its outcome. It goes by the English messages of javac and JUnit.

use crate::records::{Judgement, Outcome, Tier};

const COMPILER: [(&str, &[&str]); 5] = [
    ("invented_symbol", &["cannot find symbol", "does not exist", "has private access", "non-static"]),
    ("unreported_exception", &["unreported exception", "overridden method does not throw"]),
    ("control_flow", &["missing return", "unreachable statement", "might not have been", "is never thrown"]),
    (
        "wrong_types",
        &[
            "incompatible types",
            "bad operand",
            "incomparable",
            "dereferenced",
            "cannot be applied",
            "no suitable",
        ],
    ),
    ("syntax", &[" expected", "illegal start", "not a statement", "unclosed", "while parsing"]),
];
const TESTS: [(&str, &[&str]); 2] = [
    ("wrong_exception", &["Unexpected exception", "unexpected exception type"]),
    (
        "nothing_thrown",
        &["nothing was thrown", "Expected exception", "Expected test to throw", "to raise a throwable"],
    ),
];
/// Those that the other kinds of task name in a verdict's metrics.
const NAMED: [&str; 8] = [
    "wrong_nodes",
    "wrong_edges",
    "no_assertion",
    "fails",
    "misses_line",
    "flaky",
    "too_few_tests",
    "forbidden_edit",
];

/// `None` for a pass, and for a fault of our own.
pub(super) fn cause(Judgement { outcome, reached, detail, metrics }: &Judgement) -> Option<&'static str> {
    let by_words = |text: &str, kinds: &[(&'static str, &[&str])]| {
        kinds
            .iter()
            .find(|(_, phrases)| phrases.iter().any(|phrase| text.contains(phrase)))
            .map(|(name, _)| *name)
    };
    if let Some(name) = NAMED.into_iter().find(|name| metrics.get("cause").is_some_and(|it| it == name)) {
        return Some(name);
    }
    Some(match outcome {
        Outcome::Pass | Outcome::HarnessError => return None,
        Outcome::NoCode if detail.ends_with("the length cap") => "cut_off",
        Outcome::CompileError => {
            by_words(detail.lines().next().unwrap_or(""), &COMPILER).unwrap_or("other_compile_error")
        }
        Outcome::TestFailure => match reached {
            Tier::User | Tier::Tools => "fails_tool_test",
            Tier::Exceptional => "breaks_normal_test",
            _ => by_words(detail, &TESTS).unwrap_or("other_exception_test"),
        },
        other => other.name(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_error_decides() {
        let of = |outcome, detail| cause(&Judgement::new(outcome, Tier::None, detail)).unwrap();
        assert_eq!(
            of(Outcome::CompileError, "A.java:3: ';' expected\nA.java:4: cannot find symbol"),
            "syntax"
        );
        assert_eq!(
            of(Outcome::TestFailure, "T#t: Expected X to be thrown, but nothing was thrown."),
            "nothing_thrown"
        );
        assert_eq!(of(Outcome::TestFailure, "T#t: expected: <1> but was: <2>"), "other_exception_test");
    }
}
