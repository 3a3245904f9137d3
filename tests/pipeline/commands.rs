//! The real binary.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::*;

const VERIFY: [&str; 5] = ["verify", "tasks.jsonl", "theirs.jsonl", "-o", "run"];

fn sample(id: &str, sample: u32, text: &str) -> String {
    json!({"id": id, "sample": sample, "text": text, "logprob": -1.5}).to_string()
}

#[test]
fn verify_takes_files_as_windows_saves_them_and_judges_only_what_is_new() {
    let workspace = Workspace::mined();
    let as_on_windows = |text: &str| format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
    let tasks = fs::read_to_string(workspace.path("tasks.jsonl")).unwrap();
    fs::write(workspace.path("tasks.jsonl"), as_on_windows(&tasks)).unwrap();
    let mut samples = vec![sample(DEPOSIT, 0, &deposit(GUARD)), sample(DEPOSIT, 1, &deposit(""))];
    let verify = |samples: &[String]| {
        fs::write(workspace.path("theirs.jsonl"), as_on_windows(&samples.join("\n\n"))).unwrap();
        workspace.throwback(&VERIFY)
    };
    let (code, stdout, stderr) = verify(&samples);
    assert_eq!(code, 0, "{stderr}");
    assert!(
        stdout.starts_with("theirs: 1 task, 2 samples\n") && stdout.contains("1 task with no samples"),
        "{stdout}"
    );

    samples.push(sample(WITHDRAW, 0, &right_withdraw()));
    assert_eq!(verify(&samples).0, 0);
    assert_eq!(workspace.records("run/verdicts.jsonl").len(), 3);
    let report: Value =
        serde_json::from_str(&workspace.throwback(&["report", "run", "--format", "json"]).1).unwrap();
    assert_eq!(report["arms"][0]["tasks"], 2);
    assert_eq!(
        report["arms"][0]["scores"],
        json!({"compiled": {"1": 1.0}, "exceptional": {"1": 0.75}, "user": {"1": 0.75}})
    );

    let (code, _, stderr) = verify(&[sample(DEPOSIT, 0, "something else")]);
    assert!(code == 2 && stderr.contains("theirs.jsonl:1: the run in run has another text"), "{stderr}");
}

#[test]
fn a_task_whose_reference_fails_is_left_out_with_exit_1() {
    let workspace = Workspace::mined();
    let tasks = fs::read_to_string(workspace.path("tasks.jsonl")).unwrap();
    fs::write(workspace.path("tasks.jsonl"), tasks.replace("amount < 0", "amount < -999")).unwrap();
    let samples = [sample(DEPOSIT, 0, "no code"), sample(WITHDRAW, 0, &right_withdraw())];
    fs::write(workspace.path("theirs.jsonl"), samples.join("\n")).unwrap();
    let (code, stdout, stderr) = workspace.throwback(&VERIFY);
    assert_eq!(code, 1, "{stderr}");
    assert!(
        stdout.contains("1 pass, 1 harness_error") && stdout.contains(&format!("left out {DEPOSIT}")),
        "{stdout}"
    );
}

#[test]
fn a_bad_line_of_samples_is_named_before_anything_is_written() {
    let workspace = Workspace::mined();
    let good = sample(DEPOSIT, 0, "");
    for (bad, message) in [
        (&good[..30], "theirs.jsonl:3: broken JSON"),
        (&sample("nobody", 0, ""), "theirs.jsonl:3: no task in tasks.jsonl has the id `nobody`"),
        (&good, "theirs.jsonl:3: line 1 is sample 0"),
        (&good.replace("text", "answer"), "theirs.jsonl:3: missing field `text`"),
    ] {
        fs::write(workspace.path("theirs.jsonl"), format!("{good}\n\n{bad}\n")).unwrap();
        workspace.assert_refused(&VERIFY, message);
    }
    assert!(!workspace.path("run").exists());
}

#[test]
fn eval_checks_its_input_before_it_loads_a_model() {
    let workspace = Workspace::mined();
    let eval = |more: &[&'static str]| {
        [&["eval", "tasks.jsonl", "-o", "run", "--model", "none.gguf"], more].concat()
    };
    workspace.assert_refused(&eval(&["--prompt", "ful"]), "`ful` is neither a built-in prompt (base, full,");
    workspace.assert_refused(&eval(&["--top-p", "1.5"]), "from 0 to 1");
    workspace.assert_refused(&eval(&["--java-home", "nowhere"]), "no JDK found");
    let tasks = fs::read_to_string(workspace.path("tasks.jsonl")).unwrap();
    for (changed, message) in [
        (tasks.replace("\"format\":1", "\"format\":2"), "tasks.jsonl:1: task format 2"),
        (tasks.replace("\"file\":\"", "\"file\":\"../"), "tasks.jsonl:1: `file` must be a path inside"),
        (tasks.replace("my bank", "moved"), "is not there"),
        (tasks.repeat(2), "tasks.jsonl:3: line 1 has the id"),
        (String::new(), "has no tasks"),
    ] {
        fs::write(workspace.path("tasks.jsonl"), changed).unwrap();
        workspace.assert_refused(&eval(&[]), message);
    }
}

#[test]
fn retrofit_needs_no_model_to_find_that_there_is_nothing_to_do() {
    let workspace = Workspace::example();
    let retrofit =
        |more: &[&'static str]| [&["retrofit", "my bank", "--model", "none.gguf", "--method"], more].concat();
    let (code, stdout, stderr) = workspace.throwback(&retrofit(&["withdraw"]));
    assert!(code == 0 && stdout.is_empty() && stderr.contains("Nothing to do"), "{stderr}");
    workspace.assert_refused(&retrofit(&["posit"]), "have no method `posit`");
    // An exception test calls it, but expects the exception from another method.
    workspace.assert_refused(&retrofit(&["getBalance"]), "no test expects an exception");
    workspace.assert_refused(&retrofit(&["deposit", "--test", "nothing"]), "--test nothing names no test");
    workspace.assert_refused(&retrofit(&["deposit", "--patch", "no/such.patch"]), "in a folder that exists");
}
