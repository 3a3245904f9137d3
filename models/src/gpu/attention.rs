//! The KV pool on a card, and the two launches that fill and read it in each layer.

use std::f32::consts::LOG2_E;
use std::sync::Arc;

use half::f16;

use super::attention_plan::Plan;
use super::card::{Address, Buffer, Card, Launch, Scratch};
use super::rows::{Rows, Sums};
use super::step::Step;
use crate::config::Config;
use crate::rope::Pairing;
use crate::{Batch, PAGE_TOKENS, Result};

/// The heads of rows that one block attends for.
pub const ITEM_QUERIES: usize = 64;
const THREADS: usize = 128;
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

/// `[layer][page][head][keys, values][position][dimension]`, in F16.
pub struct Cache {
    pool: Buffer,
    layers: usize,
    pages: usize,
    page_bytes: usize,
}

impl Cache {
    pub fn new(card: &Arc<dyn Card>, config: &Config, layers: usize, pages: usize) -> Result<Self> {
        let page_bytes = config.layer_page_bytes();
        // The unused end of a page is read too. Its weights are zero, but zero times a NaN is not.
        Ok(Self { pool: Buffer::zeroed(card, layers * pages * page_bytes)?, layers, pages, page_bytes })
    }

    /// # Safety
    /// `pairs` holds `count` pairs of this pool's pages.
    pub unsafe fn copy_pages(&mut self, card: &Arc<dyn Card>, pairs: Address, count: usize) -> Result<()> {
        #[repr(C)]
        struct PageCopies {
            cache: Address,
            pairs: Address,
            count: u32,
            pages: u32,
            page_len: u32,
        }
        let page_len = self.page_bytes / 16;
        let arguments = PageCopies {
            cache: self.layer(0),
            pairs,
            count: count as u32,
            pages: self.pages as u32,
            page_len: page_len as u32,
        };
        // SAFETY: the caller's promise.
        unsafe {
            card.launch(
                "copy_pages",
                Launch::new([page_len.div_ceil(THREADS), self.layers, 1], THREADS),
                arguments,
            )
        }
    }

    fn layer(&self, layer: usize) -> Address {
        assert!(layer < self.layers);
        self.pool.address() + (layer * self.pages * self.page_bytes) as Address
    }
}

pub struct Attention {
    card: Arc<dyn Card>,
    config: Config,
    kernel: String,
    pub plan: Plan,
    queries: Scratch,
    partial_sums: Scratch,
    partial_weights: Scratch,
    arrivals: Scratch,
}

impl Attention {
    pub fn new(card: Arc<dyn Card>, config: Config, uses_tensor_cores: bool) -> Self {
        let kernel =
            format!("attend_{}_{}", if uses_tensor_cores { "tensor" } else { "plain" }, config.head_dim);
        let (plan, queries, partial_sums, partial_weights, arrivals) = Default::default();
        Self { card, config, kernel, plan, queries, partial_sums, partial_weights, arrivals }
    }

    pub fn make_plan(&mut self, batch: &Batch) {
        let Config { heads, kv_heads, .. } = self.config;
        let wanted_items = (BLOCKS_PER_MULTIPROCESSOR * self.card.multiprocessors()).div_ceil(kv_heads);
        self.plan.set(batch, ITEM_QUERIES / (heads / kv_heads), wanted_items);
    }

    /// # Safety
    /// `step` holds the current plan and its batch, whose pages are all in `cache`.
    pub unsafe fn run(
        &mut self,
        step: &Step,
        qkv: &[Rows; 3],
        biases: &[Option<Buffer>; 3],
        (cache, layer): (&mut Cache, usize),
        out: &mut Rows,
    ) -> Result<()> {
        #[repr(C)]
        struct Rotation {
            qkv: [Sums; 3],
            biases: [Address; 3],
            frequencies: Address,
            positions: Address,
            slots: Address,
            queries: Address,
            cache: Address,
            heads: u32,
            kv_heads: u32,
            head_dim: u32,
            pairs_adjacent: u32,
        }
        #[repr(C)]
        struct Arguments {
            items: Address,
            pages: Address,
            positions: Address,
            partial_ids: Address,
            partial_starts: Address,
            queries: Address,
            cache: Address,
            partial_sums: Address,
            partial_weights: Address,
            arrivals: Address,
            out: Address,
            heads: u32,
            kv_heads: u32,
            scale: f32,
        }
        let (card, config, partials) = (&self.card, &self.config, self.plan.partial_ids.len());
        let &Config { heads, kv_heads, head_dim, .. } = config;
        let &Step { rows, frequencies, positions, slots, items, pages, partial_ids, partial_starts, .. } =
            step;
        let widths = [config.query_width(), config.kv_width(), config.kv_width()];
        assert!(qkv.iter().zip(widths).all(|(x, width)| (x.count, x.width) == (rows, width)));
        assert_eq!(cache.page_bytes, 2 * PAGE_TOKENS * config.kv_width() * size_of::<f16>());

        let queries = self.queries.reserve(card, rows * widths[0] * size_of::<f16>())?.address();
        let rotation = Rotation {
            qkv: qkv.each_ref().map(Rows::sums),
            biases: biases.each_ref().map(|bias| bias.as_ref().map_or(0, Buffer::address)),
            frequencies,
            positions,
            slots,
            queries,
            cache: cache.layer(layer),
            heads: heads as u32,
            kv_heads: kv_heads as u32,
            head_dim: head_dim as u32,
            pairs_adjacent: (config.rope_pairing == Pairing::Adjacent).into(),
        };
        let arguments = Arguments {
            items,
            pages,
            positions,
            partial_ids,
            partial_starts,
            queries,
            cache: cache.layer(layer),
            partial_sums: self.partial_sums.reserve(card, partials * widths[0] * size_of::<f32>())?.address(),
            partial_weights: self
                .partial_weights
                .reserve(card, partials * heads * size_of::<[f32; 2]>())?
                .address(),
            arrivals: self.arrivals.reserve(card, rows * kv_heads * size_of::<u32>())?.address(),
            out: out.as_halves(card, rows, widths[0])?,
            heads: heads as u32,
            kv_heads: kv_heads as u32,
            scale: config.attention_scale() * LOG2_E,
        };
        let rotation_blocks = widths.iter().sum::<usize>().div_ceil(4 * THREADS);
        // SAFETY: the caller's promise, the assertions, and the sizes just reserved.
        unsafe {
            card.launch("rotate_and_cache", Launch::new([rows, rotation_blocks, 1], THREADS), rotation)?;
            card.launch(&self.kernel, Launch::new([kv_heads, self.plan.items.len(), 1], THREADS), arguments)
        }
    }
}
