//! Reads Maven's effective POM, and adjusts the POMs of our copy where this JDK could not build them.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};

use super::module::{Half, Module};
use super::tools::level_number;
use crate::error::{At, Result};

const COMPILER: &str = "maven-compiler-plugin";
const SUREFIRE: &str = "maven-surefire-plugin";
const LEVELS: [&str; 6] = ["source", "target", "release", "testSource", "testTarget", "testRelease"];

fn parse(text: &str) -> Option<Document<'_>> {
    Document::parse_with_options(text, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() }).ok()
}

fn find<'a, 'x>(node: Node<'a, 'x>, path: &str) -> Option<Node<'a, 'x>> {
    path.split('/').try_fold(node, |node, name| node.children().find(|child| child.tag_name().name() == name))
}

fn text<'a>(node: Node<'a, '_>, path: &str) -> Option<&'a str> {
    find(node, path)?.text().map(str::trim).filter(|text| !text.is_empty())
}

fn elements<'a, 'x>(node: Option<Node<'a, 'x>>) -> impl Iterator<Item = Node<'a, 'x>> {
    node.into_iter().flat_map(|node| node.children()).filter(Node::is_element)
}

fn plugin<'a, 'x>(project: Node<'a, 'x>, artifact: &str) -> Option<Node<'a, 'x>> {
    elements(find(project, "build/plugins")).find(|plugin| text(*plugin, "artifactId") == Some(artifact))
}

/// The configuration of one execution of a plugin, into which Maven has merged the plugin's own.
struct Execution<'a, 'x> {
    project: Node<'a, 'x>,
    configuration: Option<Node<'a, 'x>>,
}

impl<'a, 'x> Execution<'a, 'x> {
    fn of(project: Node<'a, 'x>, artifact: &str, id: &str) -> Self {
        let configuration = plugin(project, artifact).and_then(|plugin| {
            let execution = elements(find(plugin, "executions")).find(|found| text(*found, "id") == Some(id));
            find(execution.unwrap_or(plugin), "configuration")
        });
        Self { project, configuration }
    }

    fn property(&self, name: &str) -> Option<&'a str> {
        text(find(self.project, "properties")?, name)
    }

    /// A parameter, or the property that it defaults to.
    fn value(&self, name: &str, property_prefix: &str) -> Option<&'a str> {
        let set = self.configuration.and_then(|node| text(node, name)).filter(|value| !is_placeholder(value));
        set.or_else(|| self.property(&format!("{property_prefix}{name}")))
    }

    fn children(&self, name: &str) -> impl Iterator<Item = Node<'a, 'x>> + use<'a, 'x> {
        elements(self.configuration.and_then(|node| find(node, name)))
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.pairs(name).into_iter().map(|(_, value)| value).filter(|value| !value.is_empty()).collect()
    }

    fn pairs(&self, name: &str) -> Vec<(String, String)> {
        let pair =
            |node: Node| (node.tag_name().name().to_owned(), node.text().unwrap_or("").trim().to_owned());
        self.children(name).map(pair).filter(|(_, value)| !is_placeholder(value)).collect()
    }
}

fn is_placeholder(value: &str) -> bool {
    (value.starts_with("${") || value.starts_with("@{")) && value.ends_with('}')
}

/// The modules that have code, without their class paths. `None` if this is no effective POM.
pub(super) fn modules(effective_pom: &str, tree: &Path, raised_level: Option<u32>) -> Option<Vec<Module>> {
    let document = parse(effective_pom)?;
    let root = document.root_element();
    let projects =
        if root.tag_name().name() == "projects" { elements(Some(root)).collect() } else { vec![root] };
    let with_code = projects.into_iter().filter(|project| text(*project, "packaging") != Some("pom"));
    with_code.map(|project| module(project, tree, raised_level)).collect()
}

