//! What one statement or header reads and assigns.

use std::ops::Range;

use tree_sitter::Node;

use super::{Source, tree};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Read {
    Name(String),
    /// Named through `this`, which no local variable hides.
    Field(String),
    Call(String),
}

pub(crate) struct Assignment {
    pub name: String,
    /// What the new value is made from.
    pub reads: Vec<Read>,
}

impl Source {
    fn nodes_in(&self, span: Range<usize>) -> impl Iterator<Item = Node<'_>> {
        let Range { start, end } = span;
        let enters = move |node: Node<'_>| {
            node.start_byte() < end
                && start < node.end_byte()
                && !(start <= node.start_byte() && is_deferred(node))
        };
        tree::walk(self.root(), enters)
            .filter(move |node| start <= node.start_byte() && node.end_byte() <= end)
    }

    /// In source order, each once.
    pub(crate) fn reads(&self, span: Range<usize>) -> Vec<Read> {
        let mut reads = Vec::new();
        for node in self.nodes_in(span) {
            let parent = node.parent().unwrap_or(node);
            let is_field = |name| parent.child_by_field_name(name) == Some(node);
            let text = || self.text_of(node).split_whitespace().collect::<Vec<_>>().join(" ");
            let read = match node.kind() {
                "method_invocation" if !is_field("object") => Read::Call(text()),
                "identifier" if is_field("field") && self.field_text(parent, "object") == "this" => {
                    Read::Field(text())
                }
                "identifier" if is_field("field") || is_field("name") => continue,
                "identifier" if is_field("object") && names_a_class(self.text_of(node)) => continue,
                "identifier" => Read::Name(text()),
                _ => continue,
            };
            if !reads.contains(&read) {
                reads.push(read);
            }
        }
        reads
    }

    /// Of variables, and of fields that are named alone or through `this`.
    pub(crate) fn assignments(&self, span: Range<usize>) -> Vec<Assignment> {
        let assignment = |node: Node<'_>| {
            let field = |name| node.child_by_field_name(name);
            let (target, value) = match node.kind() {
                "variable_declarator" | "resource" => (field("name")?, field("value")?),
                "assignment_expression" if self.field_text(node, "operator") == "=" => {
                    (field("left")?, field("right")?)
                }
                "assignment_expression" => (field("left")?, node),
                "update_expression" => (*tree::children(node).first()?, node),
                "identifier" => {
                    let holder = node.parent().filter(|it| it.child_by_field_name("name") == Some(node))?;
                    let source = match holder.kind() {
                        "enhanced_for_statement" => "value",
                        "instanceof_expression" => "left",
                        _ => return None,
                    };
                    (node, holder.child_by_field_name(source)?)
                }
                _ => return None,
            };
            Some(Assignment { name: self.text_of(target).to_owned(), reads: self.reads(value.byte_range()) })
        };
        self.nodes_in(span).filter_map(assignment).collect()
    }

    /// The names that the methods and lambdas around this byte declare, each with whether it is a parameter.
    pub(crate) fn locals_at(&self, offset: usize) -> Vec<(&str, bool)> {
        let here = self.root().descendant_for_byte_range(offset, offset).unwrap_or(self.root());
        let Some(method) = tree::ancestors(here).filter(|node| tree::is_method(*node)).last() else {
            return Vec::new();
        };
        let declarations = tree::descendants(method).filter_map(|node| {
            let is_variadic = || node.parent().is_some_and(|it| it.kind() == "spread_parameter");
            let is_parameter = match node.kind() {
                "formal_parameter" | "spread_parameter" => true,
                "variable_declarator" => is_variadic(),
                "catch_formal_parameter" => false,
                _ => return None,
            };
            (node.start_byte() < offset).then(|| (self.field_text(node, "name"), is_parameter))
        });
        declarations.collect()
    }
}

/// Code that does not run where it stands.
fn is_deferred(node: Node<'_>) -> bool {
    matches!(node.kind(), "lambda_expression" | "class_body" | "method_reference")
}

/// By the custom of `Math` against `LIMITS`.
fn names_a_class(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
}
