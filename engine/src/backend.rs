//! The interface between a source of samples and those who use them.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::{Error, Metrics, Request, Sample};

pub trait Backend {
    fn model(&self) -> ModelInfo;

    /// Draws the samples of all `requests`, pulling each only when there is room for it, and reports every
    /// sample as it finishes, in no fixed order. `on_event` can break to abandon the rest.
    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error>;

    /// Says that later prompts will go on from earlier ones and their answers. A back end that can keep those gives
    /// the number of tokens that it has room for.
    fn expect_follow_ups(&mut self) -> Option<usize> {
        None
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    Sample(Sample),
    /// This request yields no samples; the others go on.
    Refused {
        id: String,
        reason: String,
    },
}

/// What a run records of the model that it sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// Short and free of paths, such as `SmolLM2-360M-Instruct`.
    pub name: String,
    /// Of the weights, tokenizer and chat template.
    pub hash: String,
    /// The device and the kernels that run on it, such as `cpu (avx2)`.
    pub device: String,
}
