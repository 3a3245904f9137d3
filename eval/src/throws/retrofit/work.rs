//! Finds the work: the exception tests that fail, and the method that each is about.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use throwback_java::source::{Call, Expectation, Method, Pattern, Source};
use throwback_java::{Build, Module};

use super::scope::{self, Scope};
use crate::throws::context::TestSource;
use crate::throws::mine::{Survey, Test};
use crate::throws::{Funnel, Judge, Task};
use crate::{Error, OnProgress, Progress};

/// What one module's tests do without a patch.
pub(super) struct Work {
    /// Callees come before their callers, whose tests they may settle too.
    pub tasks: Vec<Task>,
    /// The ids of the methods that needed a placeholder.
    pub uncompilable: Vec<String>,
    pub passing: Vec<String>,
    /// The failing tests that were traced to a task, with those that wait for several.
    pub wanted: Vec<String>,
    /// The other failing tests, each with its message.
    pub other_failures: Vec<(String, String)>,
    /// Those of them that wait for an exception, but lead to no method.
    pub untraced: Vec<String>,
}

/// One for each module that has tests.
pub(super) fn find(
    judge: &Judge,
    project: &Path,
    scope: &Scope,
    progress: OnProgress<'_>,
) -> Result<Vec<Work>, Error> {
    let (original, hash) = judge.open_with_hash(project)?;
    let mut modules: Vec<_> = (0..original.modules().len()).collect();
    if let Some(wanted) = &scope.method {
        modules.retain(|&index| declares(&original, &original.modules()[index], scope));
        if modules.is_empty() {
            return Err(Error::Input(format!(
                "the main sources of {} have no method `{wanted}`; give NAME, CLASS.NAME or CLASS.NAME(TYPES)",
                project.display()
            )));
        }
    }
    let build = judge.open_runnable(project)?;
    let (mut surveys, mut funnel) = (Vec::new(), Funnel::default());
    for module in modules.into_iter().map(|index| &build.modules()[index]) {
        surveys.push(Survey::take(&judge.verifier, &build, module, &mut funnel, true)?);
    }
    funnel.notes.into_iter().for_each(|note| progress(Progress::Note(note)));
    let finders =
        surveys.iter().map(|survey| Finder { survey, scope, original: &original, project, hash: &hash });
    let finders: Vec<_> = finders.collect();
    check_scope(&finders, scope)?;
    let work = finders.iter().map(Finder::work).collect::<Result<Vec<_>, _>>()?;

    // A placeholder in a method that no test asks for would hide an ordinary compile error.
    let is_asked_for = |work: &Work, id: &String| work.tasks.iter().any(|task| task.id == *id);
    let asked_for =
        work.iter().flat_map(|work| work.uncompilable.iter().filter(move |id| is_asked_for(work, id)));
    let sources = build.main_sources().into_iter().filter_map(|file| build.read_source(&file).ok());
    let stand_ins = sources.map(Source::parse).map(|source| {
        source.methods().iter().filter(|it| source.text()[it.span.clone()].contains(Source::STAND_IN)).count()
    });
    if stand_ins.sum::<usize>() > asked_for.count() {
        original.ensure_compiles()?;
    }
    Ok(work)
}

fn declares(build: &Build, module: &Module, scope: &Scope) -> bool {
    let sources = module.main_sources().into_iter().filter_map(|file| build.read_source(&file).ok());
    sources
        .flat_map(|text| Source::parse(text).methods())
        .any(|it| it.body.is_some() && scope.has_method(&it))
}

fn check_scope(finders: &[Finder], scope: &Scope) -> Result<(), Error> {
    let tests =
        || finders.iter().flat_map(|finder| finder.survey.tests.iter().map(move |test| (finder, test)));
    let is_known =
        |name: &&String| tests().any(|(_, it)| scope::names(name, &it.name, !it.expected.is_empty()));
    if let Some(name) = scope.tests.iter().find(|name| !is_known(name)) {
        return Err(Error::Input(format!(
            "--test {name} names no test, and no class with an exception test; give CLASS#METHOD"
        )));
    }
    match &scope.method {
        Some(wanted) if tests().all(|(finder, test)| finder.culprit(test).is_none()) => {
            Err(Error::Input(format!(
                "no test expects an exception from a call of `{wanted}`; write one, or name it with --test"
            )))
        }
        _ => Ok(()),
    }
}

struct Finder<'a> {
    survey: &'a Survey,
    scope: &'a Scope,
    /// Without placeholders.
    original: &'a Build,
    project: &'a Path,
    hash: &'a str,
}

