use candle_core::quantized::GgmlDType;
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

#[test]
fn tabs_and_line_ends_split_as_the_family_splits_them() {
    let mut tiny = Tiny::llama();
    // A tab before a letter, and a semicolon before CR.
    tiny.set_merges(["\u{109} a", "; \u{10D}"]);
    for (dialect, expected) in [("qwen2", vec![256, 257, 10]), ("smollm", bytes("\ta;\r\n"))] {
        tiny.set_text("tokenizer.ggml.pre", dialect);
        assert_eq!(
            tiny.open().unwrap().tokenizer().unwrap().encode("\ta;\r\n").unwrap(),
            expected,
            "{dialect}"
        );
    }
}

#[test]
fn an_answer_ends_on_either_of_qwens_end_tokens() {
    let mut tiny = Tiny::llama();
    tiny.add_special_tokens(&["<|endoftext|>"]);
    assert_eq!(tiny.open().unwrap().tokenizer().unwrap().end_tokens(), [END + 1, END]);
}

#[test]
fn phi_4_has_a_separator_token_and_a_window_of_0_is_none() {
    let mut tiny = Tiny::new("phi3", GgmlDType::Q8_0, [4, 2, 64]);
    tiny.add_special_tokens(&["<|im_sep|>"]);
    tiny.set_text("tokenizer.chat_template", "{{ messages[0].role + '<|im_sep|>' + messages[0].content }}");
    let file = tiny.open().unwrap();
    let tokens = file.tokenizer().unwrap().encode_chat(&[("user", "x")]).unwrap();
    assert_eq!((tokens, file.context_len()), ([bytes("user"), vec![END + 1], bytes("x")].concat(), 512));
}

#[test]
fn a_template_cannot_learn_the_date() {
    let mut tiny = Tiny::llama();
    let template = "{{ strftime_now('%Y') if strftime_now is defined else date_string | default('fixed') }}";
    tiny.set_text("tokenizer.chat_template", template);
    assert_eq!(
        tiny.open().unwrap().tokenizer().unwrap().encode_chat(&[("user", "x")]).unwrap(),
        bytes("fixed")
    );
}
