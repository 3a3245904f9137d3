//! What the library's two versions say differently about one API.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;
use walkdir::WalkDir;

use crate::environment::Environment;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LINE_CHARS: usize = 160;
const MAX_HUNK_LINES: usize = 14;
const TIME_PER_FILE: Duration = Duration::from_millis(200);
const MOST_FILES: usize = 12;
const ENDINGS: [&str; 9] = ["py", "js", "cjs", "mjs", "ts", "md", "rst", "txt", "pyi"];

/// The change in the API's own definition comes first, and then the changes that mention `name`: in notes, in tests, and
/// in other code.
pub(crate) fn slice(
    name: &str,
    definitions: [&str; 2],
    versions: [&Environment; 2],
    budget: usize,
) -> String {
    let [old, new] = definitions.map(without_comments);
    let own = TextDiff::from_lines(&old, &new).unified_diff().context_radius(2).to_string();
    let mut pieces = Vec::from_iter(
        (!own.is_empty()).then(|| (format!("the definition of {name}"), clip(own.lines(), budget * 2 / 3))),
    );

    let [old, new] = versions.map(|version| files_with(name, version));
    let rank = |file: &str| {
        ["change", "history", "news", "migrat", "test", "readme"]
            .iter()
            .position(|it| file.to_lowercase().contains(it))
    };
    let mut files: Vec<_> = new.iter().collect();
    files.sort_by_key(|(file, text)| (rank(file).unwrap_or(usize::MAX), !file.contains(name), text.len()));
    let mut seen: HashSet<_> =
        own.lines().map(|line| line.get(1..).unwrap_or_default().trim().to_owned()).collect();
    for (file, text) in files.into_iter().take(MOST_FILES) {
        let diff = TextDiff::configure()
            .timeout(TIME_PER_FILE)
            .diff_lines(old.get(file).map_or("", String::as_str), text);
        let whole = diff.unified_diff().context_radius(2).to_string();
        let lines: Vec<_> = whole.lines().collect();
        let mut shown_to = 0;
        for (place, line) in
            lines.iter().enumerate().filter(|(_, it)| it.starts_with(['+', '-']) && mentions(it, name))
        {
            if place >= shown_to && line.len() <= MAX_LINE_CHARS && seen.insert(line[1..].trim().to_owned()) {
                let hunk = &lines
                    [place.saturating_sub(2).max(shown_to)..lines.len().min(place + MAX_HUNK_LINES / 2)];
                shown_to = place + MAX_HUNK_LINES / 2;
                pieces.push((file.clone(), clip(hunk.iter().copied(), budget / 4)));
            }
        }
    }
    let mut text = String::new();
    for (heading, piece) in pieces {
        if text.len() + heading.len() + piece.len() + 5 <= budget {
            text += &format!("--- {heading}\n{piece}");
        }
    }
    text.trim_end().to_owned()
}

fn mentions(text: &str, name: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == name)
}

fn clip<'a>(lines: impl Iterator<Item = &'a str>, budget: usize) -> String {
    let mut text = String::new();
    for line in lines.filter(|line| !line.starts_with(['@', '\\']) && line.trim().len() > 1) {
        let line: String = line.chars().take(MAX_LINE_CHARS).collect();
        if text.len() + line.len() >= budget {
            break;
        }
        text += &(line + "\n");
    }
    text
}

/// Docstrings would fill the budget before the code began.
fn without_comments(definition: &str) -> String {
    let code: String = definition.split("\"\"\"").step_by(2).collect();
    let is_code = |line: &&str| {
        !line.trim().is_empty() && !["#", "//", "/*", "* "].iter().any(|it| line.trim_start().starts_with(it))
    };
    code.lines().filter(is_code).map(|line| line.trim_end().to_owned() + "\n").collect()
}

/// By their path in the package. A wheel has its readme in its metadata, under a folder that is named for the version.
fn files_with(name: &str, version: &Environment) -> BTreeMap<String, String> {
    let is_wanted = |path: &Path| {
        let is_text = path.extension().is_some_and(|it| ENDINGS.iter().any(|ending| it == *ending))
            || path.ends_with("METADATA");
        is_text
            && !path.to_string_lossy().contains(".min.")
            && path.metadata().is_ok_and(|it| it.len() <= MAX_FILE_BYTES)
    };
    let walk = |top| {
        WalkDir::new(top).into_iter().filter_entry(|entry| entry.file_name() != "node_modules").flatten()
    };
    let read = |path: &Path| {
        let text = std::fs::read_to_string(path).ok().filter(|text| text.contains(name))?;
        let below = path.strip_prefix(&version.packages).ok()?.display().to_string();
        Some((if path.ends_with("METADATA") { "README".to_owned() } else { below }, text))
    };
    version
        .library
        .iter()
        .flat_map(walk)
        .filter(|it| is_wanted(it.path()))
        .filter_map(|it| read(it.path()))
        .collect()
}
