//! Takes the calls of a method out of the tests that EvoSuite and Randoop write.
//!
//! Only their inputs are kept. Their assertions, scaffolding and JUnit version would tie a verdict to the tool.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use throwback_java::Generator;
use throwback_java::source::{Source, simple_name};
use walkdir::WalkDir;

use super::draft::{Draft, Home};
use crate::Error;
use crate::memo::Memo;
use crate::throws::Judge;
use crate::throws::judge::Target;

/// From one source for one task. Randoop writes thousands of calls, and few of them throw.
const MAX_DRAFTS: usize = 1000;
const TOOL_PACKAGES: [&str; 4] = ["org.evosuite.", "org.junit.", "junit.", "randoop."];

pub(super) struct Suites {
    folders: Vec<Vec<Source>>,
    /// By generator, module and class, since a class's tasks share a run.
    generated: Memo<(&'static str, PathBuf, String), Arc<Vec<Source>>>,
}

impl Suites {
    pub fn read(folders: &[PathBuf]) -> Result<Self, Error> {
        let folders = folders.iter().map(|folder| read_folder(folder)).collect::<Result<_, _>>()?;
        Ok(Self { folders, generated: Memo::default() })
    }

    pub fn drafts_from_folders(&self, target: &Target) -> Result<Vec<Draft>, Error> {
        let lists = self
            .folders
            .iter()
            .enumerate()
            .map(|(index, sources)| drafts(sources, &format!("Folder{index}"), target));
        Ok(lists.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub fn drafts_from(
        &self,
        generator: &Generator,
        judge: &Judge,
        target: &Target,
    ) -> Result<Vec<Draft>, Error> {
        let (module, class) = (target.module()?, target.reference_method().1.class);
        let generate =
            || Ok(Arc::new(read_folder(judge.verifier.generate(generator, module, &class)?.path())?));
        let sources =
            self.generated.get((generator.name(), module.folder().to_owned(), class.clone()), generate)?;
        drafts(&sources, generator.name(), target)
    }
}

fn read_folder(folder: &Path) -> Result<Vec<Source>, Error> {
    let mut sources = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry.map_err(|error| Error::io(folder)(error.into()))?.into_path();
        if path.extension().is_some_and(|ending| ending == "java") {
            sources.push(Source::parse(std::fs::read_to_string(&path).map_err(Error::io(&path))?));
        }
    }
    if sources.is_empty() {
        return Err(Error::Input(format!(
            "{} has no Java files; name a folder of generated tests",
            folder.display()
        )));
    }
    Ok(sources)
}

/// Each file gets a new class in its own package, whose name ends with `suffix`.
fn drafts(sources: &[Source], suffix: &str, target: &Target) -> Result<Vec<Draft>, Error> {
    let (module, method) = (target.module()?, target.reference_method().1);
    let (mut drafts, mut seen) = (Vec::new(), HashSet::new());
    let owner = simple_name(&method.class);
    for source in sources.iter().filter(|source| source.text().contains(owner)) {
        let Some(original) = source.types().into_iter().next() else { continue };
        let class = format!("{}_{suffix}", original.name);
        let is_tools = |import: &String| {
            TOOL_PACKAGES.iter().any(|it| import.trim_start_matches("static ").starts_with(it))
        };
        let home = Home {
            generator: generator_of(simple_name(&original.name)),
            file: module.test_source_for(&class),
            runner: class.clone(),
            class,
            imports: source.imports().into_iter().filter(|import| !is_tools(import)).collect(),
            annotation: Some(format!("@{}", module.test_annotation())),
        };
        for test in source.methods().iter().filter(|test| source.method_text(test).contains(owner)) {
            let found =
                source.scenarios(test, &method).into_iter().map(|scenario| Draft::new(&home, &scenario));
            let expects = !source.expectations(test).is_empty();
            drafts.extend(
                found
                    .filter(|draft| seen.insert((draft.steps.clone(), draft.call())))
                    .map(|draft| (!expects, draft)),
            );
        }
    }
    drafts.sort_by_key(|(is_normal, _)| *is_normal);
    Ok(drafts.into_iter().take(MAX_DRAFTS).map(|(_, draft)| draft).collect())
}

/// By the names that the tools give their classes.
fn generator_of(class: &str) -> &'static str {
    match class {
        _ if class.ends_with("ESTest") => "evosuite",
        _ if class.starts_with("RegressionTest") || class.starts_with("ErrorTest") => "randoop",
        _ => "folder",
    }
}
