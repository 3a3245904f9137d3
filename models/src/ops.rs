//! The hot operations, which each device supplies.

use crate::bench::Ceilings;
use crate::files::RawMatrix;
use crate::rope::Rope;
use crate::shortlist::{Candidate, Shortlist};
use crate::{Batch, Result};

/// Results go to buffers that the caller keeps, so that a step need not allocate.
pub(crate) trait Ops: Send + 'static {
    type Matrix: Send;
    type Vector: Send;
    /// Activations, a row for each token.
    type Rows: Default + Send;
    type Cache: Send + 'static;

    fn matrix(&self, raw: &RawMatrix) -> Result<Self::Matrix>;
    fn vector(&self, values: Vec<f32>) -> Result<Self::Vector>;
    fn cache(&self, layers: usize, pages: usize) -> Result<Self::Cache>;

    /// Copies the batch's pages, and prepares what all layers share. Any later `batch` is this one.
    fn begin(&mut self, batch: &Batch, rope: &mut Rope, cache: &mut Self::Cache) -> Result<()>;
    fn embed(&self, table: &Self::Matrix, batch: &Batch, out: &mut Self::Rows) -> Result<()>;
    fn rms_norm(&self, x: &Self::Rows, weight: &Self::Vector, out: &mut Self::Rows) -> Result<()>;
    fn add(&self, x: &mut Self::Rows, y: &Self::Rows) -> Result<()>;
    fn add_norm(
        &self,
        x: &mut Self::Rows,
        y: &Self::Rows,
        weight: &Self::Vector,
        out: &mut Self::Rows,
    ) -> Result<()> {
        self.add(x, y)?;
        self.rms_norm(x, weight, out)
    }
    /// Multiplies `x` by each matrix.
    fn project(&mut self, x: &Self::Rows, targets: &mut [(&Self::Matrix, &mut Self::Rows)]) -> Result<()>;
    /// `gate = silu(gate) * up`
    fn gate(&self, gate: &mut Self::Rows, up: &Self::Rows) -> Result<()>;
    /// Adds the biases, rotates queries and keys, caches keys and values in the given layer, and attends over each
    /// row's own sequence.
    fn attend(
        &mut self,
        batch: &Batch,
        qkv: &mut [Self::Rows; 3],
        biases: &[Option<Self::Vector>; 3],
        cache: (&mut Self::Cache, usize),
        out: &mut Self::Rows,
    ) -> Result<()>;
    fn keep_logit_rows(&mut self, x: &mut Self::Rows, batch: &Batch) -> Result<()>;

    fn upload(&self, values: &[f32], width: usize, out: &mut Self::Rows) -> Result<()>;
    fn download<'a>(&'a mut self, x: &'a Self::Rows) -> Result<&'a [f32]>;
    /// Adds the candidates of each row to `out`.
    fn likeliest(
        &mut self,
        logits: &Self::Rows,
        width: usize,
        shortlist: &Shortlist,
        out: &mut Vec<Candidate>,
    ) -> Result<()> {
        self.download(logits)?
            .chunks(width)
            .enumerate()
            .for_each(|(row, logits)| shortlist.select(row, logits, out));
        Ok(())
    }
    /// Returns when the work so far is done.
    fn wait(&self) -> Result<()> {
        Ok(())
    }
    fn ceilings(&self) -> Result<Option<Ceilings>> {
        Ok(None)
    }
}
