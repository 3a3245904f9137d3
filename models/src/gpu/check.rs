//! Runs each operation on a small input, so that a card's results can be held against the portable ones.

use candle_core::quantized::GgmlDType;

use crate::Result;
use crate::config::Config;
use crate::files::random::{matrix, vector};
use crate::ops::Ops;
use crate::parity::{RaggedTree, worst_row_error};
use crate::portable::Portable;
use crate::rope::Rope;
use crate::shortlist::Shortlist;

/// Ten times the rounding of F16.
const TOLERANCE: f32 = 0.005;
const COLUMNS: usize = 512;
/// The second ends inside a tile.
const OUTPUTS: [usize; 2] = [64, 44];
/// One for each route that a product can take.
const PRODUCT_ROWS: [usize; 7] = [1, 7, 13, 30, 60, 130, 600];
/// Long enough that samples share an item of attention.
const TREE_ROWS: [usize; 4] = [200, 1, 9, 30];

pub struct Check<'a> {
    config: &'a Config,
    dtypes: &'a [GgmlDType],
    expected: Vec<Outcome>,
}

struct Outcome {
    operation: String,
    values: Vec<f32>,
    /// Of a row; nothing if the values must be equal.
    width: Option<usize>,
}

impl<'a> Check<'a> {
    /// For the model's head shapes and vocabulary, and each type of matrix that it has.
    pub fn new(config: &'a Config, dtypes: &'a [GgmlDType]) -> Result<Self> {
        Ok(Self { config, dtypes, expected: probe(Portable::exact(config), config, dtypes)? })
    }

    /// Says what went wrong first, if anything did.
    pub fn fault_of(&self, ops: impl Ops) -> Option<String> {
        let found = match probe(ops, self.config, self.dtypes) {
            Ok(found) => found,
            Err(error) => return Some(error.to_string()),
        };
        let is_right = |found: &Outcome, expected: &Outcome| match expected.width {
            Some(width) => worst_row_error(&found.values, &expected.values, width) <= TOLERANCE,
            None => found.values == expected.values,
        };
        let (wrong, _) =
            found.iter().zip(&self.expected).find(|(found, expected)| !is_right(found, expected))?;
        Some(format!("{} differs from its portable form", wrong.operation))
    }
}

struct Probe<O> {
    ops: O,
    rng: fastrand::Rng,
    outcomes: Vec<Outcome>,
}

fn probe(ops: impl Ops, config: &Config, dtypes: &[GgmlDType]) -> Result<Vec<Outcome>> {
    let mut probe = Probe { ops, rng: fastrand::Rng::with_seed(0), outcomes: Vec::new() };
    probe.row_operations(config.hidden)?;
    dtypes.iter().try_for_each(|&dtype| probe.products(dtype))?;
    probe.steps(config, dtypes)?;
    probe.top_k(config.vocabulary)?;
    Ok(probe.outcomes)
}

impl<O: Ops> Probe<O> {
    fn rows(&mut self, count: usize, width: usize) -> Result<O::Rows> {
        let mut rows = O::Rows::default();
        self.ops.upload(&vector(&mut self.rng, count * width), width, &mut rows)?;
        Ok(rows)
    }

    fn vector(&mut self, len: usize) -> Result<O::Vector> {
        self.ops.vector(vector(&mut self.rng, len))
    }

    fn record(&mut self, operation: impl Into<String>, rows: &O::Rows, width: usize) -> Result<()> {
        let values = self.ops.download(rows)?.to_vec();
        self.outcomes.push(Outcome { operation: operation.into(), values, width: Some(width) });
        Ok(())
    }

    fn row_operations(&mut self, width: usize) -> Result<()> {
        let (mut x, y, weight, mut normed) =
            (self.rows(3, width)?, self.rows(3, width)?, self.vector(width)?, Default::default());
        self.ops.add_norm(&mut x, &y, &weight, &mut normed)?;
        self.record("the norm", &normed, width)?;
        self.ops.add(&mut x, &y)?;
        self.record("the residual sum", &x, width)?;
        self.ops.gate(&mut x, &y)?;
        self.record("the activation", &x, width)
    }

