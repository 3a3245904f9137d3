//! The small parts of a method text that a slip of the hand can lose.

use std::ops::Range;

use tree_sitter::Node;

use super::{Source, WRAPPER, tree};

const CONTROLS: [&str; 7] = [
    "if_statement",
    "for_statement",
    "enhanced_for_statement",
    "while_statement",
    "do_statement",
    "switch_expression",
    "try_statement",
];

/// All ranges are in bytes of the method text.
#[derive(Default)]
pub(crate) struct Parts {
    pub braces: Vec<Range<usize>>,
    pub semicolons: Vec<Range<usize>>,
    pub operators: Vec<Range<usize>>,
    /// Of each `if`, `for` and `while`.
    pub bodies: Vec<Body>,
    pub nesting: usize,
}

pub(crate) struct Body {
    pub span: Range<usize>,
    pub statements: usize,
}

impl Source {
    pub(crate) fn parts_of(method_text: &str) -> Parts {
        let (source, mut parts) = (Self::parse_members(method_text), Parts::default());
        let Some(method) = source.methods().into_iter().next() else { return parts };
        let span = |node: Node<'_>| node.start_byte() - WRAPPER.len()..node.end_byte() - WRAPPER.len();
        // A graph shows nothing of a lambda or an inner class.
        let is_own = |node: Node<'_>| !matches!(node.kind(), "class_body" | "lambda_expression");
        for node in tree::walk(source.node_of(&method), is_own) {
            let field = |name| node.child_by_field_name(name);
            match node.kind() {
                "{" | "}" => parts.braces.push(span(node)),
                ";" => parts.semicolons.push(span(node)),
                "binary_expression" | "assignment_expression" => {
                    parts.operators.extend(field("operator").map(span))
                }
                "if_statement" | "for_statement" | "enhanced_for_statement" | "while_statement" => {
                    let body = field("consequence").or(field("body"));
                    parts.bodies.extend(
                        body.map(|it| Body { span: span(it), statements: tree::statements(it).len() }),
                    );
                }
                _ => {}
            }
            let is_level = |node: &Node<'_>| {
                let is_chained =
                    node.parent().and_then(|it| it.child_by_field_name("alternative")) == Some(*node);
                CONTROLS.contains(&node.kind()) && !is_chained
            };
            if is_level(&node) {
                parts.nesting = parts.nesting.max(1 + tree::ancestors(node).filter(is_level).count());
            }
        }
        parts
    }
}
