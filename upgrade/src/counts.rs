//! How many tests passed, by the summary that the test runner prints.

use std::sync::LazyLock;

use regex::Regex;

/// Those of pytest, node's runner and mocha, and then unittest's total.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^[= ]*(?:\d+ \w+, )*(\d+) passed\b.* in [\d.]+ ?s",
        r"^[#ℹ] pass (\d+)$",
        r"^\s*(\d+) passing\b",
        r"^Ran (\d+) tests? in .*\n\n(?:OK|FAILED)(.*)",
    ];
    Regex::new(&format!("(?m){}", forms.join("|"))).expect("the pattern is valid")
});

/// Over all summaries, since a command may start several runners. `None` if there is none.
pub(crate) fn passed(output: &str) -> Option<usize> {
    let numbers = |text: &str| -> usize {
        text.split(|letter: char| !letter.is_ascii_digit())
            .filter_map(|it| it.parse::<u32>().ok())
            .map(|it| it as usize)
            .sum()
    };
    let counts = SUMMARY.captures_iter(output).map(|found| {
        let mut groups = found.iter().skip(1).flatten().map(|group| numbers(group.as_str()));
        // What unittest lists after its verdict has failed or was skipped.
        groups.next().unwrap_or(0).saturating_sub(groups.sum())
    });
    counts.reduce(|sum, count| sum + count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipped_and_failed_tests_have_not_passed() {
        for (output, count) in [
            ("===== 1 failed, 3 passed, 2 skipped in 0.12s =====", Some(3)),
            ("4 passed in 0.01s", Some(4)),
            ("# tests 5\n# pass 2\n# fail 3", Some(2)),
            ("  7 passing (9ms)\n  1 pending", Some(7)),
            ("Ran 5 tests in 0.001s\n\nOK (skipped=2)", Some(3)),
            ("Ran 5 tests in 0.001s\n\nFAILED (failures=1, errors=3)\n\n  2 passing", Some(3)),
            ("no tests ran in 0.01s\nall 3 passed, I think", None),
        ] {
            assert_eq!(passed(output), count, "{output}");
        }
    }
}
