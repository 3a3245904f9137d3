//! A method's variables, and the marker by which the compiler is asked about their types.

use super::tree::{self, child_of_kind};
use super::{Edit, Method, Source, apply};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    pub name: String,
    /// As written, without type arguments or dimensions.
    pub type_name: String,
    pub is_parameter: bool,
}

impl Source {
    /// In source order. One declared with `var` is left out, unless a `new` shows its type.
    pub fn variables(&self, method: &Method) -> Vec<Variable> {
        let declarations = tree::own_code(self.node_of(method)).filter_map(|node| {
            let typed = match node.kind() {
                "variable_declarator" => node.parent()?,
                "formal_parameter" | "enhanced_for_statement" | "resource" => node,
                _ => return None,
            };
            let mut type_name = self.raw_type(typed.child_by_field_name("type")?);
            if type_name == "var" && node.kind() != "enhanced_for_statement" {
                type_name = self.raw_type(
                    child_of_kind(node, "object_creation_expression")?.child_by_field_name("type")?,
                );
            }
            let is_parameter = method.body.as_ref().is_none_or(|body| node.start_byte() < body.start);
            let (name, type_name) = (self.field_text(node, "name").to_owned(), type_name.replace("[]", ""));
            (type_name != "var").then_some(Variable { name, type_name, is_parameter })
        });
        declarations.collect()
    }

    /// The text with the method that the worker's `Symbols` looks for, which names `types` where `method` would.
    pub(crate) fn with_marker(&self, method: &Method, types: &[String]) -> String {
        let parameters: Vec<_> =
            types.iter().enumerate().map(|(index, name)| format!("{name} ${index}")).collect();
        let type_parameters = self.field_text(self.node_of(method), "type_parameters");
        // Without a body it is as good a declaration in an interface as in a class.
        apply(
            &self.text,
            &[Edit::insert(
                method.span.end,
                format!(" {type_parameters} void $symbols({});", parameters.join(", ")),
            )],
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_declare_a_variable_gives_its_bare_type() {
        let source = Source::parse_members(
            "void f(Map<K, V> a, Item[] b, Part... c) { int d = 0, e; var f = new a.Box<>(); var g = h();
             for (Row i : a) {} for (var j : a) {} try (Lock k = l()) {} new Object() { Hidden m; }; }",
        );
        let found = source.variables(&source.methods()[0]);
        let found: Vec<_> = found
            .iter()
            .map(|it| format!("{} {}{}", it.type_name, it.name, if it.is_parameter { "," } else { ";" }))
            .collect();
        assert_eq!(found.join(" "), "Map a, Item b, Part c, int d; int e; a.Box f; Row i; Lock k;");
    }
}
