//! The four ways in which a test says that it expects an exception.

use std::ops::Range;

use tree_sitter::Node;

use super::tree::{self, child_of_kind, children};
use super::{Method, Source, simple_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pattern {
    /// `try { ...; fail(); } catch (X e) { ... }`
    TryCatch,
    /// `@Test(expected = X.class)`
    ExpectTest,
    /// `thrown.expect(X.class)`
    ExpectRule,
    /// `assertThrows(X.class, ...)`, and its kin in TestNG and AssertJ
    AssertThrows,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expectation {
    pub pattern: Pattern,
    /// The type as written. `None` if the test does not name one.
    pub exception: Option<String>,
    /// In bytes, the code that should throw. An annotation or a rule does not say, so it is the last statement.
    pub span: Range<usize>,
}

impl Source {
    /// What `test` expects to be thrown, in source order. A normal test gives nothing.
    pub fn expectations(&self, test: &Method) -> Vec<Expectation> {
        let method = self.node_of(test);
        let mut found = Vec::new();
        let last = method.child_by_field_name("body").and_then(|body| tree::statements(body).pop());
        let last = last.unwrap_or(method);
        let mut add = |pattern, exception, code: Node<'_>| {
            found.push(Expectation { pattern, exception, span: code.byte_range() });
        };
        for annotation in self.annotations(method) {
            for exception in self.expected_by_annotation(annotation) {
                add(Pattern::ExpectTest, Some(exception), last);
            }
        }
        for node in tree::descendants(method) {
            match node.kind() {
                "try_statement" | "try_with_resources_statement" => {
                    for exception in self.expected_by_try(node) {
                        add(Pattern::TryCatch, Some(exception), node);
                    }
                }
                "method_invocation" => {
                    if let Some((pattern, exception)) = self.expected_by_call(node) {
                        let chain =
                            tree::ancestors(node).take_while(|link| link.kind() == "method_invocation");
                        let code =
                            if pattern == Pattern::ExpectRule { last } else { chain.last().unwrap_or(node) };
                        add(pattern, exception, code);
                    }
                }
                _ => {}
            }
        }
        // `expectMessage` beside `expect` says nothing more about the type.
        if found.iter().any(|one| one.pattern == Pattern::ExpectRule && one.exception.is_some()) {
            found.retain(|one| one.pattern != Pattern::ExpectRule || one.exception.is_some());
        }
        found
    }

    fn expected_by_annotation(&self, annotation: Node<'_>) -> Vec<String> {
        if simple_name(self.field_text(annotation, "name")) != "Test" {
            return Vec::new();
        }
        tree::descendants(annotation)
            .filter(|pair| matches!(self.field_text(*pair, "key"), "expected" | "expectedExceptions"))
            .flat_map(tree::descendants)
            .filter_map(|node| self.class_literal(node))
            .filter(|name| simple_name(name) != "None")
            .collect()
    }

    fn expected_by_try(&self, node: Node<'_>) -> Vec<String> {
        let statements = |node: Node<'_>| {
            let body = node.child_by_field_name("body");
            body.map(tree::statements)
                .unwrap_or_default()
                .into_iter()
                .map(|s| self.role(s))
                .collect::<Vec<_>>()
        };
        let fails_inside = statements(node).contains(&Role::Fails);
        let next = std::iter::successors(node.next_named_sibling(), Node::next_named_sibling)
            .find(|node| !tree::is_comment(*node));
        let fails_after = next.is_some_and(|next| self.role(next) == Role::Fails);
        (tree::children_of_kind(node, "catch_clause").into_iter())
            .filter(|catch| {
                let roles = statements(*catch);
                let accepts = !roles.contains(&Role::Fails) && !roles.contains(&Role::Throws);
                accepts && (fails_inside || (fails_after && roles.contains(&Role::Returns)))
            })
            .flat_map(|catch| self.caught_types(catch))
            .collect()
    }

    fn role(&self, statement: Node<'_>) -> Role {
        let Some(&inner) = children(statement).first() else {
            return if statement.kind() == "return_statement" { Role::Returns } else { Role::Other };
        };
        let has_argument = |word| arguments(inner).into_iter().any(|node| self.text_of(node) == word);
        match (statement.kind(), self.field_text(inner, "name")) {
            ("throw_statement", _) if self.field_text(inner, "type").contains("Assertion") => Role::Fails,
            ("throw_statement", _) => Role::Throws,
            ("expression_statement", "fail" | "failBecauseExceptionWasNotThrown" | "shouldHaveThrown") => {
                Role::Fails
            }
            ("expression_statement", "assertTrue") if has_argument("false") => Role::Fails,
            ("expression_statement", "assertFalse") if has_argument("true") => Role::Fails,
            _ => Role::Other,
        }
    }

    fn expected_by_call(&self, call: Node<'_>) -> Option<(Pattern, Option<String>)> {
        let has_receiver = call.child_by_field_name("object").is_some();
        match self.field_text(call, "name") {
            "assertThrows"
            | "assertThrowsExactly"
            | "expectThrows"
            | "assertThatExceptionOfType"
            | "catchThrowableOfType" => Some((Pattern::AssertThrows, self.class_argument(call))),
            "assertThatThrownBy" | "thenThrownBy" => Some((Pattern::AssertThrows, self.asserted_type(call))),
            "assertThatCode" => Some((Pattern::AssertThrows, Some(self.asserted_type(call)?))),
            "expect" if has_receiver => {
                // Mocking libraries have an `expect` too, but it takes neither a class nor these matchers.
                let matcher = (arguments(call).into_iter())
                    .find(|node| matches!(self.field_text(*node, "name"), "instanceOf" | "isA"));
                Some((Pattern::ExpectRule, Some(self.class_argument(matcher.unwrap_or(call))?)))
            }
            "expectMessage" | "expectCause" if has_receiver => Some((Pattern::ExpectRule, None)),
            name => {
                // Such as `assertThatIllegalStateException()`.
                let exception = name.strip_prefix("assertThat").filter(|rest| rest.ends_with("Exception"))?;
                (exception != "NoException").then(|| (Pattern::AssertThrows, Some(exception.to_owned())))
            }
        }
    }

    /// The class in an `.isInstanceOf(X.class)` further along the chain.
    fn asserted_type(&self, call: Node<'_>) -> Option<String> {
        tree::ancestors(call)
            .take_while(|node| node.kind() == "method_invocation")
            .find(|node| matches!(self.field_text(*node, "name"), "isInstanceOf" | "isExactlyInstanceOf"))
            .and_then(|node| self.class_argument(node))
    }

    fn class_argument(&self, call: Node<'_>) -> Option<String> {
        arguments(call).into_iter().find_map(|node| self.class_literal(node))
    }

    fn class_literal(&self, node: Node<'_>) -> Option<String> {
        (node.kind() == "class_literal").then(|| children(node).first().map(|name| self.raw_type(*name)))?
    }
}

/// What a statement in a test means for the `try` beside it.
#[derive(PartialEq)]
enum Role {
    Fails,
    Throws,
    Returns,
    Other,
}

fn arguments(call: Node<'_>) -> Vec<Node<'_>> {
    child_of_kind(call, "argument_list").map(children).unwrap_or_default()
}
