//! The one decoder of all families, written over the operations that each device supplies.

use std::any::Any;

use crate::bench::Ceilings;
use crate::config::Config;
use crate::files::Gguf;
use crate::ops::Ops;
use crate::rope::Rope;
use crate::shortlist::{Candidate, Shortlist};
use crate::{Batch, Error, Result};

pub(crate) type AnyCache = dyn Any + Send;

/// A decoder over any operations.
pub(crate) trait AnyDecoder: Send {
    fn cache(&self, pages: usize) -> Result<Box<AnyCache>>;
    /// Leaves the logits on the device.
    fn forward(&mut self, batch: &Batch, cache: &mut AnyCache) -> Result<()>;
    fn logits(&mut self) -> Result<&[f32]>;
    fn likeliest(&mut self, shortlist: &Shortlist, out: &mut Vec<Candidate>) -> Result<()>;
    fn ceilings(&self) -> Result<Option<Ceilings>>;
}

struct Layer<O: Ops> {
    attention_norm: O::Vector,
    qkv: [O::Matrix; 3],
    qkv_bias: [Option<O::Vector>; 3],
    attention_output: O::Matrix,
    feed_forward_norm: O::Vector,
    gate_up: [O::Matrix; 2],
    down: O::Matrix,
}

#[derive(Default)]
struct Buffers<Rows> {
    residual: Rows,
    normed: Rows,
    qkv: [Rows; 3],
    attended: Rows,
    gate: Rows,
    up: Rows,
    update: Rows,
    logits: Rows,
}

/// The run of layers that one device holds.
struct Stage<O: Ops> {
    ops: O,
    layers: Vec<Layer<O>>,
    buffers: Buffers<O::Rows>,
}

struct Decoder<O: Ops> {
    rope: Rope,
    embedding: O::Matrix,
    stages: Vec<Stage<O>>,
    output_norm: O::Vector,
    /// Absent when it is tied to the embedding, and on the same device.
    output: Option<O::Matrix>,
    config: Config,
}

/// `devices` has the operations of each device in turn, and how many layers it takes, which is at least one.
pub(crate) fn load<O: Ops>(
    devices: Vec<(O, usize)>,
    gguf: &mut Gguf,
    config: &Config,
) -> Result<Box<dyn AnyDecoder>> {
    // The order of reading is part of a model's hash.
    let slowdowns =
        gguf.optional("rope_freqs.weight", |gguf, name| gguf.vector(name, config.head_dim / 2))?;
    let (first, last) = (&devices[0].0, &devices[devices.len() - 1].0);
    let read_table = |gguf: &mut Gguf, name: &str| gguf.matrix(name, config.vocabulary, config.hidden);
    let table = read_table(gguf, "token_embd.weight")?;
    let embedding = first.matrix(&table)?;
    let tied = Some(table).filter(|_| devices.len() > 1);
    let output =
        gguf.optional("output.weight", read_table)?.or(tied).map(|raw| last.matrix(&raw)).transpose()?;
    let output_norm = last.vector(gguf.vector("output_norm.weight", config.hidden)?)?;

    let mut indices = 0..config.layers;
    let stages = devices.into_iter().map(|(ops, count)| {
        let layers = indices.by_ref().take(count).map(|index| Layer::load(&ops, gguf, config, index));
        Ok(Stage { layers: layers.collect::<Result<_>>()?, ops, buffers: Buffers::default() })
    });
    let stages = stages.collect::<Result<_>>()?;
    gguf.check_all_read()?;
    let rope = Rope::new(config, slowdowns);
    Ok(Box::new(Decoder { rope, embedding, stages, output_norm, output, config: config.clone() }))
}

impl<O: Ops> AnyDecoder for Decoder<O> {
    fn cache(&self, pages: usize) -> Result<Box<AnyCache>> {
        let caches = self.stages.iter().map(|stage| stage.ops.cache(stage.layers.len(), pages));
        Ok(Box::new(caches.collect::<Result<Vec<_>>>()?))
    }

    fn forward(&mut self, batch: &Batch, cache: &mut AnyCache) -> Result<()> {
        let caches =
            (cache.downcast_mut::<Vec<O::Cache>>().filter(|caches| caches.len() == self.stages.len()))
                .ok_or_else(|| Error::Compute("the cache is another model's".into()))?;
        let head = (&self.output_norm, self.output.as_ref().unwrap_or(&self.embedding));
        for (index, cache) in caches.iter_mut().enumerate() {
            let (earlier, [stage, later @ ..]) = self.stages.split_at_mut(index) else { unreachable!() };
            stage.ops.begin(batch, &mut self.rope, cache)?;
            let residual = &mut stage.buffers.residual;
            match earlier.last_mut() {
                None => stage.ops.embed(&self.embedding, batch, residual)?,
                Some(Stage { ops, buffers, .. }) => {
                    stage.ops.upload(ops.download(&buffers.residual)?, self.config.hidden, residual)?;
                }
            }
            stage.run(batch, cache, later.is_empty().then_some(head))?;
        }
        Ok(())
    }

