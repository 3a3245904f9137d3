//! Attention over paged keys and values.
//!
//! Every sum runs over dimensions or over absolute positions in ascending order, and a position that a query
//! cannot see adds exactly zero. So a row's result does not depend on the rows that share its tile.

use std::array::from_fn;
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

/// Which queries read which pages together. It serves every key head of every layer.
#[derive(Default)]
pub struct Plan {
    tiles: Vec<Tile>,
    passes: Vec<Pass>,
}

/// Queries that read the same key head, numbered `row * group + head within the group`.
struct Tile {
    queries: Range<usize>,
    /// The first reads the pages that all the queries share, and each other one the rest of a sequence.
    passes: Range<usize>,
}

struct Pass {
    queries: Range<usize>,
    segment: usize,
    /// Places in the segment's list of pages.
    pages: Range<usize>,
}

impl Plan {
    /// `group` is the number of query heads per key head.
    pub fn set(&mut self, batch: &Batch, group: usize) {
        self.tiles.clear();
        self.passes.clear();
        for start in (0..batch.rows() * group).step_by(TILE_QUERIES) {
            let queries = start..(start + TILE_QUERIES).min(batch.rows() * group);
            let segments = batch.segment_of(start / group)..=batch.segment_of((queries.end - 1) / group);
            let own_part = |segment: usize| {
                let rows = &batch.segments[segment].rows;
                let queries = start.max(rows.start * group)..queries.end.min(rows.end * group);
                let last_page = batch.positions[(queries.end - 1) / group] / PAGE_TOKENS;
                (queries, &batch.pages(&batch.segments[segment])[..=last_page])
            };
            let (first, first_pass) = (*segments.start(), self.passes.len());
            let common_len = |segment| {
                own_part(first).1.iter().zip(own_part(segment).1).take_while(|(a, b)| a == b).count()
            };
            let shared_len = segments.clone().map(common_len).min().unwrap_or(0);
            self.passes.push(Pass { queries: queries.clone(), segment: first, pages: 0..shared_len });
            self.passes.extend(segments.map(|segment| {
                let (queries, pages) = own_part(segment);
                Pass { queries, segment, pages: shared_len..pages.len() }
            }));
            self.tiles.push(Tile { queries, passes: first_pass..self.passes.len() });
        }
    }
}

pub struct Attention<'a> {
    pub batch: &'a Batch,
    pub plan: &'a Plan,
    pub cache: &'a Cache,
    pub layer: usize,
    pub group: usize,
    /// Rotated and scaled.
    pub queries: &'a Rows,
}

impl Attention<'_> {
    pub fn run(&self, isa: Isa, out: &mut Rows) {
        thread_local!(static SCORES: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });
        let (kv_heads, tiles) = (self.queries.width / self.cache.head_dim / self.group, &self.plan.tiles);
        out.reshape(self.queries.count, self.queries.width);
        let out = out.share();
        // Head by head, so that the tiles of a prompt find its pages still in the processor's cache.
        (0..kv_heads * tiles.len()).into_par_iter().for_each(|task| {
            let (head, tile) = (task / tiles.len(), &tiles[task % tiles.len()]);
            SCORES.with_borrow_mut(|scores| attend(isa, self, head, tile, scores, &out));
        });
    }
}

/// Calls a method of [`Task`] with as many vectors as the registers hold for the pass's queries.
macro_rules! tiled {
    ($task:ident.$method:ident::<$S:ident>($pass:ident)) => {
        with_const!($pass.queries.len(), [1 2 3 4 5 6], |QUERIES| match ($S::REGISTERS, QUERIES) {
            (32, _) | (_, 1) => $task.$method::<$S, QUERIES, TILE_VECTORS>($pass),
            (_, 2) => $task.$method::<$S, QUERIES, 2>($pass),
            _ => $task.$method::<$S, QUERIES, 1>($pass),
        })
    };
}

for_each_isa! {
    fn attend<S>(attention: &Attention, head: usize, tile: &Tile, scores: &mut Vec<f32>, out: &SharedRows) {
        let passes = &attention.plan.passes[tile.passes.clone()];
        let most_pages = passes.iter().map(|pass| pass.pages.end).max().unwrap_or(0);
        let stride = (most_pages + TILE_VECTORS) * PAGE_TOKENS;
        scores.resize(scores.len().max(TILE_QUERIES * stride), 0.0);
        let mut task = Task { attention, head, first_query: tile.queries.start, scores, stride, out: *out };
        let mut totals = [0.0; TILE_QUERIES];

        // SAFETY: the instruction set is known here, and no two tasks have a head and a query in common.
        unsafe {
            for pass in passes {
                tiled!(task.score::<S>(pass));
            }
            for pass in &passes[1..] {
                for query in pass.queries.clone() {
                    let seen = attention.batch.positions[query / attention.group] + 1;
                    let scores = &mut task.scores_of(query)[..pass.pages.end * PAGE_TOKENS];
                    scores[seen..].fill(f32::NEG_INFINITY);
                    totals[query - tile.queries.start] = exponentiate(scores);
                    task.result_of(query).fill(0.0);
                }
            }
            for pass in passes {
                tiled!(task.mix::<S>(pass));
            }
            for (query, total) in tile.queries.clone().zip(totals) {
                task.result_of(query).iter_mut().for_each(|sum| *sum *= 1.0 / total);
            }
        }
    }
}

