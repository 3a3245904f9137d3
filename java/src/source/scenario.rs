//! Cuts a call out of a test, with the statements that lead to it, so that it can be varied and run alone.

use std::ops::Range;

use tree_sitter::Node;

use super::tree::{self, children};
use super::{Method, Source};

/// How the names of the calls start by which tests check, expect or log.
const CHECKS: [&str; 5] = ["assert", "assume", "expect", "fail", "verify"];

/// One call of a method, and what a test does first. It has none of the test's assertions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scenario {
    pub steps: Vec<Step>,
    /// What stands before the arguments, such as `heap.insert` or `new Stock`.
    pub callee: Code,
    /// What the method is called on, if the call names it.
    pub receiver: Option<String>,
    pub arguments: Vec<Code>,
    /// The local variables that the steps declare, each after its type.
    pub variables: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    pub code: Code,
    pub is_declaration: bool,
    pub has_loop: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    pub text: String,
    /// In bytes of `text`: numbers, characters, strings, `true` and `false`.
    pub literals: Vec<Range<usize>>,
}

impl Source {
    /// One for each place where `test` could be calling `target`, in source order.
    pub fn scenarios(&self, test: &Method, target: &Method) -> Vec<Scenario> {
        let method = self.node_of(test);
        let calls =
            tree::own_code(method).filter(|node| self.call(*node).is_some_and(|it| it.could_call(target)));
        calls.filter_map(|call| self.scenario(method, call)).collect()
    }

    /// The literals that `method` decides by, and the constants that it names, as expressions. Those of its messages
    /// are left out, and a constant of this file is replaced by its value, since it may be private.
    pub fn constants(&self, method: &Method) -> Vec<String> {
        let is_capitals = |name: &str| name.len() > 1 && !name.contains(char::is_lowercase);
        let value_of = |name: &str| {
            let fields = tree::descendants(self.root()).filter(|node| node.kind() == "field_declaration");
            let mut variables = fields.flat_map(|field| tree::children_of_kind(field, "variable_declarator"));
            variables
                .find(|variable| self.field_text(*variable, "name") == name)?
                .child_by_field_name("value")
        };
        let enter =
            |node: Node<'_>| !matches!(node.kind(), "throw_statement" | "field_access") && !is_literal(node);
        let constants = tree::walk(self.node_of(method), enter).filter_map(|node| match node.kind() {
            "identifier" if is_capitals(self.text_of(node)) => value_of(self.text_of(node)),
            "field_access" if is_capitals(self.field_text(node, "field")) => Some(node),
            _ => is_literal(node).then_some(node),
        });
        constants.map(|node| self.code(node).text).collect()
    }

    fn scenario(&self, method: Node<'_>, call: Node<'_>) -> Option<Scenario> {
        let arguments = call.child_by_field_name("arguments")?;
        let path = std::iter::once(call).chain(tree::ancestors(call)).take_while(|node| *node != method);
        let mut earlier: Vec<_> = path.flat_map(before).filter(|step| !self.is_check(*step)).collect();
        earlier.sort_by_key(Node::start_byte);
        let variables = earlier.iter().flat_map(|step| {
            let names = tree::children_of_kind(*step, "variable_declarator").into_iter();
            names.map(|name| {
                (self.field_text(*step, "type").to_owned(), self.field_text(name, "name").to_owned())
            })
        });
        Some(Scenario {
            steps: earlier.iter().map(|step| self.step(*step)).collect(),
            callee: self.code_in(call, call.start_byte()..arguments.start_byte()),
            receiver: call.child_by_field_name("object").map(|object| self.code(object).text),
            arguments: children(arguments).into_iter().map(|argument| self.code(argument)).collect(),
            variables: variables.collect(),
        })
    }

    fn step(&self, node: Node<'_>) -> Step {
        let mut code = self.code(node);
        if node.kind() == "resource" {
            code.text.push(';');
        }
        let is_loop =
            |node: Node<'_>| matches!(node.kind(), "for_statement" | "while_statement" | "do_statement");
        Step {
            code,
            is_declaration: matches!(node.kind(), "local_variable_declaration" | "resource"),
            has_loop: tree::descendants(node).any(is_loop),
        }
    }