    fn logits(&mut self) -> Result<&[f32]> {
        let Stage { ops, buffers, .. } = self.stages.last_mut().expect("there is a device");
        ops.download(&buffers.logits)
    }

    fn likeliest(&mut self, shortlist: &Shortlist, out: &mut Vec<Candidate>) -> Result<()> {
        let Stage { ops, buffers, .. } = self.stages.last_mut().expect("there is a device");
        ops.likeliest(&buffers.logits, self.config.vocabulary, shortlist, out)
    }

    fn ceilings(&self) -> Result<Option<Ceilings>> {
        self.stages[0].ops.ceilings()
    }
}

impl<O: Ops> Stage<O> {
    /// The last stage has the `head`: the output's norm and matrix.
    fn run(
        &mut self,
        batch: &Batch,
        cache: &mut O::Cache,
        head: Option<(&O::Vector, &O::Matrix)>,
    ) -> Result<()> {
        let Self { ops, layers, buffers: b } = self;
        ops.rms_norm(&b.residual, &layers[0].attention_norm, &mut b.normed)?;
        for (index, layer) in layers.iter().enumerate() {
            let [q, k, v] = &mut b.qkv;
            ops.project(&b.normed, &mut [(&layer.qkv[0], q), (&layer.qkv[1], k), (&layer.qkv[2], v)])?;
            ops.attend(batch, &mut b.qkv, &layer.qkv_bias, (cache, index), &mut b.attended)?;

            // The cache is now complete, so the rest matters only to rows whose logits are wanted.
            if head.is_some() && index + 1 == layers.len() && batch.logit_rows.len() < batch.rows() {
                if batch.logit_rows.is_empty() {
                    return ops.wait();
                }
                ops.keep_logit_rows(&mut b.residual, batch)?;
                ops.keep_logit_rows(&mut b.attended, batch)?;
            }
            ops.project(&b.attended, &mut [(&layer.attention_output, &mut b.update)])?;
            ops.add_norm(&mut b.residual, &b.update, &layer.feed_forward_norm, &mut b.normed)?;

            ops.project(&b.normed, &mut [(&layer.gate_up[0], &mut b.gate), (&layer.gate_up[1], &mut b.up)])?;
            ops.gate(&mut b.gate, &b.up)?;
            ops.project(&b.gate, &mut [(&layer.down, &mut b.update)])?;
            match layers.get(index + 1).map(|next| &next.attention_norm).or(head.map(|(norm, _)| norm)) {
                Some(norm) => ops.add_norm(&mut b.residual, &b.update, norm, &mut b.normed)?,
                None => ops.add(&mut b.residual, &b.update)?,
            }
        }
        head.map_or(Ok(()), |(_, output)| ops.project(&b.normed, &mut [(output, &mut b.logits)]))
    }
}

impl<O: Ops> Layer<O> {
    fn load(ops: &O, gguf: &mut Gguf, config: &Config, index: usize) -> Result<Self> {
        let weight = |name: &str| format!("blk.{index}.{name}.weight");
        let &Config { hidden, feed_forward, .. } = config;
        let (query_width, kv_width) = (config.query_width(), config.kv_width());

        // Phi stores the matrices that share an input as one tensor.
        let [q, k, v] = if gguf.has_tensor(&weight("attn_qkv")) {
            gguf.stacked(&weight("attn_qkv"), [query_width, kv_width, kv_width], hidden)?
        } else {
            [
                gguf.matrix(&weight("attn_q"), query_width, hidden)?,
                gguf.matrix(&weight("attn_k"), kv_width, hidden)?,
                gguf.matrix(&weight("attn_v"), kv_width, hidden)?,
            ]
        };
        let [gate, up] = if gguf.has_tensor(&weight("ffn_gate")) {
            [
                gguf.matrix(&weight("ffn_gate"), feed_forward, hidden)?,
                gguf.matrix(&weight("ffn_up"), feed_forward, hidden)?,
            ]
        } else {
            gguf.stacked(&weight("ffn_up"), [feed_forward; 2], hidden)?
        };
        let mut bias = |name: &str, len: usize| {
            gguf.optional(&format!("blk.{index}.{name}.bias"), |gguf, name| {
                ops.vector(gguf.vector(name, len)?)
            })
        };

        Ok(Self {
            qkv_bias: [bias("attn_q", query_width)?, bias("attn_k", kv_width)?, bias("attn_v", kv_width)?],
            qkv: [ops.matrix(&q)?, ops.matrix(&k)?, ops.matrix(&v)?],
            gate_up: [ops.matrix(&gate)?, ops.matrix(&up)?],
            attention_norm: ops.vector(gguf.vector(&weight("attn_norm"), hidden)?)?,
            attention_output: ops.matrix(&gguf.matrix(&weight("attn_output"), hidden, query_width)?)?,
            feed_forward_norm: ops.vector(gguf.vector(&weight("ffn_norm"), hidden)?)?,
            down: ops.matrix(&gguf.matrix(&weight("ffn_down"), hidden, feed_forward)?)?,
        })
    }
}
