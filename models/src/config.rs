//! The shape of a model, and the little by which the families differ.

use crate::files::Gguf;
use crate::rope::Pairing;
use crate::{PAGE_TOKENS, Result};

#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub layers: usize,
    pub hidden: usize,
    pub feed_forward: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    /// Rows of the embedding, which may exceed the tokenizer's vocabulary.
    pub vocabulary: usize,
    pub context: usize,
    pub norm_epsilon: f32,
    pub rope_base: f32,
    pub rope_pairing: Pairing,
}

impl Config {
    pub fn read(gguf: &Gguf) -> Result<Self> {
        let family = gguf.required("general.architecture", Gguf::text)?;
        let rope_pairing = match family {
            "llama" => Pairing::Adjacent,
            "qwen2" | "phi3" => Pairing::Halves,
            _ => {
                return Err(gguf.error(format!(
                    "the architecture `{family}` is not supported; use a llama, qwen2 or phi3 (Phi-4) model"
                )));
            }
        };
        let key = |name: &str| format!("{family}.{name}");
        let positive = |name: &str| gguf.count(&key(name)).filter(|&count| count > 0);
        let required = |name: &str| gguf.required(&key(name), |_, _| positive(name));

        let (hidden, heads) = (required("embedding_length")?, required("attention.head_count")?);
        let context = required("context_length")?;
        let config = Self {
            layers: required("block_count")?,
            hidden,
            feed_forward: required("feed_forward_length")?,
            heads,
            kv_heads: positive("attention.head_count_kv").unwrap_or(heads),
            head_dim: positive("attention.key_length").unwrap_or(hidden / heads),
            vocabulary: gguf.tensor_rows("token_embd.weight")?,
            // Up to its width, a sliding window is full attention.
            context: positive("attention.sliding_window").map_or(context, |window| window.min(context)),
            norm_epsilon: gguf.required(&key("attention.layer_norm_rms_epsilon"), Gguf::number)?,
            rope_base: gguf.number(&key("rope.freq_base")).unwrap_or(10_000.0),
            rope_pairing,
        };

        let unsupported = [
            (positive("expert_count").is_some(), "a mixture of experts"),
            (positive("rope.dimension_count").is_some_and(|dims| dims != config.head_dim), "partial RoPE"),
            (gguf.text(&key("rope.scaling.type")).is_some_and(|kind| kind != "none"), "linear or YaRN RoPE"),
            (gguf.has_tensor("rope_factors_long.weight"), "LongRoPE"),
            (!heads.is_multiple_of(config.kv_heads), "uneven groups of heads"),
            (config.head_dim == 0 || !config.head_dim.is_multiple_of(2), "an odd head size"),
        ];
        match unsupported.into_iter().find(|&(used, _)| used) {
            Some((_, what)) => {
                Err(gguf.error(format!("the model uses {what}, which is not supported; use another")))
            }
            None => Ok(config),
        }
    }

    pub fn query_width(&self) -> usize {
        self.heads * self.head_dim
    }

    pub fn kv_width(&self) -> usize {
        self.kv_heads * self.head_dim
    }

    /// Of one layer's keys and values in one page.
    pub fn layer_page_bytes(&self) -> usize {
        2 * self.kv_width() * PAGE_TOKENS * size_of::<half::f16>()
    }

    /// The activations and logits that one row of a batch can need.
    pub fn row_bytes(&self) -> usize {
        (8 * self.hidden + 3 * self.feed_forward + self.vocabulary) * size_of::<f32>()
    }

    pub fn attention_scale(&self) -> f32 {
        1.0 / (self.head_dim as f32).sqrt()
    }
}
