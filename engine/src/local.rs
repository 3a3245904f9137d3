//! The back end that runs a model in this process.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use throwback_models::{
    Batch, Device, Kernels, KvCache, Model, ModelFile, PAGE_TOKENS, Progress, Token, Tokenizer,
};

use crate::answer::Vocabulary;
use crate::drafts::Drafter;
use crate::kv_tree::KvTree;
use crate::scheduler::{Policy, Scheduler};
use crate::{Backend, Error, Event, Metrics, ModelInfo, Prompt, Request, memory};

/// A multiple of the CPU kernels' tile, and small enough that the activations stay in a core's cache.
const STEP_ROWS: usize = 120;
const BUSY_ROWS: usize = 24;
/// How much of finished sequences is kept for later prompts while the pool could still grow.
const IDLE_TOKENS: usize = 1024;

#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    pub device: Device,
    /// The fastest that the CPU has, by default.
    pub kernels: Option<Kernels>,
    /// One for each core, by default.
    pub threads: Option<usize>,
    /// Bytes for the weights, the activations and the KV pool together.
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
    model: Model,
    tokenizer: Tokenizer,
    cache: KvCache,
    tree: KvTree,
    drafter: Drafter,
    policy: Policy,
    limits: Limits,
}

impl Engine {
    /// `model` is a GGUF file, a folder, a hub id or a short name.
    pub fn load(model: &str, options: &Options) -> Result<Self, Error> {
        let file = ModelFile::open(model, options.offline, &options.progress)?;
        let (name, context_len, tokenizer) = (file.name().to_owned(), file.context_len(), file.tokenizer()?);
        let pages = memory::pool_pages(&file, STEP_ROWS, options.memory)?;
        let model = Model::load(file, options.device, options.kernels, options.thread_count())?;
        let tree = KvTree::new(pages, IDLE_TOKENS / PAGE_TOKENS);
        let longest_token = tokenizer.token_bytes().iter().map(|bytes| bytes.len()).max().unwrap_or(1);
        Ok(Self {
            name,
            cache: model.new_cache(pages)?,
            model,
            tokenizer,
            limits: Limits { context_len, pool_len: tree.longest_sequence(), longest_token },
            tree,
            drafter: Drafter::default(),
            policy: Policy {
                step_rows: STEP_ROWS,
                busy_rows: BUSY_ROWS,
                merge: options.merge,
                draft: options.draft,
            },
        })
    }
}

impl Backend for Engine {
    fn model(&self) -> ModelInfo {
        ModelInfo {
            name: self.name.clone(),
            hash: self.model.hash().to_owned(),
            device: self.model.device().to_owned(),
        }
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        assert!(self.tree.is_unheld(), "an earlier batch lost a page");
        let start = Instant::now();
        let vocabulary =
            Vocabulary { bytes: self.tokenizer.token_bytes(), end_tokens: self.tokenizer.end_tokens() };
        let mut scheduler = Scheduler::new(self.policy, vocabulary, &mut self.tree, &mut self.drafter);
        let mut requests = requests.filter(|request| !request.samples.is_empty()).fuse();
        let (mut batch, mut finished, mut flow) = (Batch::default(), Vec::new(), ControlFlow::Continue(()));
        let logits_per_row = self.model.logits_per_row();

        while flow.is_continue() {
            scheduler.schedule(&mut batch, || {
                while flow.is_continue() {
                    let mut request = requests.next()?;
                    match self.limits.admit(&mut request, &self.tokenizer) {
                        Ok(prompt) => return Some((request, prompt)),
                        Err(reason) => flow = on_event(Event::Refused { id: request.id, reason }),
                    }
                }
                None
            });
            if batch.rows() == 0 || flow.is_break() {
                break;
            }
            let step_start = Instant::now();
            let logits = self.model.forward(&batch, &mut self.cache)?;
            scheduler.commit(
                logits.chunks_exact(logits_per_row),
                step_start.elapsed().as_secs_f64(),
                &mut finished,
            )?;
            flow = finished.drain(..).try_for_each(|sample| on_event(Event::Sample(sample)));
        }
        let (seconds, peak_memory_bytes) = (start.elapsed().as_secs_f64(), memory::peak_bytes());
        Ok(Metrics { seconds, peak_memory_bytes, ..scheduler.metrics })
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
