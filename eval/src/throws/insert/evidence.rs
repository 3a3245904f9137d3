//! Learns from the failing tests and the compiler what a method lacks, and where.

use std::collections::BTreeSet;

use throwback_java::source::{Edit, Expectation, Method, Site, SiteKind, Source, apply, simple_name};
use throwback_java::{Job, Report, Role, Trace};

use super::form::try_ends;
use super::lookup::Lookup;
use super::plan::{Act, Duties, Escape, Evidence, try_around};
use crate::Error;
use crate::throws::context::{Subject, TestSource};
use crate::throws::judge::BASELINE_PATIENCE;

/// Tests that are run, and ways to mend a method that are compiled.
const MOST_TRIALS: usize = 16;
const MOST_TYPES: usize = 8;
const SLIPS: [&str; 6] = [
    "java.lang.ArithmeticException",
    "java.lang.ClassCastException",
    "java.lang.Error",
    "java.lang.IndexOutOfBoundsException",
    "java.lang.NegativeArraySizeException",
    "java.lang.NullPointerException",
];

/// The exception tests that fail on the method as it is.
pub(super) struct Failures {
    traces: Vec<Trace>,
    /// The distinct code that should throw.
    calls: BTreeSet<String>,
    /// The places of the arguments that look wrong in those calls.
    suspects: BTreeSet<usize>,
    /// Qualified.
    pub expected: Vec<String>,
}

impl Failures {
    pub fn find(subject: &Subject, tests: &[TestSource]) -> Result<Self, Error> {
        let tests = &tests[..tests.len().min(MOST_TRIALS)];
        let mut report = subject.trace(tests)?;
        let passes = |test: &&TestSource| report.result(&test.name).is_some_and(|result| result.passed());
        let (passing, failing): (Vec<_>, Vec<_>) = tests.iter().partition(passes);
        let mut failures = Self {
            traces: Vec::new(),
            calls: BTreeSet::new(),
            suspects: BTreeSet::new(),
            expected: Vec::new(),
        };
        let mut asked = BTreeSet::new();
        for TestSource { name, file, source, method } in if failing.is_empty() { passing } else { failing } {
            failures.traces.extend(report.traces.remove(name));
            let expectations = expectations_of(source, method, &subject.method);
            for Expectation { span, .. } in &expectations {
                // Where the code is the same, as in `heap.findMin()`, the tests differ by what they do first.
                failures.calls.insert(
                    source.text()[method.body.as_ref().map_or(span.start, |it| it.start)..span.end]
                        .to_owned(),
                );
            }
            let calls = source
                .calls(method)
                .into_iter()
                .filter(|call| call.could_call(&subject.method) && call.arguments.is_some());
            for (call, scenario) in calls.zip(source.scenarios(method, &subject.method)) {
                let is_expected_to_throw = expectations.iter().any(|it| it.span.contains(&call.start));
                let places = (0..)
                    .zip(&scenario.arguments)
                    .filter(|(_, it)| is_expected_to_throw && looks_wrong(&it.text));
                failures.suspects.extend(places.map(|(place, _)| place));
            }
            let types = expectations.into_iter().filter_map(|expectation| expectation.exception);
            let types: Vec<_> = types.filter(|name| asked.insert((file, name.clone()))).collect();
            if !types.is_empty() {
                let resolved =
                    subject.judge.verifier.resolve(subject.module, file, source, method, &types)?;
                let named = resolved.into_iter().filter(|class| matches!(class.role, Role::Named(_)));
                failures.expected.extend(named.map(|class| class.name));
            }
        }
        failures.expected.sort();
        failures.expected.dedup();
        failures.expected.truncate(MOST_TYPES);
        Ok(failures)
    }

    /// `source` holds only `method`, whose sites these are.
    pub fn evidence(
        self,
        subject: &Subject,
        (source, method, sites): (&Source, &Method, &[Site]),
        lookup: &mut Lookup,
    ) -> Result<Evidence, Error> {
        let mut escapes = Vec::new();
        for (line, lineage) in self.traces.iter().flat_map(|trace| &trace.thrown) {
            let is_slip = lineage.iter().any(|class| SLIPS.contains(&&**class));
            let escape = Escape { line: *line, class: lookup.spell(&lineage[0].replace('$', ".")), is_slip };
            if !escapes.contains(&escape) && !lineage.iter().any(|class| self.expected.contains(class)) {
                escapes.push(escape);
            }
        }
        let parameters = source.variables(method).into_iter().filter(|variable| variable.is_parameter);
        let parameters: Vec<_> = parameters.map(|variable| variable.name).collect();
        Ok(Evidence {
            suspects: self.suspects.iter().filter_map(|place| parameters.get(*place).cloned()).collect(),
            parameters,
            runs: self.traces.into_iter().map(|trace| trace.entered).collect(),
            escapes,
            expectations: self.calls.len(),
            types: self.expected.len(),
            mends: Mender { subject, source, method, sites }.mends(lookup)?,
        })
    }
}

