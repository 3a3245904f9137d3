//! Deletes and moves text so that the result looks as if it had been written that way.

use std::ops::Range;

use tree_sitter::Node;

use crate::source::layout::{dedent, indent_at, line_start, next_line_start, starts_line};
use crate::source::{Edit, Source, tree};

impl Source {
    /// Deletes `first` to `last`, with the comments on them and the blank lines that set them apart.
    pub(super) fn delete(&self, first: Node<'_>, last: Node<'_>) -> Edit {
        self.delete_range(self.start_with_comments(first)..self.end_with_comment(last))
    }

    /// Deletes a comment, with the lines of comment that continue it.
    pub(super) fn delete_comment(&self, comment: Node<'_>) -> Edit {
        if !starts_line(&self.text, comment.start_byte()) {
            return self.delete_range(comment.byte_range());
        }
        let mut last = comment;
        while let Some(next) = last.next_sibling().filter(|next| tree::is_comment(*next))
            && tree::line(next) <= end_line(last) + 1
        {
            last = next;
        }
        self.delete_range(self.start_with_comments(comment)..last.end_byte())
    }

    /// Deletes all that comes after `kept`, up to the end of `last`.
    pub(super) fn delete_tail(&self, kept: Node<'_>, last: Node<'_>) -> Edit {
        Edit::replace(kept.end_byte()..self.end_with_comment(last), "")
    }

    /// Puts the text in `range` in the place of `statement`, at its depth.
    pub(super) fn replace_text(&self, statement: Node<'_>, range: Range<usize>) -> Edit {
        let (from, to) = (indent_at(&self.text, range.start), indent_at(&self.text, statement.start_byte()));
        let text = self.reindent(range, |line| format!("{to}{}", dedent(line, from)));
        // A comment above a `try` is about its body, which stays. One above a guard is about the guard.
        let start = match statement.kind() {
            "if_statement" => self.start_with_comments(statement),
            _ => statement.start_byte(),
        };
        let end = self.end_with_comment(statement);
        let ends_in_comment = text.lines().last().is_some_and(|line| line.contains("//"));
        let shares_line = !self.text[end..next_line_start(&self.text, end)].trim().is_empty();
        Edit::replace(start..end, if ends_in_comment && shares_line { format!("{text}\n{to}") } else { text })
    }

    /// The text between the braces of a block, trimmed, or the whole of any other statement.
    pub(super) fn inside(&self, node: Node<'_>) -> Range<usize> {
        if node.kind() != "block" {
            return node.start_byte()..self.end_with_comment(node);
        }
        // A comment beside the opening brace is about the branch, which is going.
        let is_on_brace =
            |child: &Node<'_>| tree::is_comment(*child) && tree::line(*child) == tree::line(node);
        let first = node.named_children(&mut node.walk()).find(|child| !is_on_brace(child));
        let end = self.text[..node.end_byte() - 1].trim_end().len();
        first.map_or(end, |first| first.start_byte())..end
    }

    pub(super) fn end_with_comment(&self, node: Node<'_>) -> usize {
        let rest = &self.text[node.end_byte()..next_line_start(&self.text, node.end_byte())];
        let start = node.end_byte() + rest.len() - rest.trim_start().len();
        let next = self.root().descendant_for_byte_range(start, start + 1);
        let comment = next.filter(|next| tree::is_comment(*next) && tree::line(*next) == end_line(node));
        comment.unwrap_or(node).end_byte()
    }

    /// Where the comments that stand directly above `node` start.
    fn start_with_comments(&self, node: Node<'_>) -> usize {
        let mut first = node;
        while let Some(comment) = first.prev_sibling().filter(|previous| tree::is_comment(*previous))
            && starts_line(&self.text, comment.start_byte())
            && end_line(comment) + 1 >= tree::line(first)
        {
            first = comment;
        }
        first.start_byte()
    }

    fn delete_range(&self, range: Range<usize>) -> Edit {
        let text = &self.text;
        let (start, end) = (line_start(text, range.start), next_line_start(text, range.end));
        if !starts_line(text, range.start) {
            return Edit::replace(text[..range.start].trim_end().len()..range.end, "");
        }
        if !text[range.end..end].trim().is_empty() {
            return Edit::replace(range.start..text.len() - text[range.end..].trim_start().len(), "");
        }
        let (before, after) = (text[..start].trim_end(), text[end..].trim_start());
        let blank_above = next_line_start(text, before.len());
        let blank_below = line_start(text, text.len() - after.len());
        let opens = before.ends_with(['{', ':']);
        let range = if after.starts_with('}') {
            blank_above..blank_below
        } else if opens || blank_above < start {
            start..blank_below
        } else {
            start..end
        };
        Edit::replace(range, "")
    }
}

fn end_line(node: Node<'_>) -> usize {
    node.end_position().row + 1
}
