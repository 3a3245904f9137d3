//! What a file declares: package, imports, types and methods.

use std::ops::{Range, RangeInclusive};

use tree_sitter::Node;

use super::Source;
use super::tree::{self, child_of_kind, children};

/// A method or constructor of a top-level or member type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Method {
    /// The binary name, such as `a.b.Outer$Inner`.
    pub class: String,
    /// A constructor has the name of its class.
    pub name: String,
    /// The types as written, with even spacing and no annotations: `Map<K, V>`, `int[]`, `String...`.
    pub parameters: Vec<String>,
    pub is_constructor: bool,
    pub is_private: bool,
    /// Simple names, without the `@`.
    pub annotations: Vec<String>,
    /// The types in the `throws` clause.
    pub declared_throws: Vec<String>,
    /// The tokens before the body, joined by single spaces.
    pub declaration: String,
    /// In bytes, from the first modifier to the closing brace.
    pub span: Range<usize>,
    /// In bytes, with the braces. An abstract or native method has none.
    pub body: Option<Range<usize>>,
    /// In bytes, between the braces and after any call of `this(...)` or `super(...)`.
    pub statements: Option<Range<usize>>,
    /// From 1.
    pub lines: RangeInclusive<usize>,
}

impl Method {
    /// Whether a call with so many arguments could be a call of this method.
    pub fn accepts(&self, arguments: usize) -> bool {
        match self.parameters.last() {
            Some(last) if last.ends_with("...") => arguments + 1 >= self.parameters.len(),
            _ => arguments == self.parameters.len(),
        }
    }
}

/// A top-level or member class, interface, enum or record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeDeclaration {
    /// The binary name.
    pub name: String,
    /// What it extends, then what it implements, as written but without type arguments.
    pub supertypes: Vec<String>,
    /// True of interfaces too.
    pub is_abstract: bool,
    /// Simple names, without the `@`.
    pub annotations: Vec<String>,
    /// In bytes, from the first modifier to the closing brace.
    pub span: Range<usize>,
}

impl Source {
    pub fn package(&self) -> Option<String> {
        let declaration = child_of_kind(self.root(), "package_declaration")?;
        children(declaration).last().map(|name| self.compact(*name))
    }

    /// What stands between `import` and `;`: `java.util.List`, `java.io.*`, `static java.lang.Math.abs`.
    pub fn imports(&self) -> Vec<String> {
        self.import_nodes().into_iter().map(|node| self.import_name(node)).collect()
    }

