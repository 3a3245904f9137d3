//! `cfg`, and its kind of task.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::*;

const SUM: &str = "public long sum(long[] amounts) {
        long sum = 0;
        for (long amount : amounts) {
            if (amount > 0) {
                sum += amount;
                balance++;
            }
        }
        return sum;
    }

    public long getBalance";

#[test]
fn a_broken_method_gets_its_graph_and_says_what_was_assumed() {
    let workspace = Workspace::example();
    workspace.edit(ACCOUNT, "(amount > balance) {", "(amount > balance); {");
    workspace.edit(ACCOUNT, "\"Insufficient funds\");", "\"a \\\" -> &lt;\")");
    let file = format!("my bank/{ACCOUNT}");
    let (code, stdout, stderr) =
        workspace.throwback(&["cfg", &file, "--method", "withdraw", "--format", "json"]);
    let graph: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(
        (code, &graph["nodes"][1]["line"], &graph["nodes"][1]["text"]),
        (0, &json!(16), &json!("if (amount > balance)"))
    );
    assert_eq!(graph["edges"][2], json!({"from": 1, "to": 3, "label": "false"}));
    assert!(
        stderr.contains(":16: assumed that the `;`") && stderr.contains(":17: assumed that a `;` is missing"),
        "{stderr}"
    );
    assert!(workspace.throwback(&["cfg", &file, "--line", "17"]).1.contains(r#"(\"a \\\" -> &amp;lt;\")"]"#));

    workspace.assert_refused(&["cfg", &file, "--method", "close"], "line 11: deposit(long amount)");
    workspace.assert_refused(&["cfg", &file], "several such methods");
    fs::write(workspace.path("Latin.java"), b"f(\"\xe9\");").unwrap();
    workspace.assert_refused(&["cfg", "Latin.java"], "name its --encoding");
    assert!(workspace.throwback(&["cfg", "Latin.java", "--encoding", "latin1"]).1.contains('é'));
}

#[test]
fn mined_faults_are_scored_for_the_analysis_and_for_a_models_two_prompts() {
    let workspace = Workspace::example();
    workspace.edit(ACCOUNT, "public long getBalance", SUM);
    assert_eq!(workspace.throwback(&["mine", "my bank", "--kind", "cfg", "-o", "tasks.jsonl"]).0, 0);
    assert_eq!(workspace.records("tasks.jsonl").len(), 5);
    workspace.assert_refused(&["eval", "tasks.jsonl", "-o", "run", "--repair", "1"], "no repair");
    let (code, stdout, stderr) =
        workspace.throwback(&["eval", "tasks.jsonl", "-o", "run", "-n", "1", "--offline"]);
    assert!(code == 0 && stdout.contains("edge coverage             1.000"), "{stdout}{stderr}");

    // Whatever it is asked, it knows one statement and its edge to the exit.
    let mut model = Scripted::new(|_, _| Some("for 3-8\n1: return sum;\n1 -> exit".to_owned()));
    let (tasks, run, mut settings) =
        (workspace.path("tasks.jsonl"), workspace.path("run"), throwback_eval::Settings::default());
    settings.n = 1;
    let prompts = ["direct".to_owned(), "chain".to_owned()];
    let evaluation =
        throwback_eval::Evaluation::prepare(&tasks, &run, &prompts, &settings, &options(), &|_| {});
    evaluation.unwrap().run(&mut model, &|_| {}).unwrap();
    assert_eq!(model.requests.len(), 5 + 5 + 4 * 2 + 2, "one direct, one outline, and one for each block");
    let report: Value =
        serde_json::from_str(&workspace.throwback(&["report", "run", "--format", "json"]).1).unwrap();
    let measure =
        |arm: usize, name: &str| report["arms"][arm]["metrics"]["semantic"]["means"][name].as_f64().unwrap();
    assert_eq!(
        [measure(1, "node_coverage"), measure(1, "edge_coverage"), measure(1, "edge_precision")],
        [1.0 / 6.0, 1.0 / 9.0, 1.0]
    );
    assert_eq!([measure(2, "node_coverage"), measure(2, "node_precision")], [1.0 / 6.0, 0.5]);
}
