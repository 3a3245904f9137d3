//! Builds the byte-level BPE tokenizer that a GGUF file describes.

use std::collections::HashMap;

use tokenizers::decoders::DecoderWrapper;
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::normalizers::NFC;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::{AddedToken, PreTokenizerWrapper, SplitDelimiterBehavior, Tokenizer};

use super::TOKENIZER_JSON_KEY;
use crate::Result;
use crate::files::Gguf;

// The values of `tokenizer.ggml.token_type`.
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

const NOT_BYTE_LEVEL: &str =
    "the tokenizer is not byte-level BPE; use a Llama 3, Qwen 2, Phi-4 or SmolLM model";

/// The tokenizer, and whether a raw prompt starts with BOS.
pub(super) fn read(gguf: &Gguf) -> Result<(Tokenizer, bool)> {
    let damaged = |error| gguf.error(format!("the tokenizer is damaged ({error}); download the model again"));
    if let Some(json) = gguf.text(TOKENIZER_JSON_KEY) {
        let mut tokenizer: Tokenizer = json.parse().map_err(damaged)?;
        if !matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
            return Err(gguf.error(NOT_BYTE_LEVEL));
        }
        tokenizer.with_padding(None).with_truncation(None).map_err(damaged)?;
        let adds_bos = !tokenizer.encode_fast("", true).map_err(damaged)?.is_empty();
        return Ok((tokenizer, adds_bos));
    }

    match gguf.required("tokenizer.ggml.model", Gguf::text)? {
        "gpt2" => {}
        "none" => return Err(gguf.error("the model has no tokenizer, so only `bench` can use it")),
        _ => return Err(gguf.error(NOT_BYTE_LEVEL)),
    }
    let dialect = gguf.required("tokenizer.ggml.pre", Gguf::text)?;
    let pre_tokenizer = pre_tokenizer(dialect).ok_or_else(|| {
        gguf.error(format!(
            "the pre-tokenizer `{dialect}` is not supported; use the model's safetensors, which carry it"
        ))
    })?;
    let tokens = gguf.required("tokenizer.ggml.tokens", Gguf::texts)?;
    let kinds =
        gguf.required("tokenizer.ggml.token_type", Gguf::list)?.iter().map(|kind| kind.to_i32().unwrap_or(0));
    let used: Vec<_> = (0..).zip(tokens).zip(kinds).filter(|&(_, kind)| kind != UNUSED).collect();
    let merges = (gguf.required("tokenizer.ggml.merges", Gguf::texts)?.into_iter())
        .filter_map(|merge| merge.split_once(' ').map(|(left, right)| (left.to_owned(), right.to_owned())));

    let is_llama3 = matches!(dialect, "llama3" | "llama-v3" | "llama-bpe");
    let vocabulary: Vocab = used.iter().map(|&((id, token), _)| (token.to_owned(), id)).collect();
    let model = BPE::builder().vocab_and_merges(vocabulary, merges.collect()).ignore_merges(is_llama3);
    let mut tokenizer = Tokenizer::new(model.build().map_err(damaged)?);
    tokenizer.with_pre_tokenizer(Some(pre_tokenizer));
    tokenizer.with_normalizer((dialect == "qwen2").then_some(NFC)).map_err(damaged)?;
    let added = (used.iter().filter(|&&(_, kind)| kind == CONTROL || kind == USER_DEFINED))
        .map(|&((_, token), kind)| AddedToken::from(token, kind == CONTROL).normalized(false));
    tokenizer.add_tokens(added).map_err(damaged)?;
    Ok((tokenizer, gguf.count("tokenizer.ggml.add_bos_token").map_or(is_llama3, |flag| flag != 0)))
}

/// GGUF names the rule that splits text before merging, and does not hold it.
fn pre_tokenizer(dialect: &str) -> Option<PreTokenizerWrapper> {
    let bytes = |splits_as_gpt2| ByteLevel::new(false, false, splits_as_gpt2).into();
    let words = |max_digits: usize| {
        let pattern = format!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,{max_digits}}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        );
        Split::new(SplitPattern::Regex(pattern), SplitDelimiterBehavior::Isolated, false)
            .expect("a valid pattern")
            .into()
    };
    let steps = match dialect {
        "llama3" | "llama-v3" | "llama-bpe" | "dbrx" => vec![words(3), bytes(false)],
        "qwen2" => vec![words(1), bytes(false)],
        "smollm" => vec![Digits::new(true).into(), bytes(true)],
        "gpt-2" => vec![bytes(true)],
        _ => return None,
    };
    Some(Sequence::new(steps).into())
}

/// The bytes of each token by id, or nothing if an id reaches `limit`.
pub(super) fn token_bytes(tokenizer: &Tokenizer, limit: usize) -> Option<Vec<Box<[u8]>>> {
    // Byte-level BPE spells a visible Latin-1 byte as itself, and the others as U+0100 onward.
    let (visible, invisible): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    let byte_of: HashMap<char, u8> = visible
        .into_iter()
        .map(|byte| (char::from(byte), byte))
        .chain(('\u{100}'..).zip(invisible))
        .collect();

    let (vocabulary, added) = (tokenizer.get_vocab(true), tokenizer.get_added_tokens_decoder());
    let len = Some(*vocabulary.values().max()? as usize + 1).filter(|&len| len <= limit)?;
    let mut bytes = vec![Box::default(); len];
    for (spelling, id) in vocabulary {
        bytes[id as usize] = match added.get(&id) {
            Some(added) if added.special => Box::default(),
            Some(added) => added.content.as_bytes().into(),
            None => spelling.chars().filter_map(|c| byte_of.get(&c).copied()).collect(),
        };
    }
    Some(bytes)
}
