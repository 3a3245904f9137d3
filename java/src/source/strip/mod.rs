//! Takes the exception-related code out of a method, by the removal rules of the ExCoder paper.
//!
//! Each step removes one construct and the text is parsed again, so a rule never sees a stale tree. Beyond the
//! paper, whatever would point at the removed code goes too: a statement left empty, a variable that only built
//! the exception, a comment, a gap. The `throws` clause stays, since callers compile against it.

mod rules;
mod switch;
mod text;

use tree_sitter::Node;

pub(super) use self::rules::completes_normally;
use super::tree::{self, children};
use super::{Edit, Method, Source, WRAPPER, apply, simple_name};

/// Why a method cannot be stripped without giving the answer away.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StripError {
    #[error("it has no throw statement")]
    NoThrow,
    #[error("it does not parse")]
    Syntax,
    #[error("a lambda or a switch expression would be left empty")]
    EmptyExpression,
    #[error("later code needs the pattern variable `{0}` of a guard")]
    PatternVariable(String),
    #[error("moving `{0}` out of its block would clash with a later use of that name")]
    ScopeClash(String),
}

type Step = Result<Vec<Edit>, StripError>;

impl Source {
    /// The method text of `method` without its throws, their guards, and the `catch` clauses that throw.
    /// As in the paper, the result may not compile, for want of a `return` or of a `catch`.
    pub fn strip(&self, method: &Method) -> Result<String, StripError> {
        let mut source = Source::parse_members(&self.method_text(method));
        let throws = self.throws(method);
        if throws.is_empty() {
            return Err(StripError::NoThrow);
        }
        let exceptions: Vec<_> = throws.iter().filter_map(|throw| throw.exception.as_deref()).collect();
        let messages = source.message_variables();
        loop {
            let method = source.only_method().ok_or(StripError::Syntax)?;
            let find = |wanted: &dyn Fn(Node<'_>) -> bool| tree::own_code(method).find(|node| wanted(*node));
            let edits = if let Some(throw) = find(&|node| node.kind() == "throw_statement") {
                source.remove_throw(throw)?
            } else if let Some(unused) = find(&|node| source.is_unused(node, method, &messages)) {
                source.remove(unused)?
            } else if let Some(comment) = find(&|node| source.speaks_of_throwing(node, &exceptions)) {
                vec![source.delete_comment(comment)]
            } else {
                return Ok(source.text[WRAPPER.len()..method.end_byte()].to_owned());
            };
            source = Source::parse(apply(&source.text, &edits));
        }
    }

    fn only_method(&self) -> Option<Node<'_>> {
        tree::descendants(self.root())
            .find(|node| tree::is_method(*node))
            .filter(|_| !self.root().has_error())
    }

    /// The locals that only `throw` statements read, and whose making does nothing else.
    fn message_variables(&self) -> Vec<String> {
        let Some(method) = self.only_method() else { return Vec::new() };
        let has_effect = |node: Node<'_>| match node.kind() {
            "method_invocation" => !matches!(self.field_text(node, "name"), "format" | "formatted"),
            "object_creation_expression" => !self.field_text(node, "type").ends_with("Exception"),
            kind => matches!(kind, "assignment_expression" | "update_expression"),
        };
        let in_throws: Vec<_> = tree::own_code(method)
            .filter(|node| node.kind() == "throw_statement")
            .flat_map(|node| self.names_in(node))
            .collect();
        tree::own_code(method)
            .filter(|node| node.kind() == "variable_declarator" && !tree::descendants(*node).any(has_effect))
            .map(|node| self.field_text(node, "name"))
            .filter(|name| {
                let thrown = in_throws.iter().filter(|other| *other == name).count();
                thrown > 0 && self.names_in(method).filter(|other| other == name).count() == thrown + 1
            })
            .map(str::to_owned)
            .collect()
    }

    fn is_unused(&self, node: Node<'_>, method: Node<'_>, messages: &[String]) -> bool {
        node.kind() == "local_variable_declaration"
            && node.parent().is_some_and(rules::is_sequence)
            && self.declared_names(node).into_iter().all(|name| {
                messages.iter().any(|message| message == name)
                    && self.names_in(method).filter(|other| *other == name).count() == 1
            })
    }

    fn speaks_of_throwing(&self, node: Node<'_>, exceptions: &[&str]) -> bool {
        tree::is_comment(node) && {
            let comment = self.text_of(node);
            comment.to_lowercase().contains("throw")
                || exceptions.iter().any(|exception| comment.contains(simple_name(exception)))
        }
    }

    /// The variables or the class that `statement` brings into scope.
    pub(super) fn declared_names<'a>(&'a self, statement: Node<'a>) -> Vec<&'a str> {
        match statement.kind() {
            "local_variable_declaration" => (children(statement).into_iter())
                .filter(|node| node.kind() == "variable_declarator")
                .map(|node| self.field_text(node, "name"))
                .collect(),
            kind if kind.ends_with("_declaration") => vec![self.field_text(statement, "name")],
            _ => Vec::new(),
        }
    }
}
