//! Study files, shards, the full report and the import, with a scripted model.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use throwback_eval::report::Report;
use throwback_eval::{Evaluation, Settings};

use crate::fixture::*;

const MARKUP: &str = r#"</script><img src=x onerror="document.title='run'"> =1+1 \input{x}"#;

fn evaluate(workspace: &Workspace, run: &str, shard: Option<&str>, seed: u64) {
    let mut settings = Settings::default();
    (settings.n, settings.shard, settings.sampling.seed) = (2, shard.map(|it| it.parse().unwrap()), seed);
    let mut model = Scripted::new(|id, sample| {
        Some(match (id, sample) {
            (WITHDRAW, _) => right_withdraw(),
            (_, 0) => deposit(GUARD),
            _ => deposit(&format!("/* {MARKUP} */")),
        })
    });
    let (tasks, prompts) = (workspace.path("tasks.jsonl"), ["base".to_owned(), "base+thrown".to_owned()]);
    let evaluation =
        Evaluation::prepare(&tasks, &workspace.path(run), &prompts, &settings, &options(), &|_| {});
    evaluation.unwrap().run(&mut model, &|_| {}).unwrap();
}

#[test]
fn shards_join_to_the_straight_run_and_one_that_is_missing_or_unlike_is_named() {
    let workspace = Workspace::mined();
    evaluate(&workspace, "straight", None, 0);
    evaluate(&workspace, "split/1", Some("1/2"), 0);
    let read = |run| Report::read(&[workspace.path(run)]).unwrap();
    assert_eq!((read("split").missing_shards, read("split").arms[0].tasks), (vec!["2/2".to_owned()], 1));
    evaluate(&workspace, "split/2", Some("2/2"), 0);
    assert_eq!(read("split"), read("straight"));

    evaluate(&workspace, "reseeded", Some("2/2"), 1);
    workspace.assert_refused(&["report", "split/1", "reseeded"], "shards that differ, by seed = 0");
    assert_eq!(
        Report::read(&["split", "reseeded"].map(|it| workspace.path(it))).unwrap().missing_shards,
        ["1/2"]
    );
    workspace.assert_refused(&["report", "split", "split/2"], "are both shard 2/2");
    workspace.assert_refused(
        &["eval", "tasks.jsonl", "-o", "split/1", "-n2", "--shard", "2/2"],
        "shard = \"1/2\"",
    );
    workspace.assert_refused(&["eval", "tasks.jsonl", "-o", "new", "--shard", "1/3"], "cannot fill 3 shards");

    let report = read("straight");
    let arm = &report.arms[0];
    assert_eq!((arm.distinct_samples, arm.causes["nothing_thrown"]), (Some(1.5), 1));
    assert_eq!(
        Vec::from_iter(arm.by_lines.iter().map(|band| (band.least, band.scores[&1]))),
        [(1, 0.5), (6, 1.0)]
    );
    let [comparison] = &report.comparisons[..] else { panic!() };
    assert_eq!((comparison.factor, comparison.solved_by_both), ("prompt", 2));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_leads_from_a_number_to_its_samples_and_keeps_their_markup_as_text() {
    let workspace = Workspace::mined();
    evaluate(&workspace, "run", None, 0);
    assert_eq!(workspace.throwback(&["report", "run", "-o", "page.html"]).0, 0);
    let open = |address: &str| {
        let mut chromium = Command::new("chromium");
        chromium.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--dump-dom",
        ]);
        chromium.arg(format!("--user-data-dir={}", workspace.path("profile").display()));
        let output =
            chromium.arg(format!("file://{}{address}", workspace.path("page.html").display())).output();
        let page = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(page.contains("<title>Throwback report</title>"), "{page}");
        page.split_once("</main>").unwrap().0.to_owned()
    };
    let link = |page: &str, part: &str| {
        let mut addresses = page.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next());
        addresses.find(|it| it.contains(part)).unwrap_or_else(|| panic!("{page}")).replace("&amp;", "&")
    };
    let overview = open("");
    assert!(overview.contains("<rect") && overview.contains("75.0 ("), "{overview}");
    let tasks = open(&link(&overview, "cause=nothing_thrown"));
    assert!(tasks.contains(DEPOSIT) && !tasks.contains(WITHDRAW), "{tasks}");
    let samples = open(&link(&tasks, "task="));
    for shown in [
        "&lt;/script&gt;&lt;img src=x",
        "class=\"added\">+     if (amount &lt; 0)",
        "The failing test",
        "These tests fail",
    ] {
        assert!(samples.contains(shown) && !samples.contains("<img"), "{shown}: {samples}");
    }
}

