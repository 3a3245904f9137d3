//! A method cut at its sites, with all that may be written into them.

use throwback_java::source::{Edit, Method, Site, SiteKind, Source, apply};

use super::names::{Arities, Meaning, Name, Names, Type};

#[derive(Debug)]
pub(super) struct Form {
    pub sites: Vec<Site>,
    /// The text of an answer before each site, and after the last.
    pub segments: Vec<String>,
    /// The local variables at each site.
    pub scopes: Vec<Vec<Name>>,
    /// One level of indentation.
    pub unit: String,
    pub names: Names,
    pub throwers: Vec<Thrower>,
    /// A parameter for a `catch`, whose name the method does not use.
    pub caught: Name,
}

/// A way to make an exception.
#[derive(Clone, Debug)]
pub(super) struct Thrower {
    /// As in `new IOException`, or a method that returns one.
    pub callee: String,
    pub arities: Arities,
    /// A bit for each expected type that it is.
    pub types: u32,
}

/// What the answer needs before the method's body.
#[derive(Debug, Default)]
pub(super) struct Heading {
    pub imports: Vec<String>,
    /// For its `throws` clause.
    pub checked: Vec<String>,
}

impl Form {
    /// `method` has a body, and starts a line of `source`.
    pub fn new(
        source: &Source,
        method: &Method,
        heading: &Heading,
        names: Names,
        throwers: Vec<Thrower>,
    ) -> Self {
        let (sites, text) = (source.sites(method), source.text());
        let starts = [method.span.start].into_iter().chain(sites.iter().map(|site| site.offset));
        let ends = sites.iter().map(|site| site.offset).chain([method.span.end]);
        let mut segments: Vec<_> = starts.zip(ends).map(|(start, end)| text[start..end].to_owned()).collect();

        if let Some(body) = method.body.as_ref().filter(|_| !heading.checked.is_empty()) {
            let start = if method.declared_throws.is_empty() { " throws " } else { ", " };
            let end = text[method.span.start..body.start].trim_end().len();
            segments[0] =
                apply(&segments[0], &[Edit::insert(end, start.to_owned() + &heading.checked.join(", "))]);
        }
        let imports: String = heading.imports.iter().map(|name| format!("import {name};\n")).collect();
        segments[0] =
            format!("```java\n{imports}{}{}", if imports.is_empty() { "" } else { "\n" }, segments[0]);
        segments[sites.len()].push_str("\n```");

        let used = source.identifiers(method);
        let caught =
            (1..).map(|len| "e".repeat(len)).find(|name| !used.contains(&**name)).unwrap_or_default();
        Self {
            scopes: sites
                .iter()
                .map(|site| site.scope.iter().map(|local| names.local(local)).collect())
                .collect(),
            unit: source.indent_step(method).to_owned(),
            caught: Name::new(&caught, Meaning::Value(Type::UNKNOWN)),
            sites,
            segments,
            names,
            throwers,
        }
    }

    pub fn try_ends(&self, start: usize) -> impl Iterator<Item = usize> {
        try_ends(&self.sites, start)
    }

    /// Whether no later site takes a throw.
    pub fn is_last_chance(&self, site: usize) -> bool {
        self.sites[site + 1..].iter().all(|later| later.kind == SiteKind::End { is_reached: false })
    }
}

/// The sites at which a `try` that starts at `start` can end, without hiding a variable from its users.
pub(super) fn try_ends(sites: &[Site], start: usize) -> impl Iterator<Item = usize> {
    let first = &sites[start];
    (start + 1..sites.len()).filter(move |&end| {
        first.kind == SiteKind::Before
            && sites[end].block == first.block
            && sites[end].earliest_try <= first.offset
    })
}
