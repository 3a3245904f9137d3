//! Attention over paged keys and values.
//!
//! Every sum runs over dimensions or over absolute positions in ascending order, and a position that a query
//! cannot see adds exactly zero. So a row's result does not depend on the rows that share its tile.

use std::cell::RefCell;
use std::ops::Range;

use half::f16;
use rayon::prelude::*;

use super::cache::Cache;
use super::rows::{Rows, SharedRows, exp};
use super::simd::{Isa, LANES, Simd, for_each_isa, prefetch, with_const};
use crate::{Batch, PAGE_TOKENS, PageId};

const _: () = assert!(PAGE_TOKENS == LANES, "one vector scores one page");

/// The most vectors that a tile is wide. Head sizes must be a multiple of this many.
pub const TILE_VECTORS: usize = 4;
const TILE_QUERIES: usize = 6;

/// Queries of one segment that read the same key head, numbered `row * group + head within the group`.
pub struct Tile {
    segment: usize,
    queries: Range<usize>,
}

/// `group` is the number of query heads per key head.
pub fn plan(batch: &Batch, group: usize, tiles: &mut Vec<Tile>) {
    tiles.clear();
    for (index, segment) in batch.segments.iter().enumerate() {
        let end = segment.rows.end * group;
        let starts = (segment.rows.start * group..end).step_by(TILE_QUERIES);
        tiles.extend(
            starts.map(|start| Tile { segment: index, queries: start..end.min(start + TILE_QUERIES) }),
        );
    }
}

pub struct Attention<'a> {
    pub batch: &'a Batch,
    pub cache: &'a Cache,
    pub layer: usize,
    pub group: usize,
    /// Rotated and scaled.
    pub queries: &'a Rows,
}

impl Attention<'_> {
    pub fn run(&self, isa: Isa, tiles: &[Tile], out: &mut Rows) {
        thread_local!(static SCORES: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });
        let kv_heads = self.queries.width / self.cache.head_dim / self.group;
        out.reshape(self.queries.count, self.queries.width);
        let out = out.share();
        // Head by head, so that the samples of a prompt find its pages still in the processor's cache.
        (0..kv_heads * tiles.len()).into_par_iter().for_each(|task| {
            let (head, tile) = (task / tiles.len(), &tiles[task % tiles.len()]);
            SCORES.with_borrow_mut(|scores| attend(isa, self, head, tile, scores, &out));
        });
    }

    /// # Safety
    /// The CPU must have `S`, and nothing else may use these queries' cells of `out`.
    #[inline(always)]
    unsafe fn attend<S: Simd, const QUERIES: usize, const VECTORS: usize>(
        &self,
        pages: &[PageId],
        head: usize,
        first_query: usize,
        scores: &mut Vec<f32>,
        out: SharedRows,
    ) {
        let dim = self.cache.head_dim;
        let rows: [usize; QUERIES] = std::array::from_fn(|query| (first_query + query) / self.group);
        let columns: [usize; QUERIES] =
            std::array::from_fn(|query| (head * self.group + (first_query + query) % self.group) * dim);
        let pages = &pages[..=self.batch.positions[rows[QUERIES - 1]] / PAGE_TOKENS];
        let page = |index: usize| self.cache.head(pages[index.min(pages.len() - 1)], self.layer, head);
        let stride = pages.len().next_multiple_of(VECTORS) * PAGE_TOKENS;
        scores.resize(scores.len().max(QUERIES * stride), 0.0);

        // SAFETY: a query is `dim` long, a head's keys and values are `dim * PAGE_TOKENS` long, `dim` is a
        // multiple of the tile's width, and each query has `stride` scores.
        unsafe {
            let queries: [_; QUERIES] =
                std::array::from_fn(|query| self.queries.row(rows[query])[columns[query]..][..dim].as_ptr());
            for first in (0..pages.len()).step_by(VECTORS) {
                let keys = |first: usize| std::array::from_fn(|vector| page(first + vector).0.as_ptr());
                let mut sums = [[S::splat(0.0); VECTORS]; QUERIES];
                accumulate::<S, QUERIES, VECTORS>(
                    &mut sums,
                    queries,
                    keys(first),
                    keys(first + VECTORS),
                    dim,
                    LANES,
                );
                for (query, sums) in sums.iter().enumerate() {
                    for (vector, &sum) in sums.iter().enumerate() {
                        S::store(
                            scores.as_mut_ptr().add(query * stride + (first + vector) * PAGE_TOKENS),
                            sum,
                        );
                    }
                }
            }

            let mut totals = [0.0; QUERIES];
            for query in 0..QUERIES {
                let scores = &mut scores[query * stride..][..pages.len() * PAGE_TOKENS];
                scores[self.batch.positions[rows[query]] + 1..].fill(f32::NEG_INFINITY);
                totals[query] = exponentiate(scores);
            }

            for first in (0..dim).step_by(VECTORS * LANES) {
                let mut sums = [[S::splat(0.0); VECTORS]; QUERIES];
                for index in 0..pages.len() {
                    let weights = std::array::from_fn(|query| {
                        scores.as_ptr().add(query * stride + index * PAGE_TOKENS)
                    });
                    let values = |index: usize| {
                        let start = page(index).1.as_ptr();
                        std::array::from_fn(|vector| start.add(first + vector * LANES))
                    };
                    accumulate::<S, QUERIES, VECTORS>(
                        &mut sums,
                        weights,
                        values(index),
                        values(index + 2),
                        PAGE_TOKENS,
                        dim,
                    );
                }
                for (query, sums) in sums.iter().enumerate() {
                    let cells = out.cells(rows[query], columns[query] + first, VECTORS * LANES);
                    for (vector, &sum) in sums.iter().enumerate() {
                        S::store(
                            cells.as_mut_ptr().add(vector * LANES),
                            S::mul(sum, S::splat(1.0 / totals[query])),
                        );
                    }
                }
            }
        }
    }
}