    fn products(&mut self, dtype: GgmlDType) -> Result<()> {
        let [first, second] =
            OUTPUTS.map(|outputs| self.ops.matrix(&matrix(&mut self.rng, dtype, outputs, COLUMNS)?));
        let (first, second, weight) = (first?, second?, self.vector(COLUMNS)?);
        let [mut normed, mut a, mut b] = Default::default();
        for rows in PRODUCT_ROWS {
            let x = self.rows(rows, COLUMNS)?;
            self.ops.rms_norm(&x, &weight, &mut normed)?;
            self.ops.project(&normed, &mut [(&first, &mut a), (&second, &mut b)])?;
            for (out, outputs) in [&a, &b].into_iter().zip(OUTPUTS) {
                self.record(format!("the product of {rows} rows with {dtype:?}"), out, outputs)?;
            }
        }
        Ok(())
    }

    /// What depends on a batch.
    fn steps(&mut self, config: &Config, dtypes: &[GgmlDType]) -> Result<()> {
        let tree = RaggedTree::grow(0, &TREE_ROWS, OUTPUTS[1]);
        let (mut cache, mut rope) = (self.ops.cache(2, tree.pages)?, Rope::new(config, None));
        let (queries, keys, mut out) = (config.query_width(), config.kv_width(), O::Rows::default());
        let biases = [Some(self.vector(queries)?), Some(self.vector(keys)?), None];
        for batch in &tree.steps {
            self.ops.begin(batch, &mut rope, &mut cache)?;
            let mut qkv = [
                self.rows(batch.rows(), queries)?,
                self.rows(batch.rows(), keys)?,
                self.rows(batch.rows(), keys)?,
            ];
            self.ops.attend(batch, &mut qkv, &biases, (&mut cache, 1), &mut out)?;
            self.record("attention", &out, config.head_dim)?;
            self.ops.keep_logit_rows(&mut out, batch)?;
            self.record("the choice of rows", &out, queries)?;
        }
        for &dtype in dtypes {
            let table = self.ops.matrix(&matrix(&mut self.rng, dtype, OUTPUTS[1], COLUMNS)?)?;
            self.ops.embed(&table, &tree.steps[TREE_ROWS.len() - 1], &mut out)?;
            self.record(format!("the embedding in {dtype:?}"), &out, COLUMNS)?;
        }
        Ok(())
    }

    fn top_k(&mut self, width: usize) -> Result<()> {
        let (logits, tokens) = (self.rows(3, width)?, width - 1);
        let mut shortlist = Shortlist::new(tokens.min(40), tokens);
        shortlist.set_mask(1, &(0..width.div_ceil(32)).map(|_| self.rng.u32(..)).collect::<Vec<_>>());
        // Fewer tokens than are asked for.
        shortlist.set_mask(2, &(0..width.div_ceil(32)).map(|word| u32::from(word < 5)).collect::<Vec<_>>());
        let mut candidates = Vec::new();
        self.ops.likeliest(&logits, width, &shortlist, &mut candidates)?;
        let values = candidates.into_iter().flat_map(|(logit, token)| [logit, token as f32]).collect();
        self.outcomes.push(Outcome { operation: "top-k".into(), values, width: None });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::attention_plan::Plan;

    #[test]
    fn the_tree_has_copied_pages_and_samples_that_attend_together() {
        let (samples, mut plan) = (&RaggedTree::grow(0, &TREE_ROWS, OUTPUTS[1]).steps[2], Plan::default());
        plan.set(samples, 8, 1);
        assert_eq!(samples.segments.len(), samples.rows());
        assert!(!samples.copies.is_empty() && plan.items.iter().any(|item| item.rows > 1));
    }
}
