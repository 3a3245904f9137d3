//! The built-in prompts, and those that users bring as files.

use std::path::Path;

use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use crate::Facts;

/// The best comes first.
const BUILT_IN: [(&str, &str); 1] = [("base", include_str!("../templates/base.jinja"))];

/// Names kept for prompts that need context which is not gathered yet.
const RESERVED: [&str; 7] =
    ["full", "excoder", "base+constructors", "base+symbols", "base+thrown", "base+coverage", "base+tests"];

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the prompt `{0}` is not in this version; use `base` or a template file")]
    NotAvailable(String),
    #[error("`{name}` is neither a built-in prompt (`base`) nor a template file that can be read: {cause}")]
    Unreadable { name: String, cause: std::io::Error },
    #[error(
        "the prompt template is broken: {0}. Its variables are class, name, is_constructor, method, tests, \
         omitted_tests and exceptions"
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
    pub const DEFAULT: &str = BUILT_IN[0].0;

    /// A built-in prompt, or else a file.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        let origin = name_or_path.to_owned();
        if let Some((name, text)) = BUILT_IN.iter().find(|(name, _)| *name == name_or_path) {
            return Ok(Self { name: (*name).to_owned(), origin, text: text.replace("\r\n", "\n") });
        }
        if RESERVED.contains(&name_or_path) {
            return Err(Error::NotAvailable(origin));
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

    pub fn render(&self, facts: &Facts) -> Result<String, Error> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.render_named_str(&self.origin, &self.text, facts).map_err(Error::Broken)
    }
}
