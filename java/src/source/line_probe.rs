//! Probes that tell which lines a test runs, and where an exception leaves it. No line moves.

use tree_sitter::Node;

use super::tree::{self, child_of_kind, children};
use super::{Edit, Method, Source, apply};

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    Statement,
    /// Such as the `if` of a guard on one line, which has not run whole until it throws.
    BesideThrow,
    Catch,
}

impl Source {
    /// Lines are numbered from 0 at the method's first. The last is reached by falling off the end.
    ///
    /// The result compiles even if the method lacks a final `throw`, or a `catch` of a checked exception. With
    /// `initializes`, also if it leaves a local variable unassigned, though no lambda can then use that variable.
    pub fn with_line_probes(&self, method: &Method, initializes: bool) -> String {
        let (node, first, count) =
            (self.node_of(method), *method.lines.start(), method.lines.clone().count());
        let Some(statements) = &method.statements else { return self.text.clone() };
        let reach = |line: usize| format!("throwback.Probe.reach({});", line - first);

        let mut edits = vec![Edit::insert(statements.start, "try { if (true) {")];
        let mut closings = Vec::new();
        for code in tree::own_code(node).filter(|code| statements.contains(&code.start_byte())) {
            if let Some(needs_braces) = place_of(code) {
                let brace = if needs_braces { "{" } else { "" };
                edits.push(Edit::insert(code.start_byte(), format!("{brace}{}", reach(tree::line(code)))));
                closings.extend(needs_braces.then(|| Edit::insert(code.end_byte(), "}")));
            }
            if initializes && code.kind() == "local_variable_declaration" {
                edits.extend(self.initializers(code));
            }
        }
        let must_return = !method.is_constructor && self.field_text(node, "type") != "void";
        let ending = format!(
            "}} {} }} catch (java.lang.Throwable $thrown) {{ throw throwback.Probe.escaped($thrown, {first}); }} {}",
            reach(first + count - 1),
            if must_return { "throw new java.lang.AssertionError();" } else { "" },
        );
        edits.push(Edit::insert(statements.end, ending));
        // Where one statement ends and the next begins, the brace comes first.
        apply(&self.text, &[closings, edits].concat())
    }

    /// A probe on every statement of every method, and one that notes what each `catch` without a `throw` takes. They are
    /// numbered from `first`, and it gives the line of each.
    #[doc(hidden)]
    pub fn with_statement_probes(&self, first: usize) -> (String, Vec<(usize, ProbeKind)>) {
        let is_throw = |node: &Node<'_>| node.kind() == "throw_statement";
        let throwing = Vec::from_iter(tree::descendants(self.root()).filter(is_throw).map(tree::line));
        let (mut edits, mut closings, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for code in tree::descendants(self.root()).filter(|it| it.kind() != "explicit_constructor_invocation")
        {
            let number = first + lines.len();
            if let Some(needs_braces) = place_of(code) {
                let brace = if needs_braces { "{" } else { "" };
                edits.push(Edit::insert(
                    code.start_byte(),
                    format!("{brace}throwback.Probe.reach({number});"),
                ));
                closings.extend(needs_braces.then(|| Edit::insert(code.end_byte(), "}")));
                let is_beside = !is_throw(&code) && throwing.contains(&tree::line(code));
                lines.push((
                    tree::line(code),
                    if is_beside { ProbeKind::BesideThrow } else { ProbeKind::Statement },
                ));
            } else if let Some((name, body)) = self.swallowed_by(code) {
                edits.push(Edit::insert(body, format!("throwback.Probe.thrown({number}, {name});")));
                lines.push((tree::line(code), ProbeKind::Catch));
            }
        }
        (apply(&self.text, &[closings, edits].concat()), lines)
    }

    /// The variable of a `catch` that throws nothing, and where its statements start.
    fn swallowed_by(&self, node: Node<'_>) -> Option<(&str, usize)> {
        let name = self.field_text(child_of_kind(node, "catch_formal_parameter")?, "name");
        let body = node.child_by_field_name("body").filter(|_| !["", "_"].contains(&name))?;
        tree::own_code(body).all(|it| it.kind() != "throw_statement").then(|| (name, body.start_byte() + 1))
    }

    fn initializers(&self, declaration: Node<'_>) -> Vec<Edit> {
        let mut bare = tree::children_of_kind(declaration, "variable_declarator");
        bare.retain(|variable| variable.child_by_field_name("value").is_none());
        let value =
            |variable: &Node<'_>| match declaration.child_by_field_name("type").map(|kind| kind.kind()) {
                _ if variable.child_by_field_name("dimensions").is_some() => " = null",
                Some("integral_type" | "floating_point_type") => " = 0",
                Some("boolean_type") => " = false",
                _ => " = null",
            };
        let modifiers = child_of_kind(declaration, "modifiers").map(children).unwrap_or_default();
        let finality = modifiers.into_iter().find(|word| self.text_of(*word) == "final");
        let unfinal = finality.filter(|_| !bare.is_empty()).map(|word| Edit::replace(word.byte_range(), ""));
        bare.iter()
            .map(|variable| Edit::insert(variable.end_byte(), value(variable)))
            .chain(unfinal)
            .collect()
    }
}

/// For a statement that does something, whether it stands alone where a probe needs braces.
fn place_of(node: Node<'_>) -> Option<bool> {
    let parent =
        node.parent().filter(|_| node.is_named() && node.kind() != "block" && !tree::is_comment(node))?;
    let is_field = |name| parent.child_by_field_name(name) == Some(node);
    match parent.kind() {
        "block" | "constructor_body" | "switch_block_statement_group" => {
            (node.kind() != "switch_label").then_some(false)
        }
        "switch_rule" => (node.kind() == "throw_statement").then_some(true),
        "if_statement" => (is_field("consequence") || is_field("alternative")).then_some(true),
        "while_statement" | "do_statement" | "for_statement" | "enhanced_for_statement" => {
            is_field("body").then_some(true)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_keep_the_syntax_and_the_lines_of_cramped_code() {
        let text = "class A {\nA(){this(1);}\nint f(int x){final int y;if(x>0)y=1;else if(x<0)y=2;g();\n\
                    a:for(;;)while(b())continue a;\nswitch(x){case 1:g();default:}do g();while(c);}\n}";
        let source = Source::parse(text);
        for (method, probes) in source.methods().iter().zip([1, 14]) {
            let probed = source.with_line_probes(method, true);
            assert_eq!(Source::parse(&*probed).first_syntax_error(), None, "{probed}");
            assert_eq!(
                (probed.lines().count(), probed.matches("reach(").count()),
                (text.lines().count(), probes),
                "{probed}"
            );
        }
    }

    #[test]
    fn a_guard_on_one_line_counts_by_its_throw() {
        let (_, probes) =
            Source::parse("class A { void f() {\nif (a) throw b;\ng();\n} }").with_statement_probes(0);
        assert_eq!(
            probes,
            [(2, ProbeKind::BesideThrow), (2, ProbeKind::Statement), (3, ProbeKind::Statement)]
        );
    }
}
