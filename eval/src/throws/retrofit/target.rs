//! From a method's name to a task: the method, and the exception tests that it fails.

use std::collections::HashMap;
use std::path::Path;

use throwback_java::source::{Method, Pattern, Source, simple_name};
use throwback_java::{Build, Status};

use crate::Error;
use crate::throws::{Judge, Task};

/// `None` if the method has exception tests and none fails.
pub(super) fn find(
    judge: &Judge,
    build: &Build,
    project: &Path,
    wanted: &str,
    named_tests: &[String],
) -> Result<Option<Task>, Error> {
    let methods = methods_named(build, wanted)?;
    if methods.is_empty() {
        return Err(Error::Input(format!(
            "the main sources of {} have no method `{wanted}`; give NAME, CLASS.NAME or CLASS.NAME(TYPES)",
            project.display()
        )));
    }
    let hash = throwback_java::project_hash(project)?;
    let (mut failing, mut is_tested, mut failure) = (Vec::new(), false, None);
    for (file, method, text) in methods {
        let mut task = Task::new(project, &hash, &file, &method, text);
        // If one namesake is what keeps the project from compiling, the others cannot be tested.
        let Ok(tests) = read_tests(judge, build, &task, &method).map_err(|error| failure = Some(error))
        else {
            continue;
        };
        let chosen =
            if named_tests.is_empty() { aimed_at_method(&tests) } else { named(&tests, named_tests)? };
        if chosen.is_empty() {
            continue;
        }
        is_tested = true;
        let names: Vec<_> = chosen.iter().map(|test| test.name.clone()).collect();
        let results = judge.run_as_is(&task, &names)?;
        let fails = |test: &&Test| {
            let result = results.iter().find(|result| result.name == test.name);
            result.is_some_and(|result| {
                matches!(result.status, Status::Failed | Status::Exhausted | Status::Lost)
            })
        };
        for test in chosen.into_iter().filter(fails) {
            task.exceptional_tests.push(test.name.clone());
            if !task.test_sources.contains(&test.text) {
                task.test_sources.push(test.text.clone());
            }
        }
        if !task.exceptional_tests.is_empty() {
            // Any test may reach the method indirectly. Those that call it come first, as the likeliest to fail.
            let mut others: Vec<_> =
                tests.iter().filter(|test| !task.exceptional_tests.contains(&test.name)).collect();
            others.sort_by_key(|test| test.aim == Aim::Elsewhere);
            task.normal_tests = others.into_iter().map(|test| test.name.clone()).collect();
            failing.push(task);
        }
    }
    match (failing.len(), failure) {
        (1, _) => Ok(failing.pop()),
        (0, Some(error)) => Err(error),
        (0, None) if is_tested => Ok(None),
        (0, None) => Err(Error::Input(format!(
            "no test expects an exception from a call of `{wanted}`; write one, or name it with --test"
        ))),
        _ => {
            let names: Vec<_> = failing.iter().map(|task| format!("\n  --method '{}'", task.id)).collect();
            Err(Error::Input(format!(
                "`{wanted}` fits several methods with failing tests; pick one:{}",
                names.concat()
            )))
        }
    }
}

/// Each with its file and its text.
fn methods_named(build: &Build, wanted: &str) -> Result<Vec<(String, Method, String)>, Error> {
    let unspaced = |text: &str| text.split_whitespace().collect::<String>();
    let wanted = unspaced(wanted);
    let (path, parameters) = match wanted.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        Some((path, parameters)) => (path, Some(parameters)),
        None => (&*wanted, None),
    };
    let name = path.rsplit(['.', '#']).next().unwrap_or(path);
    let mut found = Vec::new();
    for file in build.main_sources() {
        let text = build.read_source(&file)?;
        if text.contains(name) {
            let source = Source::parse(text);
            let fits = |method: &Method| {
                method.body.is_some()
                    && ends_with_path(&format!("{}.{}", method.class, method.name), path)
                    && parameters.is_none_or(|types| types == unspaced(&method.parameters.join(",")))
            };
            for method in source.methods().into_iter().filter(fits) {
                let text = source.method_text(&method);
                found.push((file.clone(), method, text));
            }
        }
    }
    Ok(found)
}

/// Whether `suffix` is the last few parts of `name`, whichever of `.`, `$` and `#` stand between them.
fn ends_with_path(name: &str, suffix: &str) -> bool {
    let dotted = |path: &str| format!(".{}", path.replace(['$', '#'], "."));
    dotted(name).ends_with(&dotted(suffix))
}

struct Test {
    name: String,
    text: String,
    aim: Aim,
    /// Whether its file names the method's class. Calls are matched by name alone, so this breaks ties.
    names_class: bool,
}

/// How a test bears on the method, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Aim {
    Elsewhere,
    Calls,
    /// It calls the method, and expects an exception from anywhere in its body.
    MayExpect,
    /// It calls the method just where it expects an exception.
    Expects,
}

fn read_tests(judge: &Judge, build: &Build, task: &Task, target: &Method) -> Result<Vec<Test>, Error> {
    let mut files = HashMap::new();
    let mut tests = Vec::new();
    for test in judge.tests(task)?.iter() {
        if !files.contains_key(&test.file) {
            let source = Source::parse(if test.file.is_empty() {
                String::new()
            } else {
                build.read_source(&test.file)?
            });
            files.insert(test.file.clone(), (source.methods(), source));
        }
        let (methods, source) = &files[&test.file];
        let method = methods.iter().find(|method| method.class == test.class && method.name == test.method);
        tests.push(Test {
            name: test.name.clone(),
            text: method.map(|method| source.method_text(method)).unwrap_or_default(),
            aim: method.map_or(Aim::Elsewhere, |method| aim(source, method, target)),
            names_class: source.text().contains(simple_name(&target.class)),
        });
    }
    Ok(tests)
}

fn aim(source: &Source, test: &Method, target: &Method) -> Aim {
    let calls: Vec<_> = source.calls(test).into_iter().filter(|call| call.could_call(target)).collect();
    if calls.is_empty() {
        return Aim::Elsewhere;
    }
    let aims = source.expectations(test).into_iter().map(|expectation| match expectation.pattern {
        _ if calls.iter().any(|call| expectation.span.contains(&call.start)) => Aim::Expects,
        Pattern::ExpectTest | Pattern::ExpectRule => Aim::MayExpect,
        _ => Aim::Calls,
    });
    aims.max().unwrap_or(Aim::Calls)
}

/// The exception tests with the best claim to be about the method.
fn aimed_at_method(tests: &[Test]) -> Vec<&Test> {
    let claim = |test: &Test| (test.aim, test.names_class);
    let best = tests.iter().filter(|test| test.aim >= Aim::MayExpect).map(claim).max();
    tests.iter().filter(|test| Some(claim(test)) == best).collect()
}

fn named<'a>(tests: &'a [Test], names: &[String]) -> Result<Vec<&'a Test>, Error> {
    let is_named = |test: &Test, name: &String| {
        let class = test.name.split('#').next().unwrap_or_default();
        ends_with_path(&test.name, name) || (ends_with_path(class, name) && test.aim >= Aim::MayExpect)
    };
    match names.iter().find(|name| !tests.iter().any(|test| is_named(test, name))) {
        Some(name) => Err(Error::Input(format!(
            "--test {name} names no test, and no class with an exception test of the method; give CLASS#METHOD"
        ))),
        None => Ok(tests.iter().filter(|test| names.iter().any(|name| is_named(test, name))).collect()),
    }
}