/// One tile on one key head.
///
/// # Safety
/// Its unsafe methods need the instruction set `S`, and that nothing else uses its queries' cells of `out`.
struct Task<'a> {
    attention: &'a Attention<'a>,
    head: usize,
    first_query: usize,
    /// `stride` for each query, which has room for a tile's width of pages past the last.
    scores: &'a mut [f32],
    stride: usize,
    out: SharedRows<'a>,
}

impl<'a> Task<'a> {
    /// The row and the column.
    #[inline(always)]
    fn place_of(&self, query: usize) -> (usize, usize) {
        let Attention { group, cache, .. } = self.attention;
        (query / group, (self.head * group + query % group) * cache.head_dim)
    }

    #[inline(always)]
    fn scores_of(&mut self, query: usize) -> &mut [f32] {
        &mut self.scores[(query - self.first_query) * self.stride..][..self.stride]
    }

    #[inline(always)]
    unsafe fn result_of(&self, query: usize) -> &'a mut [f32] {
        let (row, column) = self.place_of(query);
        // SAFETY: promised by the caller.
        unsafe { self.out.cells(row, column, self.attention.cache.head_dim) }
    }

    /// The keys and the values at a place in `pages`. Past the end, it repeats the last page.
    #[inline(always)]
    fn page(&self, pages: &[PageId], index: usize) -> (*const f16, *const f16) {
        let Attention { cache, layer, .. } = self.attention;
        let (keys, values) = cache.head(pages[index.min(pages.len() - 1)], *layer, self.head);
        (keys.as_ptr(), values.as_ptr())
    }

    #[inline(always)]
    fn pages_of(&self, pass: &Pass) -> &'a [PageId] {
        self.attention.batch.pages(&self.attention.batch.segments[pass.segment])
    }

    /// May write past the pass's last page, where a later pass overwrites it or nothing reads it.
    #[inline(always)]
    unsafe fn score<S: Simd, const QUERIES: usize, const VECTORS: usize>(&mut self, pass: &Pass) {
        let (pages, dim) = (self.pages_of(pass), self.attention.cache.head_dim);
        let queries: [_; QUERIES] = from_fn(|query| {
            let (row, column) = self.place_of(pass.queries.start + query);
            self.attention.queries.row(row)[column..][..dim].as_ptr()
        });
        for first in pass.pages.clone().step_by(VECTORS) {
            let keys = |first: usize| from_fn(|vector| self.page(pages, first + vector).0);
            // SAFETY: a query is `dim` long, a page's keys are `dim` vectors, and the cells are whole vectors.
            unsafe {
                let mut sums = [[S::splat(0.0); VECTORS]; QUERIES];
                accumulate::<S, QUERIES, VECTORS>(
                    &mut sums,
                    queries,
                    keys(first),
                    keys(first + VECTORS),
                    dim,
                    LANES,
                );
                for (query, sums) in pass.queries.clone().zip(sums) {
                    let cells = &mut self.scores_of(query)[first * PAGE_TOKENS..][..VECTORS * LANES];
                    cells.as_mut_ptr().cast::<[S::Floats; VECTORS]>().write_unaligned(sums);
                }
            }
        }
    }

    /// Adds the weighted values to each query's result.
    #[inline(always)]
    unsafe fn mix<S: Simd, const QUERIES: usize, const VECTORS: usize>(&mut self, pass: &Pass) {
        let (pages, dim) = (self.pages_of(pass), self.attention.cache.head_dim);
        let weights: [_; QUERIES] = from_fn(|query| self.scores_of(pass.queries.start + query).as_ptr());
        // SAFETY: a page's values are `PAGE_TOKENS` runs of `dim`, which is a multiple of the tile's width.
        unsafe {
            let results: [_; QUERIES] =
                from_fn(|query| self.result_of(pass.queries.start + query).as_mut_ptr());
            for first in (0..dim).step_by(VECTORS * LANES) {
                let cells = results.map(|result| result.add(first).cast::<[S::Floats; VECTORS]>());
                let mut sums = cells.map(|cells| cells.read_unaligned());
                for index in pass.pages.clone() {
                    let values = |index: usize| {
                        let start = self.page(pages, index).1;
                        from_fn(|vector| start.add(first + vector * LANES))
                    };
                    let weights = weights.map(|weights| weights.add(index * PAGE_TOKENS));
                    accumulate::<S, QUERIES, VECTORS>(
                        &mut sums,
                        weights,
                        values(index),
                        values(index + 2),
                        PAGE_TOKENS,
                        dim,
                    );
                }
                cells.into_iter().zip(sums).for_each(|(cells, sums)| cells.write_unaligned(sums));
            }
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

#[cfg(test)]
mod tests;
