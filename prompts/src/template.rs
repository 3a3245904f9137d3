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
    #[error(
        "`{name}` is neither a built-in prompt for these tasks ({known}) nor a template file that can be read: {cause}"
    )]
    UnreadableForKind { name: String, known: String, cause: std::io::Error },
    #[error("the prompt template is broken: {0}. The manual's page on this kind of task lists its variables")]
    BrokenForKind(minijinja::Error),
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
    pub const DEFAULT: &str = "full";

    /// A built-in prompt, or else a file.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        Self::built_in_or_file(name_or_path, built_in(name_or_path))
            .map_err(|cause| Error::Unreadable { name: name_or_path.to_owned(), cause })
    }

    /// For another kind of task, whose built-in prompts are these names and texts. The first is the default.
    #[doc(hidden)]
    pub fn among(built_in: &[(&str, &str)], name_or_path: Option<&str>) -> Result<Self, Error> {
        let name = name_or_path.unwrap_or(built_in[0].0);
        let text = built_in.iter().find(|known| known.0 == name).map(|known| known.1.to_owned());
        Self::built_in_or_file(name, text).map_err(|cause| {
            let known = Vec::from_iter(built_in.iter().map(|known| known.0)).join(", ");
            Error::UnreadableForKind { name: name.to_owned(), known, cause }
        })
    }

    fn built_in_or_file(name_or_path: &str, built_in: Option<String>) -> std::io::Result<Self> {
        let path = Path::new(name_or_path);
        let text = built_in.map_or_else(|| std::fs::read_to_string(path), Ok)?;
        Ok(Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            origin: name_or_path.to_owned(),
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

    /// For one from [`Self::among`].
    #[doc(hidden)]
    pub fn render_any(&self, facts: impl serde::Serialize) -> Result<String, Error> {
        environment().render_named_str(&self.origin, &self.text, facts).map_err(Error::BrokenForKind)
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
