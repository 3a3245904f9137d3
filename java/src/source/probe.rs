//! Adds calls to the worker's `Probe` class, which tell what a test enters and what throws. No line moves.

use tree_sitter::Node;

use super::tree::{self, child_of_kind, children};
use super::{Method, Source};

/// A method that was given probes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Probed {
    /// `None` in a local or anonymous class.
    pub method: Option<Method>,
    pub name: String,
    /// From 1.
    pub line: usize,
    pub has_throw: bool,
}

/// The order of insertions at one place.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Enter,
    Throw,
    Exit,
}

impl Source {
    /// The text with probes in every method that has a body, and those methods, which are numbered from `first`.
    pub fn with_probes(&self, first: usize) -> (String, Vec<Probed>) {
        let named = self.methods();
        let (mut insertions, mut probed) = (Vec::new(), Vec::new());
        for node in tree::descendants(self.root()).filter(|node| tree::is_method(*node)) {
            let Some(body) = node.child_by_field_name("body") else { continue };
            let number = first + probed.len();
            let start = child_of_kind(body, "explicit_constructor_invocation")
                .map_or(body.start_byte() + 1, |call| call.end_byte());
            insertions.push((start, Order::Enter, format!("throwback.Probe.enter({number}); try {{")));
            insertions.push((
                body.end_byte() - 1,
                Order::Exit,
                "} finally { throwback.Probe.exit(); }".into(),
            ));
            let throws: Vec<_> =
                tree::own_code(node).filter(|node| node.kind() == "throw_statement").collect();
            let around_throws = throws.iter().filter_map(|throw| self.around_throw(*throw, number)).flatten();
            insertions.extend(around_throws.map(|(at, text)| (at, Order::Throw, text)));
            probed.push(Probed {
                method: named.iter().find(|method| method.span == node.byte_range()).cloned(),
                name: self.field_text(node, "name").to_owned(),
                line: tree::line(node),
                has_throw: !throws.is_empty(),
            });
        }
        insertions.sort();
        let (mut text, mut copied) = (String::new(), 0);
        for (at, _, insertion) in insertions {
            text.extend([&self.text[copied..at], &insertion]);
            copied = at;
        }
        (text + &self.text[copied..], probed)
    }

    fn around_throw(&self, throw: Node<'_>, method: usize) -> Option<[(usize, String); 2]> {
        let operand = *children(throw).first()?;
        let probe = format!(" throwback.Probe.thrown({method}, ");
        // A caught variable that is thrown as it is has a narrower type than it would have after a call.
        Some(if operand.kind() == "identifier" {
            [
                (throw.start_byte(), format!("{{{probe}{});", self.text_of(operand))),
                (throw.end_byte(), "}".into()),
            ]
        } else {
            [(operand.start_byte(), probe), (operand.end_byte(), ")".into())]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_keep_the_syntax_and_the_lines_of_cramped_code() {
        let text = "class A {\nA(){this(1);}\nA(int x){}\nvoid f(Error e){throw e;}\nabstract void g();\n\
                    Runnable r = new Runnable() {public void run(){if(x)throw(new Error());else g();}};\n}";
        let (probed_text, probed) = Source::parse(text).with_probes(7);
        assert_eq!(Source::parse(&*probed_text).first_syntax_error(), None, "{probed_text}");
        assert_eq!(probed_text.lines().count(), text.lines().count());
        assert!(probed_text.contains("this(1);throwback.Probe.enter(7);"));
        let seen: Vec<_> =
            probed.iter().map(|it| (it.name.as_str(), it.method.is_some(), it.has_throw)).collect();
        assert_eq!(seen, [("A", true, false), ("A", true, false), ("f", true, true), ("run", false, true)]);
    }
}
