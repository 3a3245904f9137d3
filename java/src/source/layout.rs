//! Lines and indentation.

use std::ops::Range;

use super::{Method, Source, tree};

impl Source {
    /// The text in `range` with LF line ends, and `change` applied to each line but the first.
    /// Blank lines are emptied. Lines inside a text block stay as they are, since their indentation is data.
    pub(super) fn reindent(&self, range: Range<usize>, change: impl Fn(&str) -> String) -> String {
        let mut offset = range.start;
        let lines = self.text[range.clone()].split('\n').map(|whole| {
            let start = offset;
            offset += whole.len() + 1;
            let line = whole.strip_suffix('\r').unwrap_or(whole);
            if start == range.start || self.is_inside_string(start) {
                line.to_owned()
            } else if line.trim().is_empty() {
                String::new()
            } else {
                change(line)
            }
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// One level of indentation, as the first statement of `method` shows it.
    pub(super) fn indent_unit(&self, method: &Method) -> Option<&str> {
        let first = *tree::statements(self.node_of(method).child_by_field_name("body")?).first()?;
        let outer = indent_at(&self.text, method.span.start);
        indent_at(&self.text, first.start_byte()).strip_prefix(outer).filter(|unit| !unit.is_empty())
    }

    pub(super) fn line_end(&self) -> &'static str {
        if self.text.matches("\r\n").count() * 2 > self.text.matches('\n').count() { "\r\n" } else { "\n" }
    }

    fn is_inside_string(&self, offset: usize) -> bool {
        let Some(node) = self.root().descendant_for_byte_range(offset - 1, offset + 1) else { return false };
        node.kind() == "string_literal" || node.parent().is_some_and(|node| node.kind() == "string_literal")
    }
}

pub(super) fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Where the line after the one that holds `offset` starts.
pub(super) fn next_line_start(text: &str, offset: usize) -> usize {
    text[offset..].find('\n').map_or(text.len(), |newline| offset + newline + 1)
}

pub(super) fn starts_line(text: &str, offset: usize) -> bool {
    text[line_start(text, offset)..offset].trim().is_empty()
}

pub(super) fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The indentation of the line that holds `offset`.
pub(super) fn indent_at(text: &str, offset: usize) -> &str {
    indent_of(&text[line_start(text, offset)..])
}

/// Takes `indent` off `line`, or as much of it as the line has.
pub(super) fn dedent<'a>(line: &'a str, indent: &str) -> &'a str {
    &line[line.bytes().zip(indent.bytes()).take_while(|(a, b)| a == b).count()..]
}