impl Finder<'_> {
    fn work(&self) -> Result<Work, Error> {
        let tests = &self.survey.tests;
        let (mut by_method, mut other_failures) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (test, message) in tests.iter().filter_map(|test| Some((test, test.failure.as_ref()?))) {
            match self.culprit(test) {
                Some(number) => by_method.entry(number).or_default().push(test),
                None => other_failures.push((test.name.clone(), message.clone())),
            }
        }
        let wanted: Vec<_> = by_method.values().flatten().collect();
        let mut numbers: Vec<_> = by_method.keys().copied().collect();
        let is_reached_by_others = |number: &usize| {
            let others = by_method.iter().filter(|(other, _)| *other != number).flat_map(|(_, tests)| tests);
            others.filter(|test| test.trace.entered.contains(number)).count()
        };
        numbers.sort_by_cached_key(|number| Reverse(is_reached_by_others(number)));

        let task = |&number: &usize| {
            let others: Vec<_> =
                numbers.iter().filter(|other| **other != number).filter_map(|it| self.method(*it)).collect();
            // No edit of one method can pass a test that goes on to expect something of another.
            let own: Vec<_> = by_method[&number]
                .iter()
                .filter(|test| !self.also_needs(test, number, &others))
                .copied()
                .collect();
            self.task(number, if own.is_empty() { &by_method[&number] } else { &own })
        };
        let is_untraced = |test: &&Test| {
            test.failure.is_some()
                && self.scope.method.is_none()
                && self.scope.has_test(&test.name, !test.expected.is_empty())
                && unmet_expectation(test).is_some()
                && self.culprit(test).is_none()
        };
        Ok(Work {
            tasks: numbers.iter().map(task).collect::<Result<_, _>>()?,
            uncompilable: self.uncompilable(),
            passing: tests.iter().filter(|test| test.passed).map(|test| test.name.clone()).collect(),
            wanted: wanted.iter().map(|test| test.name.clone()).collect(),
            other_failures,
            untraced: tests.iter().filter(is_untraced).map(|test| test.name.clone()).collect(),
        })
    }

    fn uncompilable(&self) -> Vec<String> {
        let numbers = (0..self.survey.methods.len()).filter(|number| self.is_placeholder(*number));
        numbers.map(|number| self.survey.name_of(number)).collect()
    }

    fn is_placeholder(&self, number: usize) -> bool {
        let text = self.survey.sources[&self.survey.methods[number].0].text();
        self.method(number).is_some_and(|method| text[method.span.clone()].contains(Source::STAND_IN))
    }

    fn method(&self, number: usize) -> Option<&Method> {
        self.survey.methods[number].1.method.as_ref()
    }

    /// The method that should have thrown: the last that the test called where it expects an exception.
    fn culprit(&self, test: &Test) -> Option<usize> {
        self.scope.has_test(&test.name, !test.expected.is_empty()).then_some(())?;
        let TestSource { source, method, .. } = &test.source;
        let (unmet, calls) = (unmet_expectation(test), source.calls(method));
        let unmet = unmet.as_ref();
        // It failed before it came to expect anything.
        (unmet.is_some() || !self.scope.tests.is_empty()).then_some(())?;

        let gave_up = test.failure.as_ref().is_some_and(|message| message.contains(Source::NOT_WRITTEN));
        let claim = |number: &usize| {
            let (method, last_call) = (self.method(*number)?, test.trace.last_called.get(number));
            let is_named = |call: &&Call| call.could_call(method) && last_call.is_some();
            let in_span = |call: &Call| unmet.is_some_and(|it| it.span.contains(&call.start));
            let is_placeholder = gave_up && self.is_placeholder(*number);
            let mut named = calls.iter().filter(is_named);
            let rank = (is_placeholder, named.clone().any(in_span), named.next().is_some(), last_call);
            // A method that the user names may lie deeper, but then the test must lead to it from the right place.
            let is_aimed = self.scope.method.is_none()
                || !self.scope.tests.is_empty()
                || rank.1
                || last_call.is_none()
                || unmet.is_some_and(|it| matches!(it.pattern, Pattern::ExpectTest | Pattern::ExpectRule));
            (self.scope.has_method(method) && is_aimed).then_some(rank)
        };
        let claims = test.trace.entered.iter().filter_map(|number| Some((claim(number)?, *number)));
        claims.max().map(|(_, number)| number)
    }

    fn also_needs(&self, test: &Test, number: usize, others: &[&Method]) -> bool {
        let TestSource { source, method, .. } = &test.source;
        let calls = source.calls(method);
        source.expectations(method).iter().any(|expectation| {
            let is_about = |target: &Method| {
                calls.iter().any(|it| expectation.span.contains(&it.start) && it.could_call(target))
            };
            !self.method(number).is_some_and(is_about) && others.iter().any(|other| is_about(other))
        })
    }

    fn task(&self, number: usize, failing: &[&Test]) -> Result<Task, Error> {
        let (file, probed) =
            (&self.survey.methods[number].0, self.method(number).expect("a culprit has a name"));
        let source = Source::parse(self.original.read_source(file)?);
        let method = source
            .find(&probed.class, &probed.name, &probed.parameters)
            .expect("a placeholder is only a body");
        let mut task = Task::new(self.project, self.hash, file, &method, source.method_text(&method));
        for test in failing {
            task.exceptional_tests.push(test.name.clone());
            if !task.test_sources.contains(&test.text) {
                task.test_sources.push(test.text.clone());
            }
        }
        // Those that call it come first, as the likeliest to fail.
        let mut reaching: Vec<_> =
            self.survey.tests.iter().filter(|it| it.passed && it.trace.entered.contains(&number)).collect();
        reaching.sort_by_key(|test| !test.trace.called.contains(&number));
        task.normal_tests = reaching.into_iter().map(|test| test.name.clone()).collect();
        Ok(task)
    }
}

/// The last that the test came to.
fn unmet_expectation(test: &Test) -> Option<Expectation> {
    let TestSource { source, method, .. } = &test.source;
    let line_of = |it: &Expectation| source.text()[..it.span.start].matches('\n').count() + 1;
    let failed_at = test.failure.as_deref().and_then(failure_place);
    let failed_at = failed_at.filter(|(file, _)| test.source.file.rsplit('/').next() == Some(file));
    source.expectations(method).into_iter().rfind(|it| {
        matches!(it.pattern, Pattern::ExpectTest | Pattern::ExpectRule)
            || failed_at.is_none_or(|(_, line)| line_of(it) <= line)
    })
}

/// The file's name and the line, with which the worker ends a test's message.
pub(super) fn failure_place(message: &str) -> Option<(&str, usize)> {
    let (file, line) = message.rsplit_once(" (at ")?.1.strip_suffix(')')?.split_once(':')?;
    Some((file, line.parse().ok()?))
}
