//! Finds the method in whatever a model wrote.

use throwback_java::source::{Method, Source, simple_name};

/// All that is taken from an answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Candidate {
    /// A method text.
    pub method: String,
    /// Sorted, and in the form of [`Source::imports`].
    pub imports: Vec<String>,
}

impl Candidate {
    pub fn new(method: impl Into<String>, imports: Vec<String>) -> Self {
        Self { method: method.into(), imports }
    }

    /// Takes the last code block that declares the target, as a bare method or inside a class. A declaration
    /// with other parameters counts only if no block has the right ones. One that is cut off never does.
    pub fn from_answer(answer: &str, class: &str, name: &str, parameters: &[String]) -> Option<Self> {
        let blocks: Vec<_> = code_blocks(answer).iter().map(|code| Block::parse(code)).collect();
        let declarations = blocks.iter().flat_map(|block| {
            let methods = block.source.methods().into_iter();
            methods.filter(|method| block.declares(method, name)).map(move |method| (block, method))
        });
        let unspaced = |types: &[String]| types.join(";").split_whitespace().collect::<String>();
        // Of equals, `max_by_key` takes the last.
        let (block, method) = declarations.max_by_key(|(block, method)| {
            let is_in_other_class = !["", simple_name(class)].contains(&simple_name(&method.class));
            let has_parameters = unspaced(&method.parameters) == unspaced(parameters);
            let position = blocks.iter().position(|other| std::ptr::eq(other, *block));
            (has_parameters, method.parameters.len() == parameters.len(), position, !is_in_other_class)
        })?;

        // An answer may repeat the tests, whose imports are not on the main class path.
        let used = block.source.identifiers(&method);
        let mut imports: Vec<String> = Vec::new();
        for import in block.imports.iter().chain(blocks.iter().rev().flat_map(|other| &other.imports)) {
            let wanted = match simple_name(import) {
                "*" => {
                    block.imports.contains(import) && !is_test_library(import) && !imports.contains(import)
                }
                name => used.contains(name) && imports.iter().all(|other| simple_name(other) != name),
            };
            if wanted {
                imports.push(import.clone());
            }
        }
        imports.sort();
        Some(Self { method: block.source.method_text(&method), imports })
    }

    /// The first whole test method of an answer, with the imports of its block.
    #[doc(hidden)]
    pub fn test_from_answer(answer: &str) -> Option<Self> {
        code_blocks(answer).iter().map(|code| Block::parse(code)).find_map(|block| {
            let is_test = |method: &Method| {
                let is_named =
                    method.name.starts_with("test") || method.annotations.iter().any(|it| it == "Test");
                is_named && block.is_whole(method)
            };
            let method = block.source.methods().into_iter().find(is_test)?;
            Some(Self { method: block.source.method_text(&method), imports: block.imports })
        })
    }
}

struct Block {
    source: Source,
    imports: Vec<String>,
}

impl Block {
    fn parse(lines: &[&str]) -> Self {
        let is_header = |line: &&str| {
            matches!(line.split_whitespace().next(), Some("import" | "package")) && line.contains(';')
        };
        let (header, members): (Vec<_>, Vec<_>) = lines.iter().copied().partition(is_header);
        let imports = header.into_iter().flat_map(|line| Source::parse(line).imports()).collect();
        Self { source: Source::parse_members(&members.join("\n")), imports }
    }

    fn declares(&self, method: &Method, name: &str) -> bool {
        method.name == name
            && self.is_whole(method)
            && !method.annotations.iter().any(|name| name.ends_with("Test"))
    }

    /// A method that lacks its last brace takes that of the class that `parse_members` put around it.
    fn is_whole(&self, method: &Method) -> bool {
        method.span.end < self.source.text().len() && self.source.text()[..method.span.end].ends_with('}')
    }
}

fn is_test_library(import: &str) -> bool {
    ["junit.", "testng.", "assertj.", "hamcrest.", "mockito."].iter().any(|name| import.contains(name))
}

/// The text between fences, tagged or not, closed or not. Prose counts as a block too, ranked below the fenced
/// ones, since some answers have no fence and some only a closing one.
fn code_blocks(answer: &str) -> Vec<Vec<&str>> {
    let answer = answer.rsplit_once("</think>").map_or(answer, |(_, after)| after);
    let (mut prose, mut fenced, mut current) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_open = false;
    for line in answer.lines() {
        match fence(line) {
            Some((before, tag)) => {
                current.push(before);
                if is_open { &mut fenced } else { &mut prose }.push(std::mem::take(&mut current));
                is_open = !is_open || !tag.is_empty();
            }
            None => current.push(line),
        }
    }
    if is_open { &mut fenced } else { &mut prose }.push(current);
    prose.into_iter().map(without_sentences).chain(fenced).collect()
}

/// The lines of each fenced block that is closed, with the last line of text before it.
pub fn closed_blocks(answer: &str) -> Vec<(&str, Vec<&str>)> {
    let answer = answer.rsplit_once("</think>").map_or(answer, |(_, after)| after);
    let (mut blocks, mut open, mut heading) = (Vec::new(), None::<Vec<_>>, "");
    for line in answer.lines() {
        match (fence(line), &mut open) {
            (Some((_, "")), Some(_)) => {
                blocks.extend(open.take().map(|lines| (std::mem::take(&mut heading), lines)))
            }
            // A tag always opens a block, even after a stray fence.
            (Some(_), _) => open = Some(Vec::new()),
            (None, Some(lines)) => lines.push(line),
            (None, None) if !line.trim().is_empty() => heading = line,
            (None, None) => {}
        }
    }
    blocks
}

/// What stands before a fence that ends `line`, and the fence's language tag.
fn fence(line: &str) -> Option<(&str, &str)> {
    let (before, tag) = line.split_once("```").or_else(|| line.split_once("~~~"))?;
    let tag = tag.trim_start_matches(['`', '~']).trim();
    let is_comment = before.contains("//") || before.trim_start().starts_with(['*', '/']);
    (!is_comment && tag.chars().all(|c| c.is_alphanumeric())).then_some((before, tag))
}

/// Drops the lines before and after the code, since the parser would take their words for modifiers and types.
fn without_sentences(mut lines: Vec<&str>) -> Vec<&str> {
    let is_code = |line: &&str| {
        let line = line.trim();
        line.starts_with('@') || line.ends_with(['{', '}', ';', '(', ')', ','])
    };
    lines.truncate(lines.iter().rposition(is_code).map_or(0, |last| last + 1));
    lines.split_off(lines.iter().position(is_code).unwrap_or(0))
}
