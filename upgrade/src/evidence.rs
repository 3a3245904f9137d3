//! What is known about a break, short enough for a prompt.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::{Difference, Project, Recording, definitions};

/// With the diff's, these keep the whole under 2,000 tokens at 2.5 bytes to one.
pub(crate) const ERROR_BYTES: usize = 1100;
pub(crate) const DIFF_BYTES: usize = 2200;
const MOST_SHOWN: usize = 3;
const MAX_VALUE_CHARS: usize = 130;
const WHOLE_FILE_BYTES: usize = 3000;
const EXCERPT_BYTES: usize = 6000;
/// Lines of a test runner's output that say nothing about the failure, or that vary.
const NOISE: [&str; 16] = [
    "ok ",
    "# ",
    "ℹ",
    "✔",
    "TAP version",
    "1..",
    "duration_ms",
    "failureType",
    "location:",
    "stack:",
    "type: ",
    "rootdir",
    "platform ",
    "plugins:",
    "collected ",
    "Ran ",
];

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    pub root_api: Option<String>,
    pub recording: Recording,
    /// Under the old version.
    pub calls: usize,
    pub differences: Vec<Difference>,
    pub error: String,
    pub library_diff: String,
    /// Beyond the installs and the test runs.
    pub seconds: f64,
    #[serde(skip)]
    pub excerpts: Vec<Excerpt>,
}

/// A file that uses the library, or those parts of it that do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Excerpt {
    pub name: String,
    pub text: String,
}

impl Evidence {
    pub fn calls_in_words(&self) -> String {
        let brief = |text: &str| match text.char_indices().nth(MAX_VALUE_CHARS) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.to_owned(),
        };
        let shown = self.differences.iter().take(MOST_SHOWN).map(
            |Difference { api, file, line, arguments, old, new, .. }| {
                format!(
                    "- {api}({}), at {file}:{line}\n  before: {}\n  now: {}",
                    brief(arguments),
                    brief(old),
                    brief(new)
                )
            },
        );
        let unknown = "so it is not known which calls differ";
        match self.recording {
            Recording::NotAttached => format!(
                "The recorder did not attach, {unknown}. The test command must pass on PYTHONPATH or NODE_OPTIONS."
            ),
            Recording::NoCalls => format!(
                "The recorder saw no call into the library, {unknown}. It cannot see native code, nor what other packages call."
            ),
            Recording::Disturbs => format!("The tests end differently with the recorder, {unknown}."),
            Recording::Complete if self.differences.is_empty() => format!(
                "All {} recorded calls that both versions reach end alike. The change may be in an attribute or a side effect, which are not recorded.",
                self.calls
            ),
            Recording::Complete => format!(
                "These calls end differently, the likeliest cause first:\n{}",
                Vec::from_iter(shown).join("\n")
            ),
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Root API: {}\n", self.root_api.as_deref().unwrap_or("not found"))?;
        writeln!(f, "{}\n\nThe tests fail with:\n{}", self.calls_in_words(), self.error)?;
        if self.library_diff.is_empty() {
            Ok(())
        } else {
            writeln!(f, "\nThe library changed like this:\n{}", self.library_diff)
        }
    }
}

/// The last whole lines that fit, or else the end of the last.
pub fn tail(text: &str, bytes: usize) -> &str {
    let text = text.trim();
    let rest = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..];
    rest.split_once('\n').filter(|_| rest.len() < text.len()).map_or(rest, |(_, lines)| lines)
}

/// The output from its first failure on, without what varies from run to run.
pub(crate) fn failure_in(output: &str) -> String {
    let is_start = |line: &&str| {
        ["not ok", "✖", "FAIL:", "ERROR:", "____", "Traceback"]
            .iter()
            .any(|it| line.trim_start().starts_with(it))
            || line.ends_with(" failing")
    };
    let is_noise = |line: &str| {
        let is_rule = line.chars().all(|letter| " -=_^~.".contains(letter));
        let is_timed = line.contains(" in ")
            && line.trim_end_matches([' ', '=']).ends_with('s')
            && line.contains("failed");
        // node's runner passes on what a test file printed behind a `#`.
        let is_told = line.starts_with("# ") && line.contains("Error");
        is_rule
            || is_timed
            || line.contains("node:")
            || !is_told && NOISE.iter().any(|it| line.trim_start().starts_with(it))
    };
    let start =
        output.lines().position(|line| is_start(&line) || line.starts_with("# ") && line.contains("Error"));
    let mut text = String::new();
    for line in start
        .map_or(tail(output, ERROR_BYTES), |_| output)
        .lines()
        .skip(start.unwrap_or(0))
        .filter(|it| !is_noise(it))
    {
        let line: String = line.trim_end().chars().take(2 * MAX_VALUE_CHARS).collect();
        if text.len() + line.len() > ERROR_BYTES {
            break;
        }
        text += &(line + "\n");
    }
    text.trim_end().to_owned()
}

/// The choice does not depend on which calls differ, so that a prompt without them gives nothing away.
pub(crate) fn excerpts(
    project: &Project,
    modules: &[String],
    sites: &BTreeSet<(&str, usize)>,
    failure: &str,
) -> Vec<Excerpt> {
    let names_library =
        |line: &str| definitions::is_import(line) && modules.iter().any(|it| line.contains(it));
    let mut files: Vec<_> = project
        .sources()
        .filter(|it| project.may_edit(it))
        .filter_map(|it| Some((it, project.text(it)?)))
        .collect();
    files.retain(|(file, text)| {
        sites.iter().any(|site| site.0 == *file) || text.lines().any(names_library) || failure.contains(file)
    });
    files.sort_by_key(|(file, _)| !failure.contains(file));
    let mut room = EXCERPT_BYTES;
    let excerpt = |(file, text): (&str, &str)| {
        let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
        let mut uses: Vec<_> =
            sites.iter().filter(|site| site.0 == file).map(|site| site.1.saturating_sub(1)).collect();
        if uses.is_empty() {
            uses.extend((0..lines.len()).filter(|at| modules.iter().any(|it| lines[*at].contains(it))));
        }
        let whole = (text.len() <= WHOLE_FILE_BYTES).then_some(0..lines.len());
        let imports = (0..lines.len()).filter(|at| names_library(lines[*at])).map(|at| at..at + 1);
        let mut shown = BTreeSet::new();
        for part in
            whole.into_iter().chain(imports).chain(uses.iter().map(|at| definitions::around(&lines, *at)))
        {
            let bytes = part.clone().filter(|at| !shown.contains(at)).map(|at| lines[at].len() + 1).sum();
            if let Some(left) = room.checked_sub(bytes) {
                room = left;
                shown.extend(part);
            }
        }
        let text = Vec::from_iter(shown.into_iter().map(|at| lines[at])).join("\n");
        (!text.is_empty()).then(|| Excerpt { name: file.to_owned(), text })
    };
    files.into_iter().filter_map(excerpt).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_too_many_uses_shows_those_that_fit() {
        let folder = tempfile::tempdir().unwrap();
        let functions = (0..400).map(|it| format!("def f{it}():\n    return yaml.load({it})\n"));
        std::fs::write(folder.path().join("a.py"), format!("import yaml\n{}", String::from_iter(functions)))
            .unwrap();
        let project = Project::open(folder.path(), "pytest").unwrap();
        let text = &excerpts(&project, &["yaml".to_owned()], &BTreeSet::new(), "")[0].text;
        assert!(text.starts_with("import yaml\ndef f0():") && text.len() <= EXCERPT_BYTES, "{text}");
    }
}
