//! The fused operations for CUDA cards. Only `driver` needs the toolkit, so the rest is built and tested anywhere.

mod attention;
mod attention_plan;
mod card;
mod ceilings;
mod check;
#[cfg(feature = "cuda-driver")]
pub(crate) mod driver;
#[cfg(test)]
mod emulator;
mod likeliest;
mod load;
mod matmul;
mod placement;
mod rows;
mod step;
#[cfg(test)]
mod tests;
mod weights;

use std::sync::Arc;

use self::attention::{Attention, Cache};
use self::card::{Buffer, Card, Scratch};
use self::likeliest::Selector;
pub(crate) use self::load::Cards;
use self::matmul::Multiplier;
pub use self::placement::Capacity;
use self::rows::Rows;
use self::step::{Step, Table};
use self::weights::Matrix;
use crate::bench::Ceilings;
use crate::config::Config;
use crate::files::RawMatrix;
use crate::ops::Ops;
use crate::rope::Rope;
use crate::shortlist::{Candidate, Shortlist};
use crate::{Batch, Result};

#[cfg(not(feature = "cuda-driver"))]
pub(crate) mod driver {
    use crate::{Error, Result};

    pub fn total_bytes(_: usize) -> Result<u64> {
        Err(missing())
    }

    pub fn open(_: usize) -> Result<std::sync::Arc<dyn super::Card>> {
        Err(missing())
    }

    fn missing() -> Error {
        Error::Device(
            "this build has no CUDA support; use `--device cpu`, or build with `--features cuda`".into(),
        )
    }
}

struct Gpu {
    card: Arc<dyn Card>,
    config: Config,
    multiplier: Multiplier,
    attention: Attention,
    selector: Selector,
    table: Table,
    step: Step,
    spare: Scratch,
    host: Vec<f32>,
}

impl Gpu {
    fn new(card: &Arc<dyn Card>, config: &Config, uses_tensor_cores: bool) -> Self {
        let (selector, table, step, spare, host) = Default::default();
        Self {
            card: card.clone(),
            config: config.clone(),
            multiplier: Multiplier::new(card.clone(), uses_tensor_cores),
            attention: Attention::new(card.clone(), config.clone(), uses_tensor_cores),
            selector,
            table,
            step,
            spare,
            host,
        }
    }

    fn with_spare(mut self, bytes: u64) -> Self {
        self.multiplier.spare_bytes = bytes;
        self
    }
}

// `Model` has checked that a batch's tokens are in the embedding and its pages in the cache, and `begin` has sent it.
impl Ops for Gpu {
    type Matrix = Matrix;
    type Vector = Buffer;
    type Rows = Rows;
    type Cache = Cache;

    fn matrix(&self, raw: &RawMatrix) -> Result<Matrix> {
        Matrix::new(&self.card, raw)
    }

    fn vector(&self, values: Vec<f32>) -> Result<Buffer> {
        Buffer::holding(&self.card, &values)
    }

    fn cache(&self, layers: usize, pages: usize) -> Result<Cache> {
        Cache::new(&self.card, &self.config, layers, pages)
    }

    fn begin(&mut self, batch: &Batch, rope: &mut Rope, cache: &mut Cache) -> Result<()> {
        self.attention.make_plan(batch);
        self.step = self.table.send_step(&self.card, batch, &self.attention.plan, &rope.frequencies)?;
        if batch.copies.is_empty() {
            return Ok(());
        }
        // SAFETY: the batch is checked and sent.
        unsafe { cache.copy_pages(&self.card, self.step.copies, batch.copies.len()) }
    }

    fn embed(&self, table: &Matrix, _: &Batch, out: &mut Rows) -> Result<()> {
        // SAFETY: the batch is checked and sent.
        unsafe { self.multiplier.embed(table, self.step.tokens, self.step.rows, out) }
    }

    fn rms_norm(&self, x: &Rows, weight: &Buffer, out: &mut Rows) -> Result<()> {
        x.add_norm(&self.card, None, Some((weight, self.config.norm_epsilon, out)))
    }

    fn add(&self, x: &mut Rows, y: &Rows) -> Result<()> {
        x.add_norm(&self.card, Some(y), None)
    }

    fn add_norm(&self, x: &mut Rows, y: &Rows, weight: &Buffer, out: &mut Rows) -> Result<()> {
        x.add_norm(&self.card, Some(y), Some((weight, self.config.norm_epsilon, out)))
    }

    fn project(&mut self, x: &Rows, targets: &mut [(&Matrix, &mut Rows)]) -> Result<()> {
        self.multiplier.project(x, targets)
    }

    fn gate(&self, gate: &mut Rows, up: &Rows) -> Result<()> {
        gate.gate(&self.card, up)
    }

    fn attend(
        &mut self,
        _: &Batch,
        qkv: &mut [Rows; 3],
        biases: &[Option<Buffer>; 3],
        cache: (&mut Cache, usize),
        out: &mut Rows,
    ) -> Result<()> {
        // SAFETY: the batch is checked and sent.
        unsafe { self.attention.run(&self.step, qkv, biases, cache, out) }
    }

    fn keep_logit_rows(&mut self, x: &mut Rows, batch: &Batch) -> Result<()> {
        // SAFETY: the batch is checked and sent.
        unsafe { x.keep(&self.card, self.step.logit_rows, batch.logit_rows.len(), &mut self.spare) }
    }

    fn upload(&self, values: &[f32], width: usize, out: &mut Rows) -> Result<()> {
        out.as_sums(&self.card, values.len() / width, width, 1)?.write(values)
    }

    fn download<'a>(&'a mut self, x: &'a Rows) -> Result<&'a [f32]> {
        x.read(&mut self.host)?;
        Ok(&self.host)
    }

    fn likeliest(
        &mut self,
        logits: &Rows,
        _: usize,
        shortlist: &Shortlist,
        out: &mut Vec<Candidate>,
    ) -> Result<()> {
        self.selector.select(&self.card, logits, shortlist, out)
    }

    fn wait(&self) -> Result<()> {
        self.card.wait()
    }

    fn ceilings(&self) -> Result<Option<Ceilings>> {
        ceilings::measure(&self.card).map(Some)
    }
}
