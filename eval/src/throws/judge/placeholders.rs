//! Makes a project run although some methods do not compile for want of their exception code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use throwback_java::source::{Source, apply};
use throwback_java::{Build, Verifier};

use crate::Error;

/// The project with a placeholder in each main method that has a compile error. A placeholder keeps the method's code
/// if it can, so that normal tests still pass and so still count.
pub(super) fn with_placeholders(verifier: &Verifier, original: &Arc<Build>) -> Result<Arc<Build>, Error> {
    let main_sources = original.main_sources();
    // By file: its source, and how often each method has had errors.
    let mut broken: BTreeMap<String, (Source, BTreeMap<usize, usize>)> = BTreeMap::new();
    let mut build = original.clone();
    loop {
        let Err(failure) = build.ensure_compiles() else { return Ok(build) };
        let throwback_java::Error::DoesNotCompile { errors, .. } = &failure else {
            return Err(failure.into());
        };
        let mut seen = BTreeSet::new();
        for error in errors {
            if !main_sources.contains(&error.file) {
                return Err(failure.into());
            }
            let text = original.read_source(&error.file)?;
            let (source, counts) =
                broken.entry(error.file.clone()).or_insert_with(|| (Source::parse(text), BTreeMap::new()));
            match source.methods().iter().position(|method| method.lines.contains(&error.line)) {
                Some(index) if !seen.insert((&error.file, index)) => {}
                Some(index) if counts.get(&index) < Some(&2) => *counts.entry(index).or_default() += 1,
                _ => return Err(failure.into()),
            }
        }
        let texts = broken.iter().map(|(file, (source, counts))| {
            let methods = source.methods();
            let edits = counts.iter().filter_map(|(&index, count)| match count {
                1 => source.with_loose_ends_tied(&methods[index]),
                _ => source.without_code(&methods[index]),
            });
            (file.clone(), apply(source.text(), &Vec::from_iter(edits)))
        });
        build = Arc::new(verifier.rebuild_with(original, &Vec::from_iter(texts))?);
    }
}
