//! Functions, classes and variables in Python or JavaScript text, known by their first line and their indentation.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\s*(?:export\s+)?(?:default\s+)?(?:async\s+)?(?:def|class|function\*?)\s+(\w+)",
        r"(?:export\s+)?(?:(?:const|let|var)\s+)?([\w.]+)\s*=[^=]",
        r"\s+(?:static\s+)?(?:async\s+)?(\w+)\([^()]*\)\s*\{\s*$",
    ];
    Regex::new(&format!("^(?:{})", forms.join("|"))).expect("the pattern is valid")
});
const NO_NAMES: [&str; 6] = ["if", "for", "while", "switch", "catch", "function"];

fn name_of(line: &str) -> Option<&str> {
    let name = DEFINITION.captures(line)?.iter().skip(1).flatten().next()?.as_str();
    (!NO_NAMES.contains(&name)).then_some(name)
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// With its decorators, and without blank lines at its end. Lines are from 0.
fn extent(lines: &[&str], head: usize) -> Range<usize> {
    let indent = indent_of(lines[head]).len();
    let belongs = |line: &&&str| {
        let own = indent_of(line).len();
        line.trim().is_empty()
            || own > indent
            || own == indent && line.trim_start().starts_with([')', '}', ']'])
    };
    let mut end = head + 1 + lines[head + 1..].iter().take_while(belongs).count();
    while end > head + 1 && lines[end - 1].trim().is_empty() {
        end -= 1;
    }
    head - lines[..head].iter().rev().take_while(|line| line.trim_start().starts_with('@')).count()..end
}

/// The definition at or just below this line, which is from 1.
pub(crate) fn starting_at(text: &str, line: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    let head = (line.saturating_sub(1)..lines.len()).find(|it| name_of(lines[*it]).is_some());
    head.map(|head| lines[extent(&lines, head)].join("\n")).unwrap_or_default()
}

/// The innermost function around this line, or else the line. All are from 0.
pub(crate) fn around(lines: &[&str], line: usize) -> Range<usize> {
    let heads = (0..lines.len().min(line + 1)).rev().filter(|it| name_of(lines[*it]).is_some());
    heads
        .map(|head| extent(lines, head))
        .find(|it| it.contains(&line))
        .unwrap_or(line..lines.len().min(line + 1))
}

pub(crate) fn is_import(line: &str) -> bool {
    let is_required = !line.starts_with(char::is_whitespace) && line.contains("= require(");
    (line.starts_with("import ") || line.starts_with("from ") || is_required)
        && !line.trim_end().ends_with(['(', '{', ','])
}

/// What an import is from, as far as one line shows it.
fn imported(line: &str) -> Option<&str> {
    let quoted = line.split(['\'', '"']).nth(1);
    quoted.or_else(|| line.split_whitespace().nth(1)).filter(|_| is_import(line))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

fn mentions(line: &str, name: &str) -> bool {
    words(line).any(|word| word == name)
}

/// Where `old` defines what `definition` does. Among namesakes, the one with the most lines in common.
fn namesake(old: &[&str], head: &str, definition: &[&str]) -> Option<usize> {
    let shared = |at: usize| {
        let is_shared = |line: &&&str| definition.iter().any(|it| it.trim() == line.trim());
        old[extent(old, at)].iter().filter(is_shared).count()
    };
    (0..old.len())
        .filter(|at| name_of(old[*at]) == name_of(head))
        .min_by_key(|at| (Reverse(shared(*at)), indent_of(old[*at]) != indent_of(head)))
}

/// The old class with the members of `body`, if that shows only some of them.
fn with_members(class: &[&str], head: &str, body: &[&str]) -> Option<Vec<String>> {
    let mut members = class.iter().filter_map(|line| name_of(line)).skip(1);
    let is_partial = members.any(|name| body.iter().all(|line| name_of(line) != Some(name)));
    let merged = (mentions(head, "class") && is_partial).then(|| merge(&class.join("\n"), body))??;
    Some(merged.lines().map(String::from).collect())
}

/// `file` with the definitions and imports of `code` in place of those of the same names, and with the new definitions
/// and imports added. Other statements of `code`, such as an example of use, are dropped. `None` if nothing is replaced.
pub fn merge(file: &str, code: &[&str]) -> Option<String> {
    let (mark, text) = file.split_at(if file.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 });
    let old: Vec<_> = text.lines().collect();
    let (mut edits, mut added, mut next) = (Vec::<(Range<usize>, Vec<String>)>::new(), Vec::new(), 0);
    while let Some(&line) = code.get(next) {
        let at = next;
        next += 1;
        let Some(name) = name_of(line).filter(|_| !is_import(line)) else { continue };
        let range = extent(code, at);
        next = range.end;
        let indented = |indent: &str| {
            let moved = |it: &&str| {
                format!("{indent}{}", it.strip_prefix(indent_of(line)).unwrap_or(it)).trim_end().to_owned()
            };
            code[range.clone()].iter().map(moved).collect::<Vec<_>>()
        };
        if let Some(head) = namesake(&old, line, &code[range.clone()]) {
            let mut place = extent(&old, head);
            let class = with_members(&old[head..place.end], line, &code[at + 1..range.end]);
            // An answer that leaves out the decorators has not meant to drop them.
            place.start = if range.start == at || class.is_some() { head } else { place.start };
            edits.retain(|(other, _)| other.end <= place.start || place.end <= other.start);
            edits.push((place, class.unwrap_or_else(|| indented(indent_of(old[head])))));
        } else if range.len() > 1 || code.iter().any(|it| !indent_of(it).is_empty() && mentions(it, name)) {
            added.extend([indented(""), vec![String::new()]].concat());
        }
    }
    let mut imports = Vec::new();
    for &line in code.iter().filter(|line| is_import(line) && !old.contains(line)) {
        let is_edited = |at: usize| edits.iter().any(|(place, _)| place.contains(&at));
        let is_used = |name: &str| {
            let kept = (0..old.len()).filter(|at| !is_edited(*at)).map(|at| old[at]);
            let written = edits.iter().flat_map(|(_, lines)| lines).chain(&added).map(String::as_str);
            kept.chain(written).any(|it| !is_import(it) && mentions(it, name))
        };
        let same = (0..old.len()).find(|at| {
            imported(old[*at]) == imported(line) && old[*at].get(..4) == line.get(..4) && !is_edited(*at)
        });
        match same {
            Some(at) if words(old[at]).all(|name| mentions(line, name) || !is_used(name)) => {
                edits.push((extent(&old, at), vec![line.to_owned()]));
            }
            Some(at) if words(line).all(|name| mentions(old[at], name)) => {}
            _ => imports.push(line.to_owned()),
        }
    }
    edits.sort_by_key(|(place, _)| place.start);
    let first = edits
        .iter()
        .map(|(place, _)| place.start)
        .find(|it| !is_import(old[*it]))
        .or(edits.first().map(|it| it.0.start))?;
    let top = (0..=first)
        .rfind(|it| indent_of(old[*it]).is_empty() && !old[*it].is_empty())
        .map_or(0, |it| extent(&old, it).start);
    let after_imports =
        old[..top].iter().rposition(|line| is_import(line)).map_or(top, |it| extent(&old, it).end.min(top));
    edits.splice(0..0, [(after_imports..after_imports, imports), (top..top, added)]);
    edits.sort_by_key(|(place, _)| (place.start, place.end));

    let (line_end, whole) =
        (if text.contains("\r\n") { "\r\n" } else { "\n" }, Vec::from_iter(text.split_inclusive('\n')));
    let (mut merged, mut copied) = (mark.to_owned(), 0);
    for (place, lines) in edits {
        merged.extend(whole[copied.min(place.start)..place.start].iter().copied());
        merged.extend(lines.iter().flat_map(|line| [line, line_end]));
        copied = copied.max(place.end);
    }
    Some(merged + &whole[copied..].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(file: &str, code: &str) -> Option<String> {
        merge(file, &Vec::from_iter(code.lines()))
    }

    #[test]
    fn a_method_goes_back_into_its_class_with_the_files_line_ends() {
        let file = "import a\r\n\r\nclass C:\r\n    @cached\r\n    def f(self):\r\n        return 1\r\n\r\n    def g(self):\r\n        pass\r\n";
        let code = "import b\ndef helper():\n    return 2\ndef f(self):\n    return helper()\nprint(f(None))";
        let wanted = "import a\nimport b\n\ndef helper():\n    return 2\n\nclass C:\n    @cached\n    def f(self):\n        return helper()\n\n    def g(self):\n        pass\n";
        assert_eq!(merged(file, code).unwrap(), wanted.replace('\n', "\r\n"));
    }

    #[test]
    fn an_import_replaces_the_one_from_the_same_module() {
        let file = "const { a } = require('x');\nfunction f() {\n  return a();\n}\nmodule.exports = { f };\n";
        let code = "const { b } = require(\"x\");\nfunction f() {\n  return b();\n}";
        assert_eq!(merged(file, code).unwrap(), format!("{code}\nmodule.exports = {{ f }};\n"));
        assert_eq!(merged(file, "function other() {\n}"), None);
    }

    #[test]
    fn any_text_merges_and_a_file_merged_with_itself_stays() {
        let mut random = fastrand::Rng::with_seed(5);
        let pieces = [
            "def f():",
            "    def g(x):",
            "        é",
            "",
            "import a",
            "@d",
            "x = 1",
            "}",
            "  h() {",
            "class K:",
        ];
        for _ in 0..2000 {
            let mut text = || {
                (0..random.usize(..7))
                    .map(|_| format!("{}\n", random.choice(pieces).unwrap()))
                    .collect::<String>()
            };
            let (file, code) = (text(), text());
            assert!(merged(&file, &code).is_none_or(|it| !it.is_empty()), "{file}\n{code}");
        }
        let file = "import a\n\nLIMIT = 3\n\n\n@d\ndef f(\n    x,\n):\n    return x\n";
        assert_eq!(merged(file, file).unwrap(), file);
    }

    #[test]
    fn what_the_answer_leaves_out_is_kept() {
        let file = "from x import a, b\n\nclass C:\n    def f(self):\n        return a()\n\n    def g(self):\n        return b()\n";
        let code = "from x import a\nLIMIT = 3\nclass C:\n    def f(self):\n        return a(LIMIT)";
        let wanted = file.replace("a()", "a(LIMIT)").replace("class", "LIMIT = 3\n\nclass");
        assert_eq!(merged(file, code).unwrap(), wanted);
    }

    #[test]
    fn of_two_namesakes_the_more_alike_is_replaced() {
        let file = "class A:\n    def f(self):\n        return 1\nclass B:\n    def f(self):\n        y = 2\n        return y\n";
        let code = "def f(self):\n    y = 3\n    return y";
        assert_eq!(merged(file, code).unwrap(), file.replace('2', "3"));
    }
}
