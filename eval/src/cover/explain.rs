//! What it takes to get to one line.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use throwback_java::flow::{self, Code, Condition, Origin, Reading, Use};
use throwback_java::source::Source;
use throwback_java::{Build, CallGraph, CallSite};

use super::Cover;
use crate::Error;
use crate::kind::Benchmark;
use crate::throws::JudgeOptions;

const MOST_PATHS: usize = 8;
const MOST_CHAINS: usize = 8;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    pub file: String,
    pub line: usize,
    pub text: String,
    pub method: String,
    /// Chains of calls, each from its first caller to the call of the method.
    pub calls: Vec<Vec<Call>>,
    /// The shortest first.
    pub paths: Vec<flow::Path>,
    pub has_more_calls: bool,
    pub has_more_paths: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Call {
    #[serde(flatten)]
    pub site: CallSite,
    /// Of its line.
    pub text: String,
}

/// `file` is a path in the project, or the end of just one.
pub fn explain(
    project: &Path,
    file: &Path,
    line: usize,
    options: &JudgeOptions,
) -> Result<Explanation, Error> {
    let kind = Cover::open(options)?;
    let sources = kind.judge.open(project)?.main_sources();
    let real = file.canonicalize().ok();
    let is_meant = |source: &&String| {
        Path::new(source).ends_with(file)
            || real.is_some() && project.join(source).canonicalize().ok() == real
    };
    match sources.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [source] => kind.explain(project, source, line),
        [] => Err(Error::Input(format!(
            "{} is no main source of {}; check the path",
            file.display(),
            project.display()
        ))),
        [one, other, ..] => {
            Err(Error::Input(format!("{} could be {one} or {other}; give more of the path", file.display())))
        }
    }
}

impl Cover {
    pub(super) fn explain(&self, project: &Path, file: &str, line: usize) -> Result<Explanation, Error> {
        let build = self.judge.open(project)?;
        let source = Source::parse(build.read_source(file)?);
        let code = Code::new(source.text());
        let refusal = |problem: &str| Error::Input(format!("{file}:{line}: {problem}"));
        let method =
            code.method_at(line).ok_or_else(|| refusal("this line is in no method; give one that is"))?;
        let graph =
            code.graph(Some(&method), Reading::Literal).map_err(|error| refusal(&error.to_string()))?;
        let node = graph.node_at(line).ok_or_else(|| {
            let nearest =
                graph.statements().iter().map(|node| node.line).min_by_key(|other| other.abs_diff(line));
            refusal(&format!(
                "no statement is on this line{}",
                nearest.map_or(String::new(), |it| format!("; try {it}"))
            ))
        })?;

        let calls = self.calls.get(project.to_owned(), || Ok(Arc::new(CallGraph::of(&build)?)))?;
        let lines: Vec<_> = graph.statements().iter().map(|node| node.line).collect();
        let mut chains = calls.chains_to(file, (&method.name, &lines), MOST_CHAINS + 1);
        let mut paths = graph.paths_to(node, MOST_PATHS + 1, &source);
        let (has_more_calls, has_more_paths) = (chains.len() > MOST_CHAINS, paths.len() > MOST_PATHS);
        chains.truncate(MOST_CHAINS);
        paths.truncate(MOST_PATHS);
        let quoted = |chain: Vec<CallSite>| chain.into_iter().map(|site| quote(&build, site)).collect();
        Ok(Explanation {
            file: file.to_owned(),
            line,
            text: node.text.clone(),
            method: format!("{}({})", method.name, method.parameters),
            calls: chains.into_iter().map(quoted).collect::<Result<_, _>>()?,
            paths,
            has_more_calls,
            has_more_paths,
        })
    }
}

fn quote(build: &Build, site: CallSite) -> Result<Call, Error> {
    let source = build.read_source(&site.file)?;
    Ok(Call {
        text: source.lines().nth(site.line.wrapping_sub(1)).unwrap_or_default().trim().to_owned(),
        site,
    })
}

/// What must happen at a branch, in words.
pub(super) fn demand(flow::Branch { text, outcome, .. }: &flow::Branch) -> String {
    let is_for_each = text.starts_with("for") && !text.contains(';');
    match (outcome.as_str(), outcome.strip_prefix("catch ")) {
        (_, Some(types)) => format!("`{text}` throws {types}"),
        ("exception", _) => format!("`{text}` ends in an exception"),
        ("true", _) if is_for_each => format!("`{text}` has an element"),
        ("false", _) if is_for_each => format!("`{text}` has no more elements"),
        ("true" | "false", _) => format!("`{text}` is {outcome}"),
        _ => format!("`{text}` takes `{outcome}`"),
    }
}

/// Each with how many assignments lie between it and the condition.
pub(super) fn origins(Condition { variables, .. }: &Condition) -> Vec<(usize, String)> {
    let (mut found, mut open) = (Vec::new(), Vec::from_iter(variables.iter().rev().map(|it| (0, it))));
    while let Some((depth, Use { name, origin, .. })) = open.pop() {
        let words = match origin {
            Origin::Parameter => "is a parameter".to_owned(),
            Origin::Field => "is a field".to_owned(),
            Origin::Call => "is a call".to_owned(),
            Origin::Assigned { line, text, from } => {
                open.extend(from.iter().rev().map(|it| (depth + 1, it)));
                format!("is set on line {line}, by `{text}`")
            }
            _ => "is a local variable".to_owned(),
        };
        found.push((depth, format!("`{name}` {words}")));
    }
    found
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}:{}, in {}\n  {}\n", self.file, self.line, self.method, self.text)?;
        if self.calls.is_empty() {
            writeln!(f, "Nothing in the project calls the method.")?;
        }
        for (number, chain) in (1..).zip(&self.calls) {
            writeln!(f, "Calls {number}:")?;
            for Call { site: CallSite { caller, file, line, .. }, text } in chain {
                writeln!(f, "  {caller} ({}:{line}): {text}", file.rsplit('/').next().unwrap_or(file))?;
            }
        }
        if self.has_more_calls {
            writeln!(f, "There are more callers.")?;
        }
        if self.paths.is_empty() {
            writeln!(f, "\nNo path leads from the start of the method to this line.")?;
        }
        for (number, path) in (1..).zip(&self.paths) {
            writeln!(
                f,
                "\nPath {number}: lines {}",
                Vec::from_iter(path.lines.iter().map(usize::to_string)).join(", ")
            )?;
            for condition in &path.conditions {
                writeln!(f, "  line {}: {}", condition.branch.line, demand(&condition.branch))?;
                origins(condition)
                    .iter()
                    .try_for_each(|(depth, words)| writeln!(f, "    {}{words}", "  ".repeat(*depth)))?;
            }
        }
        if self.has_more_paths {
            writeln!(f, "\nThere are more paths, none shorter.")?;
        }
        Ok(())
    }
}
