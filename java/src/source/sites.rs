//! The places in a method where code that throws can be added without touching what is there.

use tree_sitter::Node;

use super::strip::completes_normally;
use super::tree::{self, children, children_of_kind, statements};
use super::{Method, Source, layout};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    pub kind: SiteKind,
    /// In bytes: just after the code before it, so a comment stays with the statement below.
    pub offset: usize,
    /// Of what is added.
    pub indent: String,
    /// From 0 at the method's first line. Code that gets to the site runs this one.
    pub line: usize,
    /// Sites of one block share it. That of the method's body is 0.
    pub block: usize,
    pub scope: Vec<Local>,
    /// Whether the statement before it only declares variables.
    pub follows_declaration: bool,
    /// If the statement after it is an `if`, its condition, without parentheses.
    pub next_condition: Option<String>,
    /// Whether that `if` has no `else` and ends in a jump, so that guards may as well come after it.
    pub precedes_early_exit: bool,
    /// The offset of the first statement of its block since which no variable has been declared that is used after it.
    /// A `try` that ends here must not start before that.
    pub earliest_try: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SiteKind {
    /// Before a statement.
    Before,
    /// After the last statement of a block, if control can get there.
    End { is_reached: bool },
    /// After an `if` that has no `else`.
    Else,
    /// Between the cases of a `switch`. `needs_break` if the case above would fall into a new one.
    Case { has_arrows: bool, lacks_default: bool, needs_break: bool },
    /// Among the clauses of a `try`.
    Catch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Local {
    pub name: String,
    /// As written, without type arguments. Empty if the code does not say.
    pub type_name: String,
    pub dimensions: usize,
}

impl Source {
    /// In source order. The first is at the top of the body, after any `this(...)` or `super(...)`.
    #[doc(hidden)]
    pub fn sites(&self, method: &Method) -> Vec<Site> {
        let Some(body) = self.node_of(method).child_by_field_name("body") else { return Vec::new() };
        let finder = Finder { source: self, method, unit: self.indent_step(method) };
        let mut sites = Vec::new();
        for (number, node) in tree::own_code(body).enumerate() {
            match node.kind() {
                "block" | "constructor_body" => finder.in_block(node, number, &mut sites),
                "switch_block_statement_group" if !statements(node).is_empty() => {
                    finder.in_block(node, number, &mut sites);
                }
                "if_statement" if takes_else(node) => {
                    sites.push(Site {
                        offset: node.end_byte(),
                        ..finder.at(SiteKind::Else, node, node, number)
                    });
                }
                "switch_block" => finder.in_switch(node, number, &mut sites),
                "try_statement" | "try_with_resources_statement" => {
                    let parts = children(node).into_iter();
                    sites.extend(parts.filter(|it| matches!(it.kind(), "block" | "catch_clause")).map(
                        |part| Site {
                            offset: part.end_byte(),
                            ..finder.at(SiteKind::Catch, node, node, number)
                        },
                    ));
                }
                _ => {}
            }
        }
        // At one offset, the inner construct ends first.
        sites.sort_by_key(|site| (site.offset, std::cmp::Reverse(site.block)));
        sites
    }

    /// One level of the method's indentation.
    #[doc(hidden)]
    pub fn indent_step(&self, method: &Method) -> &str {
        self.indent_unit(method).unwrap_or("    ")
    }

    pub(super) fn returns_value(&self, method: &Method) -> bool {
        !method.is_constructor && self.field_text(self.node_of(method), "type") != "void"
    }

    /// The names that start with a capital, outside the imports.
    #[doc(hidden)]
    pub fn capitalized_names(&self) -> impl Iterator<Item = &str> {
        let code = tree::walk(self.root(), |node| node.kind() != "import_declaration");
        let names = code.filter(|node| matches!(node.kind(), "identifier" | "type_identifier"));
        names.map(|node| self.text_of(node)).filter(|name| name.starts_with(char::is_uppercase))
    }
}

struct Finder<'a> {
    source: &'a Source,
    method: &'a Method,
    unit: &'a str,
}

