//! The fused operations for x86-64. A row's result is the same bits in any batch, on any number of threads.

mod arena;
mod attention;
mod cache;
mod ceilings;
mod matmul;
mod rows;
mod simd;
#[cfg(test)]
mod stand_in;

use self::arena::Arena;
use self::attention::{Attention, Plan, TILE_VECTORS};
use self::cache::Cache;
use self::matmul::{Matrix, Multiplier};
use self::rows::Rows;
pub(crate) use self::simd::Isa;
use self::simd::LANES;
use crate::bench::Ceilings;
use crate::config::Config;
use crate::files::RawMatrix;
use crate::ops::Ops;
use crate::rope::Rope;
use crate::{Batch, Error, Kernels, Result};

pub(crate) struct Cpu {
    isa: Isa,
    config: Config,
    multiplier: Multiplier,
    weights: Arena,
    plan: Plan,
    cos: Vec<f32>,
    sin: Vec<f32>,
}

impl Cpu {
    /// Nothing if the kernels do not suit this CPU or this shape.
    pub fn new(kernels: Kernels, config: &Config, weight_bytes: u64) -> Result<Option<Self>> {
        let fits =
            config.head_dim.is_multiple_of(TILE_VECTORS * LANES) && config.hidden.is_multiple_of(LANES);
        let Some(isa) = Isa::new(kernels).filter(|_| fits) else { return Ok(None) };
        // Packed, a matrix is at most 3% larger than in the file.
        let weights = Arena::new(weight_bytes as usize / 16 * 17).map_err(|error| {
            Error::Device(format!("there is no memory for the weights ({error}); use a smaller model"))
        })?;
        let (multiplier, plan, cos, sin) = Default::default();
        Ok(Some(Self { isa, config: config.clone(), multiplier, weights, plan, cos, sin }))
    }

    fn group(&self) -> usize {
        self.config.heads / self.config.kv_heads
    }

    fn rotate(&self, x: &mut Rows, scale: f32) {
        let half = self.config.head_dim / 2;
        x.for_each(|index, row| {
            let (cos, sin) = (&self.cos[index * half..][..half], &self.sin[index * half..][..half]);
            rows::rotate(self.isa, row, cos, sin, self.config.rope_pairing, scale);
        });
    }
}

impl Ops for Cpu {
    type Matrix = Matrix;
    type Vector = Vec<f32>;
    type Rows = Rows;
    type Cache = Cache;

    fn matrix(&self, raw: &RawMatrix) -> Result<Matrix> {
        Ok(Matrix::new(raw, &self.weights))
    }

    fn vector(&self, values: Vec<f32>) -> Result<Vec<f32>> {
        Ok(values)
    }

    fn cache(&self, layers: usize, pages: usize) -> Result<Cache> {
        Cache::new(&Config { layers, ..self.config }, pages)
    }

    fn begin(&mut self, batch: &Batch, rope: &mut Rope, cache: &mut Cache) -> Result<()> {
        batch.copies.iter().for_each(|&(from, to)| cache.copy_page(from, to));
        rope.set_positions(&batch.positions);
        self.cos.clone_from(&rope.cos);
        self.sin.clone_from(&rope.sin);
        self.plan.set(batch, self.group());
        Ok(())
    }

    fn embed(&self, table: &Matrix, batch: &Batch, out: &mut Rows) -> Result<()> {
        out.reshape(batch.rows(), self.config.hidden);
        out.for_each(|index, row| table.dequantize_row(batch.tokens[index] as usize, row));
        Ok(())
    }

    fn rms_norm(&self, x: &Rows, weight: &Vec<f32>, out: &mut Rows) -> Result<()> {
        out.reshape(x.count, x.width);
        out.for_each(|index, row| {
            rows::rms_norm(self.isa, x.row(index), weight, self.config.norm_epsilon, row)
        });
        Ok(())
    }

    fn project(&mut self, x: &Rows, targets: &mut [(&Matrix, &mut Rows)]) -> Result<()> {
        self.multiplier.project(self.isa, x, targets);
        Ok(())
    }

    fn add(&self, x: &mut Rows, y: &Rows) -> Result<()> {
        x.for_each(|index, row| rows::add(self.isa, row, y.row(index)));
        Ok(())
    }

    fn gate(&self, gate: &mut Rows, up: &Rows) -> Result<()> {
        gate.for_each(|index, row| rows::gate(self.isa, row, up.row(index)));
        Ok(())
    }

    fn attend(
        &mut self,
        batch: &Batch,
        qkv: &mut [Rows; 3],
        biases: &[Option<Vec<f32>>; 3],
        (cache, layer): (&mut Cache, usize),
        out: &mut Rows,
    ) -> Result<()> {
        for (x, bias) in qkv.iter_mut().zip(biases) {
            bias.iter().for_each(|bias| x.for_each(|_, row| rows::add(self.isa, row, bias)));
        }
        let [queries, keys, values] = qkv;
        self.rotate(queries, self.config.attention_scale());
        self.rotate(keys, 1.0);
        for (row, &slot) in batch.slots.iter().enumerate() {
            cache.write(self.isa, layer, slot, keys.row(row), values.row(row));
        }
        Attention { batch, plan: &self.plan, cache, layer, group: self.group(), queries }.run(self.isa, out);
        Ok(())
    }

    fn keep_logit_rows(&mut self, x: &mut Rows, batch: &Batch) -> Result<()> {
        let (rows, width) = (&batch.logit_rows, x.width);
        for (to, from) in rows.iter().map(|&row| row as usize).enumerate() {
            x.values_mut().copy_within(from * width..(from + 1) * width, to * width);
        }
        x.reshape(rows.len(), width);
        Ok(())
    }

    fn upload(&self, values: &[f32], width: usize, out: &mut Rows) -> Result<()> {
        out.reshape(values.len() / width, width);
        out.values_mut().copy_from_slice(values);
        Ok(())
    }

    fn download<'a>(&'a mut self, x: &'a Rows) -> Result<&'a [f32]> {
        Ok(x.values())
    }

    fn ceilings(&self) -> Result<Option<Ceilings>> {
        Ok(Some(Ceilings {
            bytes_per_second: ceilings::bytes_per_second(self.isa),
            products_per_second: ceilings::products_per_second(self.isa),
            product_bits: 8,
        }))
    }
}
