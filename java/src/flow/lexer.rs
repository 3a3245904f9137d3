//! Any text as Java's tokens, each with its place in the layout.

const TAB_WIDTH: usize = 4;
/// The others are taken letter by letter, since only these tell where a statement ends or whether it can throw.
const PAIRS: [&str; 4] = ["->", "::", "++", "--"];
const KEYWORDS: [&str; 19] = [
    "assert",
    "break",
    "case",
    "catch",
    "continue",
    "default",
    "do",
    "else",
    "finally",
    "for",
    "if",
    "instanceof",
    "new",
    "return",
    "switch",
    "synchronized",
    "throw",
    "try",
    "while",
];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    pub line: usize,
    pub column: usize,
    /// Of its line.
    pub indent: usize,
    pub starts_line: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// A name, a type or a modifier.
    pub fn is_name(&self) -> bool {
        self.text.starts_with(|letter: char| is_in_word(letter) && !letter.is_ascii_digit())
            && !KEYWORDS.contains(&self.text)
    }

    pub fn is_literal(&self) -> bool {
        self.text.starts_with(|letter: char| letter.is_ascii_digit() || "\"'".contains(letter))
    }

    pub fn can_end_expression(&self) -> bool {
        self.is_name() || self.is_literal() || matches!(self.text, ")" | "]" | "}" | "++" | "--")
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start, mut line, mut line_start) = (Vec::<Token>::new(), 0, 1, 0);
    let (mut indent, mut starts_line) = (indent_of(text), true);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let length = length_of_first(rest, first);
        let is_blank = first.is_whitespace() || first == '\u{feff}';
        if !(is_blank || rest.starts_with("//") || rest.starts_with("/*")) {
            let column = start - line_start + 1;
            tokens.push(Token { text: &rest[..length], start, line, column, indent, starts_line });
            starts_line = false;
        }
        for (at, letter) in rest[..length].char_indices() {
            if letter == '\n' || letter == '\r' && !rest[at + 1..].starts_with('\n') {
                (line, line_start) = (line + 1, start + at + 1);
                // What follows a text block goes on with the line on which that began.
                if first != '"' {
                    (indent, starts_line) = (indent_of(&text[line_start..]), true);
                }
            }
        }
        start += length;
    }
    tokens
}

fn indent_of(line: &str) -> usize {
    let blanks = line.chars().take_while(|letter| matches!(letter, ' ' | '\t'));
    blanks
        .fold(0, |width, letter| if letter == ' ' { width + 1 } else { (width / TAB_WIDTH + 1) * TAB_WIDTH })
}

fn length_of_first(text: &str, first: char) -> usize {
    let line_length = || text.find(['\n', '\r']).unwrap_or(text.len());
    match first {
        '/' if text.starts_with("//") => line_length(),
        '/' if text.starts_with("/*") => text[2..].find("*/").map_or(text.len(), |at| at + 4),
        '"' if text.starts_with("\"\"\"") => quoted_length(text, "\"\"\""),
        '"' | '\'' => quoted_length(text, &text[..1]),
        '0'..='9' => text.find(|letter| !is_in_word(letter) && letter != '.').unwrap_or(text.len()),
        _ if is_in_word(first) => text.find(|letter| !is_in_word(letter)).unwrap_or(text.len()),
        _ if PAIRS.iter().any(|pair| text.starts_with(pair)) => 2,
        _ => first.len_utf8(),
    }
}

/// A string that is not closed ends with its line.
fn quoted_length(text: &str, quote: &str) -> usize {
    let mut letters = text.char_indices().skip(quote.len());
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '\n' | '\r' if quote.len() == 1 => return at,
            _ if text[at..].starts_with(quote) => return at + quote.len(),
            _ => {}
        }
    }
    text.len()
}
