//! The speed of each phase of a model, beside the most that the machine allows.

use std::time::Instant;

use crate::shortlist::Shortlist;
use crate::{Batch, Model, PAGE_TOKENS, PageId, Result, Token};

/// Less than a page, so that a sample needs one of its own.
const DECODE_STEPS: usize = 15;
const TRIALS: usize = 3;
const TOP_K: usize = 40;

/// The prompt, the rows of each step that fills it, and how many samples then decode after it.
struct Workload {
    prompt_tokens: usize,
    prefill_rows: usize,
    decode_rows: Vec<usize>,
}

impl Workload {
    fn suiting(model: &Model) -> Self {
        let Some(capacity) = model.capacity() else {
            return Self { prompt_tokens: 480, prefill_rows: 120, decode_rows: vec![1, 4, 10, 24] };
        };
        let (rows, spare_pages) = (capacity.step_rows, capacity.pages - capacity.step_rows / PAGE_TOKENS);
        let mut decode_rows = vec![1, 10, 64, 256, 512];
        decode_rows.retain(|&samples| samples <= rows.min(spare_pages));
        Self { prompt_tokens: rows, prefill_rows: rows, decode_rows }
    }
}

pub struct Bench {
    /// Known only for our own kernels.
    pub ceilings: Option<Ceilings>,
    pub phases: Vec<Phase>,
}

#[derive(Clone, Copy)]
pub struct Ceilings {
    pub bytes_per_second: f64,
    pub products_per_second: f64,
    /// Of each factor.
    pub product_bits: u32,
}

pub struct Phase {
    pub name: String,
    pub tokens_per_second: f64,
    /// If a step did nothing but read the weights once, or nothing but multiply by them, whichever is slower.
    pub ceiling: Option<f64>,
}

impl Bench {
    /// Each figure is the best of a few trials.
    pub fn run(model: &mut Model) -> Result<Self> {
        let Workload { prompt_tokens, prefill_rows, decode_rows } = Workload::suiting(model);
        let ceilings = model.ceilings()?;
        let work = model.work();
        let phase = |name: String, rows: usize, logit_rows: usize, step_seconds: f64| Phase {
            name,
            tokens_per_second: rows as f64 / step_seconds,
            ceiling: ceilings.map(|ceilings| {
                let products = rows * work.products_per_row + logit_rows * work.products_per_logit_row;
                let multiplying = products as f64 / ceilings.products_per_second;
                rows as f64 / multiplying.max(work.bytes_per_step as f64 / ceilings.bytes_per_second)
            }),
        };

        let shared: Vec<_> = (0..(prompt_tokens / PAGE_TOKENS) as u32).map(PageId).collect();
        let mut cache = model.new_cache(shared.len() + decode_rows[decode_rows.len() - 1])?;
        let shortlist = Shortlist::new(TOP_K.min(model.logits_per_row()), model.logits_per_row());
        let tokens: Vec<_> =
            (0..prompt_tokens).map(|index| (index % model.logits_per_row()) as Token).collect();
        let mut step_seconds = |steps: usize, fill: &dyn Fn(usize, &mut Batch)| -> Result<f64> {
            let (mut batch, mut best) = (Batch::default(), f64::INFINITY);
            for _ in 0..TRIALS {
                let start = Instant::now();
                for step in 0..steps {
                    batch.clear();
                    fill(step, &mut batch);
                    model.forward_likeliest(&batch, &mut cache, &shortlist)?;
                }
                best = best.min(start.elapsed().as_secs_f64() / steps as f64);
            }
            Ok(best)
        };

        let seconds = step_seconds(prompt_tokens / prefill_rows, &|step, batch| {
            batch.push(&tokens[step * prefill_rows..][..prefill_rows], step * prefill_rows, &shared, 1);
        })?;
        let mut phases = vec![phase(format!("prefill of {prompt_tokens}"), prefill_rows, 1, seconds)];
        for rows in decode_rows {
            let seconds = step_seconds(DECODE_STEPS, &|step, batch| {
                for sample in 0..rows {
                    let pages = [&shared[..], &[PageId((shared.len() + sample) as u32)]].concat();
                    batch.push(&tokens[sample..=sample], prompt_tokens + step, &pages, 1);
                }
            })?;
            phases.push(phase(format!("decode of {rows}"), rows, rows, seconds));
        }
        Ok(Self { ceilings, phases })
    }
}

/// What the matrices of a model cost. Attention is left out, as it depends on the lengths.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub products_per_row: usize,
    pub products_per_logit_row: usize,
    pub bytes_per_step: u64,
}

impl Work {
    pub fn of(file: &crate::ModelFile) -> Self {
        let config = &file.config;
        let outputs = 2 * config.query_width() + 2 * config.kv_width() + 3 * config.feed_forward;
        // A step reads only a few rows of an embedding that is not also the output.
        let unread = file.gguf.has_tensor("output.weight").then(|| file.gguf.bytes_of("token_embd.weight"));
        Self {
            products_per_row: config.layers * config.hidden * outputs,
            products_per_logit_row: config.hidden * config.vocabulary,
            bytes_per_step: file.weight_bytes() - unread.unwrap_or(0),
        }
    }
}
