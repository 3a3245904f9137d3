//! What a caller asks for, and what it gets back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throwback_models::Token;

use crate::Constraint;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

impl Message {
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Prompt {
    /// Rendered by the model's own chat template.
    #[serde(rename = "messages")]
    Chat(Vec<Message>),
    /// Continued as it stands.
    #[serde(rename = "prompt")]
    Raw(String),
}

/// How a token is drawn. As in llama.cpp, the three cuts apply in this order, before the temperature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampling {
    /// 0 keeps every token.
    pub top_k: usize,
    pub top_p: f64,
    pub min_p: f64,
    /// 0 always takes the likeliest token.
    pub temperature: f64,
    pub seed: u64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { top_k: 40, top_p: 0.95, min_p: 0.05, temperature: 0.8, seed: 0 }
    }
}

/// One prompt and the samples wanted of it.
///
/// A sample depends only on the model, the prompt, the settings, `id`, `round` and its own index,
/// so any subset of `samples` can be drawn again later with the same result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    pub id: String,
    pub prompt: Prompt,
    /// The indices to draw.
    pub samples: Vec<u32>,
    pub round: u32,
    pub sampling: Sampling,
    pub max_tokens: usize,
    /// A sample ends before the first of these that it contains.
    pub stop: Vec<String>,
    pub constraint: Option<Arc<dyn Constraint>>,
    /// Whether to fill [`Sample::logprobs`]. A constrained sample has none.
    pub logprobs: bool,
    /// In a replay, the tokens that each sample takes in place of its draws.
    pub(crate) recorded: Vec<Vec<Token>>,
}

impl Request {
    /// Samples `0..n` with the default settings.
    pub fn new(id: impl Into<String>, prompt: Prompt, n: u32) -> Self {
        Self {
            id: id.into(),
            prompt,
            samples: (0..n).collect(),
            round: 0,
            sampling: Sampling::default(),
            max_tokens: 512,
            stop: Vec::new(),
            constraint: None,
            logprobs: false,
            recorded: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FinishReason {
    /// The model ended its answer, or wrote a stop string.
    Stop,
    /// The answer reached `max_tokens` or the end of the context.
    Length,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    pub id: String,
    pub index: u32,
    pub text: String,
    pub finish_reason: FinishReason,
    /// Tokens drawn, counting the one that ended the answer. Under a constraint: those up to the last that was drawn.
    pub tokens: usize,
    pub prompt_tokens: usize,
    /// One for each token drawn, if they were asked for.
    pub logprobs: Vec<Logprob>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Logprob {
    /// Its `bytes` as far as they are whole characters. The token that ends an answer has none.
    pub token: String,
    pub bytes: Vec<u8>,
    /// Natural, and the model's own: before the cuts and the temperature.
    pub logprob: f32,
}

/// Logits that are not numbers are an error, so no value here is a NaN.
impl Eq for Logprob {}

impl Sample {
    pub fn new(id: String, index: u32, text: String, finish_reason: FinishReason, tokens: usize) -> Self {
        Self { id, index, text, finish_reason, tokens, prompt_tokens: 0, logprobs: Vec::new() }
    }
}
