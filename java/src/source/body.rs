//! What a method does: its throws and calls.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::tree::{self, child_of_kind, children};
use super::{Method, Source, simple_name};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Throw {
    /// The type as written, where the method shows it: after `new`, in a cast, or on the variable thrown.
    pub exception: Option<String>,
    /// From 1.
    pub line: usize,
    /// In bytes, of the whole statement.
    pub span: Range<usize>,
    /// In bytes, of the expression thrown.
    pub operand: Range<usize>,
}

/// A call, a `new` or a method reference. Nothing is resolved, so it tells only what could be meant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// For a constructor, the simple name of its class.
    pub name: String,
    /// `None` for a method reference.
    pub arguments: Option<usize>,
    pub is_constructor: bool,
    /// From 1.
    pub line: usize,
    /// In bytes.
    pub start: usize,
}

impl Call {
    pub fn could_call(&self, method: &Method) -> bool {
        self.name == method.name
            && self.is_constructor == method.is_constructor
            && self.arguments.is_none_or(|count| method.accepts(count))
    }
}

impl Source {
    /// Those in its lambdas count. Those in a class declared inside it belong to that class's methods.
    pub fn throws(&self, method: &Method) -> Vec<Throw> {
        let throws = tree::own_code(self.node_of(method)).filter(|node| node.kind() == "throw_statement");
        throws
            .filter_map(|node| {
                let operand = *children(node).first()?;
                Some(Throw {
                    exception: self.type_of(operand),
                    line: tree::line(node),
                    span: node.byte_range(),
                    operand: operand.byte_range(),
                })
            })
            .collect()
    }

    /// In source order, with those in lambdas and anonymous classes.
    pub fn calls(&self, method: &Method) -> Vec<Call> {
        tree::descendants(self.node_of(method)).filter_map(|node| self.call(node)).collect()
    }

    /// Whether it calls an assertion that is not about literals alone, nor compares a thing with itself.
    #[doc(hidden)]
    pub fn has_real_assertion(&self, method: &Method) -> bool {
        tree::descendants(self.node_of(method)).any(|node| {
            let name = self.call(node).map(|call| call.name).unwrap_or_default();
            let arguments = node.child_by_field_name("arguments").map(children).unwrap_or_default();
            let is_repeated = arguments.windows(2).any(|pair| self.text_of(pair[0]) == self.text_of(pair[1]));
            let is_about_code = arguments.iter().any(|argument| self.names_in(*argument).next().is_some());
            let is_in_try = tree::ancestors(node).any(|it| it.kind() == "try_statement")
                && !tree::ancestors(node).any(|it| it.kind() == "catch_clause");
            name.starts_with("assert") && is_about_code && !is_repeated || name == "fail" && is_in_try
        })
    }

    /// Cyclomatic: one, and one for each branch, loop, case, `catch`, `&&` and `||`.
    pub fn complexity(&self, method: &Method) -> usize {
        let forks = ["if", "for", "while", "case", "catch", "&&", "||", "ternary_expression"];
        1 + tree::own_code(self.node_of(method)).filter(|node| forks.contains(&node.kind())).count()
    }

    /// Every name that the method's code mentions.
    pub fn identifiers(&self, method: &Method) -> BTreeSet<&str> {
        self.names_in(self.node_of(method)).collect()
    }

    pub(super) fn names_in<'a>(&'a self, node: Node<'a>) -> impl Iterator<Item = &'a str> {
        tree::descendants(node)
            .filter(|node| matches!(node.kind(), "identifier" | "type_identifier"))
            .map(|node| self.text_of(node))
    }

    /// The types that a `catch` clause names.
    pub(super) fn caught_types(&self, catch: Node<'_>) -> Vec<String> {
        let types =
            child_of_kind(catch, "catch_formal_parameter").and_then(|p| child_of_kind(p, "catch_type"));
        types.map(children).unwrap_or_default().into_iter().map(|name| self.raw_type(name)).collect()
    }

    pub(super) fn call(&self, node: Node<'_>) -> Option<Call> {
        let (name, is_constructor) = match node.kind() {
            "method_invocation" => (self.field_text(node, "name"), false),
            "object_creation_expression" => (simple_name(self.field_text(node, "type")), true),
            "method_reference" if child_of_kind(node, "new").is_some() => {
                (simple_name(self.text_of(*children(node).first()?)), true)
            }
            "method_reference" => (self.text_of(*children(node).last()?), false),
            _ => return None,
        };
        let arguments = node.child_by_field_name("arguments").map(|list| children(list).len());
        Some(Call {
            name: name.to_owned(),
            arguments,
            is_constructor,
            line: tree::line(node),
            start: node.start_byte(),
        })
    }

    fn type_of(&self, mut expression: Node<'_>) -> Option<String> {
        while expression.kind() == "parenthesized_expression" {
            expression = *children(expression).first()?;
        }
        match expression.kind() {
            "object_creation_expression" | "cast_expression" => {
                Some(self.raw_type(expression.child_by_field_name("type")?))
            }
            "identifier" => self.type_of_variable(expression),
            _ => None,
        }
    }

    fn type_of_variable(&self, variable: Node<'_>) -> Option<String> {
        let method = tree::ancestors(variable).find(|node| tree::is_method(*node))?;
        // Locals cannot shadow each other, so the last one of this name before the use is the one in scope.
        let declaration = tree::own_code(method)
            .take_while(|node| node.start_byte() < variable.start_byte())
            .filter(|node| {
                matches!(node.kind(), "variable_declarator" | "formal_parameter" | "catch_formal_parameter")
            })
            .filter(|node| self.field_text(*node, "name") == self.text_of(variable))
            .last()?;
        match declaration.kind() {
            "catch_formal_parameter" => match self.caught_types(declaration.parent()?).as_slice() {
                [only] => Some(only.clone()),
                _ => None,
            },
            "formal_parameter" => Some(self.raw_type(declaration.child_by_field_name("type")?)),
            _ => {
                let created = (declaration.child_by_field_name("value"))
                    .filter(|value| value.kind() == "object_creation_expression");
                let name = self.raw_type(created.or(declaration.parent())?.child_by_field_name("type")?);
                (name != "var").then_some(name)
            }
        }
    }
}
