//! The hot operations in plain candle calls. They run on every device and are the reference for fused forms.

use candle_core::quantized::QMatMul;
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::rotary_emb::{rope, rope_i};

use crate::batch::slot;
use crate::config::Config;
use crate::files::RawMatrix;
use crate::ops::Ops;
use crate::rope::{Pairing, Rope};
use crate::{Batch, PAGE_TOKENS, Result};

pub(crate) struct Portable {
    device: Device,
    config: Config,
    dequantizes: bool,
    step: Option<Step>,
    host: Vec<f32>,
}

struct Step {
    cos: Tensor,
    sin: Tensor,
    write_slots: Tensor,
    /// For each segment, the slots that it reads and its causal mask.
    reads: Vec<(Tensor, Tensor)>,
}

#[derive(Default)]
pub(crate) struct Rows(Option<Tensor>);

impl Rows {
    fn get(&self) -> &Tensor {
        self.0.as_ref().expect("the decoder writes a buffer before it reads it")
    }

    fn set(&mut self, tensor: candle_core::Result<Tensor>) -> Result<()> {
        self.0 = Some(tensor?);
        Ok(())
    }
}

impl Portable {
    pub fn new(device: Device, config: Config) -> Self {
        Self { device, config, dequantizes: false, step: None, host: Vec::new() }
    }

    /// On the CPU with weights in F32, so that activations are not rounded to suit them.
    pub fn exact(config: &Config) -> Self {
        Self { dequantizes: true, ..Self::new(Device::Cpu, config.clone()) }
    }

    fn indices(&self, indices: impl Iterator<Item = usize>) -> candle_core::Result<Tensor> {
        Tensor::from_iter(indices.map(|index| index as u32), &self.device)
    }

    /// `(rows, heads * head_dim)` to `(heads, rows, head_dim)`, in F32.
    fn by_head(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        x.reshape((x.dim(0)?, (), self.config.head_dim))?.transpose(0, 1)?.contiguous()?.to_dtype(DType::F32)
    }

    fn rotate(&self, x: &Tensor, step: &Step) -> candle_core::Result<Tensor> {
        let rotate = if self.config.rope_pairing == Pairing::Adjacent { rope_i } else { rope };
        by_row(&rotate(&self.by_head(x)?.unsqueeze(0)?, &step.cos, &step.sin)?.squeeze(0)?)
    }
}

/// `(heads, rows, head_dim)` to `(rows, heads * head_dim)`.
fn by_row(x: &Tensor) -> candle_core::Result<Tensor> {
    x.transpose(0, 1)?.contiguous()?.flatten_from(1)
}

impl Ops for Portable {
    type Matrix = QMatMul;
    type Vector = Tensor;
    type Rows = Rows;
    /// Keys and values of each layer: `(slots, kv_heads * head_dim)` in F16.
    type Cache = Vec<[Tensor; 2]>;

    fn matrix(&self, raw: &RawMatrix) -> Result<QMatMul> {
        let matrix = raw.to_qtensor(&self.device)?;
        Ok(if self.dequantizes {
            QMatMul::Tensor(matrix.dequantize(&self.device)?)
        } else {
            QMatMul::from_qtensor(matrix)?
        })
    }

    fn vector(&self, values: Vec<f32>) -> Result<Tensor> {
        Ok(Tensor::new(values, &self.device)?)
    }

    fn cache(&self, layers: usize, pages: usize) -> Result<Self::Cache> {
        let pool = || Tensor::zeros((pages * PAGE_TOKENS, self.config.kv_width()), DType::F16, &self.device);
        (0..layers).map(|_| Ok([pool()?, pool()?])).collect()
    }

