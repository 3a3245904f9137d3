//! From `mine` to the fourth tier of a report.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::*;

#[test]
fn the_tools_score_is_over_the_tasks_that_have_tool_tests() {
    let workspace = Workspace::solved();
    let (code, funnel, stderr) = workspace.throwback(&["mine", "my bank", "-o", "tasks.jsonl"]);
    assert!(code == 0 && funnel.contains("2  of them have tool tests"), "{funnel}{stderr}");
    let mut tasks = workspace.records("tasks.jsonl");
    tasks.iter_mut().find(|task| task["id"] == WITHDRAW).unwrap()["tool_tests"] = json!([]);
    let lenient = deposit(&GUARD.replace("amount < 0", "amount < 0 && amount != Long.MIN_VALUE"));
    let samples = [
        json!({"id": DEPOSIT, "sample": 0, "text": deposit(GUARD)}),
        json!({"id": DEPOSIT, "sample": 1, "text": lenient}),
        json!({"id": WITHDRAW, "sample": 0, "text": right_withdraw()}),
    ];
    for (file, records) in [("tasks.jsonl", &tasks[..]), ("theirs.jsonl", &samples)] {
        fs::write(
            workspace.path(file),
            records.iter().map(|record| format!("{record}\n")).collect::<String>(),
        )
        .unwrap();
    }

    let (code, text, stderr) = workspace.throwback(&["verify", "tasks.jsonl", "theirs.jsonl", "-o", "run"]);
    assert!(code == 0 && text.contains("tool tests too    0.500      -      -  of 1 task"), "{text}{stderr}");
    let report: Value =
        serde_json::from_str(&workspace.throwback(&["report", "run", "--format", "json"]).1).unwrap();
    let arm = &report["arms"][0];
    assert_eq!((&arm["scores"]["user"], &arm["scores"]["tools"]), (&json!({"1": 1.0}), &json!({"1": 0.5})));
    assert_eq!(arm["differences"], json!({"too_lenient": 1, "no_difference_found": 2}));
}
