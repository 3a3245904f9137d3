//! The back end that runs a model in this process.

use std::ops::ControlFlow;
use std::sync::Arc;

use throwback_models::{Device, Kernels, ModelFile, Progress, Token, Tokenizer};

use crate::answer::Vocabulary;
use crate::runner::{Planned, Runner};
use crate::{Backend, Error, Event, Metrics, ModelInfo, Prompt, Request};

#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    pub device: Device,
    /// By default the fastest that the CPU has, or the plain ones on a card.
    pub kernels: Option<Kernels>,
    /// One for each core, by default.
    pub threads: Option<usize>,
    /// Bytes for the weights, the activations and the KV pool together: on the host, or on each card.
    pub memory: Option<u64>,
    /// Uses only models that are already cached.
    pub offline: bool,
    /// Computes samples that agree so far as one row.
    pub merge: bool,
    /// Checks likely next tokens in the same step.
    pub draft: bool,
    pub progress: Progress,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device: Device::Auto,
            kernels: None,
            threads: None,
            memory: None,
            offline: false,
            merge: true,
            draft: true,
            progress: Arc::new(|_, _, _| {}),
        }
    }
}

impl Options {
    /// [`Self::threads`], or its default.
    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }
}

pub struct Engine {
    name: String,
    runner: Runner,
    tokenizer: Tokenizer,
    limits: Limits,
}

impl Engine {
    /// `model` is a GGUF file, a folder, a hub id or a short name.
    pub fn load(model: &str, options: &Options) -> Result<Self, Error> {
        let file = ModelFile::open(model, options.offline, &options.progress)?;
        let (name, context_len, tokenizer) = (file.name().to_owned(), file.context_len(), file.tokenizer()?);
        let runner = Runner::new(Planned::load(file, options)?)?;
        let longest_token = tokenizer.token_bytes().iter().map(|bytes| bytes.len()).max().unwrap_or(1);
        let limits = Limits { context_len, pool_len: runner.tree.longest_sequence(), longest_token };
        Ok(Self { name, runner, tokenizer, limits })
    }

    /// Why the model runs on slower kernels than were asked for, if it does.
    pub fn warnings(&self) -> &[String] {
        self.runner.model.warnings()
    }
}

impl Backend for Engine {
    fn model(&self) -> ModelInfo {
        let model = &self.runner.model;
        ModelInfo {
            name: self.name.clone(),
            hash: model.hash().to_owned(),
            device: model.device().to_owned(),
        }
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        let Self { runner, tokenizer, limits, .. } = self;
        let work = requests.filter(|request| !request.samples.is_empty()).map(|mut request| {
            match limits.admit(&mut request, tokenizer) {
                Ok(prompt) => Ok((request, prompt)),
                Err(reason) => Err(Event::Refused { id: request.id, reason }),
            }
        });
        let encode = &|text: &str| tokenizer.encode(text).unwrap_or_default();
        runner.run(
            Vocabulary { bytes: tokenizer.token_bytes(), end_tokens: tokenizer.end_tokens(), encode },
            work,
            on_event,
        )
    }

    fn expect_follow_ups(&mut self) -> Option<usize> {
        self.runner.tree.keep_all_that_fits();
        Some(self.limits.pool_len)
    }
}

struct Limits {
    context_len: usize,
    pool_len: usize,
    /// In bytes.
    longest_token: usize,
}

impl Limits {
    /// Gives the prompt's tokens and fits `max_tokens` to the context, or says why the request cannot run.
    fn admit(&self, request: &mut Request, tokenizer: &Tokenizer) -> Result<Vec<Token>, String> {
        request.sampling.check().map_err(|error| error.to_string())?;
        if request.max_tokens == 0 {
            return Err("max-tokens is 0, and must be 1 or more".into());
        }
        let too_long = |size: String| {
            let context_len = self.context_len;
            format!(
                "the prompt has {size}, which leaves no room in the model's context of {context_len} tokens; shorten it"
            )
        };
        let bytes = match &request.prompt {
            Prompt::Raw(text) => text.len(),
            Prompt::Chat(messages) => messages.iter().map(|message| message.content.len()).sum(),
        };
        if bytes > self.context_len * self.longest_token {
            return Err(too_long(format!("{bytes} bytes")));
        }

        let prompt = match &request.prompt {
            Prompt::Raw(text) => tokenizer.encode_prompt(text),
            Prompt::Chat(messages) if messages.is_empty() => Ok(Vec::new()),
            Prompt::Chat(messages) => tokenizer.encode_chat(
                &messages.iter().map(|message| (&*message.role, &*message.content)).collect::<Vec<_>>(),
            ),
        };
        let prompt = prompt.map_err(|error| error.to_string())?;
        if prompt.is_empty() {
            return Err("the prompt is empty; give it some text".into());
        }
        if prompt.len() >= self.context_len {
            return Err(too_long(format!("{} tokens", prompt.len())));
        }
        request.max_tokens = request.max_tokens.min(self.context_len - prompt.len());
        // Cutting the answer short instead would make it depend on the memory at hand.
        let (needed, pool_len) = (prompt.len() + request.max_tokens, self.pool_len);
        if needed > pool_len {
            return Err(format!(
                "the prompt and its answer can take {needed} tokens, and the KV pool holds {pool_len}; give a larger `--memory`, or lower `--max-tokens`"
            ));
        }
        Ok(prompt)
    }
}
