//! The built-in prompts, and those that users bring as files.

use std::collections::HashSet;
use std::path::Path;

use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use crate::Facts;

const BASE: &str = include_str!("../templates/base.jinja");
const FULL: &str = include_str!("../templates/full.jinja");
const CONSTRUCTORS: &str = include_str!("../templates/context/constructors.jinja");
const SYMBOLS: &str = include_str!("../templates/context/symbols.jinja");
const TESTS: &str = include_str!("../templates/context/tests.jinja");

/// The paper's prompts, which differ from `base` only by their context: the sections that come before the method,
/// and the variable that shows it.
const WITH_CONTEXT: [(&str, &[&str], &str); 6] = [
    ("excoder", &[TESTS, CONSTRUCTORS, SYMBOLS], "method_with_both"),
    ("base+constructors", &[CONSTRUCTORS], "method"),
    ("base+symbols", &[SYMBOLS], "method"),
    ("base+thrown", &[], "method_with_thrown"),
    ("base+coverage", &[], "method_with_coverage"),
    ("base+tests", &[TESTS], "method"),
];

fn built_in(name: &str) -> Option<String> {
    match name {
        "base" => Some(BASE.to_owned()),
        "full" => Some(FULL.to_owned()),
        _ => WITH_CONTEXT.iter().find(|(known, ..)| *known == name).map(|(_, sections, method)| {
            let (head, tail) = BASE.split_at(BASE.find("This is the").expect("it introduces the method"));
            [head, &sections.concat(), &tail.replace("{{ method }}", &format!("{{{{ {method} }}}}"))].concat()
        }),
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No built-in prompt gives it any more.
    #[error("the prompt `{0}` is not in this version; use `base` or a template file")]
    NotAvailable(String),
    #[error(
        "`{name}` is neither a built-in prompt (base, full, excoder, or base+ with constructors, symbols, thrown, \
         coverage or tests) nor a template file that can be read: {cause}"
    )]
    Unreadable { name: String, cause: std::io::Error },
    #[error(
        "the prompt template is broken: {0}. Its variables are class, name, is_constructor, method, tests, \
         omitted_tests and exceptions, and those of the context in docs/prompts.md"
    )]
    Broken(minijinja::Error),
}

/// A minijinja template over [`Facts`], which renders the user's message.
#[derive(Clone, Debug)]
pub struct Template {
    name: String,
    /// The name or path that it was asked for by, for error messages.
    origin: String,
    text: String,
}

impl Template {
    pub const DEFAULT: &str = "base";

    /// A built-in prompt, or else a file.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        let origin = name_or_path.to_owned();
        if let Some(text) = built_in(name_or_path) {
            return Ok(Self { name: origin.clone(), origin, text: text.replace("\r\n", "\n") });
        }
        let path = Path::new(name_or_path);
        let text = std::fs::read_to_string(path)
            .map_err(|cause| Error::Unreadable { name: origin.clone(), cause })?;
        Ok(Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            origin,
            text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        })
    }

    /// The name of the built-in prompt or of the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The variables that it reads, so that no other context need be gathered.
    #[doc(hidden)]
    pub fn variables(&self) -> Result<HashSet<String>, Error> {
        let environment = environment();
        let template =
            environment.template_from_named_str(&self.origin, &self.text).map_err(Error::Broken)?;
        Ok(template.undeclared_variables(false))
    }

    pub fn render(&self, facts: &Facts) -> Result<String, Error> {
        environment().render_named_str(&self.origin, &self.text, facts).map_err(Error::Broken)
    }
}

fn environment<'a>() -> Environment<'a> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment
}
