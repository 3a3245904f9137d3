//! What a template is told about a line.

use serde::Serialize;
use throwback_java::source::{Method, Source, simple_name};

use super::explain::{Call, demand, origins};
use super::{Cover, Task};
use crate::Error;

const MOST_MAKERS: usize = 4;
/// The last ones, which are nearest to the line.
const MOST_CONDITIONS: usize = 6;
/// Of a long method, the lines that are shown after the marked one.
const LINES_AFTER: usize = 25;
const MARK: &str = " // <- this line";

#[derive(Serialize)]
pub(super) struct Facts {
    class: String,
    is_constructor: bool,
    method: String,
    line: String,
    exception: Option<String>,
    has_assert_throws: bool,
    makers: Vec<String>,
    calls: Vec<Caller>,
    conditions: Vec<String>,
}

#[derive(Serialize)]
struct Caller {
    declaration: String,
    text: String,
}

impl Cover {
    pub(super) fn facts(&self, task: &Task) -> Result<Facts, Error> {
        let build = self.judge.open(&task.project)?;
        let explanation = self.explain(&task.project, &task.file, task.line)?;
        let source = Source::parse(build.read_source(&task.file)?);
        let method = method_at(&source, task.line).ok_or_else(|| {
            Error::Input(format!("{}:{} is in no method; mine the task again", task.file, task.line))
        })?;

        let mut lines: Vec<_> = source.method_text(&method).lines().map(String::from).collect();
        let marked = task.line - method.lines.start();
        lines[marked] += MARK;
        if lines.len() > marked + LINES_AFTER {
            lines.splice(marked + LINES_AFTER.., ["    // ...".to_owned(), "}".to_owned()]);
        }
        let own = simple_name(&method.class);
        let makes = |it: &Method| {
            it.class == method.class
                && !it.is_private
                && (it.is_constructor || it.declaration.contains(&format!("static {own} ")))
        };
        let is_static = method.declaration.split(' ').any(|word| word == "static");
        let makers =
            source.methods().into_iter().filter(|it| makes(it) && !is_static && !method.is_constructor);

        let chain = explanation.calls.iter().find(|chain| chain.iter().any(|call| !call.site.is_in_test));
        let caller = |Call { site, text }: &Call| {
            let source = Source::parse(build.read_source(&site.file).ok()?);
            let method = method_at(&source, site.line).filter(|_| !site.is_in_test)?;
            let declaration = format!("{}: {}", simple_name(&method.class), declaration(&source, &method));
            Some(Caller { declaration, text: text.clone() })
        };
        let conditions = explanation.paths.first().map_or(&[][..], |path| &path.conditions);
        let conditions =
            conditions[conditions.len().saturating_sub(MOST_CONDITIONS)..].iter().map(|condition| {
                let origins = origins(condition)
                    .into_iter()
                    .map(|(_, words)| words)
                    .filter(|it| !it.ends_with("is a call"));
                [demand(&condition.branch)].into_iter().chain(origins).collect::<Vec<_>>().join("; ")
            });
        let thrown = source.throws(&method).into_iter().find(|it| it.line == task.line && task.is_throw);
        Ok(Facts {
            class: method.class.rsplit('.').next().unwrap_or(own).replace('$', "."),
            is_constructor: method.is_constructor,
            method: lines.join("\n"),
            line: explanation.text.clone(),
            exception: thrown.and_then(|it| it.exception),
            has_assert_throws: build.module_of(&task.file)?.test_annotation().contains("jupiter"),
            makers: makers.take(MOST_MAKERS).map(|it| declaration(&source, &it)).collect(),
            calls: chain.filter(|_| method.is_private).into_iter().flatten().filter_map(caller).collect(),
            conditions: conditions.collect(),
        })
    }
}

fn method_at(source: &Source, line: usize) -> Option<Method> {
    source.methods().into_iter().find(|method| method.lines.contains(&line))
}

fn declaration(source: &Source, method: &Method) -> String {
    let text =
        &source.text()[method.span.start..method.body.as_ref().map_or(method.span.end, |body| body.start)];
    let words = text.split_whitespace().filter(|word| !word.starts_with('@')).collect::<Vec<_>>();
    words.join(" ").replace("final ", "")
}
