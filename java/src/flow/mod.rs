//! Control flow, statement by statement.
//!
//! It has a reader of its own, which knows statements and skips over expressions. A parser for the whole language
//! loses the statements around an error, and cannot weigh indentation against braces.

mod build;
mod faults;
mod header;
mod lexer;
mod parser;
mod paths;
mod syntax;

use std::ops::{Range, RangeInclusive};

pub use faults::{Fault, nesting};
pub use paths::{Branch, Condition, Origin, Path, Use};
use serde::{Deserialize, Serialize};

use self::lexer::Token;
use self::parser::Parser;
use crate::source::Source;

/// The entry is the first node and the exit the last. A node's id is its place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// Where the code was not taken as it is written.
    pub assumptions: Vec<Assumption>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    pub id: usize,
    /// From 1.
    pub line: usize,
    /// From 1, in bytes.
    pub column: usize,
    pub last_line: usize,
    /// On one line, without comments.
    pub text: String,
    #[serde(skip)]
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// Empty, `true`, `false`, a `case` or `default` label, `catch TYPE`, or `exception` on the way through a `finally`.
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assumption {
    pub line: usize,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// As the compiler would.
    Literal,
    /// Indentation overrules a stray `;` and the lack of braces.
    Intended,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("statements nest more than {} deep at line {line}; graph a part of the method", parser::MAX_DEPTH)]
#[non_exhaustive]
pub struct TooDeep {
    pub line: usize,
}

/// A method or constructor with a body, of any class.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    pub name: String,
    /// As written between the parentheses.
    pub parameters: String,
    /// Theirs alone, without spaces.
    pub types: String,
    pub lines: RangeInclusive<usize>,
    /// In tokens: from the name to the end of the body, and where the body starts.
    tokens: Range<usize>,
    body: usize,
}

impl Header {
    pub fn contains(&self, other: &Self) -> bool {
        self.tokens.contains(&other.tokens.start)
    }
}

/// A file, some members of a class, or some statements. None of it need compile.
pub struct Code<'a> {
    tokens: Vec<Token<'a>>,
    is_well_formed: bool,
}

impl<'a> Code<'a> {
    pub fn new(text: &'a str) -> Self {
        let is_whole = |source: Source| source.first_syntax_error().is_none();
        let is_well_formed = is_whole(Source::parse(text)) || is_whole(Source::parse_members(text));
        Self { tokens: lexer::tokens(text), is_well_formed }
    }

    /// In source order, so a method comes before those that are declared in it.
    pub fn methods(&self) -> Vec<Header> {
        header::find(self)
    }

    /// The innermost one.
    pub fn method_at(&self, line: usize) -> Option<Header> {
        let around = Vec::from_iter(self.methods().into_iter().filter(|method| method.lines.contains(&line)));
        // A line may also hold the start of an anonymous class's method.
        let has_statement =
            |it: &Header| self.graph(Some(it), Reading::Literal).is_ok_and(|it| it.node_at(line).is_some());
        let place = around.iter().rposition(has_statement).unwrap_or(0);
        around.into_iter().nth(place)
    }

    /// Of one of [`Self::methods`], or else of all the text as statements.
    pub fn graph(&self, method: Option<&Header>, reading: Reading) -> Result<Graph, TooDeep> {
        let mut parser = Parser::new(self, method, reading);
        let statements = parser.all()?;
        let whole = self.tokens.first().map_or(1, |it| it.line)..=self.tokens.last().map_or(1, |it| it.line);
        let mut graph = build::graph(self, &statements, method.map_or(whole, |method| method.lines.clone()));
        graph.assumptions = parser.assumptions;
        graph.assumptions.sort();
        Ok(graph)
    }

    /// Of a text that is one method, or statements.
    pub fn only_graph(&self, reading: Reading) -> Result<Graph, TooDeep> {
        self.graph(self.methods().first(), reading)
    }

    /// With a space wherever the source has any gap.
    fn words(&self, tokens: Range<usize>) -> String {
        let (mut text, mut end) = (String::new(), usize::MAX);
        for token in &self.tokens[tokens] {
            text.extend((token.start > end).then_some(' '));
            text.extend(token.text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }));
            end = token.end();
        }
        text
    }
}

impl Graph {
    /// Numbers the nodes, which lack the entry and the exit. In `edges`, 0 is the entry and `texts.len() + 1` the exit.
    pub fn of(texts: Vec<String>, edges: impl IntoIterator<Item = (usize, usize, String)>) -> Self {
        let texts = ["entry".to_owned()].into_iter().chain(texts).chain(["exit".to_owned()]);
        let mut edges: Vec<_> = edges.into_iter().map(|(from, to, label)| Edge { from, to, label }).collect();
        edges.sort();
        edges.dedup();
        let nodes = texts.enumerate().map(|(id, text)| Node { id, text, ..Node::default() }).collect();
        Self { nodes, edges, assumptions: Vec::new() }
    }

    /// Without the entry and the exit.
    pub fn statements(&self) -> &[Node] {
        self.nodes.get(1..self.nodes.len().saturating_sub(1)).unwrap_or_default()
    }

    /// The `throw` or else the first that starts on `line`, or else the one that spans it.
    pub fn node_at(&self, line: usize) -> Option<&Node> {
        let spanning =
            || self.statements().iter().filter(|node| (node.line..=node.last_line).contains(&line));
        spanning().min_by_key(|node| (node.line != line, !node.text.starts_with("throw ")))
    }

    pub fn to_dot(&self) -> String {
        let quoted = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut lines = vec!["digraph {".to_owned(), "  node [shape=box, fontname=monospace];".to_owned()];
        for Node { id, line, text, .. } in &self.nodes {
            lines.push(match *id == 0 || id + 1 == self.nodes.len() {
                true => format!("  {id} [label=\"{text}\", shape=oval];"),
                false if *line == 0 => format!("  {id} [label=\"{}\"];", quoted(text)),
                false => format!("  {id} [label=\"{line}: {}\"];", quoted(text)),
            });
        }
        lines.extend(self.edges.iter().map(|Edge { from, to, label }| match label.as_str() {
            "" => format!("  {from} -> {to};"),
            label => format!("  {from} -> {to} [label=\"{}\"];", quoted(label)),
        }));
        lines.join("\n") + "\n}\n"
    }
}