    pub fn types(&self) -> Vec<TypeDeclaration> {
        let supertypes = |node: Node<'_>| {
            let clauses = ["superclass", "super_interfaces", "extends_interfaces"];
            (clauses.into_iter().filter_map(|kind| child_of_kind(node, kind)))
                .flat_map(|clause| children(child_of_kind(clause, "type_list").unwrap_or(clause)))
                .map(|name| self.raw_type(name))
                .collect()
        };
        (self.members().filter(|node| is_type(*node)))
            .map(|node| TypeDeclaration {
                name: self.binary_name(node),
                supertypes: supertypes(node),
                is_abstract: node.kind() == "interface_declaration" || self.has_modifier(node, "abstract"),
                annotations: self.annotation_names(node),
                span: node.byte_range(),
            })
            .collect()
    }

    /// In source order. Those of local and anonymous classes are left out, since no name leads to them.
    pub fn methods(&self) -> Vec<Method> {
        self.members().filter(|node| tree::is_method(*node)).filter_map(|node| self.method(node)).collect()
    }

    /// `class` may be the binary name, or have dots for its `$`s. Spacing in `parameters` does not matter.
    pub fn find(&self, class: &str, name: &str, parameters: &[String]) -> Option<Method> {
        let unspaced = |types: &[String]| types.join(";").split_whitespace().collect::<String>();
        self.methods().into_iter().find(|method| {
            method.name == name
                && method.class.replace('$', ".") == class.replace('$', ".")
                && unspaced(&method.parameters) == unspaced(parameters)
        })
    }

    pub(super) fn import_nodes(&self) -> Vec<Node<'_>> {
        tree::children_of_kind(self.root(), "import_declaration")
    }

    pub(super) fn import_name(&self, import: Node<'_>) -> String {
        let keyword = ["static", "module"].into_iter().find(|word| child_of_kind(import, word).is_some());
        let name = children(import).into_iter().map(|part| self.compact(part)).collect::<Vec<_>>().join(".");
        keyword.map_or(name.clone(), |keyword| format!("{keyword} {name}"))
    }

    pub(super) fn annotations<'a>(&self, declaration: Node<'a>) -> Vec<Node<'a>> {
        let modifiers = child_of_kind(declaration, "modifiers").map(children).unwrap_or_default();
        modifiers.into_iter().filter(|node| is_annotation(*node)).collect()
    }

    /// A type without its type arguments.
    pub(super) fn raw_type(&self, node: Node<'_>) -> String {
        self.compact(node).split('<').next().unwrap_or_default().to_owned()
    }

    /// A name or type in the usual spacing, without annotations and comments.
    fn compact(&self, node: Node<'_>) -> String {
        let mut text = String::new();
        for token in tree::walk(node, |node| !is_annotation(node)) {
            if token.child_count() == 0 && !tree::is_comment(token) {
                match self.text_of(token) {
                    word @ ("extends" | "super") => text.extend([" ", word, " "]),
                    "," => text.push_str(", "),
                    other => text.push_str(other),
                }
            }
        }
        text
    }

    fn members(&self) -> impl Iterator<Item = Node<'_>> {
        tree::walk(self.root(), |node| {
            let holds_members = matches!(
                node.kind(),
                "program"
                    | "ERROR"
                    | "class_body"
                    | "interface_body"
                    | "enum_body"
                    | "enum_body_declarations"
                    | "annotation_type_body"
            );
            holds_members || is_type(node)
        })
    }

    /// Of `node` if it is a type, and otherwise of the type that holds it.
    fn binary_name(&self, node: Node<'_>) -> String {
        let types = std::iter::once(node).chain(tree::ancestors(node)).filter(|node| is_type(*node));
        let mut names: Vec<_> = types.map(|node| self.field_text(node, "name")).collect();
        names.reverse();
        self.package().map_or(String::new(), |package| package + ".") + &names.join("$")
    }

    fn method(&self, node: Node<'_>) -> Option<Method> {
        let parameters = match node.kind() {
            "compact_constructor_declaration" => node.parent()?.parent()?.child_by_field_name("parameters"),
            _ => node.child_by_field_name("parameters"),
        };
        let parameters = parameters.map(children).unwrap_or_default();
        let body = node.child_by_field_name("body").map(|body| body.byte_range());
        let header_end = body.as_ref().map_or(node.end_byte(), |body| body.start);
        let throws = child_of_kind(node, "throws").map(children).unwrap_or_default();
        Some(Method {
            class: self.binary_name(node),
            name: self.field_text(node, "name").to_owned(),
            parameters: parameters.into_iter().filter_map(|node| self.parameter_type(node)).collect(),
            is_constructor: node.kind() != "method_declaration",
            is_private: self.has_modifier(node, "private"),
            annotations: self.annotation_names(node),
            declared_throws: throws.into_iter().map(|name| self.compact(name)).collect(),
            declaration: self.join(self.tokens(node).take_while(|token| token.start_byte() < header_end)),
            span: node.byte_range(),
            body,
            statements: node.child_by_field_name("body").map(|body| {
                let delegation = child_of_kind(body, "explicit_constructor_invocation");
                delegation.map_or(body.start_byte() + 1, |call| call.end_byte())..body.end_byte() - 1
            }),
            lines: tree::line(node)..=node.end_position().row + 1,
        })
    }

    /// `None` for an explicit `this`, which callers do not pass.
    fn parameter_type(&self, parameter: Node<'_>) -> Option<String> {
        let base = self.compact(parameter.child_by_field_name("type")?);
        Some(match parameter.child_by_field_name("dimensions") {
            _ if parameter.kind() == "spread_parameter" => base + "...",
            Some(dimensions) => base + &self.compact(dimensions),
            None => base,
        })
    }

    fn annotation_names(&self, declaration: Node<'_>) -> Vec<String> {
        let name = |node| super::simple_name(self.field_text(node, "name")).to_owned();
        self.annotations(declaration).into_iter().map(name).collect()
    }

    fn has_modifier(&self, declaration: Node<'_>, word: &str) -> bool {
        child_of_kind(declaration, "modifiers")
            .is_some_and(|modifiers| children(modifiers).into_iter().any(|node| self.text_of(node) == word))
    }
}

fn is_type(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "class_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "record_declaration"
            | "annotation_type_declaration"
    )
}

fn is_annotation(node: Node<'_>) -> bool {
    matches!(node.kind(), "annotation" | "marker_annotation")
}
