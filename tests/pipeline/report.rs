//! `report` on verdicts written by hand.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::Workspace;

/// Each task has one letter for each sample: `p`ass, test `f`ailure or `h`arness error.
fn write_run(workspace: &Workspace, run: &str, arm: &str, tasks: &[(&str, &str)]) {
    let mut lines = String::new();
    for (id, samples) in tasks {
        for (sample, letter) in samples.chars().enumerate() {
            let (outcome, reached) = match letter {
                'p' => ("pass", "user"),
                'f' => ("test_failure", "compiled"),
                _ => ("harness_error", "none"),
            };
            let verdict =
                json!({"arm": arm, "id": id, "sample": sample, "outcome": outcome, "reached": reached});
            lines += &format!("{verdict}\n");
        }
    }
    fs::create_dir(workspace.path(run)).unwrap();
    fs::write(workspace.path(run).join("verdicts.jsonl"), lines).unwrap();
}

#[test]
fn a_harness_error_takes_its_task_out_of_every_arm() {
    let workspace = Workspace::example();
    write_run(&workspace, "one", "a", &[("x", "pffff"), ("y", "ppppp")]);
    write_run(&workspace, "two", "b", &[("x", "fffff"), ("y", "pphpp")]);
    write_run(&workspace, "three", "b", &[("z", "p")]);
    let report = |runs: &[&str]| -> Value {
        serde_json::from_str(&workspace.throwback(&[&["report", "--format", "json"], runs].concat()).1)
            .unwrap()
    };
    assert_eq!(report(&["one"])["arms"][0]["tasks"], 2);
    let both = report(&["one", "two"]);
    assert_eq!((&both["arms"][0]["tasks"], &both["arms"][0]["left_out"][0]["id"]), (&json!(1), &json!("y")));
    assert_eq!(both["arms"][1]["scores"]["user"], json!({"1": 0.0, "5": 0.0}));
    assert_eq!(both["warnings"], json!([]));
    let unlike = report(&["two", "three"]);
    assert_eq!(unlike["arms"][1]["arm"], "three: b");
    assert!(unlike["warnings"][0].as_str().unwrap().contains("differ in their tasks"));
}

#[test]
fn each_format_has_the_scores_and_keeps_a_name_as_text() {
    let workspace = Workspace::example();
    write_run(&workspace, "run", "=A1|<b>,", &[("x", "pffff"), ("y", "fffff")]);
    assert_eq!(
        workspace.throwback(&["report", "run"]).1,
        "=A1|<b>,: 2 tasks, 10 samples
                              k=1    k=5   k=10
  compiled@k                1.000  1.000      -
  pass@k, exception tests   0.100  0.500      -
  pass@k, all user tests    0.100  0.500      -
  1 pass, 9 test_failure
  no scores from k=10 on, since a task has fewer samples
"
    );
    let markdown = workspace.throwback(&["report", "run", "--format", "md"]).1;
    assert!(
        markdown.contains("\n| =A1\\|\\<b\\>, | 2 | 0 | 10 | 1.000 | 1.000 | - | 0.100 | 0.500 | - |"),
        "{markdown}"
    );
    assert_eq!(workspace.throwback(&["report", "run", "-o", "scores.csv"]).1, "");
    let csv = fs::read_to_string(workspace.path("scores.csv")).unwrap();
    assert!(csv.starts_with("arm,tasks,left_out,samples,compiled@1,"), "{csv}");
    assert!(csv.contains("\n\"'=A1|<b>,\",2,0,10,1,1,,0.1,0.5,,0.1,0.5,,1,0,0,9,0,0,0,0,,,\n"), "{csv}");
}

#[test]
fn a_damaged_or_missing_run_is_refused() {
    let workspace = Workspace::example();
    workspace.assert_refused(&["report", "my bank"], "has no verdicts.jsonl");
    write_run(&workspace, "twice", "a", &[("x", "p"), ("x", "f")]);
    workspace.assert_refused(&["report", "twice"], "two verdicts on sample 0 of `x`");
    fs::write(workspace.path("twice/verdicts.jsonl"), "{\"arm\":\n{}\n").unwrap();
    workspace.assert_refused(&["report", "twice"], "verdicts.jsonl:1: broken JSON");
}

#[test]
fn arms_that_differ_in_one_thing_are_compared_task_by_task_and_latex_keeps_names_as_text() {
    let workspace = Workspace::example();
    write_run(&workspace, "1", r"m_\x/base/free", &[("x", "pf"), ("y", "ff"), ("z", "pp")]);
    write_run(&workspace, "2", r"m_\x/full/free", &[("x", "pp"), ("y", "pp"), ("z", "pf")]);
    write_run(&workspace, "3", "other/full/free", &[("x", "ff"), ("y", "ff"), ("z", "ff")]);
    let report = |format| workspace.throwback(&["report", "1", "2", "3", "--format", format]).1;
    let json: Value = serde_json::from_str(&report("json")).unwrap();
    let [prompt, model] = &json["comparisons"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!(
        (&prompt["factor"], &prompt["solved_by_arm_only"], &model["factor"]),
        (&json!("prompt"), &json!(1), &json!("model"))
    );
    // The differences are -1, -1 and -0.5, so t is -5, and with two degrees of freedom p is 1 - 5 / sqrt(27).
    let (gain, p) = (&model["gains"]["user"]["1"], 1.0 - 5.0 / 27f64.sqrt());
    for (field, expected) in [("mean", -2.5 / 3.0), ("p", p), ("adjusted_p", 2.0 * p)] {
        assert!((gain[field].as_f64().unwrap() - expected).abs() < 1e-9, "{gain}");
    }
    assert!(report("latex").contains(r"{}m\_\textbackslash{}x/base/free & 3 / 0 & 100.0 ("));
    assert!(report("text").contains("Prompts and ablations"));
}
