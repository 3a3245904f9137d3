//! The built-in generator. It varies the arguments and the object states that a task's tests bring to its method.

use std::collections::HashSet;

use throwback_java::source::{Code, Method, Scenario, simple_name};

use super::draft::{Draft, Home};
use super::states;
use super::values::{self, Kind, Landmarks};
use crate::Error;
use crate::throws::context::TestSources;
use crate::throws::judge::Target;
use crate::throws::{Judge, Task};

const MAX_DRAFTS: usize = 450;
/// Each from the exceptional tests and from the normal ones.
const MAX_SCENARIOS: usize = 5;
const MAX_STEPS: usize = 30;
/// The last steps of a scenario, which do most to the state that the call meets.
const VARIED_STEPS: usize = 4;
/// Values of each argument that are also tried in pairs, and on each changed state.
const COMBINED_VALUES: usize = 6;

/// `constants` are expressions that a guard may compare with.
pub(super) fn drafts(
    judge: &Judge,
    sources: &TestSources,
    target: &Target,
    task: &Task,
    constants: Vec<String>,
) -> Result<Vec<Draft>, Error> {
    let (source, method) = target.reference_method();
    let is_overloaded = source.methods().iter().any(|other| other.name == method.name && *other != method);
    let variator = Variator { constants, method, is_overloaded };

    let (mut seen, mut scenarios, mut lists) = (HashSet::new(), Vec::new(), Vec::new());
    for names in [&task.exceptional_tests, &task.normal_tests] {
        let mut found = Vec::new();
        for test in sources.find(judge, target, names)? {
            let home = Home {
                generator: "builtin",
                file: test.file.clone(),
                class: test.method.class.clone(),
                runner: test.name.split('#').next().unwrap_or_default().to_owned(),
                imports: Vec::new(),
                annotation: annotation_like(&test.method, &test.text()),
            };
            for (place, scenario) in
                test.source.scenarios(&test.method, &variator.method).into_iter().enumerate()
            {
                // The test itself has made this very call, so it would add nothing.
                if seen.insert(Draft::new(&home, &scenario)) && scenario.steps.len() <= MAX_STEPS {
                    found.push((place, home.clone(), scenario));
                }
            }
        }
        // A loop may be slow, and a test's first call differs more from the others' than its second does.
        found.sort_by_key(|(place, _, scenario)| (scenario.steps.iter().any(|step| step.has_loop), *place));
        if let Some((_, home, scenario)) = found.first() {
            let base = Draft::new(home, scenario);
            let calls = states::after_other_calls(scenario, &variator.method, &source.methods()).into_iter();
            lists.push(
                calls
                    .map(|call| Draft { steps: [&base.steps[..], &[call]].concat(), ..base.clone() })
                    .collect(),
            );
        }
        scenarios.extend(found.into_iter().take(MAX_SCENARIOS));
    }

    for (index, (_, home, scenario)) in scenarios.iter().enumerate() {
        let mut list = variator.vary(&Draft::new(home, scenario), scenario);
        // Where they are not refused they cost seconds each.
        list.retain(|draft| !draft.is_extreme || index == 0);
        lists.push(list);
    }
    Ok(interleaved(lists).filter(|draft| seen.insert(draft.clone())).take(MAX_DRAFTS).collect())
}

/// Of a plain test in the framework of `test`. A file may have imported either framework's `Test`.
fn annotation_like(test: &Method, text: &str) -> Option<String> {
    let has = |name: &str| test.annotations.iter().any(|it| it == name);
    let written = text.split(|letter: char| letter.is_whitespace() || letter == '(');
    if has("Test") {
        written
            .into_iter()
            .find(|word| word.starts_with('@') && simple_name(&word[1..]) == "Test")
            .map(String::from)
    } else {
        (has("ParameterizedTest") || has("RepeatedTest")).then(|| "@org.junit.jupiter.api.Test".to_owned())
    }
}

