//! From the names of tests to their code.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use throwback_java::source::{Method, Source};

use crate::Error;
use crate::memo::Memo;
use crate::throws::Judge;
use crate::throws::judge::Target;

#[derive(Clone)]
pub(in crate::throws) struct TestSource {
    /// As a job names it.
    pub name: String,
    pub file: String,
    pub source: Arc<Source>,
    pub method: Method,
}

impl TestSource {
    pub fn text(&self) -> String {
        self.source.method_text(&self.method)
    }
}

/// The tests of each module, read once.
#[derive(Default)]
pub(in crate::throws) struct TestSources(Memo<PathBuf, Arc<HashMap<String, TestSource>>>);

impl TestSources {
    /// One for each distinct declaration, since subclasses run an inherited test many times. A test whose source is
    /// not in the project is left out.
    pub fn find(&self, judge: &Judge, target: &Target, names: &[String]) -> Result<Vec<TestSource>, Error> {
        let all = self.0.get(target.module()?.folder().to_owned(), || read(judge, target).map(Arc::new))?;
        let mut seen = HashSet::new();
        let found = names.iter().filter_map(|name| all.get(name));
        Ok(found.filter(|test| seen.insert((&test.file, test.method.span.start))).cloned().collect())
    }
}

fn read(judge: &Judge, target: &Target) -> Result<HashMap<String, TestSource>, Error> {
    let (mut files, mut tests) = (HashMap::new(), HashMap::new());
    for test in judge.verifier.tests(target.module()?)?.into_iter().filter(|test| !test.file.is_empty()) {
        if !files.contains_key(&test.file) {
            let source = Source::parse(target.build().read_source(&test.file)?);
            files.insert(test.file.clone(), (source.methods(), Arc::new(source)));
        }
        let (methods, source) = &files[&test.file];
        let declared =
            methods.iter().filter(|method| method.class == test.class && method.name == test.method);
        // A helper can share a test's name.
        if let Some(method) =
            declared.max_by_key(|method| (!method.annotations.is_empty(), method.parameters.is_empty()))
        {
            let (source, method) = (source.clone(), method.clone());
            tests.insert(test.name.clone(), TestSource { name: test.name, file: test.file, source, method });
        }
    }
    Ok(tests)
}