fn looks_wrong(argument: &str) -> bool {
    let value = argument.rsplit(')').next().unwrap_or(argument).trim();
    matches!(value, "null" | r#""""#)
        || value.starts_with('-')
        || value.starts_with("new ") && value.ends_with("[0]")
}

/// Those of a test that are about a call of `target`, or else all.
fn expectations_of(source: &Source, test: &Method, target: &Method) -> Vec<Expectation> {
    let calls: Vec<_> = source.calls(test).into_iter().filter(|call| call.could_call(target)).collect();
    let is_about = |it: &Expectation| calls.iter().any(|call| it.span.contains(&call.start));
    let (about, others): (Vec<_>, Vec<_>) = source.expectations(test).into_iter().partition(is_about);
    if about.is_empty() { others } else { about }
}

struct Mender<'a> {
    subject: &'a Subject<'a>,
    source: &'a Source,
    method: &'a Method,
    sites: &'a [Site],
}

impl Mender<'_> {
    /// Tries each ending and each `try` on the compiler. Nothing, if the method compiles as it is.
    fn mends(&self, lookup: &mut Lookup) -> Result<Vec<Duties>, Error> {
        let errors = self.compile(&Vec::new())?.errors;
        let words = errors.iter().flat_map(|error| error.message.split([' ', ';']));
        let uncaught: BTreeSet<_> =
            words.filter(|word| word.contains('.') && simple_name(word).ends_with("Exception")).collect();
        let first_line = *self.subject.method.lines.start();
        let mut trials = Vec::new();
        match Vec::from_iter(uncaught)[..] {
            _ if errors.is_empty() => {}
            [] => {
                let acts = self
                    .sites
                    .iter()
                    .enumerate()
                    .rev()
                    .flat_map(|(at, it)| Act::at(it.kind).into_iter().map(move |act| (at, act)));
                let endings = acts.filter(|(_, act)| matches!(act, Act::Throw | Act::Else | Act::Default));
                trials.extend(endings.map(|duty| vec![vec![duty]]));
            }
            ref classes => {
                let names =
                    [if let [only] = classes { only } else { "java.lang.Exception" }, "java.lang.Exception"];
                let line =
                    errors.iter().map(|error| error.line.saturating_sub(first_line)).min().unwrap_or(0);
                trials.push(names.iter().flat_map(|class| self.catches(line, class)).collect());
            }
        }
        let mut mends = Vec::new();
        for choices in trials.into_iter().take(MOST_TRIALS) {
            for mut duties in choices {
                if self.compile(&duties)?.compiled {
                    for (_, act) in &mut duties {
                        if let Act::CloseTry(Some(class)) | Act::Catch(Some(class)) = act {
                            *class = lookup.spell(class);
                        }
                    }
                    mends.push(duties);
                    break;
                }
            }
        }
        Ok(mends)
    }

    /// Ways to catch what `line` and later lines throw, the least intrusive first.
    fn catches(&self, line: usize, class: &str) -> Vec<Duties> {
        let class_name = || Some(class.to_owned());
        let sites = || self.sites.iter().enumerate();
        let clause = sites().rfind(|(_, site)| site.line <= line && Act::at(site.kind) == [Act::Catch(None)]);
        let start = sites().rfind(|(at, site)| {
            site.block == 0 && site.line <= line && try_ends(self.sites, *at).count() > 0
        });
        let to_the_end = start.and_then(|(start, _)| {
            Some(vec![
                (start, Act::OpenTry),
                (try_ends(self.sites, start).last()?, Act::CloseTry(class_name())),
            ])
        });
        let clause = clause.map(|(at, _)| vec![(at, Act::Catch(class_name()))]);
        [clause, try_around(self.sites, line, class), to_the_end].into_iter().flatten().collect()
    }

    fn compile(&self, duties: &Duties) -> Result<Report, Error> {
        const THROW: &str = "throw new java.lang.Error();";
        let edit = |(at, act): &(usize, Act)| {
            let code = match (act, self.sites[*at].kind) {
                (Act::Else, _) => format!("else {THROW}"),
                (Act::Default, SiteKind::Case { has_arrows: true, .. }) => format!("default -> {THROW}"),
                (Act::Default, SiteKind::Case { needs_break, .. }) => {
                    format!("{} default: {THROW}", if needs_break { "break;" } else { "" })
                }
                (Act::OpenTry, _) => "try {".to_owned(),
                (Act::CloseTry(Some(class)), _) => format!("}} catch ({class} $e) {{ {THROW} }}"),
                (Act::Catch(Some(class)), _) => format!("catch ({class} $e) {{ {THROW} }}"),
                _ => THROW.to_owned(),
            };
            Edit::insert(self.sites[*at].offset - self.method.span.start, format!("\n{code}"))
        };
        let text =
            apply(&self.source.text()[self.method.span.clone()], &Vec::from_iter(duties.iter().map(edit)));
        let Subject { judge, task, module, source, method } = self.subject;
        let edits = vec![(task.file.clone(), apply(source.text(), &source.splice(method, &text, &[])))];
        Ok(judge.verifier.run(module, &Job::new(edits, Vec::new(), BASELINE_PATIENCE))?)
    }
}
