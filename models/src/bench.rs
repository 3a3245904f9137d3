//! The speed of each phase of a model, beside the most that the machine allows.

use std::time::Instant;

use crate::{Batch, Model, PAGE_TOKENS, PageId, Result, Token};

const PROMPT_TOKENS: usize = 480;
const PREFILL_ROWS: usize = 120;
/// Less than a page, so that a sample needs one of its own.
const DECODE_STEPS: usize = 15;
const DECODE_ROWS: [usize; 4] = [1, 4, 10, 24];
const TRIALS: usize = 3;

pub struct Bench {
    /// Known only for our own CPU kernels.
    pub ceilings: Option<Ceilings>,
    pub phases: Vec<Phase>,
}

#[derive(Clone, Copy)]
pub struct Ceilings {
    pub bytes_per_second: f64,
    pub products_per_second: f64,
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
        let ceilings = model.ceilings();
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

        let shared: Vec<_> = (0..(PROMPT_TOKENS / PAGE_TOKENS) as u32).map(PageId).collect();
        let mut cache = model.new_cache(shared.len() + DECODE_ROWS[DECODE_ROWS.len() - 1])?;
        let tokens: Vec<_> =
            (0..PROMPT_TOKENS).map(|index| (index % model.logits_per_row()) as Token).collect();
        let mut step_seconds = |steps: usize, fill: &dyn Fn(usize, &mut Batch)| -> Result<f64> {
            let (mut batch, mut best) = (Batch::default(), f64::INFINITY);
            for _ in 0..TRIALS {
                let start = Instant::now();
                for step in 0..steps {
                    batch.clear();
                    fill(step, &mut batch);
                    model.forward(&batch, &mut cache)?;
                }
                best = best.min(start.elapsed().as_secs_f64() / steps as f64);
            }
            Ok(best)
        };

        let seconds = step_seconds(PROMPT_TOKENS / PREFILL_ROWS, &|step, batch| {
            batch.push(&tokens[step * PREFILL_ROWS..][..PREFILL_ROWS], step * PREFILL_ROWS, &shared, 1);
        })?;
        let mut phases = vec![phase(format!("prefill of {PROMPT_TOKENS}"), PREFILL_ROWS, 1, seconds)];
        for rows in DECODE_ROWS {
            let seconds = step_seconds(DECODE_STEPS, &|step, batch| {
                for sample in 0..rows {
                    let pages = [&shared[..], &[PageId((shared.len() + sample) as u32)]].concat();
                    batch.push(&tokens[sample..=sample], PROMPT_TOKENS + step, &pages, 1);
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