/// The first of each list, then the second of each, and so on.
fn interleaved<T>(lists: Vec<Vec<T>>) -> impl Iterator<Item = T> {
    let mut ranked: Vec<_> = lists.into_iter().flat_map(|list| list.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item)
}

struct Variator {
    method: Method,
    constants: Vec<String>,
    is_overloaded: bool,
}

impl Variator {
    /// Single changes come first, and then pairs of them.
    fn vary(&self, base: &Draft, scenario: &Scenario) -> Vec<Draft> {
        let values: Vec<_> =
            (0..base.arguments.len()).map(|index| self.argument_values(scenario, index)).collect();
        // A method that names a type's bound has been written to meet it.
        let expects_extremes = self.constants.iter().any(|constant| constant.contains("_VALUE"));
        let with = |draft: &Draft, index: usize, value: &String| {
            let is_extreme = draft.is_extreme || values::is_extreme(value) && !expects_extremes;
            let mut draft = Draft { is_extreme, ..draft.clone() };
            draft.arguments[index].clone_from(value);
            draft
        };
        let mut singles: Vec<Vec<_>> = (values.iter().enumerate())
            .map(|(index, values)| values.iter().map(|value| with(base, index, value)).collect())
            .collect();
        singles.push(self.states(base, scenario));

        let all_at_once = |rank: usize| {
            let chosen =
                values.iter().enumerate().filter_map(|(index, values)| Some((index, values.get(rank)?)));
            chosen.fold(base.clone(), |draft, (index, value)| with(&draft, index, value))
        };
        let mut pairs = vec![(0..COMBINED_VALUES).map(all_at_once).collect()];
        for (index, values) in values.iter().enumerate() {
            for others in &singles[index + 1..] {
                let few = others.iter().take(COMBINED_VALUES * 2);
                let both = few.flat_map(|draft| {
                    values.iter().take(COMBINED_VALUES).map(|value| with(draft, index, value))
                });
                pairs.push(both.filter(|draft| !draft.is_extreme).collect());
            }
        }
        interleaved(singles).chain(interleaved(pairs)).collect()
    }

    fn argument_values(&self, scenario: &Scenario, index: usize) -> Vec<String> {
        let old = &scenario.arguments[index];
        let declared = self.parameter(index);
        let type_name = declared.strip_suffix("...").unwrap_or(declared);
        let kind = match Kind::of_type(type_name) {
            // A type variable, or `Object`.
            Kind::Other => Kind::of_literal(&old.text),
            kind => kind,
        };
        let landmarks =
            Landmarks { constants: self.constants.clone(), quantities: self.quantities(scenario, index) };
        let is_primitive = declared.chars().all(|letter| letter.is_ascii_lowercase());
        let mut found = Vec::new();
        if !is_primitive {
            found.push("null".to_owned());
            let array_type = declared.replace("...", "[]");
            found.extend(
                self.is_overloaded
                    .then(|| format!("({}) null", array_type.split('<').next().unwrap_or_default())),
            );
        }
        found.extend(values::containers(declared, &landmarks));
        found.extend(values::resized(declared, &old.text));
        found.extend(values::in_place_of(&old.text, kind, &landmarks));
        if kind == Kind::Other {
            // Another object of the test's, or the receiver itself.
            let own_type =
                scenario.variables.iter().find(|(_, name)| *name == old.text).map(|(kind, _)| &**kind);
            let fits = |other: &str| Some(other) == own_type || simple_name(other) == simple_name(type_name);
            found.extend(
                scenario.variables.iter().filter(|(kind, _)| fits(kind)).map(|(_, name)| name.clone()),
            );
            found.extend(scenario.receiver.clone());
            found.extend(self.with_other_literals(old).into_iter().filter(|code| !values::is_extreme(code)));
        }
        let mut seen = HashSet::from([old.text.clone()]);
        found.retain(|value| seen.insert(value.clone()));
        found
    }