#[test]
fn a_fault_in_a_study_is_named_with_its_line() {
    let workspace = Workspace::example();
    for (line, message) in [
        ("modell = 'x'", "study.toml:3: `modell` is no setting"),
        (
            "temperature = -1",
            "study.toml:3: invalid value '-1' for '--temperature <T>': give a number from 0 up",
        ),
        ("n = [1, 2]", "study.toml:3: the argument '-n <N>' cannot be used multiple times"),
        ("models = []", "study.toml:3: the list is empty"),
        ("fresh_jvm = 'yes'", "study.toml:3: give true or false"),
        ("seed = ", "study.toml:3: "),
        ("seed = 1", "none.jsonl"),
    ] {
        fs::write(workspace.path("study.toml"), format!("\u{feff}tasks = 'none.jsonl'\r\n\r\n{line}\r\n"))
            .unwrap();
        workspace.assert_refused(&["eval", "study.toml", "-o", "run"], message);
    }
    workspace.assert_refused(&["eval", "tasks.jsonl", "-o", "run", "--model", "openai:m"], "give --base-url");
}

#[test]
fn the_papers_data_and_answers_are_judged_as_our_own() {
    let workspace = Workspace::solved();
    let test = |name: &str| json!({"cname": "example.bank.AccountTest", "mname": name, "raw_code": format!("void {name}() {{}}")});
    let stripped = "    public void withdraw(long amount) {\n        balance -= amount;\n    }";
    fs::create_dir(workspace.path("data")).unwrap();
    for (field, values) in [
        ("id", [json!("bank-1"), json!("bank-2")]),
        ("project", [json!("my bank"), json!("my bank")]),
        ("mut_key", [json!("example/bank/Account#withdraw#(J)V"), json!("example/bank/Gone#f#()V")]),
        ("mut_no_throw", [json!(stripped), json!(stripped)]),
        ("start_line", [json!(16), json!(1)]),
        ("end_line", [json!(21), json!(2)]),
        ("ebts", [json!([test("withdrawRejectsOverdraft")]), json!([])]),
        ("nebts", [json!([test("withdrawalLowersBalance")]), json!([])]),
    ] {
        fs::write(workspace.path(&format!("data/{field}.jsonl")), format!("{}\n{}\n", values[0], values[1]))
            .unwrap();
    }
    let (code, _, stderr) =
        workspace.throwback(&["import", "data", "--projects", ".", "-o", "tasks.jsonl", "--no-tool-tests"]);
    assert!(code == 1 && stderr.contains("left out bank-2") && stderr.contains("Wrote 1 tasks"), "{stderr}");

    fs::write(
        workspace.path("answers.jsonl"),
        json!({"id": "bank-1", "preds": [stripped, right_withdraw()]}).to_string(),
    )
    .unwrap();
    workspace.throwback(&["verify", "tasks.jsonl", "answers.jsonl", "-o", "run", "--jobs", "1"]);
    let outcomes =
        Value::from_iter(workspace.records("run/verdicts.jsonl").iter().map(|it| it["outcome"].clone()));
    assert_eq!(outcomes, json!(["test_failure", "pass"]));
}
