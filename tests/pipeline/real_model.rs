//! The real binary with a real model, which the first of these tests downloads.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use throwback_engine::Kernels;

use crate::fixture::*;

/// The GGUF file.
static MODEL: LazyLock<String> = LazyLock::new(|| {
    let (code, stdout, stderr) = Workspace::example().throwback(&["pull", "--model", "smollm2-135m"]);
    assert_eq!(code, 0, "{stderr}");
    stdout.trim_end().to_owned()
});

fn copy_request(id: &str, method: &str) -> String {
    let content = format!("Repeat this Java method, and add a comment:\n```java\n{method}\n```");
    json!({"id": id, "messages": [{"role": "user", "content": content}]}).to_string()
}

/// Gives the exit code, stderr, the samples and the metrics.
fn sample(lines: &[&str], flags: &[&str]) -> (i32, String, Vec<Value>, Value) {
    let workspace = Workspace::example();
    fs::write(workspace.path("prompts.jsonl"), lines.join("\n")).unwrap();
    let command =
        ["sample", "prompts.jsonl", "-o", "out.jsonl", "--metrics", "metrics.json", "--model", &MODEL];
    let (code, _, stderr) = workspace.throwback(&[&command, flags].concat());
    assert!(code < 2, "{stderr}");
    let metrics = serde_json::from_slice(&fs::read(workspace.path("metrics.json")).unwrap()).unwrap();
    (code, stderr, workspace.records("out.jsonl"), metrics)
}

#[test]
fn samples_are_the_same_bytes_however_they_are_computed() {
    if Kernels::available() == [Kernels::Portable] {
        return; // Only our own kernels promise this.
    }
    let first =
        copy_request("first", "int larger(int left, int right) {\n    return Math.max(left, right);\n}");
    let second = copy_request("second", "String greet(String name) {\n    return \"Hello, \" + name;\n}");
    let run = |lines: &[&str], flags: &[&str]| {
        let (_, _, mut samples, metrics) =
            sample(lines, &[&["-n", "4", "--max-tokens", "40"], flags].concat());
        samples.sort_by_key(|sample| (sample["id"].to_string(), sample["sample"].as_u64()));
        (samples, metrics)
    };
    let (expected, plain) = run(&[&first, &second], &["--no-merge", "--no-draft", "--threads", "1"]);
    assert!(expected.len() == 8 && expected[..4].iter().any(|other| other["text"] != expected[0]["text"]));
    assert_eq!((&plain["rows_saved_by_merging"], &plain["drafted_tokens"]), (&json!(0), &json!(0)));

    let (samples, metrics) = run(&[&second, &first], &["--threads", "3"]);
    assert_eq!(samples, expected);
    assert_ne!(metrics["rows_saved_by_merging"], 0);
    assert_eq!(run(&[&first, &second], &["--kernels", "avx2", "--memory", "320MiB"]).0, expected);
    assert_ne!(run(&[&first, &second], &["--seed", "1"]).0, expected);
}

