//! What a template may say about a task.

use serde::Serialize;
use throwback_java::source::{Source, simple_name};

use crate::context::{self, Exception, Origin, Run, Symbols};
use crate::relevance;

/// More tests than this rarely show a new case, and every one is paid for in prefill.
const MAX_TESTS: usize = 10;
const MAX_TEST_BYTES: usize = 6000;
const MAX_NORMAL_TESTS: usize = 5;
const MAX_NORMAL_TEST_BYTES: usize = 3000;
/// A few classes of the JDK alone have more.
const MAX_SYMBOL_BYTES: usize = 6000;
/// About 250 tokens.
const RELEVANT_SYMBOL_BYTES: usize = 800;

/// The variables of a template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Facts {
    /// The simple name of the class.
    pub class: String,
    pub name: String,
    pub is_constructor: bool,
    /// The method without its exception-related code.
    pub method: String,
    /// The exception tests that fit in the prompt.
    pub tests: Vec<String>,
    /// How many did not fit.
    pub omitted_tests: usize,
    /// The types that `tests` expect.
    pub exceptions: Vec<String>,
    /// The context, which is empty until it is added.
    constructors: Vec<Exception>,
    symbols: Vec<Symbols>,
    relevant_symbols: Vec<Symbols>,
    runs: Vec<Run>,
    method_with_thrown: String,
    method_with_coverage: String,
    method_with_both: String,
    normal_tests: Vec<String>,
}

impl Facts {
    /// `method` and `tests` are method texts.
    pub fn new(class: &str, name: &str, method: &str, tests: &[String]) -> Self {
        let expected: Vec<_> = tests.iter().map(|test| expected_types(test)).collect();
        let shown = choose(tests, &expected);
        let mut exceptions = Vec::new();
        for exception in shown.iter().flat_map(|&index| &expected[index]) {
            if !exceptions.contains(exception) {
                exceptions.push(exception.clone());
            }
        }
        Self {
            class: simple_name(class).to_owned(),
            name: name.to_owned(),
            is_constructor: simple_name(class) == name,
            method: method.to_owned(),
            tests: shown.iter().map(|&index| shorten(&tests[index])).collect(),
            omitted_tests: tests.len() - shown.len(),
            exceptions,
            ..Self::default()
        }
        .with_runs(Vec::new())
    }

    #[doc(hidden)]
    pub fn with_constructors(self, constructors: Vec<Exception>) -> Self {
        Self { constructors, ..self }
    }

    /// `all` starts with the nearest type.
    #[doc(hidden)]
    pub fn with_symbols(self, mut all: Vec<Symbols>) -> Self {
        let relevant_symbols =
            relevance::choose(&all, &self.name, &self.method, &self.tests, RELEVANT_SYMBOL_BYTES);
        let mut bytes = 0;
        for symbols in &mut all {
            // As in the paper, the types of local variables are left out.
            symbols.members.retain(|member| {
                symbols.origin != Origin::Local && fits(&mut bytes, &member.declaration, MAX_SYMBOL_BYTES)
            });
        }
        all.retain(|symbols| !symbols.members.is_empty());
        Self { symbols: all, relevant_symbols, ..self }
    }

    #[doc(hidden)]
    pub fn with_runs(self, runs: Vec<Run>) -> Self {
        let [method_with_thrown, method_with_coverage, method_with_both] =
            [(true, false), (false, true), (true, true)]
                .map(|(thrown, coverage)| context::annotate(&self.method, &runs, thrown, coverage));
        Self { runs, method_with_thrown, method_with_coverage, method_with_both, ..self }
    }

    /// Keeps the shortest.
    #[doc(hidden)]
    pub fn with_normal_tests(self, mut normal_tests: Vec<String>) -> Self {
        normal_tests.sort_by(|a, b| a.len().cmp(&b.len()).then(a.cmp(b)));
        normal_tests.dedup();
        normal_tests.truncate(MAX_NORMAL_TESTS);
        let mut bytes = 0;
        normal_tests.retain(|test| fits(&mut bytes, test, MAX_NORMAL_TEST_BYTES));
        Self { normal_tests, ..self }
    }

    /// Whether this test's text is among [`Self::tests`], whole or shortened.
    #[doc(hidden)]
    pub fn shows(&self, test: &str) -> bool {
        self.tests.contains(&shorten(test))
    }
}

fn fits(bytes: &mut usize, text: &str, limit: usize) -> bool {
    *bytes += text.len();
    *bytes <= limit
}

fn expected_types(test: &str) -> Vec<String> {
    let source = Source::parse_members(test);
    let expectations = source.methods().first().map(|test| source.expectations(test)).unwrap_or_default();
    expectations.into_iter().filter_map(|expectation| expectation.exception).collect()
}

/// The indices of the tests to show, in their order: one for each exception type, then the shortest.
fn choose(tests: &[String], expected: &[Vec<String>]) -> Vec<usize> {
    let mut by_length: Vec<_> = (0..tests.len()).collect();
    by_length.sort_by_key(|&index| tests[index].len());
    let mut seen = std::collections::HashSet::new();
    let (first_of_a_type, others): (Vec<_>, Vec<_>) = by_length
        .into_iter()
        .partition(|&index| expected[index].iter().filter(|name| seen.insert(*name)).count() > 0);

    let (mut shown, mut bytes) = (Vec::new(), 0);
    for index in first_of_a_type.into_iter().chain(others) {
        if shown.is_empty() || (shown.len() < MAX_TESTS && bytes + tests[index].len() <= MAX_TEST_BYTES) {
            shown.push(index);
            bytes += tests[index].len();
        }
    }
    shown.sort_unstable();
    shown
}

/// Cuts the middle out of a test that is too long by itself. The exception is expected at one end or the other.
fn shorten(test: &str) -> String {
    if test.len() <= MAX_TEST_BYTES {
        return test.to_owned();
    }
    let head = &test[..test.floor_char_boundary(MAX_TEST_BYTES / 2)];
    let tail = &test[test.ceil_char_boundary(test.len() - MAX_TEST_BYTES / 2)..];
    let head = head.rsplit_once('\n').map_or(head, |(lines, _)| lines);
    let tail = tail.split_once('\n').map_or(tail, |(_, lines)| lines);
    format!("{head}\n    // ...\n{tail}")
}
