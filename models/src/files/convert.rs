//! Quantizes a folder of safetensors to a Q8_0 GGUF file in the cache, so that there is one way to load.

use std::f32::consts::TAU;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::Value;
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Progress, cache, files_ending, read_json, read_text};
use crate::{Error, Result, rope, text};

/// Part of the cache key. Raise it when the output changes.
const CONVERTER_VERSION: u32 = 1;

/// All that is read beside the weights.
const SETTINGS_FILES: [&str; 5] = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
];

const TENSOR_NAMES: [(&str, &str); 14] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.qkv_proj", "attn_qkv"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.gate_up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
struct HubConfig {
    model_type: String,
    num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    sliding_window: Option<u32>,
    use_sliding_window: Option<bool>,
    rms_norm_eps: f32,
    #[serde(default)]
    tie_word_embeddings: bool,
}

impl HubConfig {
    fn head_dim(&self) -> u32 {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1))
    }
}

pub(super) fn cached(folder: &Path, progress: &Progress) -> Result<PathBuf> {
    let path = cache::path(&cache_key(folder)?)?;
    if !path.exists() {
        let (metadata, tensors) = convert(folder, progress)?;
        cache::write(&path, &metadata, tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)))?;
    }
    Ok(path)
}

/// Reading the weights to hash them would cost as much as loading, so their size and time stand in.
fn cache_key(folder: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&CONVERTER_VERSION.to_le_bytes());
    let settings = SETTINGS_FILES.iter().map(|name| folder.join(name)).filter(|path| path.exists());
    for path in settings.chain(files_ending(folder, "safetensors")?) {
        let identity = (path.canonicalize())
            .and_then(|real| real.metadata().and_then(|about| Ok((real, about.len(), about.modified()?))))
            .map_err(|error| Error::file(&path, error))?;
        hasher.update(format!("{identity:?}").as_bytes());
    }
    Ok(hasher.finalize().to_hex()[..32].to_owned())
}

type Named<T> = Vec<(String, T)>;

fn convert(folder: &Path, progress: &Progress) -> Result<(Named<Value>, Named<QTensor>)> {
    let config_path = folder.join("config.json");
    let fail = |problem: String| Error::file(&config_path, problem);
    let json: Json = read_json(&config_path)?;
    let family = json["model_type"].as_str().unwrap_or_default();
    if !["llama", "qwen2", "phi3"].contains(&family) {
        return Err(fail(format!(
            "the architecture `{family}` is not supported; use a llama, qwen2 or phi3 (Phi-4) model"
        )));
    }
    if !json["quantization_config"].is_null() {
        return Err(fail(
            "the weights are already quantized; use the plain safetensors, or a GGUF file".into(),
        ));
    }
    let config =
        HubConfig::deserialize(&json).map_err(|error| fail(format!("{error}; download it again")))?;
    let (rope_base, slowdowns) = read_rope(&json, config.head_dim() as usize).map_err(fail)?;

    let mut metadata = shape_metadata(&config, rope_base);
    metadata.extend(text_metadata(folder, &json)?);
    let mut tensors = quantize(folder, &config, progress).map_err(|error| match error {
        Error::Compute(cause) => {
            Error::file(folder, format!("the safetensors are damaged ({cause}); download them again"))
        }
        other => other,
    })?;
    if let Some(slowdowns) = slowdowns {
        let tensor = QTensor::quantize(&Tensor::new(slowdowns, &Device::Cpu)?, GgmlDType::F32)?;
        tensors.push(("rope_freqs.weight".into(), tensor));
    }
    Ok((metadata, tensors))
}

