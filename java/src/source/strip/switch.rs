//! The rules for `switch`.

use tree_sitter::Node;

use super::rules::{completes_normally, following, is_sequence, parent};
use super::{Step, StripError};
use crate::source::tree::{self, children, statements};
use crate::source::{Edit, Source, layout};

impl Source {
    /// Removes a `case` with the labels that share its statements. If only one is left, it replaces the `switch`.
    pub(super) fn remove_case(&self, case: Node<'_>) -> Step {
        let switch = parent(parent(case));
        let cases = children(parent(case));
        let end = cases.iter().position(|node| *node == case).ok_or(StripError::Syntax)?;
        let start =
            cases[..end].iter().rposition(|node| !statements(*node).is_empty()).map_or(0, |last| last + 1);
        let (before, after) = (&cases[..start], &cases[end + 1..]);
        let rest: Vec<_> = before.iter().chain(after).copied().collect();
        let bodies: Vec<_> = rest.iter().filter(|node| !statements(**node).is_empty()).copied().collect();

        if is_statement(switch) {
            if bodies.iter().all(|body| work(*body).is_empty()) {
                return self.remove(switch);
            }
            if let [only] = bodies.as_slice()
                && can_leave(switch, *only, &rest)
            {
                let kept = work(*only);
                let range = kept[0].start_byte()..self.end_with_comment(kept[kept.len() - 1]);
                return self.hoist(switch, &kept, range);
            }
        } else if bodies.is_empty() {
            return Err(StripError::EmptyExpression);
        }

        let mut edits = vec![self.delete(cases[start], case)];
        // A case that fell through into the removed one must not now fall into the next.
        if let Some(previous) = before.last().filter(|node| is_sequence(**node) && !after.is_empty())
            && let Some(&last) = statements(*previous).last()
            && completes_normally(&[last])
        {
            let indent = layout::indent_at(&self.text, last.start_byte());
            edits.push(match layout::starts_line(&self.text, last.start_byte()) {
                true => Edit::insert(self.end_with_comment(last), format!("\n{indent}break;")),
                false => Edit::insert(last.end_byte(), " break;"),
            });
        }
        Ok(edits)
    }
}

pub(super) fn is_case(node: Node<'_>) -> bool {
    matches!(node.kind(), "switch_block_statement_group" | "switch_rule")
}

pub(super) fn is_plain_break(node: Node<'_>) -> bool {
    node.kind() == "break_statement" && children(node).is_empty()
}

/// The statements of a case, out of their braces and without the closing `break`.
fn work(case: Node<'_>) -> Vec<Node<'_>> {
    let mut work = statements(case);
    loop {
        match work.as_slice() {
            [.., last] if is_plain_break(*last) => work.truncate(work.len() - 1),
            [only] if only.kind() == "block" => work = statements(*only),
            _ => return work,
        }
    }
}

/// Whether the statements of `case` mean the same outside `switch`.
fn can_leave(switch: Node<'_>, case: Node<'_>, cases: &[Node<'_>]) -> bool {
    let kept = work(case);
    let takes_breaks = |node: Node<'_>| {
        matches!(
            node.kind(),
            "switch_expression"
                | "for_statement"
                | "enhanced_for_statement"
                | "while_statement"
                | "do_statement"
        )
    };
    let breaks =
        kept.iter().flat_map(|node| tree::walk(*node, |node| !takes_breaks(node))).any(is_plain_break);
    let labels = cases.iter().flat_map(|case| tree::children_of_kind(*case, "switch_label"));
    let binds = labels.flat_map(children).any(|node| node.kind() == "pattern");
    let cuts_off = !completes_normally(&kept) && !following(switch).is_empty();
    is_sequence(parent(switch)) && !breaks && !binds && !cuts_off
}

/// The grammar has one node for a `switch` statement and a `switch` expression.
fn is_statement(switch: Node<'_>) -> bool {
    let owner = parent(switch);
    let is_body = |field| owner.child_by_field_name(field) == Some(switch);
    match owner.kind() {
        "labeled_statement" | "if_statement" => true,
        "while_statement" | "do_statement" | "for_statement" | "enhanced_for_statement" => is_body("body"),
        _ => is_sequence(owner),
    }
}
