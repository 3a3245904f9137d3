//! `throwback bench` on random weights, which need no download.

use std::fs;

use crate::fixture::*;

const BENCH: [&str; 5] = ["bench", "--model", "random:tiny-qwen2", "--replay", "trees.jsonl"];
const TREE: &str = r#"{"prompt": [5, 6, 7], "samples": [[0, 1, 2], [0, 1, 3, 999], []]}"#;

#[test]
fn a_replay_writes_the_recorded_tokens_and_says_that_it_is_one() {
    let workspace = Workspace::example();
    fs::write(workspace.path("trees.jsonl"), format!("\u{feff}{TREE}\r\n\r\n{TREE}\r\n")).unwrap();
    let (code, stdout, stderr) = workspace.throwback(&BENCH);
    assert_eq!(code, 0, "{stderr}");
    for part in [
        "decode of 1 ",
        "Replay of recorded answers: 6 samples of 2 prompts",
        "output: 20 tokens",
        " 4 saved by merging",
    ] {
        assert!(stdout.contains(part), "{stdout}");
    }
}

#[test]
fn bad_trees_shapes_and_devices_are_refused_with_the_cure() {
    let workspace = Workspace::example();
    fs::write(workspace.path("trees.jsonl"), [TREE, &TREE.replace("999", "1000")].join("\n")).unwrap();
    workspace.assert_refused(&BENCH, "trees.jsonl:2: token 1000 is beyond the model's 1000");
    workspace.assert_refused(&["bench", "--model", "random:tiny-qwen2:Q3"], "Q8_0, Q4_K_M, F16");
    workspace.assert_refused(&["bench", "--parity", "--device", "cuda:98,99"], "--device cpu");
    workspace.assert_refused(
        &["bench", "--parity", "--device", "cpu", "--kernels", "cuda"],
        "use one of portable",
    );
    workspace.assert_refused(
        &["tokenize", "trees.jsonl", "--model", "random:tiny-qwen2"],
        "only `bench` can use it",
    );
}

#[test]
fn the_default_device_passes_parity() {
    let (code, stdout, stderr) = Workspace::example().throwback(&["bench", "--parity"]);
    assert_eq!((code, stdout.matches(" passes: ").count()), (0, 9), "{stdout}{stderr}");
}
