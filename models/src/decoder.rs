//! The one decoder of all families, written over the operations that each device supplies.

use crate::config::Config;
use crate::files::{Gguf, RawMatrix};
use crate::rope::Rope;
use crate::{Batch, PageId, Result, Token};

/// The hot operations. Results go to buffers that the caller keeps, so that a step need not allocate.
pub(crate) trait Ops: Send + 'static {
    type Matrix: Send;
    type Vector: Send;
    /// F32 activations, a row for each token.
    type Rows: Default + Send;
    type Cache: Send + 'static;

    fn matrix(&self, raw: RawMatrix) -> Result<Self::Matrix>;
    fn vector(&self, values: Vec<f32>) -> Result<Self::Vector>;
    fn cache(&self, pages: usize) -> Result<Self::Cache>;
    fn copy_page(&self, cache: &mut Self::Cache, from: PageId, to: PageId) -> Result<()>;

    /// Prepares what all layers share.
    fn begin(&mut self, batch: &Batch, rope: &Rope) -> Result<()>;
    fn embed(&self, table: &Self::Matrix, tokens: &[Token], out: &mut Self::Rows) -> Result<()>;
    fn rms_norm(&self, x: &Self::Rows, weight: &Self::Vector, out: &mut Self::Rows) -> Result<()>;
    /// Multiplies `x` by each matrix.
    fn project(&mut self, x: &Self::Rows, targets: &mut [(&Self::Matrix, &mut Self::Rows)]) -> Result<()>;
    fn add_bias(&self, x: &mut Self::Rows, bias: &Self::Vector) -> Result<()>;
    fn add(&self, x: &mut Self::Rows, y: &Self::Rows) -> Result<()>;
    /// `gate = silu(gate) * up`
    fn gate(&self, gate: &mut Self::Rows, up: &Self::Rows) -> Result<()>;
    /// Rotates queries and keys, caches keys and values, and attends over each row's own sequence.
    fn attend(
        &self,
        layer: usize,
        batch: &Batch,
        qkv: &mut [Self::Rows; 3],
        cache: &mut Self::Cache,
        out: &mut Self::Rows,
    ) -> Result<()>;
    /// `rows` is ascending.
    fn keep_rows(&self, x: &mut Self::Rows, rows: &[u32]) -> Result<()>;
    fn to_host<'a>(&'a mut self, x: &'a Self::Rows) -> Result<&'a [f32]>;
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

pub(crate) struct Decoder<O: Ops> {
    pub ops: O,
    rope: Rope,
    embedding: O::Matrix,
    layers: Vec<Layer<O>>,
    output_norm: O::Vector,
    /// Absent when it is tied to the embedding.
    output: Option<O::Matrix>,
    buffers: Buffers<O::Rows>,
}

impl<O: Ops> Decoder<O> {
    pub fn load(ops: O, gguf: &mut Gguf, config: &Config) -> Result<Self> {
        let table =
            |gguf: &mut Gguf, name: &str| ops.matrix(gguf.matrix(name, config.vocabulary, config.hidden)?);
        let decoder = Self {
            rope: Rope::new(
                config,
                gguf.optional("rope_freqs.weight", |g, name| g.vector(name, config.head_dim / 2))?,
            ),
            embedding: table(gguf, "token_embd.weight")?,
            output: gguf.optional("output.weight", table)?,
            output_norm: ops.vector(gguf.vector("output_norm.weight", config.hidden)?)?,
            layers: (0..config.layers)
                .map(|index| Layer::load(&ops, gguf, config, index))
                .collect::<Result<_>>()?,
            buffers: Buffers::default(),
            ops,
        };
        gguf.check_all_read()?;
        Ok(decoder)
    }

    pub fn forward(&mut self, batch: &Batch, cache: &mut O::Cache) -> Result<&[f32]> {
        let Self { ops, buffers: b, .. } = self;
        for &(from, to) in &batch.copies {
            ops.copy_page(cache, from, to)?;
        }
        self.rope.set_positions(&batch.positions);
        ops.begin(batch, &self.rope)?;
        ops.embed(&self.embedding, &batch.tokens, &mut b.residual)?;

        for (index, layer) in self.layers.iter().enumerate() {
            ops.rms_norm(&b.residual, &layer.attention_norm, &mut b.normed)?;
            let [q, k, v] = &mut b.qkv;
            ops.project(&b.normed, &mut [(&layer.qkv[0], q), (&layer.qkv[1], k), (&layer.qkv[2], v)])?;
            for (rows, bias) in b.qkv.iter_mut().zip(&layer.qkv_bias) {
                bias.iter().try_for_each(|bias| ops.add_bias(rows, bias))?;
            }
            ops.attend(index, batch, &mut b.qkv, cache, &mut b.attended)?;

            // The cache is now complete, so the rest matters only to rows whose logits are wanted.
            if index + 1 == self.layers.len() {
                if batch.logit_rows.is_empty() {
                    return Ok(&[]);
                }
                ops.keep_rows(&mut b.residual, &batch.logit_rows)?;
                ops.keep_rows(&mut b.attended, &batch.logit_rows)?;
            }
            ops.project(&b.attended, &mut [(&layer.attention_output, &mut b.update)])?;
            ops.add(&mut b.residual, &b.update)?;

            ops.rms_norm(&b.residual, &layer.feed_forward_norm, &mut b.normed)?;
            ops.project(&b.normed, &mut [(&layer.gate_up[0], &mut b.gate), (&layer.gate_up[1], &mut b.up)])?;
            ops.gate(&mut b.gate, &b.up)?;
            ops.project(&b.gate, &mut [(&layer.down, &mut b.update)])?;
            ops.add(&mut b.residual, &b.update)?;
        }

        ops.rms_norm(&b.residual, &self.output_norm, &mut b.normed)?;
        ops.project(&b.normed, &mut [(self.output.as_ref().unwrap_or(&self.embedding), &mut b.logits)])?;
        ops.to_host(&b.logits)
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
            qkv: [ops.matrix(q)?, ops.matrix(k)?, ops.matrix(v)?],
            gate_up: [ops.matrix(gate)?, ops.matrix(up)?],
            attention_norm: ops.vector(gguf.vector(&weight("attn_norm"), hidden)?)?,
            attention_output: ops.matrix(gguf.matrix(&weight("attn_output"), hidden, query_width)?)?,
            feed_forward_norm: ops.vector(gguf.vector(&weight("ffn_norm"), hidden)?)?,
            down: ops.matrix(gguf.matrix(&weight("ffn_down"), hidden, feed_forward)?)?,
        })
    }
}
