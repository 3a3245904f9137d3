//! Edits as data, and putting a method back into its file.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{Method, Source, WRAPPER, layout, simple_name, tree};

/// Replaces a range of bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub fn insert(offset: usize, text: impl Into<String>) -> Self {
        Self::replace(offset..offset, text)
    }
}

/// Applies edits whose ranges all refer to `text`. Insertions at one place keep their order.
///
/// # Panics
/// If two edits overlap, or one does not lie in `text`.
pub fn apply(text: &str, edits: &[Edit]) -> String {
    let mut edits: Vec<_> = edits.iter().collect();
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for edit in edits {
        result.extend([&text[done..edit.range.start], &edit.text]);
        done = edit.range.end;
    }
    result + &text[done..]
}

impl Source {
    /// The edits that turn `method` into `method_text` and add those `imports` that the file lacks.
    /// New lines take the file's indentation and line ends, and lines that did not change keep their bytes.
    pub fn splice(&self, method: &Method, method_text: &str, imports: &[String]) -> Vec<Edit> {
        let mut edits = self.import_edits(imports);
        edits.push(Edit::replace(method.span.clone(), self.in_place_of(method, method_text)));
        edits
    }

    fn in_place_of(&self, method: &Method, method_text: &str) -> String {
        let indent = layout::indent_at(&self.text, method.span.start);
        // An empty method shows no unit, but its own depth does.
        let depth = method.class.matches('$').count() + 1;
        let unit = self.indent_unit(method).unwrap_or(&indent[..indent.len() / depth]);
        let (old, new) =
            (with_indent_unit(&self.method_text(method), unit), with_indent_unit(method_text, unit));
        let indented = reindent_members(&new, |line| format!("{indent}{line}"));

        let mut lines: Vec<_> = indented.split('\n').map(|line| line.to_owned() + self.line_end()).collect();
        let original: Vec<_> = self.text[method.span.clone()].split_inclusive('\n').collect();
        let (old, new): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
        for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
            if change.tag() == DiffTag::Equal {
                for (from, to) in change.old_range().zip(change.new_range()) {
                    // The first line lacks its indentation and the last its line end, so neither can move.
                    if (from == 0) == (to == 0) && (from + 1 == old.len()) == (to + 1 == new.len()) {
                        original[from].clone_into(&mut lines[to]);
                    }
                }
            }
        }
        lines.concat().trim_end().to_owned()
    }

    fn import_edits(&self, imports: &[String]) -> Vec<Edit> {
        let present = self.imports();
        let types = self.types();
        let is_taken = |import: &str| {
            let name = simple_name(import);
            let mut names = present.iter().chain(types.iter().map(|declared| &declared.name));
            present.iter().any(|other| other == import)
                || (name != "*" && names.any(|other| simple_name(other) == name))
        };
        let mut new: Vec<_> = imports.iter().filter(|import| !is_taken(import)).collect();
        new.sort();
        new.dedup();
        if new.is_empty() {
            return Vec::new();
        }

        let line_end = self.line_end();
        let nodes = self.import_nodes();
        if let Some(first) = nodes.first() {
            let place = |import: &String| {
                let is_static = |name: &str| name.starts_with("static ");
                let before = (present.iter().zip(&nodes))
                    .rfind(|(other, _)| is_static(other) == is_static(import) && *other < import);
                let next =
                    (present.iter().zip(&nodes)).find(|(other, _)| is_static(other) == is_static(import));
                match before {
                    Some((_, node)) => {
                        Edit::insert(self.end_of_code(*node), format!("{line_end}import {import};"))
                    }
                    None => {
                        let next = next.map_or(first, |(_, node)| node);
                        Edit::insert(next.start_byte(), format!("import {import};{line_end}"))
                    }
                }
            };
            return new.into_iter().map(place).collect();
        }
        let block = new.iter().map(|import| format!("import {import};")).collect::<Vec<_>>().join(line_end);
        vec![match tree::child_of_kind(self.root(), "package_declaration") {
            Some(package) => Edit::insert(self.end_of_code(package), [line_end, line_end, &block].concat()),
            None => Edit::insert(self.root().start_byte(), [&block, line_end, line_end].concat()),
        }]
    }

    /// The end of `node`, or of a line comment that follows it on its line.
    fn end_of_code(&self, node: tree_sitter::Node<'_>) -> usize {
        let comment = (node.next_sibling()).filter(|next| {
            next.kind() == "line_comment" && next.start_position().row == node.end_position().row
        });
        self.text[..comment.unwrap_or(node).end_byte()].trim_end().len()
    }
}

