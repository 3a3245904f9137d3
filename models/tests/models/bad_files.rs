use throwback_models::{Device, Model, ModelFile, Result};

use crate::open;
use crate::tiny::Tiny;

fn problem(file: Result<ModelFile>) -> String {
    let loaded = file.and_then(|file| file.tokenizer().and_then(|_| Model::load(file, Device::Cpu, None, 1)));
    loaded.err().expect("the model is refused").to_string()
}

#[test]
fn a_file_cut_anywhere_is_named_as_truncated() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cut.gguf");
    Tiny::llama().write(&path);
    let whole = std::fs::read(&path).unwrap();
    for len in (4..8000).step_by(97).chain([whole.len() / 2, whole.len() - 40]) {
        std::fs::write(&path, &whole[..len]).unwrap();
        let problem = problem(open(&path));
        assert!(
            problem.contains("cut.gguf: ") && problem.contains("truncated") && problem.contains("again"),
            "{problem}"
        );
    }
}

#[test]
fn an_unknown_architecture_is_named_with_those_that_work() {
    let mut tiny = Tiny::llama();
    tiny.set_text("general.architecture", "mamba");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.json"), r#"{"model_type": "mamba"}"#).unwrap();
    std::fs::write(folder.path().join("model.safetensors"), "").unwrap();
    for problem in [problem(tiny.open()), problem(open(folder.path()))] {
        assert!(problem.contains("`mamba` is not supported; use a llama, qwen2"), "{problem}");
    }
}

#[test]
fn what_would_give_wrong_answers_is_refused() {
    type Change = fn(&mut Tiny);
    let cases: [(Change, &str); 5] = [
        (|tiny| tiny.set_text("llama.rope.scaling.type", "yarn"), "YaRN"),
        (|tiny| tiny.set_text("tokenizer.ggml.pre", "tekken"), "`tekken` is not supported"),
        (|tiny| tiny.set_text("tokenizer.ggml.model", "llama"), "not byte-level"),
        (|tiny| drop(tiny.tensors.pop()), "`blk.1.ffn_norm.weight` is missing"),
        (
            |tiny| tiny.tensors.push(("blk.0.attn_q_norm.weight".into(), Tiny::llama().tensors.remove(1).1)),
            "attn_q_norm",
        ),
    ];
    for (change, expected) in cases {
        let mut tiny = Tiny::llama();
        change(&mut tiny);
        let problem = problem(tiny.open());
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn what_is_no_model_gets_the_forms_that_are() {
    assert!(problem(open("Cargo.toml")).contains("not a GGUF file"));
    assert!(problem(open("src")).contains("no model is here"));
    assert!(problem(open("models/missing.gguf")).contains("no such file or folder; give a path, a hub id"));
}
