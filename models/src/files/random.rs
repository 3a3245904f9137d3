//! Models with random weights and no tokenizer, in the shapes of real ones. llama.cpp loads all but the tiny ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::Value;
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use rayon::prelude::*;

use super::{RawMatrix, cache};
use crate::{Error, Result};

pub const PREFIX: &str = "random:";
pub const TYPES: [&str; 3] = ["Q8_0", "Q4_K_M", "F16"];
/// Part of the cache key. Raise it when the output changes.
const VERSION: u32 = 1;
/// Rows and layers repeat after this many, since quantizing billions of weights would take minutes. Both are prime,
/// so that no kernel's tile lines up with them.
const DISTINCT_ROWS: usize = 1021;
const DISTINCT_LAYERS: usize = 3;

/// The name, the family, whether the output is tied to the embedding, and then the layers, hidden size,
/// feed-forward size, heads, KV heads, head size and vocabulary.
const SHAPES: [(&str, &str, bool, [usize; 7]); 8] = [
    ("qwen2.5-coder-7b", "qwen2", false, [28, 3584, 18944, 28, 4, 128, 152_064]),
    ("qwen2.5-coder-32b", "qwen2", false, [64, 5120, 27648, 40, 8, 128, 152_064]),
    ("llama3.1-8b", "llama", false, [32, 4096, 14336, 32, 8, 128, 128_256]),
    ("phi4-14b", "phi3", false, [40, 5120, 17920, 40, 10, 128, 100_352]),
    ("smollm2-135m", "llama", true, [30, 576, 1536, 9, 3, 64, 49152]),
    ("tiny-llama", "llama", true, [3, 256, 512, 6, 2, 64, 1000]),
    ("tiny-qwen2", "qwen2", false, [3, 256, 320, 7, 1, 128, 1000]),
    ("tiny-phi3", "phi3", false, [3, 256, 256, 4, 1, 128, 1000]),
];

pub fn tiny_shapes() -> impl Iterator<Item = &'static str> {
    SHAPES.into_iter().map(|(name, ..)| name).filter(|name| name.starts_with("tiny"))
}

/// `name` is `random:SHAPE` or `random:SHAPE:TYPE`.
pub fn cached(name: &str) -> Result<PathBuf> {
    let rest = &name[PREFIX.len()..];
    let (shape, kind) = rest.split_once(':').unwrap_or((rest, TYPES[0]));
    let names = SHAPES.map(|(name, ..)| name);
    if !names.contains(&shape) || !TYPES.contains(&kind) {
        let problem =
            format!("give one of the shapes {} and the types {}", names.join(", "), TYPES.join(", "));
        return Err(Error::Unavailable { name: name.into(), problem });
    }
    let path = cache::path(&format!("random-{shape}-{kind}-{VERSION}"))?;
    if !path.exists() {
        write(&path, shape, kind)?;
    }
    Ok(path)
}

