//! Java as text. tree-sitter stays inside this module, and all that leaves it is plain data.
//!
//! A method outside its file, as in a task, a prompt or an answer, has one form, its *method text*: from its
//! first modifier to its closing brace, with LF line ends and without the indentation of its class.

mod body;
mod dataflow;
mod declarations;
mod edit;
mod expectation;
mod guards;
mod layout;
mod line_probe;
mod parts;
mod placeholder;
mod probe;
mod scenario;
mod sites;
mod statement;
mod strip;
mod tree;
mod variables;

pub use body::{Call, Throw};
pub(crate) use dataflow::Read;
pub use declarations::{Method, TypeDeclaration};
pub use edit::{Edit, apply, restore_comments};
pub use expectation::{Expectation, Pattern};
#[doc(hidden)]
pub use guards::Guard;
pub use line_probe::ProbeKind;
pub use probe::Probed;
pub use scenario::{Code, Scenario, Step};
#[doc(hidden)]
pub use sites::{Local, Site, SiteKind};
pub use statement::Statement;
pub use strip::StripError;
pub use variables::Variable;

use tree_sitter::{Node, Parser, Tree};

/// The class that [`Source::parse_members`] puts around its text.
const WRAPPER: &str = "class $ {\n";

/// A parsed file. Broken Java parses too; see [`Source::first_syntax_error`].
#[derive(Clone, Debug)]
pub struct Source {
    text: String,
    tree: Tree,
}

impl Source {
    pub fn parse(text: impl Into<String>) -> Self {
        let text = text.into();
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_java_orchard::LANGUAGE.into())
            .expect("the grammar fits the tree-sitter that it is built with");
        let tree = parser.parse(&text, None).expect("a parser with a language and no deadline gives a tree");
        Self { text, tree }
    }

    /// Parses methods, constructors and classes that stand outside any class, by putting one around them.
    pub fn parse_members(text: &str) -> Self {
        Self::parse(format!("{WRAPPER}{text}\n}}"))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line, from 1, of the first thing that does not parse.
    pub fn first_syntax_error(&self) -> Option<usize> {
        tree::walk(self.root(), |node| node.has_error())
            .find(|node| node.is_error() || node.is_missing())
            .map(tree::line)
    }

    /// The method text of `method`, which leaves out its Javadoc.
    pub fn method_text(&self, method: &Method) -> String {
        let indent = layout::indent_at(&self.text, method.span.start);
        self.reindent(method.span.clone(), |line| layout::dedent(line, indent).to_owned())
    }

    fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    fn text_of(&self, node: Node<'_>) -> &str {
        &self.text[node.byte_range()]
    }

    fn field_text(&self, node: Node<'_>, field: &str) -> &str {
        node.child_by_field_name(field).map_or("", |child| self.text_of(child))
    }

    /// # Panics
    /// If `method` comes from another source.
    fn node_of(&self, method: &Method) -> Node<'_> {
        self.root()
            .descendant_for_byte_range(method.span.start, method.span.end)
            .expect("the method comes from this source")
    }

    /// The tokens under `node`, without comments. A string is one token.
    fn tokens<'a>(&'a self, node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        tree::walk(node, |node| node.kind() != "string_literal")
            .filter(|node| node.child_count() == 0 || node.kind() == "string_literal")
            .filter(|node| !tree::is_comment(*node) && !node.is_missing())
    }

    /// Joins tokens in a way that depends on neither white space nor comments.
    fn join<'a>(&self, tokens: impl Iterator<Item = Node<'a>>) -> String {
        tokens.map(|token| self.text_of(token)).collect::<Vec<_>>().join(" ")
    }
}

/// `Entry` for `java.util.Map.Entry<K, V>` and for `java.util.Map$Entry`.
pub fn simple_name(name: &str) -> &str {
    let raw = name.split('<').next().unwrap_or(name).trim();
    raw.rsplit(['.', '$']).next().unwrap_or(raw)
}