fn module(project: Node, tree: &Path, raised_level: Option<u32>) -> Option<Module> {
    let path = |name: &str| text(project, &format!("build/{name}")).map(PathBuf::from);
    let target = path("directory")?;
    let compile = Execution::of(project, COMPILER, "default-compile");
    let test_compile = Execution::of(project, COMPILER, "default-testCompile");
    let surefire = Execution::of(project, SUREFIRE, "default-test");
    let mut includes = surefire.list("includes");
    if includes.is_empty() {
        includes = ["**/Test*", "**/*Test", "**/*Tests", "**/*TestCase"].map(String::from).into();
    }
    let mut excludes = surefire.list("excludes");
    if excludes.is_empty() {
        excludes.push("**/*$*".into());
    }
    let encoding = compile.value("encoding", "").or_else(|| compile.property("project.build.sourceEncoding"));
    let coordinates =
        |path| Some([text(path, "groupId")?, text(path, "artifactId")?, text(path, "version")?].join(":"));
    Some(Module {
        tree: tree.to_owned(),
        folder: target.ancestors().find(|folder| folder.join("pom.xml").is_file())?.to_owned(),
        encoding: encoding.unwrap_or("UTF-8").to_owned(),
        main: Half {
            roots: roots(project, path("sourceDirectory")?, "add-source", target.join("generated-sources")),
            classes: path("outputDirectory")?,
            classpath: Vec::new(),
            options: compiler_options(&compile, false, raised_level),
        },
        test: Half {
            roots: roots(
                project,
                path("testSourceDirectory")?,
                "add-test-source",
                target.join("generated-test-sources"),
            ),
            classes: path("testOutputDirectory")?,
            classpath: Vec::new(),
            options: compiler_options(&test_compile, true, raised_level),
        },
        target,
        processors: compile.children("annotationProcessorPaths").filter_map(coordinates).collect(),
        jvm_arguments: jvm_arguments(&surefire),
        environment: surefire.pairs("environmentVariables"),
        includes,
        excludes,
    })
}

fn roots(project: Node, declared: PathBuf, helper_goal: &str, generated: PathBuf) -> Vec<PathBuf> {
    let executions =
        elements(plugin(project, "build-helper-maven-plugin").and_then(|node| find(node, "executions")));
    let added = executions
        .filter(|execution| elements(find(*execution, "goals")).any(|goal| goal.text() == Some(helper_goal)))
        .flat_map(|execution| elements(find(execution, "configuration/sources")))
        .filter_map(|source| Some(PathBuf::from(source.text()?.trim())));
    [declared, generated].into_iter().chain(added).collect()
}

fn compiler_options(execution: &Execution, is_test: bool, raised_level: Option<u32>) -> Vec<String> {
    let value = |name: &str| execution.value(name, "maven.compiler.");
    let level = |name: &str, test_name: &str| {
        let set = value(test_name).filter(|_| is_test).or_else(|| value(name));
        raised_level.map(|level| level.to_string()).or(set.map(String::from))
    };
    let mut options = vec!["-g".to_owned()];
    match level("release", "testRelease").filter(|_| value("release").or(value("testRelease")).is_some()) {
        Some(release) => options.extend(["--release".into(), release]),
        None => {
            // With no level set, the plugin's default is at most 8.
            let source = level("source", "testSource").unwrap_or("8".into());
            let target = level("target", "testTarget").unwrap_or(source.clone());
            options.extend(["-source".into(), source, "-target".into(), target]);
        }
    }
    for (name, flag) in
        [("parameters", "-parameters"), ("enablePreview", "--enable-preview"), ("failOnWarning", "-Werror")]
    {
        if value(name) == Some("true") {
            options.push(flag.into());
        }
    }
    options.extend(value("proc").map(|mode| format!("-proc:{mode}")));
    let arguments =
        execution.list("compilerArgs").into_iter().chain(value("compilerArgument").map(String::from));
    options.extend(arguments.filter(|argument| !argument.starts_with("-J")));
    options
}

fn jvm_arguments(surefire: &Execution) -> Vec<String> {
    let late_bound = surefire.property("argLine").unwrap_or("");
    let line = surefire.value("argLine", "").unwrap_or("").replace("@{argLine}", late_bound);
    let mut arguments = shlex::split(&line).unwrap_or_default();
    // Placeholders that are still open are those that plugins such as JaCoCo's fill in.
    arguments
        .retain(|word| !(is_placeholder(word) || word.starts_with("-javaagent:") && word.contains("jacoco")));
    if surefire.value("enableAssertions", "") != Some("false") {
        arguments.insert(0, "-ea".into());
    }
    arguments.extend(
        surefire.pairs("systemPropertyVariables").iter().map(|(name, value)| format!("-D{name}={value}")),
    );
    arguments
}

