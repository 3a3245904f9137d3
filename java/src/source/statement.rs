//! A method's code in a form that tells what an edit kept and what it added.

use tree_sitter::Node;

use super::{Method, Source, tree};

/// A simple statement, or a piece of a compound one such as `if` or its condition.
/// Layout, comments and optional braces make no difference to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    /// Its tokens, joined by single spaces.
    pub text: String,
    /// The branches, loops and cases that decide whether it runs, from the innermost out.
    pub within: Vec<String>,
}

impl Source {
    /// In source order, going into lambdas and switch expressions.
    pub fn statements(&self, method: &Method) -> Vec<Statement> {
        let Some(body) = self.node_of(method).child_by_field_name("body") else { return Vec::new() };
        tree::walk(body, is_compound)
            .filter(|node| !is_compound(*node) && !tree::is_comment(*node))
            .filter(|node| !matches!(node.kind(), "{" | "}" | "(" | ")" | ";" | ":"))
            .map(|node| {
                let path = std::iter::once(node).chain(tree::ancestors(node)).zip(tree::ancestors(node));
                let within = path.filter_map(|(child, parent)| self.head(parent, child)).collect();
                Statement { text: self.join(self.tokens(node)), within }
            })
            .collect()
    }

    /// What `parent` demands for `child` to run. A `try` demands nothing.
    fn head(&self, parent: Node<'_>, child: Node<'_>) -> Option<String> {
        let words =
            |node: Option<Node<'_>>| node.map(|node| self.join(self.tokens(node))).unwrap_or_default();
        let (kind, subject) = match parent.kind() {
            "if_statement" if parent.child_by_field_name("alternative") == Some(child) => {
                ("else", parent.child_by_field_name("condition"))
            }
            kind @ ("if_statement" | "while_statement" | "do_statement" | "for_statement") => {
                (kind, parent.child_by_field_name("condition"))
            }
            kind @ "enhanced_for_statement" => (kind, parent.child_by_field_name("value")),
            kind @ ("switch_block_statement_group"
            | "switch_rule"
            | "catch_clause"
            | "synchronized_statement") => (kind, tree::children(parent).first().copied()),
            kind @ "finally_clause" => (kind, None),
            _ => return None,
        };
        Some(format!("{kind} {}", words(subject)))
    }
}

fn is_compound(node: Node<'_>) -> bool {
    tree::descendants(node).any(|inner| {
        matches!(
            inner.kind(),
            "block"
                | "constructor_body"
                | "if_statement"
                | "while_statement"
                | "do_statement"
                | "for_statement"
                | "enhanced_for_statement"
                | "switch_block"
                | "switch_block_statement_group"
                | "switch_rule"
        )
    })
}