impl Finder<'_> {
    /// A site after `last`, at the depth of `beside`.
    fn at(&self, kind: SiteKind, last: Node<'_>, beside: Node<'_>, block: usize) -> Site {
        let comment = last
            .next_sibling()
            .filter(|next| tree::is_comment(*next) && next.start_position().row == last.end_position().row);
        Site {
            kind,
            offset: comment.unwrap_or(last).end_byte(),
            indent: layout::indent_at(&self.source.text, beside.start_byte()).to_owned(),
            line: tree::line(beside) - self.method.lines.start(),
            block,
            scope: self.scope_after(last),
            follows_declaration: last.kind() == "local_variable_declaration",
            next_condition: None,
            precedes_early_exit: false,
            earliest_try: 0,
        }
    }

    fn in_block(&self, block: Node<'_>, number: usize, sites: &mut Vec<Site>) {
        let mut code = statements(block);
        let opener = [children_of_kind(block, "{"), children_of_kind(block, ":")].concat().pop();
        let delegation = code.extract_if(.., |node| node.kind() == "explicit_constructor_invocation").last();
        let Some(opener) = delegation.or(opener) else { return };
        let outer = layout::indent_at(&self.source.text, block.start_byte());
        let first_in_sites = sites.len();
        for index in 0..=code.len() {
            let (before, after) = code.split_at(index);
            let kind = match after {
                [] => SiteKind::End { is_reached: completes_normally(before) },
                _ => SiteKind::Before,
            };
            let beside = after.first().or(before.last()).copied();
            let mut site = self.at(kind, *before.last().unwrap_or(&opener), beside.unwrap_or(block), number);
            if beside.is_none_or(|node| !layout::starts_line(&self.source.text, node.start_byte())) {
                site.indent = format!("{outer}{}", self.unit);
            }
            if let Some(&next) = after.first().filter(|next| next.kind() == "if_statement") {
                let (condition, then) =
                    (self.source.field_text(next, "condition"), next.child_by_field_name("consequence"));
                site.next_condition =
                    condition.strip_prefix('(').and_then(|it| it.strip_suffix(')')).map(String::from);
                site.precedes_early_exit =
                    next.child_by_field_name("alternative").is_none() && !completes_normally(then.as_slice());
            }
            if after.is_empty() && number == 0 {
                site.line = self.method.lines.clone().count() - 1;
            }
            let is_used_later =
                |name: &str| after.iter().any(|node| self.source.names_in(*node).any(|it| it == name));
            let needed = before
                .iter()
                .rposition(|node| self.source.declared_names(*node).into_iter().any(is_used_later));
            site.earliest_try =
                needed.map_or(0, |last| sites.get(first_in_sites + last + 1).unwrap_or(&site).offset);
            sites.push(site);
        }
    }

    fn in_switch(&self, block: Node<'_>, number: usize, sites: &mut Vec<Site>) {
        let (cases, Some(opener)) = (children(block), block.child(0)) else { return };
        let mut labels = cases.iter().flat_map(|case| children_of_kind(*case, "switch_label"));
        let has_default = labels.any(|label| self.source.text_of(label).ends_with("default"));
        let has_arrows = cases.iter().any(|case| case.kind() == "switch_rule");
        for index in 0..=cases.len() {
            let (above, is_last) = (cases[..index].last(), index == cases.len());
            let needs_break = !has_arrows && above.is_some_and(|case| completes_normally(&statements(*case)));
            // A new case in the middle must not cut off one that falls through.
            if is_last || !needs_break {
                let kind = SiteKind::Case { has_arrows, lacks_default: is_last && !has_default, needs_break };
                let site = self.at(kind, *above.unwrap_or(&opener), *cases.first().unwrap_or(&block), number);
                sites.push(Site { line: tree::line(block) - self.method.lines.start(), ..site });
            }
        }
    }

    /// The variables that `last`, what comes before it in its blocks, and the headers of those blocks declare.
    fn scope_after(&self, last: Node<'_>) -> Vec<Local> {
        let path = std::iter::successors(Some(last), Node::parent);
        let around = path.take_while(|node| !tree::is_method(*node));
        let earlier =
            around.clone().flat_map(|node| std::iter::successors(node.prev_sibling(), Node::prev_sibling));
        let is_header = |node: Node<'_>| {
            !node.kind().ends_with("statement")
                && !matches!(node.kind(), "block" | "catch_clause" | "switch_block")
        };
        let declarations = earlier.chain([last]).flat_map(|node| tree::walk(node, is_header));
        let loops = around.skip(1).filter(|node| node.kind() == "enhanced_for_statement");
        let declarations = declarations.filter(|node| node.kind() != "enhanced_for_statement");
        declarations.chain(loops).filter_map(|node| self.local(node)).collect()
    }

    fn local(&self, node: Node<'_>) -> Option<Local> {
        let source = self.source;
        let is_lambda_parameter = node.parent().is_some_and(|parent| {
            parent.kind() == "inferred_parameters" || parent.child_by_field_name("parameters") == Some(node)
        });
        let (name, typed) = match node.kind() {
            "variable_declarator" => (source.field_text(node, "name"), node.parent()?),
            "identifier" if is_lambda_parameter => (source.text_of(node), node),
            "formal_parameter"
            | "spread_parameter"
            | "catch_formal_parameter"
            | "enhanced_for_statement"
            | "resource"
            | "instanceof_expression" => (source.field_text(node, "name"), node),
            _ => return None,
        };
        let written = source.field_text(typed, "type");
        let brackets = [written.rsplit('>').next()?, source.field_text(node, "dimensions")].concat();
        let type_name = written.split(['<', '[']).next()?.trim();
        (!name.is_empty()).then(|| Local {
            name: name.to_owned(),
            type_name: if type_name == "var" { "" } else { type_name }.to_owned(),
            dimensions: brackets.matches('[').count() + usize::from(typed.kind() == "spread_parameter"),
        })
    }
}

