//! Text to tokens and back, with the model's own tokenizer and chat template.

mod template;
mod vocabulary;

use aho_corasick::{AhoCorasick, MatchKind};

use self::template::ChatTemplate;
use crate::files::Gguf;
use crate::{Error, Result, Token};

pub(crate) const TOKENIZER_JSON_KEY: &str = "tokenizer.huggingface.json";
pub(crate) const TEMPLATE_KEY: &str = "tokenizer.chat_template";
pub(crate) const BOS_SPELLING_KEY: &str = "throwback.bos_token";
pub(crate) const EOS_SPELLING_KEY: &str = "throwback.eos_token";
pub(crate) const END_TOKENS_KEY: &str = "throwback.end_token_ids";

/// A GGUF file names one end token, but models stop on each of these that they have.
const END_SPELLINGS: [&str; 6] =
    ["<|endoftext|>", "<|im_end|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|end|>"];

pub struct Tokenizer {
    /// Set to read the spelling of a special token as plain text.
    plain: tokenizers::Tokenizer,
    special_spellings: AhoCorasick,
    special_tokens: Vec<Token>,
    bytes: Vec<Box<[u8]>>,
    /// The token that starts a raw prompt, for models that want one.
    start_token: Option<Token>,
    end_tokens: Vec<Token>,
    template: Option<ChatTemplate>,
}

impl Tokenizer {
    pub(crate) fn read(gguf: &Gguf, embedding_rows: usize) -> Result<Self> {
        let (mut plain, adds_bos) = vocabulary::read(gguf)?;
        plain.set_encode_special_tokens(true);
        let bytes = vocabulary::token_bytes(&plain, embedding_rows).ok_or_else(|| {
            gguf.error("the tokenizer has more tokens than the model; convert the model again")
        })?;
        let specials = plain.get_added_tokens_decoder().into_iter().filter(|(_, added)| added.special);
        let (special_tokens, spellings): (Vec<_>, Vec<_>) =
            specials.map(|(id, added)| (id, added.content)).unzip();
        let special_spellings =
            (AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings))
                .map_err(|error| gguf.error(error))?;

        let by_id = |name: &str| gguf.count(&format!("tokenizer.ggml.{name}_token_id")).map(|id| id as Token);
        let by_spelling = |key: &str| plain.token_to_id(gguf.text(key)?);
        let (bos, eos) =
            (by_id("bos").or(by_spelling(BOS_SPELLING_KEY)), by_id("eos").or(by_spelling(EOS_SPELLING_KEY)));
        let listed = gguf.list(END_TOKENS_KEY).unwrap_or_default().iter().filter_map(|id| id.to_u32().ok());
        let known = END_SPELLINGS.iter().filter_map(|spelling| plain.token_to_id(spelling));
        let end_tokens =
            [eos, by_id("eot"), by_id("eom")].into_iter().flatten().chain(listed).chain(known).collect();

        let spelling =
            |token: Option<Token>| token.and_then(|token| plain.id_to_token(token)).unwrap_or_default();
        let template =
            gguf.text(TEMPLATE_KEY).map(|source| ChatTemplate::new(source, spelling(bos), spelling(eos)));
        let start_token = bos.filter(|_| adds_bos);
        Ok(Self { plain, special_spellings, special_tokens, bytes, start_token, end_tokens, template })
    }

    /// Adds nothing. The spelling of a special token is that token.
    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        self.encode_spans(text, None)
    }

    /// As [`Self::encode`], starting with exactly one BOS token if the model wants it.
    pub fn encode_prompt(&self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = self.encode(text)?;
        if let Some(start) = self.start_token.filter(|start| tokens.first() != Some(start)) {
            tokens.insert(0, start);
        }
        Ok(tokens)
    }

    /// Renders `(role, content)` messages up to the start of the answer. Only the template can write a special
    /// token: in a message, its spelling stays text.
    pub fn encode_chat(&self, messages: &[(&str, &str)]) -> Result<Vec<Token>> {
        let template = (self.template.as_ref()).ok_or_else(|| {
            Error::Text("the model has no chat template; give `prompt`, or use an instruct model".into())
        })?;

        // A character that no message holds breaks each such spelling, and is taken out again span by span.
        let breaker = ('\u{F0000}'..=char::MAX)
            .take(64)
            .find(|&c| messages.iter().all(|(role, content)| !role.contains(c) && !content.contains(c)))
            .ok_or_else(|| {
                Error::Text("the messages hold too many private-use characters; remove them".into())
            })?;
        let defuse = |text: &str| {
            let mut defused = String::with_capacity(text.len());
            self.special_spellings.replace_all_with(text, &mut defused, |_, spelling, out| {
                out.extend(spelling.chars().flat_map(|c| [c, breaker]));
                true
            });
            defused
        };
        let messages = messages.iter().map(|(role, content)| (defuse(role), defuse(content)));
        self.encode_spans(&template.render(messages)?, Some(breaker))
    }

    fn encode_spans(&self, text: &str, breaker: Option<char>) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        let push_plain = |tokens: &mut Vec<Token>, span: &str| -> Result<()> {
            let encoding = (self.plain.encode_fast(span.replace(|c| Some(c) == breaker, ""), false))
                .map_err(|error| Error::Text(format!("cannot tokenize the text: {error}")))?;
            tokens.extend(encoding.get_ids());
            Ok(())
        };
        let mut start = 0;
        for special in self.special_spellings.find_iter(text) {
            push_plain(&mut tokens, &text[start..special.start()])?;
            tokens.push(self.special_tokens[special.pattern()]);
            start = special.end();
        }
        push_plain(&mut tokens, &text[start..])?;
        Ok(tokens)
    }

    /// What each token spells, which may be part of a character; nothing for a special token. Some models
    /// have further logits, which no token stands for.
    pub fn token_bytes(&self) -> &[Box<[u8]>] {
        &self.bytes
    }

    /// The tokens that end an answer.
    pub fn end_tokens(&self) -> &[Token] {
        &self.end_tokens
    }
}
