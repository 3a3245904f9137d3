//! Limits on what an answer may say. They speak of bytes, so they need no tokenizer.

use std::collections::VecDeque;
use std::fmt::Debug;

use throwback_models::Token;

use crate::answer::Vocabulary;

/// The answers that a request allows. A token is drawn from among those that it lets come next, and the cuts of
/// [`Sampling`](crate::Sampling) apply to those alone. Stop strings do not apply.
pub trait Constraint: Debug + Send + Sync {
    /// The start of an answer. Each sample may be held to answers of its own.
    fn start(&self, sample: u32) -> Box<dyn Cursor>;
}

/// A place in an answer.
pub trait Cursor {
    /// `None` if no answer goes on with these bytes.
    fn after(&self, bytes: &[u8]) -> Option<Box<dyn Cursor>>;

    /// Bytes that every answer goes on with. They cost no draw, and those that end an answer cost nothing at all.
    fn forced(&self) -> Vec<u8>;

    /// Whether the answer is whole, and nothing can follow.
    fn is_end(&self) -> bool;
}

/// One constrained sample, which may have settled more tokens than the model has been given.
pub(crate) struct Guide {
    cursor: Box<dyn Cursor>,
    text: Vec<u8>,
    pub queued: VecDeque<Token>,
}

impl Guide {
    pub fn new(cursor: Box<dyn Cursor>, vocabulary: Vocabulary) -> Self {
        let mut guide = Self { cursor, text: Vec::new(), queued: VecDeque::new() };
        guide.force(vocabulary);
        guide
    }

    pub fn allows(&self, bytes: &[u8]) -> bool {
        !bytes.is_empty() && self.cursor.after(bytes).is_some()
    }

    /// Takes a token that it allows, and those that are forced after it.
    pub fn push(&mut self, token: Token, vocabulary: Vocabulary) {
        self.take(token, vocabulary);
        self.force(vocabulary);
    }

    pub fn is_whole(&self) -> bool {
        self.cursor.is_end()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.text).into_owned()
    }

    fn take(&mut self, token: Token, vocabulary: Vocabulary) -> bool {
        let bytes = &vocabulary.bytes[token as usize];
        let Some(cursor) = self.cursor.after(bytes).filter(|_| !bytes.is_empty()) else { return false };
        self.cursor = cursor;
        self.text.extend(bytes);
        self.queued.push_back(token);
        true
    }

    fn force(&mut self, vocabulary: Vocabulary) {
        let forced = self.cursor.forced();
        if let Some(end) = self.cursor.after(&forced).filter(|cursor| cursor.is_end()) {
            self.cursor = end;
            return self.text.extend(forced);
        }
        let mut tokens = (vocabulary.encode)(forced.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
        // The model draws the last one itself, since the token that it knows may go on into the free text, as `(!` does.
        tokens.pop();
        // A token that does not spell the text, such as a special one, leaves the rest to be drawn too.
        let mut rest = forced.as_slice();
        for token in tokens {
            match rest.strip_prefix(&*vocabulary.bytes[token as usize]) {
                Some(after) if self.take(token, vocabulary) => rest = after,
                _ => break,
            }
        }
    }
}
