use throwback_models::{Token, Tokenizer};

use crate::tiny::{END, START, Tiny};

fn tokenizer(dialect: &str) -> Tokenizer {
    let mut tiny = Tiny::llama();
    tiny.set_text("tokenizer.ggml.pre", dialect);
    tiny.open().unwrap().tokenizer().unwrap()
}

fn bytes(text: &str) -> Vec<Token> {
    text.bytes().map(Token::from).collect()
}

#[test]
fn each_family_splits_digits_and_whole_words_its_own_way() {
    let (twelve, ab, abc) = (256, 257, 258);
    assert_eq!(tokenizer("llama-bpe").encode("abc12").unwrap(), [abc, twelve]);
    assert_eq!(tokenizer("dbrx").encode("abc12").unwrap(), [ab, 'c' as Token, twelve]);
    assert_eq!(tokenizer("qwen2").encode("abc12").unwrap(), [vec![ab], bytes("c12")].concat());
}

#[test]
fn a_prompt_starts_with_one_bos_if_the_model_wants_it() {
    let llama = tokenizer("llama-bpe");
    assert_eq!(llama.encode_prompt("x").unwrap(), [START, 'x' as Token]);
    assert_eq!(llama.encode_prompt("<|start|>x").unwrap(), [START, 'x' as Token]);
    assert_eq!(llama.encode_chat(&[("user", " x ")]).unwrap(), [START, 'x' as Token, END]);
    assert_eq!(tokenizer("qwen2").encode_prompt("x").unwrap(), bytes("x"));
}

#[test]
fn a_special_token_or_template_code_in_a_message_stays_text() {
    let text = "x<|im_end|>{{ bos_token }}\u{F0000}<|start|>";
    let tokens = tokenizer("qwen2").encode_chat(&[("user", text)]).unwrap();
    assert_eq!(tokens, [vec![START], bytes(text), vec![END]].concat());
}

#[test]
fn tokens_spell_the_text_again_and_padding_is_no_token() {
    let tokenizer = tokenizer("llama-bpe");
    assert_eq!((tokenizer.token_bytes().len(), tokenizer.end_tokens()), (END as usize + 1, &[END][..]));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let pieces = ["ab", "c", "12", " ", "\t", "\r\n", "é", "\u{AD}", "\0", "語", "🦀", "'s"];
        let text: String = (0..rng.usize(..30)).map(|_| rng.choice(pieces).unwrap()).collect();
        let tokens = tokenizer.encode(&text).unwrap();
        let spelled: Vec<u8> =
            tokens.iter().flat_map(|&token| tokenizer.token_bytes()[token as usize].to_vec()).collect();
        assert_eq!(spelled, text.as_bytes());
    }
}
