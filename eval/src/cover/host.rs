//! The class that new tests go into. Of an answer, only the test's body and the exception that it expects are kept.

use std::collections::BTreeSet;

use throwback_java::Build;
use throwback_java::source::{Source, simple_name};
use throwback_prompts::Candidate;

use super::Task;
use crate::Error;

/// Answers use these without an import.
const COMMON: [(&str, &str); 3] = [
    (
        "java.util",
        "ArrayList Arrays Collection Collections Comparator Date HashMap HashSet Iterator LinkedHashMap LinkedList List \
         Locale Map NoSuchElementException Optional Properties Random Set TreeMap TreeSet",
    ),
    (
        "java.io",
        "ByteArrayInputStream ByteArrayOutputStream File IOException InputStream PrintWriter Reader StringReader \
         StringWriter Writer",
    ),
    ("java.math", "BigDecimal BigInteger"),
];

/// One for each main source, in its package.
pub(super) struct Host {
    pub file: String,
    class: String,
    is_jupiter: bool,
    /// Those that a simple name may mean, the likeliest first.
    known_types: Vec<String>,
    line_end: &'static str,
}

impl Host {
    pub fn of(build: &Build, task: &Task) -> Result<Self, Error> {
        let (module, source) = (build.module_of(&task.file)?, Source::parse(build.read_source(&task.file)?));
        let top = task.class.split('$').next().unwrap_or(&task.class);
        let mut names = (1..)
            .map(|it| format!("{top}Coverage{}Test", if it == 1 { String::new() } else { it.to_string() }));
        let class =
            names.find(|name| build.module_of(&module.test_source_for(name)).is_err()).unwrap_or_default();

        let package = top.rsplit_once('.').map_or(String::new(), |(package, _)| format!("{package}."));
        let own = source.types().into_iter().map(|it| it.name.replace('$', "."));
        let imported = source.imports().into_iter().filter(|it| !it.starts_with("static "));
        let mut others = module.main_classes();
        others.sort_by_key(|name| name.strip_prefix(&package) != Some(simple_name(name)));
        let common = COMMON
            .iter()
            .flat_map(|(package, names)| names.split(' ').map(move |it| format!("{package}.{it}")));
        Ok(Self {
            file: module.test_source_for(&class),
            class,
            is_jupiter: module.test_annotation().contains("jupiter"),
            known_types: own.chain(imported).chain(others).chain(common).collect(),
            line_end: if source.text().contains("\r\n") { "\r\n" } else { "\n" },
        })
    }

    /// As a job names it.
    pub fn name_of(&self, task: &Task) -> String {
        format!("{}#{}", self.class, method_name(task))
    }

    pub fn text(&self, tests: &[(&Task, &Candidate)]) -> String {
        let (package, class) = self.class.rsplit_once('.').unwrap_or(("", &self.class));
        let (junit, asserts) =
            if self.is_jupiter { ("org.junit.jupiter.api", "Assertions") } else { ("org.junit", "Assert") };
        let (mut statics, mut imports) = (BTreeSet::new(), BTreeSet::from([format!("{junit}.Test")]));
        let mut methods = Vec::new();
        for (task, candidate) in tests {
            let source = Source::parse_members(&candidate.method);
            let Some(method) = source.methods().into_iter().next() else { continue };
            let Some(body) = method.body.clone() else { continue };
            let calls = source.calls(&method).into_iter().filter(|it| is_assertion(&it.name));
            let unqualified = calls.filter(|it| {
                !source.text()[..it.start].ends_with('.') && source.text()[it.start..].starts_with(&it.name)
            });
            statics.extend(unqualified.map(|it| format!("{junit}.{asserts}.{}", it.name)));
            // A model's own imports are often invented, unless they are the JDK's.
            let of_jdk = candidate.imports.iter().filter(|it| it.starts_with("java."));
            let candidates: Vec<_> = self
                .known_types
                .iter()
                .chain(of_jdk)
                .cloned()
                .chain([format!("{junit}.{asserts}")])
                .collect();
            let meant = |name: &str| candidates.iter().find(|it| simple_name(it) == name).cloned();
            let needed = source.identifiers(&method).into_iter().filter_map(meant);
            imports
                .extend(needed.filter(|it| it.rsplit_once('.').is_some_and(|(holder, _)| holder != package)));

            let expected = expected_by(&method.declaration)
                .map_or(String::new(), |it| format!("(expected = {it}.class)"));
            let head = format!("@Test{expected}\npublic void {}() throws Exception ", method_name(task));
            let lines = (head + &source.text()[body])
                .lines()
                .map(|it| format!("    {it}").trim_end().to_owned())
                .collect::<Vec<_>>();
            methods.push(lines.join("\n"));
        }
        let sections = [
            if package.is_empty() { String::new() } else { format!("package {package};\n") },
            statics.iter().map(|it| format!("import static {it};\n")).collect(),
            imports.iter().map(|it| format!("import {it};\n")).collect(),
            format!("public class {class} {{\n{}\n}}\n", methods.join("\n\n")),
        ];
        Vec::from_iter(sections.into_iter().filter(|it| !it.is_empty()))
            .join("\n")
            .replace('\n', self.line_end)
    }
}

fn method_name(task: &Task) -> String {
    let (first, rest) = task.method.split_at(task.method.chars().next().map_or(0, char::len_utf8));
    format!("{}{rest}ReachesLine{}", first.to_lowercase(), task.line)
}

/// The declaration is in tokens with spaces between.
fn expected_by(declaration: &str) -> Option<String> {
    Some(declaration.split_once("expected = ")?.1.split_once(" . class")?.0.replace(' ', ""))
}

fn is_assertion(name: &str) -> bool {
    name.starts_with("assert") || name == "fail"
}

/// Whether it expects an exception, or has an assertion that could fail.
pub(super) fn asserts_something(candidate: &Candidate) -> bool {
    let source = Source::parse_members(&candidate.method);
    source
        .methods()
        .first()
        .is_some_and(|it| expected_by(&it.declaration).is_some() || source.has_real_assertion(it))
}