pub fn write(path: &Path, shape: &str, kind: &str) -> Result<()> {
    let (_, family, is_tied, sizes) =
        SHAPES.into_iter().find(|(name, ..)| *name == shape).expect("a known shape");
    let [layers, hidden, feed_forward, heads, kv_heads, head_dim, vocabulary] = sizes;
    let (queries, keys) = (heads * head_dim, kv_heads * head_dim);

    let mut in_layer = vec![("attn_norm.weight", 1, hidden), ("ffn_norm.weight", 1, hidden)];
    in_layer.extend([("attn_output.weight", hidden, queries), ("ffn_down.weight", hidden, feed_forward)]);
    if family == "phi3" {
        in_layer.extend([
            ("attn_qkv.weight", queries + 2 * keys, hidden),
            ("ffn_up.weight", 2 * feed_forward, hidden),
        ]);
    } else {
        in_layer.extend([
            ("attn_q.weight", queries, hidden),
            ("attn_k.weight", keys, hidden),
            ("attn_v.weight", keys, hidden),
        ]);
        in_layer.extend([("ffn_gate.weight", feed_forward, hidden), ("ffn_up.weight", feed_forward, hidden)]);
    }
    if family == "qwen2" {
        in_layer.extend([("attn_q.bias", 1, queries), ("attn_k.bias", 1, keys), ("attn_v.bias", 1, keys)]);
    }
    let mut outside = vec![("token_embd.weight", vocabulary, hidden), ("output_norm.weight", 1, hidden)];
    outside.extend((!is_tied).then_some(("output.weight", vocabulary, hidden)));

    // Each tensor's name, and what it is made from.
    let mut recipes: Vec<_> = outside.into_iter().map(|sized| (sized.0.to_owned(), (0, sized))).collect();
    for layer in 0..layers {
        recipes.extend(
            in_layer
                .iter()
                .map(|&sized| (format!("blk.{layer}.{}", sized.0), (layer % DISTINCT_LAYERS, sized))),
        );
    }
    let distinct: BTreeMap<_, _> = recipes.iter().map(|&(_, recipe)| recipe).zip(0..).collect();
    let tensors = distinct.into_par_iter().map(|(recipe @ (_, (name, rows, columns)), seed)| {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let tensor = match rows {
            1 => QTensor::quantize(&Tensor::new(vector(rng, columns), &Device::Cpu)?, GgmlDType::F32),
            _ => matrix(rng, dtype(kind, name, columns), rows, columns)?.to_qtensor(&Device::Cpu),
        };
        Ok((recipe, tensor?))
    });
    let tensors = tensors.collect::<Result<BTreeMap<_, _>>>()?;
    cache::write(
        path,
        &metadata(family, sizes),
        recipes.iter().map(|(name, recipe)| (name.as_str(), &tensors[recipe])),
    )
}

fn dtype(kind: &str, name: &str, columns: usize) -> GgmlDType {
    match (kind, name) {
        ("F16", _) => GgmlDType::F16,
        _ if kind == "Q8_0" || !columns.is_multiple_of(GgmlDType::Q4K.block_size()) => GgmlDType::Q8_0,
        (_, "attn_v.weight" | "ffn_down.weight" | "output.weight") => GgmlDType::Q6K,
        _ => GgmlDType::Q4K,
    }
}

fn metadata(
    family: &str,
    [layers, hidden, feed_forward, heads, kv_heads, head_dim, vocabulary]: [usize; 7],
) -> Vec<(String, Value)> {
    let counts = [
        ("block_count", layers),
        ("context_length", 32_768),
        ("embedding_length", hidden),
        ("feed_forward_length", feed_forward),
        ("attention.head_count", heads),
        ("attention.head_count_kv", kv_heads),
        ("attention.key_length", head_dim),
        ("attention.value_length", head_dim),
        ("vocab_size", vocabulary),
    ];
    let numbers = [("attention.layer_norm_rms_epsilon", 1e-5), ("rope.freq_base", 1e6)];
    let texts = [("general.architecture", family), ("tokenizer.ggml.model", "none")];
    (counts.into_iter().map(|(key, count)| (format!("{family}.{key}"), Value::U32(count as u32))))
        .chain(numbers.map(|(key, number)| (format!("{family}.{key}"), Value::F32(number))))
        .chain(texts.map(|(key, text)| (key.into(), Value::String(text.into()))))
        .collect()
}

/// Of either sign, with a mean square of 1.
pub fn vector(rng: &mut fastrand::Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| (rng.f32() - 0.5) * 12f32.sqrt()).collect()
}

/// A product with it keeps the size of its input.
pub fn matrix(rng: &mut fastrand::Rng, dtype: GgmlDType, rows: usize, columns: usize) -> Result<RawMatrix> {
    let distinct = rows.min(DISTINCT_ROWS);
    let values = Tensor::from_vec(vector(rng, distinct * columns), (distinct, columns), &Device::Cpu)?;
    let quantized = QTensor::quantize(&(values / (columns as f64).sqrt())?, dtype)?;
    let mut bytes = quantized.data()?.repeat(rows.div_ceil(distinct));
    bytes.truncate(rows * columns / dtype.block_size() * dtype.type_size());
    Ok(RawMatrix { dtype, rows, columns, bytes })
}
