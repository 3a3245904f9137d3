//! A loaded model with its KV pool, and the loop that steps it. It knows tokens, and no text.

use std::ops::ControlFlow;
use std::time::Instant;

use throwback_models::shortlist::Shortlist;
use throwback_models::{Batch, Capacity, KvCache, Model, ModelFile, PAGE_TOKENS, Token};

use crate::answer::Vocabulary;
use crate::drafts::Drafter;
use crate::kv_tree::KvTree;
use crate::sampler::Scores;
use crate::scheduler::{Policy, Scheduler};
use crate::{Error, Event, Metrics, Options, Request, memory};

/// A multiple of the CPU kernels' tile, and small enough that the activations stay in a core's cache.
const CPU_STEP_ROWS: usize = 120;
const CPU_BUSY_ROWS: usize = 24;
/// How much of finished sequences is kept for later prompts while a CPU's pool could still grow.
const CPU_IDLE_TOKENS: usize = 1024;
const CARD_BUSY_ROWS: usize = 768;
/// A decoding row's share of its prompt, and its own answer. More rows than the pool has room for would be preempted.
const POOL_TOKENS_PER_ROW: usize = 384;

/// A model before it has its pool.
pub struct Planned {
    pub model: Model,
    pages: usize,
    idle_pages: usize,
    policy: Policy,
}

impl Planned {
    pub fn load(file: ModelFile, options: &Options) -> Result<Self, Error> {
        let &Options { device, kernels, memory: limit, merge, draft, .. } = options;
        let is_cpu = device.total_memory()?.is_none();
        let cpu_pages = if is_cpu { memory::pool_pages(&file, CPU_STEP_ROWS, limit)? } else { 0 };
        let model = Model::load_within(file, device, kernels, options.thread_count(), limit)?;
        let (pages, idle_pages, step_rows, busy_rows) = match model.capacity() {
            None => (cpu_pages, CPU_IDLE_TOKENS / PAGE_TOKENS, CPU_STEP_ROWS, CPU_BUSY_ROWS),
            Some(Capacity { pages, step_rows }) => {
                let busy_rows =
                    CARD_BUSY_ROWS.min(step_rows / 2).min(pages * PAGE_TOKENS / POOL_TOKENS_PER_ROW);
                (pages, pages, step_rows, busy_rows)
            }
        };
        Ok(Self { model, pages, idle_pages, policy: Policy { step_rows, busy_rows, merge, draft } })
    }
}

pub(crate) struct Runner {
    pub model: Model,
    pub tree: KvTree,
    cache: KvCache,
    drafter: Drafter,
    policy: Policy,
}

impl Runner {
    pub fn new(Planned { model, pages, idle_pages, policy }: Planned) -> Result<Self, Error> {
        let (cache, tree) = (model.new_cache(pages)?, KvTree::new(pages, idle_pages));
        Ok(Self { model, tree, cache, drafter: Drafter::default(), policy })
    }

    /// `work` gives each request with its prompt's tokens, or the event that refuses it.
    pub fn run(
        &mut self,
        vocabulary: Vocabulary,
        work: impl Iterator<Item = Result<(Request, Vec<Token>), Event>>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        assert!(self.tree.is_unheld(), "an earlier batch lost a page");
        let start = Instant::now();
        let mut scheduler = Scheduler::new(self.policy, vocabulary, &mut self.tree, &mut self.drafter);
        let (mut batch, mut finished, mut flow) = (Batch::default(), Vec::new(), ControlFlow::Continue(()));
        // Logits past the vocabulary belong to padding, which must never be drawn.
        let (mut work, tokens, width) = (work.fuse(), vocabulary.bytes.len(), self.model.logits_per_row());

        while flow.is_continue() {
            scheduler.schedule(&mut batch, || {
                while flow.is_continue() {
                    match work.next()? {
                        Ok(admitted) => return Some(admitted),
                        Err(refusal) => flow = on_event(refusal),
                    }
                }
                None
            });
            if batch.rows() == 0 || flow.is_break() {
                break;
            }
            let step_start = Instant::now();
            match scheduler.widest_cut().filter(|&len| len <= Shortlist::LONGEST) {
                Some(len) => {
                    let rows = self.model.forward_likeliest(
                        &batch,
                        &mut self.cache,
                        &Shortlist::new(len, tokens),
                    )?;
                    let rows = rows.chunks_exact(len).map(Scores::Likeliest);
                    scheduler.commit(rows, step_start.elapsed().as_secs_f64(), &mut finished)?;
                }
                None => {
                    let rows = self.model.forward(&batch, &mut self.cache)?;
                    let rows = rows.chunks_exact(width).map(|row| Scores::All(&row[..tokens]));
                    scheduler.commit(rows, step_start.elapsed().as_secs_f64(), &mut finished)?;
                }
            }
            flow = finished.drain(..).try_for_each(|sample| on_event(Event::Sample(sample)));
        }
        Ok(Metrics {
            seconds: start.elapsed().as_secs_f64(),
            peak_memory_bytes: memory::peak_bytes(),
            peak_device_bytes: self.model.device_bytes()?,
            ..scheduler.metrics
        })
    }
}
