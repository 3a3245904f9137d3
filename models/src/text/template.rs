//! A model's Jinja chat template, rendered as `transformers` renders it.

use minijinja::{Environment, ErrorKind, context};

use crate::{Error, Result};

pub(super) struct ChatTemplate {
    environment: Environment<'static>,
    source: String,
    bos_token: String,
    eos_token: String,
}

impl ChatTemplate {
    pub fn new(source: &str, bos_token: String, eos_token: String) -> Self {
        // `strftime_now` is left undefined, so templates fall back on a fixed date and runs repeat.
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        Self { environment, source: source.to_owned(), bos_token, eos_token }
    }

    pub fn render(&self, messages: impl Iterator<Item = (String, String)>) -> Result<String> {
        let messages: Vec<_> = messages.map(|(role, content)| context! { role, content }).collect();
        let Self { bos_token, eos_token, .. } = self;
        let variables = context! { messages, bos_token, eos_token, add_generation_prompt => true };
        (self.environment.render_str(&self.source, variables)).map_err(|error| {
            Error::Text(format!("the model's chat template rejects these messages: {error}"))
        })
    }
}