#[test]
fn one_bad_prompt_does_not_stop_the_others() {
    let too_long = json!({"id": "long", "prompt": "1 ".repeat(5000)}).to_string();
    let lines = [r#"{"id": "a", "prompt": "1, 2, 3,"}"#, r#"{"id": "b", "pro"#, &too_long, r#"{"id": "c"}"#];
    let (code, stderr, samples, _) = sample(&lines, &["-n", "2", "--max-tokens", "3", "--temperature", "0"]);
    assert_eq!(code, 1);
    for problem in
        ["prompts.jsonl:2: ", "prompts.jsonl:3: the prompt has 10000 tokens", "prompts.jsonl:4: give either"]
    {
        assert!(stderr.contains(problem), "{stderr}");
    }
    let written: Vec<_> =
        samples.iter().map(|it| json!([it["id"], it["text"], it["finish_reason"]])).collect();
    assert_eq!(written, vec![json!(["a", " 4,", "length"]); 2]);
}

#[test]
fn a_rerun_draws_only_what_a_kill_or_a_higher_n_left_missing() {
    let workspace = Workspace::example();
    fs::write(workspace.path("prompts.jsonl"), r#"{"id": "a", "prompt": "Once upon a time"}"#).unwrap();
    let run = |n| {
        let command =
            ["sample", "prompts.jsonl", "-o", "out.jsonl", "--max-tokens", "8", "-n", n, "--model", &MODEL];
        (workspace.throwback(&command).2, fs::read_to_string(workspace.path("out.jsonl")).unwrap())
    };
    let (_, whole) = run("3");
    fs::write(workspace.path("out.jsonl"), &whole[..whole.len() - 10]).unwrap();
    let (stderr, more) = run("4");
    assert!(stderr.contains("2 samples of 1 prompt"), "{stderr}");
    assert!(more.starts_with(&whole) && more.lines().count() == 4, "{more}");
}

#[test]
fn too_little_memory_is_refused_with_the_figures() {
    let workspace = Workspace::example();
    fs::write(workspace.path("prompts.jsonl"), r#"{"id": "a", "prompt": "x"}"#).unwrap();
    let command = ["sample", "prompts.jsonl", "-o", "out.jsonl", "--memory", "100MiB", "--model", &MODEL];
    workspace.assert_refused(&command, "and the limit is 100; raise `--memory`");
}

#[test]
fn eval_samples_judges_and_resumes() {
    let workspace = Workspace::mined();
    let command = ["eval", "tasks.jsonl", "-o", "run", "-n", "3", "--max-tokens", "80", "--model", &MODEL];
    let (code, report, stderr) = workspace.throwback(&command);
    assert!(code == 0 && report.contains("2 tasks, 6 samples"), "{report}{stderr}");
    let verdicts = workspace.records("run/verdicts.jsonl");
    assert!(verdicts.len() == 6 && verdicts.iter().all(|verdict| verdict["outcome"] != "harness_error"));
    assert_eq!(workspace.throwback(&command).1, report);
    assert_eq!(workspace.records("run/verdicts.jsonl"), verdicts);
}

#[test]
fn a_context_of_131k_tokens_is_not_allocated() {
    let workspace = Workspace::example();
    let (mut model, key) = (fs::read(&*MODEL).unwrap(), b"llama.context_length");
    // The key is followed by four bytes of type, and then the number.
    let number = model.windows(key.len()).position(|bytes| bytes == key).unwrap() + key.len() + 4;
    model[number..number + 4].copy_from_slice(&131_072u32.to_le_bytes());
    fs::write(workspace.path("long.gguf"), model).unwrap();
    let lines = [json!({"id": "a", "prompt": "x"}), json!({"id": "b", "prompt": "1".repeat(20_000)})];
    fs::write(workspace.path("prompts.jsonl"), format!("{}\n{}", lines[0], lines[1])).unwrap();
    let command = ["sample", "prompts.jsonl", "-o", "out.jsonl", "--max-tokens", "1", "--model", "long.gguf"];
    let (_, _, stderr) = workspace.throwback(&command);
    assert!(stderr.contains("the KV pool holds 16368; give a larger `--memory`"), "{stderr}");
    assert_eq!(workspace.records("out.jsonl").len(), 10);
}

#[test]
fn insertion_always_adds_a_throw_and_gives_the_same_bytes_however_it_is_computed() {
    let workspace = Workspace::mined();
    let samples = |run: &str, flags: &[&str]| {
        let command = ["eval", "tasks.jsonl", "-o", run, "-n", "4", "--decode", "insert", "--model", &MODEL];
        let (code, _, stderr) = workspace.throwback(&[&command, flags].concat());
        assert_eq!(code, 0, "{stderr}");
        let mut samples = workspace.records(&format!("{run}/samples.jsonl"));
        samples.sort_by_key(|sample| (sample["id"].to_string(), sample["sample"].as_u64()));
        samples
    };
    let merged = samples("merged", &[]);
    let whole: Vec<_> = merged.iter().filter(|sample| sample["finish_reason"] == "stop").collect();
    assert!(whole.len() >= 6, "{merged:?}");
    for text in whole.iter().map(|sample| sample["text"].as_str().unwrap()) {
        assert!(text.contains("throw new Illegal") && text.contains("= amount;"), "{text}");
    }
    if Kernels::available() != [Kernels::Portable] {
        assert_eq!(samples("apart", &["--no-merge", "--threads", "1"]), merged);
    }
}

#[test]
fn the_doctor_names_each_problem_with_its_cure() {
    let workspace = Workspace::example();
    let (code, report, _) = workspace.throwback(&["doctor", "--model", &MODEL]);
    assert_eq!((code, report.lines().count()), (0, 6), "{report}");

    fs::create_dir(workspace.path("bundle")).unwrap();
    fs::write(workspace.path("bundle/a.jar"), "abd").unwrap();
    let sums = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  a.jar\r\n";
    fs::write(workspace.path("bundle/SHA256SUMS"), sums).unwrap();
    let (code, report, _) =
        workspace.throwback(&["doctor", "--java-home", ".", "--bundle", "bundle", "--model", "no/model"]);
    for problem in ["Install JDK 8", "a.jar is damaged", "run `throwback pull --model no/model`"] {
        assert!(code == 1 && report.contains(problem), "{report}");
    }
    workspace.assert_refused(&["bundle", "my bank", "-o", "my bank", "--model", &MODEL], "has other files");
}

#[test]
fn a_study_runs_from_its_file_wherever_that_is_and_flags_override_it() {
    let workspace = Workspace::mined();
    fs::create_dir(workspace.path("studies")).unwrap();
    fs::write(workspace.path("studies/short.jinja"), "Add a check to: {{ method }}").unwrap();
    let study = format!(
        "tasks = '../tasks.jsonl'\noutput = 'run'\nmodels = ['{}']\nprompts = ['short.jinja']\nn = 9\nmax-tokens = 4",
        *MODEL
    );
    fs::write(workspace.path("studies/one.toml"), study).unwrap();
    let (code, report, stderr) = workspace.throwback(&["eval", "-n", "2", "studies/one.toml"]);
    assert!(code == 0 && report.contains("/short.jinja/free: 2 tasks, 4 samples"), "{report}{stderr}");
    assert!(
        workspace
            .records("studies/run/samples.jsonl")
            .iter()
            .all(|sample| sample["tokens"].as_u64() <= Some(4))
    );
}

#[test]
fn a_batch_in_openais_format_gets_a_response_or_an_error_for_each_line() {
    let line = |id: &str, body: Value| {
        json!({"custom_id": id, "method": "POST", "url": "/v1/completions", "body": body}).to_string()
    };
    let lines = [
        line(
            "raw",
            json!({"model": "any", "prompt": "1, 2, 3,", "max_tokens": 3, "temperature": 0, "logprobs": 1}),
        ),
        line("odd", json!({"prompt": "x", "presence_penalty": 1})),
        line(
            "chat",
            json!({"messages": [{"role": "user", "content": "Hello"}], "n": 2, "max_completion_tokens": 2}),
        ),
    ];
    let (code, _, responses, _) = sample(&lines.each_ref().map(String::as_str), &[]);
    let [raw, odd, chat] = &responses[..] else { panic!("{responses:?}") };
    let (raw, chat) = (&raw["response"]["body"]["choices"][0], &chat["response"]["body"]);
    assert_eq!((code, &raw["text"], &raw["logprobs"]["tokens"]), (1, &json!(" 4,"), &json!([" ", "4", ","])));
    assert!(
        raw["logprobs"]["token_logprobs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| (-1.5..0.0).contains(&it.as_f64().unwrap()))
    );
    assert!(odd["error"]["message"].as_str().unwrap().contains("presence_penalty"));
    assert_eq!(
        (&chat["choices"][1]["message"]["role"], &chat["usage"]["completion_tokens"]),
        (&json!("assistant"), &json!(4))
    );
}
