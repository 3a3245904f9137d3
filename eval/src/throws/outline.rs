//! A method as a list of statements, for telling what a rewrite of it has kept.

use std::collections::HashSet;

use throwback_java::source::{Source, Statement};

#[derive(Default)]
pub(super) struct Outline {
    /// The declaration up to its `throws` clause.
    pub head: String,
    pub throws: Vec<String>,
    pub statements: Vec<Statement>,
}

impl Outline {
    pub fn of(method_text: &str) -> Option<Self> {
        let source = Source::parse_members(method_text);
        let method = source.methods().into_iter().next()?;
        let head = method.declaration.rsplit_once(" throws ").filter(|_| !method.declared_throws.is_empty());
        Some(Self {
            head: head.map_or(&*method.declaration, |(head, _)| head).to_owned(),
            statements: source.statements(&method),
            throws: method.declared_throws,
        })
    }
}

/// The statements of `original` that `rewritten` drops, changes or moves.
pub(super) fn lost_statements(original: &str, rewritten: &str) -> Vec<String> {
    let [old, new] = [original, rewritten].map(|text| Outline::of(text).unwrap_or_default().statements);
    // New conditions may come around a statement, but of the old ones it must be under the same.
    let conditions: HashSet<_> = old.iter().flat_map(|statement| &statement.within).collect();
    let is_same = |old: &Statement, new: &Statement| {
        old.text == new.text && new.within.iter().filter(|head| conditions.contains(head)).eq(&old.within)
    };
    let (mut remaining, mut lost) = (&new[..], Vec::new());
    for statement in &old {
        match remaining.iter().position(|new| is_same(statement, new)) {
            Some(index) => remaining = &remaining[index + 1..],
            None => lost.push(statement.text.clone()),
        }
    }
    lost
}
