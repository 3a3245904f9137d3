//! A real model from the hub, against the numbers that `smollm2_golden.py` took from `transformers`.

use throwback_models::{Kernels, Token};

use crate::{last_logits, load, open};

#[derive(serde::Deserialize)]
struct Golden {
    message: String,
    tokens: Vec<Token>,
    likeliest: Vec<(usize, f32)>,
}

#[test]
fn tokens_and_probabilities_are_those_of_transformers() {
    let golden: Golden = serde_json::from_str(include_str!("smollm2_golden.json")).unwrap();
    let file = || open("smollm2-135m").unwrap();
    assert_eq!(file().tokenizer().unwrap().encode_chat(&[("user", &golden.message)]).unwrap(), golden.tokens);
    for kernels in Kernels::available() {
        let logits = last_logits(&mut load(file(), kernels, 2), &golden.tokens, 50);
        let total: f32 = logits.iter().map(|logit| logit.exp()).sum();
        for &(token, expected) in &golden.likeliest {
            let found = logits[token].exp() / total;
            // What rounding to eight bits can do to a model this small.
            assert!(
                (found - expected).abs() < 0.01 + 0.2 * expected,
                "{kernels:?} gives token {token} {found}, not {expected}"
            );
        }
    }
}