    /// The arguments of a variable-arity parameter all have its type.
    fn parameter(&self, index: usize) -> &str {
        self.method.parameters.get(index).or(self.method.parameters.last()).map_or("", String::as_str)
    }

    fn quantities(&self, scenario: &Scenario, own: usize) -> Vec<String> {
        let (mut numbers, mut sizes) = (Vec::new(), Vec::new());
        for (index, Code { text, .. }) in
            scenario.arguments.iter().enumerate().filter(|(index, _)| *index != own)
        {
            match Kind::of_type(self.parameter(index)) {
                _ if text == "null" => {}
                Kind::Whole(_) | Kind::Real(_) => numbers.push(text.clone()),
                Kind::Text => sizes.push(format!("({text}).length()")),
                _ => sizes.extend(self.parameter(index).ends_with("[]").then(|| format!("({text}).length"))),
            }
        }
        // What is left of an array or a text after an offset.
        let rests =
            sizes.iter().flat_map(|size| numbers.iter().map(move |number| format!("{size} - ({number})")));
        let mut found: Vec<_> = numbers.iter().chain(&sizes).cloned().chain(rests).collect();
        let receiver = scenario.receiver.iter().filter(|receiver| !receiver.contains('('));
        found.extend(
            receiver.flat_map(|receiver| ["size", "length"].map(|name| format!("{receiver}.{name}()"))),
        );
        let recent = scenario.steps.iter().rev().take(VARIED_STEPS).map(|step| &step.code);
        for Code { text, literals, .. } in [&scenario.callee].into_iter().chain(recent) {
            for literal in literals.iter().map(|range| &text[range.clone()]) {
                found.extend(match Kind::of_literal(literal) {
                    Kind::Whole(_) | Kind::Real(_) => Some(literal.to_owned()),
                    Kind::Text => Some(format!("{literal}.length()")),
                    _ => None,
                });
            }
        }
        found
    }

    /// The same call after one step less, one step more, or a step with another literal.
    fn states(&self, base: &Draft, scenario: &Scenario) -> Vec<Draft> {
        let change = |edit: &dyn Fn(&mut Draft)| {
            let mut draft = base.clone();
            edit(&mut draft);
            draft
        };
        let callees = self.with_other_literals(&scenario.callee).into_iter();
        let mut lists = vec![
            vec![change(&|draft| draft.steps.push(base.call()))],
            callees.map(|callee| Draft { callee, ..base.clone() }).collect(),
        ];
        for (index, step) in scenario.steps.iter().enumerate().rev().take(VARIED_STEPS) {
            if !step.is_declaration {
                let repeated = change(&|draft| draft.steps.insert(index, step.code.text.clone()));
                lists.push(vec![change(&|draft| drop(draft.steps.remove(index))), repeated]);
            }
            if !step.has_loop {
                let others = self.with_other_literals(&step.code);
                lists.push(
                    others.iter().map(|code| change(&|draft| draft.steps[index].clone_from(code))).collect(),
                );
            }
        }
        interleaved(lists).collect()
    }

    /// `code` with one of its literals changed.
    fn with_other_literals(&self, Code { text, literals, .. }: &Code) -> Vec<String> {
        let landmarks = Landmarks { constants: self.constants.clone(), quantities: Vec::new() };
        let lists = literals.iter().map(|range| {
            let (old, kind) = (&text[range.clone()], Kind::of_literal(&text[range.clone()]));
            let null = (kind == Kind::Text).then(|| "(String) null".to_owned());
            let values = null.into_iter().chain(values::in_place_of(old, kind, &landmarks));
            let values = values.filter(|value| value != old && !values::is_extreme(value));
            // In parentheses unless it is one token, since the literal may be an operand.
            let operand =
                |value: String| if value.contains([' ', '-']) { format!("({value})") } else { value };
            values
                .map(|value| format!("{}{}{}", &text[..range.start], operand(value), &text[range.end..]))
                .collect()
        });
        interleaved(lists.collect()).collect()
    }
}
