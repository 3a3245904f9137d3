//! Guards: `if` statements that do nothing but throw.

use std::ops::Range;

use tree_sitter::Node;

use super::tree::{self, children, statements};
use super::{Method, Source};

/// All ranges are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guard {
    /// With the white space before it, so that the text reads well without it.
    pub span: Range<usize>,
    /// Without its parentheses.
    pub condition: Range<usize>,
    /// The operands of the condition's outermost `||`, or else the condition.
    pub alternatives: Vec<Range<usize>>,
}

impl Source {
    /// Those that can be taken out, in source order. One inside another is left out.
    #[doc(hidden)]
    pub fn guards(&self, method: &Method) -> Vec<Guard> {
        let is_loose = |node: Node<'_>| {
            let holder = node.parent().map_or("", |parent| parent.kind());
            node.kind() == "if_statement"
                && only_throws(node)
                && matches!(holder, "block" | "constructor_body" | "switch_block_statement_group")
        };
        let nodes = tree::walk(self.node_of(method), |node| node.kind() != "class_body" && !is_loose(node));
        let guard = |node: Node<'_>| {
            let condition = *children(node.child_by_field_name("condition")?).first()?;
            let is_or = |node: Node<'_>| self.field_text(node, "operator") == "||";
            let operands = tree::walk(condition, is_or).filter(|it| it.is_named() && !is_or(*it));
            Some(Guard {
                span: self.text[..node.start_byte()].trim_end().len()..node.end_byte(),
                condition: condition.byte_range(),
                alternatives: operands
                    .filter(|it| !tree::is_comment(*it))
                    .map(|it| it.byte_range())
                    .collect(),
            })
        };
        nodes.filter(|node| is_loose(*node)).filter_map(guard).collect()
    }
}

fn only_throws(statement: Node<'_>) -> bool {
    let mut open = vec![statement];
    while let Some(node) = open.pop() {
        match node.kind() {
            "throw_statement" => {}
            "block" if !statements(node).is_empty() => open.extend(statements(node)),
            "if_statement" => {
                open.extend(
                    ["consequence", "alternative"].iter().filter_map(|it| node.child_by_field_name(it)),
                );
            }
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guard_only_throws_and_stands_in_a_block() {
        let source = Source::parse_members(
            "void f() { if (a || b && c || (d || e)) throw x; if (g) { h(); throw x; } if (i) { j(); } else if (k) throw x;
                        while (l) { if (m) { if (n) throw x; } } }",
        );
        let text = |range: &Range<usize>| &source.text()[range.clone()];
        let [first, second] = &source.guards(&source.methods()[0])[..] else { panic!() };
        assert_eq!(Vec::from_iter(first.alternatives.iter().map(text)), ["a", "b && c", "(d || e)"]);
        assert_eq!((text(&second.span), text(&second.condition)), (" if (m) { if (n) throw x; }", "m"));
    }
}