/// The base, and Llama 3.1's divisor for each frequency.
fn read_rope(config: &Json, head_dim: usize) -> Result<(f32, Option<Vec<f32>>), String> {
    // Each release of `transformers` writes these settings in one of three places.
    let places = [&config["rope_parameters"], &config["rope_scaling"], config];
    let setting = |key: &str| places.iter().map(|place| &place[key]).find(|value| !value.is_null());
    let number = |key: &str| setting(key).and_then(Json::as_f64).map(|number| number as f32);
    let required =
        |key: &str| number(key).ok_or(format!("the RoPE setting `{key}` is missing; download it again"));

    if number("partial_rotary_factor").is_some_and(|factor| factor != 1.0) {
        return Err("the model uses partial RoPE, which is not supported; use another".into());
    }
    let base = number("rope_theta").unwrap_or(10_000.0);
    match setting("rope_type").or(setting("type")).and_then(Json::as_str).unwrap_or("default") {
        "default" => Ok((base, None)),
        "llama3" => {
            let (factor, low, high) =
                (required("factor")?, required("low_freq_factor")?, required("high_freq_factor")?);
            let trained_len = required("original_max_position_embeddings")?;
            let slowdown = |frequency: f32| {
                let unscaled_share = ((trained_len * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
                1.0 / (unscaled_share + (1.0 - unscaled_share) / factor)
            };
            Ok((base, Some(rope::frequencies(base, head_dim).into_iter().map(slowdown).collect())))
        }
        kind => Err(format!("the model uses `{kind}` RoPE scaling, which is not supported; use another")),
    }
}

fn shape_metadata(config: &HubConfig, rope_base: f32) -> Named<Value> {
    let window = config.sliding_window.filter(|_| config.use_sliding_window != Some(false));
    let shape = [
        ("block_count", Value::U32(config.num_hidden_layers)),
        ("context_length", Value::U32(config.max_position_embeddings)),
        ("embedding_length", Value::U32(config.hidden_size)),
        ("feed_forward_length", Value::U32(config.intermediate_size)),
        ("attention.head_count", Value::U32(config.num_attention_heads)),
        (
            "attention.head_count_kv",
            Value::U32(config.num_key_value_heads.unwrap_or(config.num_attention_heads)),
        ),
        ("attention.key_length", Value::U32(config.head_dim())),
        ("attention.sliding_window", Value::U32(window.unwrap_or(0))),
        ("attention.layer_norm_rms_epsilon", Value::F32(config.rms_norm_eps)),
        ("rope.freq_base", Value::F32(rope_base)),
    ];
    let family = &config.model_type;
    let shape = shape.into_iter().map(|(key, value)| (format!("{family}.{key}"), value));
    [("general.architecture".into(), Value::String(family.clone()))].into_iter().chain(shape).collect()
}

fn text_metadata(folder: &Path, config: &Json) -> Result<Named<Value>> {
    let if_present = |name: &str| Some(folder.join(name)).filter(|path| path.exists());
    let settings: Json = read_json(&folder.join("tokenizer_config.json"))?;
    let generation: Json =
        if_present("generation_config.json").map_or(Ok(Json::Null), |path| read_json(&path))?;
    let template = if_present("chat_template.jinja").map(|path| read_text(&path)).transpose()?;

    let end_tokens = [&config["eos_token_id"], &generation["eos_token_id"]]
        .into_iter()
        .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice))
        .filter_map(|id| Some(Value::U32(id.as_u64()?.try_into().ok()?)));
    let spelling =
        |key: &str| settings[key].as_str().or(settings[key]["content"].as_str()).map(str::to_owned);
    let texts = [
        (text::TOKENIZER_JSON_KEY, Some(read_text(&folder.join("tokenizer.json"))?)),
        (text::TEMPLATE_KEY, template.or_else(|| spelling("chat_template"))),
        (text::BOS_SPELLING_KEY, spelling("bos_token")),
        (text::EOS_SPELLING_KEY, spelling("eos_token")),
    ];
    let texts = texts.into_iter().filter_map(|(key, text)| Some((key.to_owned(), Value::String(text?))));
    Ok(texts.chain([(text::END_TOKENS_KEY.to_owned(), Value::Array(end_tokens.collect()))]).collect())
}

fn quantize(folder: &Path, config: &HubConfig, progress: &Progress) -> Result<Named<QTensor>> {
    // SAFETY: the maps are only read, and only within this function.
    let files = unsafe { MmapedSafetensors::multi(&files_ending(folder, "safetensors")?) }?;
    let mut sizes: Vec<_> =
        files.tensors().into_iter().map(|(name, view)| (name, view.data().len() as u64)).collect();
    sizes.retain(|(name, _)| {
        !(name.ends_with("rotary_emb.inv_freq") || config.tie_word_embeddings && name == "lm_head.weight")
    });
    sizes.sort();
    let (mut done, total) = (0, sizes.iter().map(|(_, size)| size).sum());

    let mut tensors = Vec::new();
    for (hub_name, size) in sizes {
        let name = gguf_name(&hub_name).ok_or_else(|| {
            Error::file(
                folder,
                format!(
                    "the tensor {hub_name} belongs to a variant that is not supported; use another model"
                ),
            )
        })?;
        let mut tensor = files.load(&hub_name, &Device::Cpu)?.to_dtype(DType::F32)?;
        if config.model_type == "llama" && (name.contains(".attn_q.") || name.contains(".attn_k.")) {
            // GGUF orders each Llama head so that the two numbers of a rotated pair are adjacent.
            let (shape, head_dim) = (tensor.shape().clone(), config.head_dim() as usize);
            let heads = tensor.dim(0)? / head_dim.max(1);
            tensor = tensor.reshape((heads, 2, head_dim / 2, ()))?.transpose(1, 2)?.reshape(shape)?;
        }
        let fits_blocks =
            matches!(tensor.dims(), [_, columns] if columns.is_multiple_of(GgmlDType::Q8_0.block_size()));
        tensors.push((
            name,
            QTensor::quantize(&tensor, if fits_blocks { GgmlDType::Q8_0 } else { GgmlDType::F32 })?,
        ));
        done += size;
        progress("quantizing to Q8_0", done, total);
    }
    Ok(tensors)
}

fn gguf_name(hub_name: &str) -> Option<String> {
    let (module, parameter) = hub_name.rsplit_once('.')?;
    let in_layer = module.strip_prefix("model.layers.").and_then(|rest| rest.split_once('.'));
    let (prefix, module) =
        in_layer.map_or((String::new(), module), |(layer, module)| (format!("blk.{layer}."), module));
    let (_, name) = TENSOR_NAMES.iter().find(|(known, _)| *known == module)?;
    Some(format!("{prefix}{name}.{parameter}"))
}