    fn begin(&mut self, batch: &Batch, rope: &mut Rope, cache: &mut Self::Cache) -> Result<()> {
        for (from, to) in &batch.copies {
            for pool in cache.iter().flatten() {
                let page = pool.narrow(0, from.index() * PAGE_TOKENS, PAGE_TOKENS)?.force_contiguous()?;
                pool.slice_set(&page, 0, to.index() * PAGE_TOKENS)?;
            }
        }
        rope.set_positions(&batch.positions);
        let angles =
            |values| Tensor::from_slice(values, (batch.rows(), self.config.head_dim / 2), &self.device);
        let reads = batch.segments.iter().map(|segment| {
            let positions = &batch.positions[segment.rows.clone()];
            let len = positions[positions.len() - 1] + 1;
            let mask = (positions.iter()).flat_map(|&query| {
                (0..len).map(move |key| if key <= query { 0.0 } else { f32::NEG_INFINITY })
            });
            Ok((
                self.indices((0..len).map(|position| slot(batch.pages(segment), position)))?,
                Tensor::from_iter(mask, &self.device)?.reshape((positions.len(), len))?,
            ))
        });
        let write_slots = self.indices(batch.slots.iter().copied())?.unsqueeze(1)?;
        self.step = Some(Step {
            cos: angles(&rope.cos)?,
            sin: angles(&rope.sin)?,
            write_slots: write_slots.broadcast_as((batch.rows(), self.config.kv_width()))?.contiguous()?,
            reads: reads.collect::<Result<_>>()?,
        });
        Ok(())
    }

    fn embed(&self, table: &QMatMul, batch: &Batch, out: &mut Rows) -> Result<()> {
        out.set(table.embedding(&Tensor::new(&batch.tokens[..], &self.device)?)?.to_dtype(DType::F32))
    }

    fn rms_norm(&self, x: &Rows, weight: &Tensor, out: &mut Rows) -> Result<()> {
        out.set(candle_nn::ops::rms_norm(x.get(), weight, self.config.norm_epsilon))
    }

    fn project(&mut self, x: &Rows, targets: &mut [(&QMatMul, &mut Rows)]) -> Result<()> {
        targets.iter_mut().try_for_each(|(matrix, out)| out.set(matrix.forward(x.get())))
    }

    fn add(&self, x: &mut Rows, y: &Rows) -> Result<()> {
        x.set(x.get() + y.get())
    }

    fn gate(&self, gate: &mut Rows, up: &Rows) -> Result<()> {
        gate.set(gate.get().silu()? * up.get())
    }

    fn attend(
        &mut self,
        batch: &Batch,
        qkv: &mut [Rows; 3],
        biases: &[Option<Tensor>; 3],
        (cache, layer): (&mut Self::Cache, usize),
        out: &mut Rows,
    ) -> Result<()> {
        for (x, bias) in qkv.iter_mut().zip(biases) {
            bias.iter().try_for_each(|bias| x.set(x.get().broadcast_add(bias)))?;
        }
        let [q, k, v] = qkv;
        let &Config { heads, kv_heads, head_dim, .. } = &self.config;
        let step = self.step.as_ref().expect("`begin` runs first");
        let [keys, values] = &cache[layer];
        keys.scatter_set(&step.write_slots, &self.rotate(k.get(), step)?.to_dtype(DType::F16)?, 0)?;
        values.scatter_set(&step.write_slots, &v.get().to_dtype(DType::F16)?, 0)?;
        let queries = (self.rotate(q.get(), step)? * f64::from(self.config.attention_scale()))?;

        let attended = batch.segments.iter().zip(&step.reads).map(|(segment, (slots, mask))| {
            let (rows, len) = mask.dims2()?;
            let grouped = self.by_head(&queries.narrow(0, segment.rows.start, rows)?)?.reshape((
                kv_heads,
                (),
                head_dim,
            ))?;
            let scores = grouped.matmul(&self.by_head(&keys.index_select(slots, 0)?)?.t()?)?;
            let weights =
                candle_nn::ops::softmax_last_dim(&scores.reshape((heads, rows, len))?.broadcast_add(mask)?)?;
            let mixed = weights
                .reshape((kv_heads, (), len))?
                .matmul(&self.by_head(&values.index_select(slots, 0)?)?)?;
            by_row(&mixed.reshape((heads, rows, head_dim))?)
        });
        out.set(Tensor::cat(&attended.collect::<candle_core::Result<Vec<_>>>()?, 0))
    }

    fn keep_logit_rows(&mut self, x: &mut Rows, batch: &Batch) -> Result<()> {
        x.set(x.get().index_select(&Tensor::new(&batch.logit_rows[..], &self.device)?, 0))
    }

    fn upload(&self, values: &[f32], width: usize, out: &mut Rows) -> Result<()> {
        out.set(Tensor::from_slice(values, (values.len() / width, width), &self.device))
    }

    fn download<'a>(&'a mut self, x: &'a Rows) -> Result<&'a [f32]> {
        self.host = x.get().flatten_all()?.to_vec1()?;
        Ok(&self.host)
    }
}
