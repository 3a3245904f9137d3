//! `explain`, `cover`, and its kind of task.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use throwback_eval::Settings;
use throwback_eval::cover::{Campaign, Plan};

use crate::fixture::*;

const FEE: &str = "src/main/java/example/bank/Fee.java";
const FEE_SOURCE: &str = r#"package example.bank;

public class Fee implements java.util.function.ToLongFunction<String> {
    public static int uses;

    public long applyAsLong(String text) {
        try {
            return java.util.stream.Stream.of(text).mapToLong(it -> of(Long.parseLong(it))).sum();
        } catch (NumberFormatException e) {
            return -1;
        }
    }

    public static long of(String text) {
        return new Fee().applyAsLong(text);
    }

    private long of(long amount) {
        long half = amount / 2;
        if (half > 100) {
            throw new IllegalArgumentException();
        }
        return half;
    }
}
"#;
const THROW: &str = "example.bank.Fee#of(long):21";

fn workspace() -> Workspace {
    let workspace = Workspace::solved();
    fs::write(workspace.project().join(FEE), FEE_SOURCE).unwrap();
    workspace
}

fn test(body: &str) -> String {
    format!("```java\nimport com.invented.Fee;\n@Test\nvoid example() {{\n    {body}\n}}\n```")
}

#[test]
fn a_line_has_its_callers_by_resolved_overload_and_its_conditions() {
    let workspace = workspace();
    let found: Value =
        serde_json::from_str(&workspace.throwback(&["explain", "my bank", "Fee.java:21", "--json"]).1)
            .unwrap();
    let calls = found["calls"].as_array().unwrap();
    assert_eq!(
        (calls.len(), &calls[0][0]["caller"], &calls[0][0]["line"]),
        (1, &json!("example.bank.Fee#applyAsLong"), &json!(8))
    );
    let (code, text, _) = workspace.throwback(&["explain", "my bank", "bank/Fee.java:21"]);
    let wanted = "line 20: `if (half > 100)` is true\n    `half` is set on line 19, by `long half = amount / 2;`\n      `amount` is a parameter";
    assert!(code == 0 && text.contains(wanted), "{text}");
    workspace.assert_refused(&["explain", "my bank", "Fee.java:22"], "no statement is on this line; try 21");
    workspace.assert_refused(&["explain", "my bank", "Fees.java:2"], "is no main source");
}

#[test]
fn a_test_passes_only_if_it_asserts_repeats_and_reaches_its_line() {
    let workspace = workspace();
    assert_eq!(workspace.throwback(&["mine", "my bank", "--kind", "cover", "-o", "tasks.jsonl"]).0, 0);
    let reach = r#"assertThrows(IllegalArgumentException.class, () -> Fee.of("900"));"#;
    let cases = [
        (reach, "pass", ""),
        (
            r#"try { Fee.of("900"); } catch (Exception e) {} assertTrue(true);"#,
            "test_failure",
            "no assertion that could fail",
        ),
        (r#"assertEquals(2, Fee.of("4"));"#, "test_failure", "it needs that `if (half > 100)` is true"),
        (
            r#"assertEquals(2, Fee.of("x"));"#,
            "test_failure",
            "Fee.java:9 caught and hid a NumberFormatException; the marked line did not run, since the test never got into `of`",
        ),
        ("assertEquals(2, new Fee().of(4L));", "compile_error", "In `assertEquals(2, new Fee().of(4L));`"),
        (&format!("{reach} assertTrue(Probe.class != null);"), "compile_error", "cannot find symbol"),
        ("assertEquals(0, Fee.uses); System.exit(0);", "crash", ""),
    ];
    let line = |(index, case): (usize, &(&str, _, _))| {
        json!({"id": THROW, "sample": index, "text": test(case.0)}).to_string() + "\n"
    };
    fs::write(workspace.path("samples.jsonl"), cases.iter().enumerate().map(line).collect::<String>())
        .unwrap();
    let (code, _, stderr) = workspace.throwback(&["verify", "tasks.jsonl", "samples.jsonl", "-o", "run"]);
    assert_eq!(code, 0, "{stderr}");
    for verdict in workspace.records("run/verdicts.jsonl") {
        let (_, outcome, detail) = cases[verdict["sample"].as_u64().unwrap() as usize];
        assert!(
            verdict["outcome"] == outcome && verdict["detail"].as_str().unwrap().contains(detail),
            "{verdict}"
        );
    }
    for (prompt, has_facts) in [("full", true), ("base", false)] {
        assert_eq!(
            workspace.throwback(&["prompts", "tasks.jsonl", "--prompt", prompt, "-o", "prompts.jsonl"]).0,
            0
        );
        let text =
            workspace.records("prompts.jsonl").into_iter().find(|it| it["id"] == THROW).unwrap().to_string();
        assert_eq!(
            [text.contains("long applyAsLong(String text)` runs"), text.contains("is set on line 19")],
            [has_facts; 2],
            "{text}"
        );
    }
}

#[test]
fn the_patch_has_the_tests_that_gain_a_line_and_git_applies_it() {
    let workspace = workspace();
    let plan = Plan { goal: 1.0, targets_per_round: 8, most_rounds: 9, prompt: None };
    let campaign = Campaign::measure(&workspace.project(), plan, &options(), &|_| {}).unwrap();
    let mut model = Scripted::new(|id, _| {
        Some(test(match id.starts_with(THROW) {
            true => r#"assertThrows(IllegalArgumentException.class, () -> Fee.of("900"));"#,
            false => {
                r#"List<Long> fees = Arrays.asList(Fee.of("4")); Assertions.assertEquals(2, fees.get(0));"#
            }
        }))
    });
    let mut settings = Settings::default();
    settings.n = 1;
    let covered = campaign.run(&mut model, &settings, &|_| {}).unwrap();
    assert_eq!(
        (covered.tests.len(), covered.lines - covered.covered_before, covered.lines - covered.covered_after),
        (2, 8, 1)
    );

    let patch = covered.patch.unwrap();
    fs::write(workspace.path("tests.diff"), patch.diff()).unwrap();
    assert!(
        Command::new("git")
            .args(["apply", "../tests.diff"])
            .current_dir(workspace.project())
            .status()
            .unwrap()
            .success()
    );
    let written = fs::read_to_string(patch.path()).unwrap();
    assert!(written.contains("import java.util.List;") && !written.contains("invented"), "{written}");
    assert!(patch.apply().unwrap_err().to_string().contains("has changed meanwhile"));
}