/// Gives `rewritten` the comments, blank lines and annotations of `original` that it dropped.
/// Both are method texts. Models drop these freely, and a patch should not.
pub fn restore_comments(original: &str, rewritten: &str) -> String {
    let source = Source::parse_members(original);
    let unit = source.methods().first().and_then(|method| source.indent_unit(method)).unwrap_or_default();
    let rewritten = with_indent_unit(rewritten, unit);
    let (old, new) = (lines_with_code(original), lines_with_code(&rewritten));
    let keys = |lines: &[(&str, String)]| -> Vec<String> {
        let key = |(line, code): &(&str, String)| if code.is_empty() { line.trim() } else { code }.to_owned();
        lines.iter().map(key).collect()
    };
    let mut lines = Vec::new();
    for change in capture_diff_slices(Algorithm::Patience, &keys(&old), &keys(&new)) {
        let (old, new) = (&old[change.old_range()], &new[change.new_range()]);
        if change.tag() == DiffTag::Equal {
            for ((old, _), (new, _)) in old.iter().zip(new) {
                lines.push(format!("{}{}", layout::indent_of(new), old.trim_start()));
            }
        } else {
            let dropped = old.iter().filter(|(_, code)| code.is_empty() || code.starts_with('@'));
            // A comment speaks of the code below it, so it goes after what was inserted there, unless its own
            // code was rewritten with it.
            let in_order: Vec<_> = match dropped.clone().count() == old.len() && !lines.is_empty() {
                true => new.iter().chain(dropped).collect(),
                false => dropped.chain(new).collect(),
            };
            lines.extend(in_order.into_iter().map(|(line, _)| (*line).to_owned()));
        }
    }
    // Lines are too coarse for some layouts, such as a comment that opens after code and spans lines.
    let restored = lines.join("\n");
    let statements = |text: &str| {
        let source = Source::parse_members(text);
        let method = source.methods().into_iter().next().filter(|_| source.first_syntax_error().is_none());
        method.map(|method| source.statements(&method))
    };
    if statements(&restored) == statements(&rewritten) { restored } else { rewritten }
}

/// Each line of a method text, and the tokens that start on it.
fn lines_with_code(method_text: &str) -> Vec<(&str, String)> {
    let source = Source::parse_members(method_text);
    let mut lines: Vec<_> = method_text.split('\n').map(|line| (line, String::new())).collect();
    for token in source.tokens(source.root()) {
        for (row, part) in (token.start_position().row..).zip(source.text_of(token).split('\n')) {
            if let Some((_, code)) = row.checked_sub(1).and_then(|row| lines.get_mut(row)) {
                code.push_str(part);
            }
        }
    }
    lines
}

/// Indents a method text by `unit` a level. An empty `unit` changes nothing.
fn with_indent_unit(method_text: &str, unit: &str) -> String {
    let source = Source::parse_members(method_text);
    let own = source.methods().first().and_then(|method| source.indent_unit(method));
    let own = own.filter(|_| !unit.is_empty());
    source.reindent(WRAPPER.len()..WRAPPER.len() + method_text.len(), |line| match own {
        Some(own) => {
            let rest = line.trim_start_matches(own);
            unit.repeat((line.len() - rest.len()) / own.len()) + rest
        }
        None => line.to_owned(),
    })
}

fn reindent_members(text: &str, change: impl Fn(&str) -> String) -> String {
    Source::parse_members(text).reindent(WRAPPER.len()..WRAPPER.len() + text.len(), change)
}
