//! The text of an answer as it grows, and what ends it.

use throwback_models::Token;

use crate::FinishReason;

#[derive(Clone, Copy)]
pub(crate) struct Vocabulary<'a> {
    pub bytes: &'a [Box<[u8]>],
    pub end_tokens: &'a [Token],
    /// For the text that a constraint forces.
    pub encode: &'a dyn Fn(&str) -> Vec<Token>,
}

/// Kept as bytes, since a character can span tokens.
#[derive(Clone, Default)]
pub(crate) struct Answer(Vec<u8>);

impl Answer {
    /// Adds a token, and says if that ends the answer.
    pub fn push(&mut self, token: Token, vocabulary: Vocabulary, stop: &[String]) -> Option<FinishReason> {
        if vocabulary.end_tokens.contains(&token) {
            return Some(FinishReason::Stop);
        }
        let searched_len = self.0.len();
        self.0.extend(&vocabulary.bytes[token as usize]);
        let starts = stop.iter().filter(|stop| !stop.is_empty()).filter_map(|stop| {
            let from = (searched_len + 1).saturating_sub(stop.len());
            Some(from + self.0[from..].windows(stop.len()).position(|window| window == stop.as_bytes())?)
        });
        self.0.truncate(starts.min()?);
        Some(FinishReason::Stop)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(pieces: &[&[u8]], stop: &[&str]) -> (String, bool) {
        let bytes: Vec<Box<[u8]>> = pieces.iter().map(|&piece| piece.into()).collect();
        let stop: Vec<_> = stop.iter().map(ToString::to_string).collect();
        let mut answer = Answer::default();
        let vocabulary = Vocabulary { bytes: &bytes, end_tokens: &[], encode: &|_| Vec::new() };
        let stopped = (0..pieces.len() as Token).any(|token| answer.push(token, vocabulary, &stop).is_some());
        (answer.text(), stopped)
    }

    #[test]
    fn a_character_can_span_two_tokens() {
        assert_eq!(write(&[b"caf\xC3", b"\xA9"], &[]), ("café".into(), false));
    }

    #[test]
    fn a_stop_string_is_found_across_tokens_and_left_out() {
        assert_eq!(write(&[b"a`", b"`", b"`b", b"c"], &["```"]), ("a".into(), true));
        assert_eq!(write(&[b"a`", b"`", b"b`"], &["```"]), ("a``b`".into(), false));
    }

    #[test]
    fn the_earliest_stop_string_in_a_token_wins() {
        assert_eq!(write(&[b"abcd"], &["d", "bc"]), ("a".into(), true));
    }
}
