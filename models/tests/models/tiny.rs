//! Small GGUF models with random weights.

use std::collections::BTreeMap;
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use throwback_models::{ModelFile, Token};

pub const VOCABULARY: usize = 272;
pub const START: Token = 259;
pub const END: Token = 260;
const HIDDEN: usize = 256;
const LAYERS: usize = 2;

pub struct Tiny {
    pub metadata: BTreeMap<String, Value>,
    pub tensors: Vec<(String, QTensor)>,
}

impl Tiny {
    pub fn new(family: &str, dtype: GgmlDType, [heads, kv_heads, head_dim]: [usize; 3]) -> Self {
        let mut tiny = Self { metadata: BTreeMap::new(), tensors: Vec::new() };
        tiny.set_text("general.architecture", family);
        for (key, count) in [
            ("block_count", LAYERS),
            ("context_length", 512),
            ("embedding_length", HIDDEN),
            ("feed_forward_length", HIDDEN),
            ("attention.head_count", heads),
            ("attention.head_count_kv", kv_heads),
            ("attention.key_length", head_dim),
            ("attention.sliding_window", 0),
        ] {
            tiny.metadata.insert(format!("{family}.{key}"), Value::U32(count as u32));
        }
        tiny.metadata.insert(format!("{family}.attention.layer_norm_rms_epsilon"), Value::F32(1e-5));
        tiny.add_tokenizer();

        let (queries, keys) = (heads * head_dim, kv_heads * head_dim);
        let mut shapes = vec![
            ("token_embd.weight".to_owned(), vec![VOCABULARY, HIDDEN]),
            ("output_norm.weight".into(), vec![HIDDEN]),
        ];
        let matrices: &[_] = match family {
            "phi3" => &[("attn_qkv", queries + 2 * keys), ("ffn_up", 2 * HIDDEN)],
            _ => &[
                ("attn_q", queries),
                ("attn_k", keys),
                ("attn_v", keys),
                ("ffn_gate", HIDDEN),
                ("ffn_up", HIDDEN),
            ],
        };
        for layer in 0..LAYERS {
            let mut add = |name: &str, kind: &str, shape: &[usize]| {
                shapes.push((format!("blk.{layer}.{name}.{kind}"), shape.into()))
            };
            for &(name, rows) in matrices {
                add(name, "weight", &[rows, HIDDEN]);
                if family == "qwen2" && name.starts_with("attn") {
                    add(name, "bias", &[rows]);
                }
            }
            add("attn_output", "weight", &[HIDDEN, queries]);
            add("ffn_down", "weight", &[HIDDEN, HIDDEN]);
            add("attn_norm", "weight", &[HIDDEN]);
            add("ffn_norm", "weight", &[HIDDEN]);
        }
        let mut rng = fastrand::Rng::with_seed(7);
        for (name, shape) in shapes {
            let (dtype, size) = if shape.len() == 1 { (GgmlDType::F32, 3.0) } else { (dtype, 0.25) };
            let values = (0..shape.iter().product()).map(|_| (rng.f32() - 0.5) * size);
            let tensor = Tensor::from_iter(values, &Device::Cpu).unwrap().reshape(shape).unwrap();
            tiny.tensors.push((name, QTensor::quantize(&tensor, dtype).unwrap()));
        }
        tiny
    }

    pub fn llama() -> Self {
        Self::new("llama", GgmlDType::Q8_0, [4, 2, 64])
    }

    /// The 256 bytes as their own ids, three merged tokens, two special ones, and padding.
    fn add_tokenizer(&mut self) {
        let mut stand_ins = '\u{100}'..;
        let spell = |byte: u8| {
            if matches!(byte, 33..=126 | 161..=172 | 174..) { byte.into() } else { stand_ins.next().unwrap() }
        };
        let mut tokens: Vec<(String, i32)> = (0..=255).map(spell).map(|c: char| (c.into(), 1)).collect();
        tokens.extend(
            [("12", 1), ("ab", 1), ("abc", 1), ("<|start|>", 3), ("<|im_end|>", 3)]
                .map(|(text, kind)| (text.into(), kind)),
        );
        tokens.extend((tokens.len()..VOCABULARY).map(|id| (format!("[PAD{id}]"), 5)));
        let (texts, kinds) =
            tokens.into_iter().map(|(text, kind)| (Value::String(text), Value::I32(kind))).unzip();
        let merges = ["1 2", "a b"].map(|merge| Value::String(merge.into())).into();
        let lists = [("tokens", texts), ("token_type", kinds), ("merges", merges)];
        self.metadata.extend(lists.map(|(key, list)| (format!("tokenizer.ggml.{key}"), Value::Array(list))));
        self.metadata.insert("tokenizer.ggml.bos_token_id".into(), Value::U32(START));
        self.set_text("tokenizer.ggml.model", "gpt2");
        self.set_text("tokenizer.ggml.pre", "llama-bpe");
        self.set_text(
            "tokenizer.chat_template",
            "{{ bos_token }}{% for m in messages %}\n{{ m.content.strip() }}<|im_end|>{% endfor %}",
        );
    }

    /// Makes special tokens of the first of the padding, after [`END`].
    pub fn add_special_tokens(&mut self, spellings: &[&str]) {
        for (id, spelling) in (END as usize + 1..).zip(spellings) {
            self.list("tokens")[id] = Value::String(spelling.to_string());
            self.list("token_type")[id] = Value::I32(3);
        }
    }

    /// Their results become the tokens 256 and 257.
    pub fn set_merges(&mut self, merges: [&str; 2]) {
        for (index, merge) in merges.into_iter().enumerate() {
            self.list("merges")[index] = Value::String(merge.into());
            self.list("tokens")[256 + index] = Value::String(merge.replace(' ', ""));
        }
    }

    fn list(&mut self, key: &str) -> &mut [Value] {
        match self.metadata.get_mut(&format!("tokenizer.ggml.{key}")) {
            Some(Value::Array(list)) => list,
            _ => panic!("the tokenizer has no {key}"),
        }
    }

    pub fn scale(&mut self, name: &str, factor: f64) {
        let (_, tensor) = self.tensors.iter_mut().find(|(known, _)| known == name).unwrap();
        let scaled = (tensor.dequantize(&Device::Cpu).unwrap() * factor).unwrap();
        *tensor = QTensor::quantize(&scaled, tensor.dtype()).unwrap();
    }

    pub fn set_text(&mut self, key: &str, text: &str) {
        self.metadata.insert(key.into(), Value::String(text.into()));
    }

    pub fn write(&self, path: &Path) {
        let metadata: Vec<_> = self.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
        let tensors: Vec<_> = self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        let mut bytes = std::io::Cursor::new(Vec::new());
        gguf_file::write(&mut bytes, &metadata, &tensors).unwrap();
        std::fs::write(path, bytes.into_inner()).unwrap();
    }

    pub fn open(&self) -> throwback_models::Result<ModelFile> {
        let file = tempfile::NamedTempFile::new().unwrap();
        self.write(file.path());
        crate::open(file.path())
    }
}