/// Applies the replacements that `plan` asks for to a POM. One that does not parse is left for Maven to report.
fn rewrite(pom: &Path, plan: impl Fn(Node) -> Vec<(Range<usize>, String)>) -> Result<()> {
    let bytes = fs::read(pom).at(pom)?;
    // Latin-1 keeps every byte, whatever the real encoding, and our changes are ASCII.
    let mut xml =
        encoding_rs::mem::decode_latin1(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)).into_owned();
    let mut replacements = parse(&xml).map_or_else(Vec::new, |document| plan(document.root_element()));
    replacements.sort_by_key(|(range, _)| range.start);
    for (range, with) in replacements.into_iter().rev() {
        xml.replace_range(range, &with);
    }
    fs::write(pom, encoding_rs::mem::encode_latin1_lossy(&xml)).at(pom)
}

/// Sets the compiler plugin's levels, except those that are plainly high enough.
pub(super) fn raise_level(pom: &Path, level: u32) -> Result<()> {
    rewrite(pom, |project| {
        (project.descendants().filter(|node| text(*node, "artifactId") == Some(COMPILER)))
            .flat_map(|plugin| plugin.descendants())
            .filter(|node| LEVELS.contains(&node.tag_name().name()))
            .filter_map(|node| node.first_child().filter(Node::is_text))
            .filter(|value| {
                value.text().and_then(|text| level_number(text.trim())).is_none_or(|old| old < level)
            })
            .map(|value| (value.range(), level.to_string()))
            .collect()
    })
}

/// Keeps one execution of a plugin from running, whether this POM or a parent declares it.
pub(super) fn unbind(pom: &Path, group: &str, artifact: &str, execution: &str) -> Result<()> {
    rewrite(pom, |project| {
        let executions = plugin(project, artifact).and_then(|plugin| find(plugin, "executions"));
        let mut xml = format!("<execution><id>{execution}</id><phase>none</phase></execution>");
        if let Some(old) = elements(executions).find(|old| text(*old, "id").unwrap_or("default") == execution)
        {
            return vec![(old.range(), xml)];
        }
        let coordinates = format!("<groupId>{group}</groupId><artifactId>{artifact}</artifactId>");
        let parents = [
            ("executions", "", executions),
            ("plugin", coordinates.as_str(), plugin(project, artifact)),
            ("plugins", "", find(project, "build/plugins")),
            ("build", "", find(project, "build")),
            ("project", "", Some(project)),
        ];
        for (tag, head, parent) in parents {
            if let Some(first) = elements(parent).next() {
                return vec![(first.range().start..first.range().start, xml)];
            }
            xml = format!("<{tag}>{head}{xml}</{tag}>");
            if let Some(empty) = parent {
                return vec![(empty.range(), xml)];
            }
        }
        Vec::new()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(body: &str) -> String {
        format!("<project><modelVersion>4.0.0</modelVersion>{body}</project>")
    }

    #[test]
    fn unbinding_leaves_one_execution_with_no_phase_wherever_the_pom_stops() {
        let declared = "<executions><execution><phase>compile</phase></execution></executions>";
        let with_plugin = |rest: &str| {
            format!("<build><plugins><plugin><artifactId>a</artifactId>{rest}</plugin></plugins></build>")
        };
        for body in ["", "<build/>", "<build><plugins/></build>", &with_plugin(""), &with_plugin(declared)] {
            let pom = tempfile::NamedTempFile::new().unwrap();
            fs::write(&pom, project(body)).unwrap();
            unbind(pom.path(), "g", "a", "default").unwrap();
            let xml = fs::read_to_string(&pom).unwrap();
            let document = parse(&xml).unwrap();
            let executions = find(plugin(document.root_element(), "a").unwrap(), "executions");
            let phases: Vec<_> = elements(executions).map(|execution| text(execution, "phase")).collect();
            assert_eq!(phases, [Some("none")], "{xml}");
        }
    }

    #[test]
    fn the_arg_line_is_expanded_and_loses_jacoco() {
        let xml = project(
            "<properties><argLine>-javaagent:/m2/jacoco-agent.jar -Xss2m</argLine></properties><build><plugins><plugin>\
             <artifactId>maven-surefire-plugin</artifactId><configuration>\
             <argLine>@{argLine} ${coverageAgent} -Dname=\"a b\"</argLine></configuration></plugin></plugins></build>",
        );
        let document = parse(&xml).unwrap();
        let surefire = Execution::of(document.root_element(), SUREFIRE, "default-test");
        assert_eq!(jvm_arguments(&surefire), ["-ea", "-Xss2m", "-Dname=a b"]);
    }
}
