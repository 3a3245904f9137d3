//! The recorders' logs, aligned call by call, and the differences ranked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{Project, definitions};

/// Addresses and UUIDs.
static ACCIDENTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"0x[0-9a-f]{8,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").expect("the pattern is valid")
});
static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|\W").expect("the pattern is valid"));

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Call {
    api: String,
    file: String,
    line: usize,
    arguments: String,
    ending: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Record {
    Call(Call),
    Process { process: String },
    Source { definition: String, text: String },
    Place { definition: String, file: String, line: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Recording {
    Complete,
    /// No process of the test command loaded the recorder.
    NotAttached,
    /// It saw no call under the old version.
    NoCalls,
    /// With it, the tests do not end as they do without.
    Disturbs,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    pub api: String,
    pub file: String,
    pub line: usize,
    pub arguments: String,
    /// As `returns 3` or `raises KeyError: 'a'`.
    pub old: String,
    pub new: String,
    /// If not, an earlier difference may be the cause.
    pub has_same_arguments: bool,
}

#[derive(Default)]
pub(crate) struct Trace {
    pub is_attached: bool,
    calls: Vec<Call>,
    /// The source of each API.
    definitions: HashMap<String, String>,
}

impl Trace {
    /// `places` are folders that differ from run to run.
    pub fn read(folder: &Path, places: &[&Path]) -> Self {
        let mask = |text: &str| {
            let text = places
                .iter()
                .fold(text.to_owned(), |text, place| text.replace(&*place.to_string_lossy(), "…"));
            ACCIDENTS.replace_all(&text, "…").into_owned()
        };
        let (mut trace, mut processes) = (Self::default(), BTreeMap::<_, Vec<_>>::new());
        for log in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|it| fs::read_to_string(it.path()).ok())
        {
            let mut name = String::new();
            for record in log.lines().filter_map(|line| serde_json::from_str(line).ok()) {
                match record {
                    Record::Process { process } => (name, trace.is_attached) = (mask(&process), true),
                    Record::Call(call) => {
                        let call =
                            Call { arguments: mask(&call.arguments), value: mask(&call.value), ..call };
                        processes.entry(name.clone()).or_default().push(call);
                    }
                    Record::Source { definition, text } => drop(trace.definitions.insert(definition, text)),
                    Record::Place { definition, file, line } => {
                        let text = fs::read_to_string(file).unwrap_or_default();
                        trace.definitions.insert(definition, definitions::starting_at(&text, line));
                    }
                }
            }
        }
        // Test files may run at once, in processes whose numbers say nothing.
        Self { calls: processes.into_values().flatten().collect(), ..trace }
    }

    pub fn len(&self) -> usize {
        self.calls.len()
    }

    pub fn sites(&self) -> impl Iterator<Item = (&str, usize)> {
        self.calls.iter().map(|call| (&*call.file, call.line))
    }

    /// By its last name, since an API can move between modules and classes.
    pub fn definition(&self, api: &str) -> Option<&str> {
        let moved = || {
            self.definitions
                .iter()
                .filter(|(other, _)| last_name(other) == last_name(api))
                .min()
                .map(|it| it.1)
        };
        self.definitions.get(api).or_else(moved).map(String::as_str)
    }

    /// For each call, the one of `other` from the same line: with the same arguments if there is one, and else the next.
    fn partners<'a>(&self, other: &'a Self) -> Vec<Option<&'a Call>> {
        let mut free = HashMap::<_, Vec<_>>::new();
        other.calls.iter().for_each(|call| free.entry((&call.file, call.line)).or_default().push(call));
        let mut partners = vec![None; self.calls.len()];
        let same_name = |one: &Call, other: &Call| last_name(&one.api) == last_name(&other.api);
        let same_call = |one: &Call, other: &Call| same_name(one, other) && one.arguments == other.arguments;
        for fits in [&same_call as &dyn Fn(&Call, &Call) -> bool, &same_name] {
            for (call, partner) in
                self.calls.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none())
            {
                let Some(list) = free.get_mut(&(&call.file, call.line)) else { continue };
                *partner = list.iter().position(|other| fits(call, other)).map(|place| list.remove(place));
            }
        }
        partners
    }
}

pub(crate) fn last_name(api: &str) -> &str {
    api.rsplit('.').next().unwrap_or(api).trim_end_matches("()")
}

/// One for each line and API, the likeliest cause first. `again` is a second run of `old`, and shows what varies anyway.
pub(crate) fn differences(
    [old, again, new]: [&Trace; 3],
    project: &Project,
    failure: &str,
) -> Vec<Difference> {
    let (mut ranked, twins) = (Vec::new(), old.partners(again));
    for (order, ((call, twin), partner)) in old.calls.iter().zip(twins).zip(old.partners(new)).enumerate() {
        let (twin, Some(partner)) = (twin.unwrap_or(call), partner) else { continue };
        let is_same_ending = call.ending == partner.ending;
        if is_same_ending && agrees(&call.value, &twin.value, &partner.value) {
            continue;
        }
        let has_same_arguments = agrees(&call.arguments, &twin.arguments, &partner.arguments);
        // Two objects that show only their class, or two wordings of one error, seldom break anything.
        let is_opaque = |value: &str| value.starts_with('<') && value.ends_with('>');
        let is_error = ["raises", "throws", "rejects"].contains(&&*call.ending);
        let is_rewording = is_error && call.value.split(':').next() == partner.value.split(':').next();
        let is_plain =
            !is_same_ending || !(is_rewording || is_opaque(&call.value) && is_opaque(&partner.value));
        let mentions = |text: &str| text.len() > 3 && failure.contains(text.trim_matches(['\'', '"']));
        let is_in_failure =
            [format!("{}:{}", call.file, call.line), format!("{}\", line {}", call.file, call.line)]
                .iter()
                .any(|place| failure.contains(place))
                || mentions(&partner.value);
        let rank = Reverse((is_plain, has_same_arguments, is_in_failure, project.may_edit(&call.file)));
        let difference = Difference {
            api: partner.api.clone(),
            file: call.file.clone(),
            line: call.line,
            arguments: call.arguments.clone(),
            old: format!("{} {}", call.ending, call.value),
            new: format!("{} {}", partner.ending, partner.value),
            has_same_arguments,
        };
        ranked.push(((rank, order), difference));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut seen = HashSet::new();
    ranked
        .into_iter()
        .map(|(_, it)| it)
        .filter(|it| seen.insert((it.file.clone(), it.line, it.api.clone())))
        .collect()
}

/// Whether `new` is like `old` wherever `old` and `again` are alike.
fn agrees(old: &str, again: &str, new: &str) -> bool {
    if old == again {
        return old == new;
    }
    let [old, again, new] =
        [old, again, new].map(|text| Vec::from_iter(WORDS.find_iter(text).map(|it| it.as_str())));
    // Beside a number that varies, one that happened not to, such as the minute of a time, may yet.
    let is_number = |word: &str| word.contains(|letter: char| letter.is_ascii_digit());
    let is_alike = |((old, again), new): ((&&str, &&str), &&str)| {
        old != again || old == new || is_number(old) && is_number(new)
    };
    old.len() != again.len() || old.len() == new.len() && old.iter().zip(&again).zip(&new).all(is_alike)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_between_two_old_runs_is_no_difference() {
        assert!(agrees("{id: 'ab', at: 12:01}", "{id: 'cd', at: 12:01}", "{id: 'ef', at: 12:02}"));
        assert!(!agrees("{id: 'ab', ok: true}", "{id: 'cd', ok: true}", "{id: 'ef', ok: false}"));
        assert!(!agrees("1", "1", "2"));
    }
}