/// Without braces, an `else` could attach to another `if`.
fn takes_else(statement: Node<'_>) -> bool {
    let is_alternative = |parent: Node<'_>| parent.child_by_field_name("alternative") == Some(statement);
    statement.child_by_field_name("alternative").is_none()
        && statement.child_by_field_name("consequence").is_some_and(|then| then.kind() == "block")
        && statement.parent().is_some_and(|parent| parent.kind() != "if_statement" || is_alternative(parent))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::{Edit, apply};

    fn sites_of(method: &str) -> (Source, Vec<Site>) {
        let source = Source::parse_members(method);
        let sites = source.sites(&source.methods()[0]);
        (source, sites)
    }

    #[test]
    fn each_kind_of_site_is_where_its_code_would_go() {
        let (source, sites) = sites_of(
            "A() { this(1); // one\n if (a) { b(); } switch (c) { case 1: case 2: d(); } try { return; } finally {} }",
        );
        let mark = |site: &Site| match site.kind {
            SiteKind::Before => "·",
            SiteKind::End { is_reached } => ["⊥", "¶"][usize::from(is_reached)],
            SiteKind::Else => "E",
            SiteKind::Case { needs_break, .. } => ["S", "B"][usize::from(needs_break)],
            SiteKind::Catch => "C",
        };
        let marked =
            apply(source.text(), &Vec::from_iter(sites.iter().map(|it| Edit::insert(it.offset, mark(it)))));
        let expected = "A() { this(1); // one·\n if (a) {· b();¶ }E· switch (c) {S case 1: case 2:· d();¶B }· \
                        try {· return;⊥ }C finally {¶}¶ }";
        assert!(marked.contains(expected), "{marked}");
    }

    #[test]
    fn a_site_knows_the_variables_in_scope_and_where_a_try_may_start() {
        let (_, sites) = sites_of(
            "void f(List<int[]> a, byte b[], String... c) { int d = 0; if (d > 0) { int e; } for (K g : a) { h(d); } }",
        );
        let scope = |site: &Site| {
            let mut all: Vec<_> = site
                .scope
                .iter()
                .map(|it| format!("{}:{}{}", it.name, it.type_name, it.dimensions))
                .collect();
            all.sort();
            all.join(" ")
        };
        assert_eq!(scope(&sites[0]), "a:List0 b:byte1 c:String1");
        assert_eq!(scope(&sites[sites.len() - 2]), "a:List0 b:byte1 c:String1 d:int0 g:K0");
        let outer: Vec<_> = sites.iter().filter(|it| it.block == 0).map(|it| it.earliest_try).collect();
        assert_eq!(outer, [0, sites[1].offset, sites[1].offset, 0]);
    }
}