for_each_isa! {
    fn attend<S>(attention: &Attention, head: usize, tile: &Tile, scores: &mut Vec<f32>, out: &SharedRows) {
        let pages = attention.batch.pages(&attention.batch.segments[tile.segment]);
        let first = tile.queries.start;
        // SAFETY: the instruction set is known here, and no two tasks have a head and a query in common.
        unsafe {
            with_const!(tile.queries.len(), [1 2 3 4 5 6], |QUERIES| match (S::REGISTERS, QUERIES) {
                (32, _) => attention.attend::<S, QUERIES, TILE_VECTORS>(pages, head, first, scores, *out),
                (_, ..=3) => attention.attend::<S, QUERIES, 2>(pages, head, first, scores, *out),
                _ => attention.attend::<S, QUERIES, 1>(pages, head, first, scores, *out),
            })
        }
    }
}

/// `sums[q][v] += scalars[q][step] * vectors[v][step * stride..]` over `steps`, while prefetching `upcoming`.
///
/// # Safety
/// The CPU must have `S`, and `scalars` and `vectors` must be valid for those reads.
#[inline(always)]
unsafe fn accumulate<S: Simd, const QUERIES: usize, const VECTORS: usize>(
    sums: &mut [[S::Floats; VECTORS]; QUERIES],
    scalars: [*const f32; QUERIES],
    vectors: [*const f16; VECTORS],
    upcoming: [*const f16; VECTORS],
    steps: usize,
    stride: usize,
) {
    // SAFETY: promised by the caller.
    unsafe {
        for step in 0..steps {
            let mut loaded = [S::splat(0.0); VECTORS];
            for vector in 0..VECTORS {
                prefetch(upcoming[vector].wrapping_add(step * stride));
                loaded[vector] = S::load_halves(vectors[vector].add(step * stride));
            }
            for query in 0..QUERIES {
                let scalar = S::splat(*scalars[query].add(step));
                for vector in 0..VECTORS {
                    sums[query][vector] = S::mul_add(scalar, loaded[vector], sums[query][vector]);
                }
            }
        }
    }
}

/// Turns scores into unnormalized weights, and gives their sum.
#[inline(always)]
fn exponentiate(scores: &mut [f32]) -> f32 {
    let pages = scores.as_chunks_mut::<LANES>().0;
    let mut highest = [f32::NEG_INFINITY; LANES];
    for page in pages.iter() {
        for lane in 0..LANES {
            highest[lane] = if page[lane] > highest[lane] { page[lane] } else { highest[lane] };
        }
    }
    let highest = highest.into_iter().fold(f32::NEG_INFINITY, f32::max);
    for score in pages.as_flattened_mut() {
        *score = exp(*score - highest);
    }
    let mut totals = [0.0f32; LANES];
    for page in pages.iter() {
        for lane in 0..LANES {
            totals[lane] += page[lane];
        }
    }
    totals.iter().sum()
}
