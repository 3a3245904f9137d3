//! The KV pool in F16, laid out for the attention kernel.

use half::f16;
use memmap2::MmapMut;

use super::simd::{Isa, LANES, for_each_isa};
use crate::config::Config;
use crate::{Error, PAGE_TOKENS, PageId, Result};

/// Pages are often a large power of two long. Unpadded, one head's pages would all share a few cache sets.
const PAGE_PADDING: usize = 2048 + 32;

/// Ordered by page, layer and head. A head holds its keys by dimension, so that one vector covers a page's
/// positions, and then its values by position.
pub struct Cache {
    memory: MmapMut,
    page_len: usize,
    kv_heads: usize,
    pub head_dim: usize,
}

impl Cache {
    pub fn new(config: &Config, pages: usize) -> Result<Self> {
        let page_len = config.layers * 2 * config.kv_width() * PAGE_TOKENS + PAGE_PADDING;
        let memory = super::arena::reserve(pages * page_len * size_of::<f16>()).map_err(|error| {
            Error::Device(format!("cannot reserve the KV cache ({error}); lower `--memory`"))
        })?;
        Ok(Self { memory, page_len, kv_heads: config.kv_heads, head_dim: config.head_dim })
    }

    pub fn copy_page(&mut self, from: PageId, to: PageId) {
        let bytes = self.page_len * size_of::<f16>();
        self.memory.copy_within(from.index() * bytes..(from.index() + 1) * bytes, to.index() * bytes);
    }

    /// The keys and the values of one head in one page.
    #[inline(always)]
    pub fn head(&self, page: PageId, layer: usize, head: usize) -> (&[f16], &[f16]) {
        // SAFETY: any bits are an `f16`, and a map starts on a page of memory, so nothing is cut off the front.
        let halves = unsafe { self.memory.align_to::<f16>().1 };
        halves[self.head_range(page, layer, head)].split_at(self.head_dim * PAGE_TOKENS)
    }

    #[inline(always)]
    fn head_range(&self, page: PageId, layer: usize, head: usize) -> std::ops::Range<usize> {
        let len = 2 * self.head_dim * PAGE_TOKENS;
        let start = page.index() * self.page_len + (layer * self.kv_heads + head) * len;
        start..start + len
    }

    /// Stores one position's keys and values, for all heads.
    pub fn write(&mut self, isa: Isa, layer: usize, slot: usize, keys: &[f32], values: &[f32]) {
        let (page, position) = (PageId((slot / PAGE_TOKENS) as u32), slot % PAGE_TOKENS);
        let dim = self.head_dim;
        for (head, (key, value)) in keys.chunks_exact(dim).zip(values.chunks_exact(dim)).enumerate() {
            let range = self.head_range(page, layer, head);
            // SAFETY: as in `head`.
            let halves = unsafe { self.memory.align_to_mut::<f16>().1 };
            let (keys, values) = halves[range].split_at_mut(dim * PAGE_TOKENS);
            store_rounded(isa, key, &mut keys[position..], PAGE_TOKENS);
            store_rounded(isa, value, &mut values[position * dim..], 1);
        }
    }
}

for_each_isa! {
    fn store_rounded<S>(from: &[f32], to: &mut [f16], stride: usize) {
        for (index, chunk) in from.as_chunks::<LANES>().0.iter().enumerate() {
            // Attention multiplies a page's stale positions by zero, which would make an infinity a NaN.
            let finite = chunk.map(|value| value.clamp(f16::MIN.to_f32_const(), f16::MAX.to_f32_const()));
            // SAFETY: the instruction set is known here.
            for (lane, half) in unsafe { S::to_halves(finite) }.into_iter().enumerate() {
                to[(index * LANES + lane) * stride] = half;
            }
        }
    }
}