    /// A declaration stays even if it checks, since later code needs its variable.
    fn is_check(&self, step: Node<'_>) -> bool {
        let checks = |node: Node<'_>| match node.kind() {
            "method_invocation" => {
                CHECKS.iter().any(|start| self.field_text(node, "name").starts_with(start))
                    || matches!(self.field_text(node, "object"), "System.out" | "System.err")
            }
            kind => kind == "assert_statement",
        };
        step.kind() != "local_variable_declaration" && tree::descendants(step).any(checks)
    }

    fn code(&self, node: Node<'_>) -> Code {
        self.code_in(node, node.byte_range())
    }

    /// On one line and without comments, so that the file's layout makes no difference.
    fn code_in(&self, node: Node<'_>, range: Range<usize>) -> Code {
        let (mut code, mut end) = (Code { text: String::new(), literals: Vec::new() }, range.start);
        for token in self.tokens(node).filter(|token| range.contains(&token.start_byte())) {
            if token.start_byte() > end {
                code.text.push(' ');
            }
            let start = code.text.len();
            code.text += &self.text_of(token).replace("\r\n", "\n");
            code.literals.extend(is_literal(token).then_some(start..code.text.len()));
            end = token.end_byte();
        }
        code
    }
}

/// What has run, in the parent of `node`, by the time that `node` first does.
fn before(node: Node<'_>) -> Vec<Node<'_>> {
    let Some(parent) = node.parent() else { return Vec::new() };
    let mut found = match parent.kind() {
        "block" | "resource_specification" => children(parent),
        "for_statement" => tree::children_of_kind(parent, "local_variable_declaration"),
        "try_with_resources_statement" => {
            parent.child_by_field_name("resources").map(children).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    found.retain(|step| step.end_byte() <= node.start_byte());
    found
}

fn is_literal(node: Node<'_>) -> bool {
    let kind = node.kind();
    kind.ends_with("_integer_literal")
        || kind.ends_with("_floating_point_literal")
        || matches!(kind, "character_literal" | "string_literal" | "true" | "false")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scenario_has_what_leads_to_the_call_and_no_assertion() {
        let source = Source::parse_members(
            "void take(int a, String b) {}
             void test() {
                 Stock s = new Stock( // of two
                     2);
                 assertEquals(1, s.take(1, \"a\"));
                 s.take(0);
                 try (Till t = open()) {
                     for (int i = 3; i < 9; i++) { t.add(i); assertThrows(E.class, () -> s.take(i + 1, null)); later(); }
                 }
             }",
        );
        let methods = source.methods();
        let [first, second] = &source.scenarios(&methods[1], &methods[0])[..] else { panic!() };
        assert_eq!(
            (first.steps.len(), &*first.callee.text, first.receiver.as_deref()),
            (1, "s.take", Some("s"))
        );
        let steps: Vec<_> = second.steps.iter().map(|step| &*step.code.text).collect();
        assert_eq!(
            steps,
            ["Stock s = new Stock( 2);", "s.take(0);", "Till t = open();", "int i = 3;", "t.add(i);"]
        );
        let Code { text, literals } = &second.arguments[0];
        assert_eq!((&**text, &text[literals[0].clone()]), ("i + 1", "1"));
        assert_eq!(second.variables[0], ("Stock".to_owned(), "s".to_owned()));
    }

    #[test]
    fn constants_come_from_conditions_and_fields_but_not_from_messages() {
        let source = Source::parse_members(
            "private static final int MOST = 1 << 4;
             void f(int a, char b) { if (a > MOST || a < Character.MIN_RADIX || b == '-') throw new E(\"no\", 7); }",
        );
        assert_eq!(source.constants(&source.methods()[0]), ["1 << 4", "Character.MIN_RADIX", "'-'"]);
    }
}
