//! The five slips of the CFG-Chain paper, put into sound code.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::source::{Edit, Source, apply};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    MissingBrace,
    MissingSemicolon,
    MissingOperator,
    StraySemicolon,
    MissingBraces,
}

impl Fault {
    pub const ALL: [Self; 5] = [
        Self::MissingBrace,
        Self::MissingSemicolon,
        Self::MissingOperator,
        Self::StraySemicolon,
        Self::MissingBraces,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::MissingBrace => "missing_brace",
            Self::MissingSemicolon => "missing_semicolon",
            Self::MissingOperator => "missing_operator",
            Self::StraySemicolon => "stray_semicolon",
            Self::MissingBraces => "missing_braces",
        }
    }

    /// Whether the code no longer parses. After the others it parses, and does something else.
    pub fn is_syntactic(self) -> bool {
        !matches!(self, Self::StraySemicolon | Self::MissingBraces)
    }

    /// The method text with this fault at one of its places, the first from `choice` on where it has that effect.
    pub fn seed(self, method_text: &str, choice: usize) -> Option<String> {
        let mut places = self.places(method_text);
        let count = places.len().max(1);
        places.rotate_left(choice % count);
        let texts = places.into_iter().map(|edits| apply(method_text, &edits));
        { texts }
            .find(|text| Source::parse_members(text).first_syntax_error().is_some() == self.is_syntactic())
    }

    fn places(self, text: &str) -> Vec<Vec<Edit>> {
        let parts = Source::parts_of(text);
        let without = |range: &Range<usize>| Edit::replace(range.clone(), "");
        let each_without =
            |ranges: &[Range<usize>]| ranges.iter().map(|range| vec![without(range)]).collect();
        let bodies = parts.bodies.iter();
        match self {
            Self::MissingBrace => each_without(&parts.braces),
            Self::MissingSemicolon => each_without(&parts.semicolons),
            Self::MissingOperator => each_without(&parts.operators),
            Self::StraySemicolon => (bodies.filter(|body| body.statements > 0))
                .map(|body| vec![Edit::insert(text[..body.span.start].trim_end().len(), ";")])
                .collect(),
            Self::MissingBraces => (bodies.filter(|body| body.statements > 1))
                .map(|body| {
                    let Range { start, end } = body.span;
                    let blank_before = |at: usize| text[..at].trim_end().len();
                    // An `else` after the brace keeps its line.
                    let closer = match text[end..].trim_start_matches(' ').starts_with("else") {
                        true => end - 1..text.len() - text[end..].trim_start().len(),
                        false => blank_before(end - 1)..end,
                    };
                    vec![without(&(blank_before(start)..start + 1)), without(&closer)]
                })
                .collect(),
        }
    }
}

/// How deep the branches and loops of a method text go.
pub fn nesting(method_text: &str) -> usize {
    Source::parts_of(method_text).nesting
}
