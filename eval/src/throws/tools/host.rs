//! Tool tests as Java: each as a method, and the test sources with those methods in them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use throwback_java::Build;
use throwback_java::source::{Source, simple_name};

use super::ToolTest;
use super::draft::Draft;
use crate::Error;

/// How the message starts with which a test fails if its call returns, or throws another type.
pub(in crate::throws) const WRONG_ENDING: &str = "the reference throws ";

impl ToolTest {
    /// Without `throws` it asserts only that the call returns. It is written for Java 5 and any JUnit.
    pub(super) fn new(draft: &Draft, number: usize, throws: Option<&str>) -> Self {
        let (home, call, method) = (&draft.home, draft.call(), format!("testGenerated{number}"));
        let mut lines: Vec<_> = home.annotation.iter().cloned().collect();
        lines.push(format!("public void {method}() throws Throwable {{"));
        lines.extend(draft.steps.iter().map(|step| format!("    {step}")));
        lines.push(match throws.map(|name| name.replace('$', ".")) {
            None => format!("    {call}"),
            // To catch the type itself would not compile if a candidate did not declare it.
            Some(name) => format!(
                "    try {{\n        {call}\n    }} catch (Throwable $thrown) {{\n        \
                 if ($thrown instanceof {name}) return;\n        \
                 throw new AssertionError(\"{WRONG_ENDING}{name}, not \" + $thrown.getClass().getName());\n    }}\n    \
                 throw new AssertionError(\"{WRONG_ENDING}{name}\");"
            ),
        });
        Self {
            generator: home.generator.to_owned(),
            name: format!("{}#{method}", home.runner),
            file: home.file.clone(),
            class: home.class.clone(),
            imports: home.imports.clone(),
            input: [&draft.steps[..], &[call]].concat().join(" "),
            throws: throws.map(String::from),
            source: lines.join("\n") + "\n}",
        }
    }
}

pub(in crate::throws) struct Hosted {
    /// New texts for test sources, by their path in the project.
    pub edits: Vec<(String, String)>,
    /// The lines that each test takes up in its file, by the test's name.
    pub lines: BTreeMap<String, RangeInclusive<usize>>,
}

pub(in crate::throws) fn host_edits(build: &Build, tests: &[ToolTest]) -> Result<Hosted, Error> {
    let mut hosted = Hosted { edits: Vec::new(), lines: BTreeMap::new() };
    for file in tests.iter().map(|test| &test.file).collect::<BTreeSet<_>>() {
        let tests: Vec<_> = tests.iter().filter(|test| test.file == *file).collect();
        let is_there = build.module_of(file).is_ok();
        let source = Source::parse(if is_there { build.read_source(file)? } else { empty_class(tests[0]) });
        let types = source.types();
        let mut places = Vec::new();
        for test in tests {
            let class = types.iter().find(|class| class.name == test.class).ok_or_else(|| {
                Error::Input(format!(
                    "{file} has no class {} for a tool test; mine the task again",
                    test.class
                ))
            })?;
            places.push((class.span.end - 1, test));
        }
        places.sort_by_key(|(place, _)| *place);

        let (mut text, mut copied, mut line) = (String::new(), 0, 1);
        for (place, test) in places {
            let kept = &source.text()[std::mem::replace(&mut copied, place)..place];
            let first = line + kept.matches('\n').count() + 1;
            line = first + test.source.matches('\n').count() + 1;
            text.extend([kept, "\n", &test.source, "\n"]);
            hosted.lines.insert(test.name.clone(), first..=line - 1);
        }
        hosted.edits.push((file.clone(), text + &source.text()[copied..]));
    }
    Ok(hosted)
}

fn empty_class(test: &ToolTest) -> String {
    let package = test.class.rsplit_once('.').map(|(package, _)| format!("package {package};\n"));
    let imports: String = test.imports.iter().map(|import| format!("import {import};\n")).collect();
    format!("{}{imports}public class {} {{}}", package.unwrap_or_default(), simple_name(&test.class))
}
