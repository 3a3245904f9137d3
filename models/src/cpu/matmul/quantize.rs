//! Activations rounded to eight bits, in the order that the matrix kernels read them.

use std::array::from_fn;

use rayon::prelude::*;

use crate::cpu::rows::{ROUNDER, Rows};
use crate::cpu::simd::{Isa, for_each_isa};

/// Inputs that share a scale.
pub const BLOCK: usize = 32;
/// Rows that are stored together. Every kernel's tile divides it.
pub const GROUP_ROWS: usize = 12;

/// How much of the range of a byte the quants use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The largest of a block is 127.
    Full,
    /// A little less where neighbours are large together, so that CPUs without VNNI can sum products with
    /// eight-bit weights in words. Of each eight inputs, 0, 1, 4 and 5 share a word, as do 2, 3, 6 and 7:
    /// - The sum of a pair is at most 128, so its products with unsigned weights do not saturate.
    /// - The four magnitudes add up to at most 255, so their products with the signed weights fit.
    Narrow,
}

/// The sums of the quants cancel the offsets by which the weights are unsigned.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Block {
    /// Four signed bytes each.
    pub quants: [i32; BLOCK / 4],
    /// [`Form::Full`]: -32 times the sum of each half. [`Form::Narrow`]: -128 times the sum of each word's
    /// inputs, two words for each eight inputs.
    pub offsets: [i32; BLOCK / 8],
    pub scale: f32,
    pub minus_128_sum: i32,
    pub scaled_sum: f32,
}

/// Ordered by group of rows, then block, then row.
#[derive(Default)]
pub struct Quantized {
    blocks: Vec<Block>,
    pub rows: usize,
    pub blocks_per_row: usize,
}

impl Quantized {
    pub fn fill(&mut self, isa: Isa, x: &Rows, form: Form) {
        (self.rows, self.blocks_per_row) = (x.count, x.width / BLOCK);
        let group_len = self.blocks_per_row * GROUP_ROWS;
        self.blocks.resize(self.blocks.len().max(x.count.div_ceil(GROUP_ROWS) * group_len), Block::default());
        let groups = x.values().par_chunks(GROUP_ROWS * x.width).zip(self.blocks.par_chunks_mut(group_len));
        groups.for_each(|(rows, blocks)| quantize_group(isa, rows, form, blocks.as_chunks_mut().0));
    }

    /// The blocks of the group that holds `row`.
    #[inline(always)]
    pub fn group(&self, row: usize) -> &[[Block; GROUP_ROWS]] {
        &self.blocks.as_chunks().0[row / GROUP_ROWS * self.blocks_per_row..][..self.blocks_per_row]
    }
}

for_each_isa! {
    fn quantize_group<S>(rows: &[f32], form: Form, blocks: &mut [[Block; GROUP_ROWS]]) {
        for (row, values) in rows.chunks_exact(blocks.len() * BLOCK).enumerate() {
            for (values, blocks) in values.as_chunks().0.iter().zip(blocks.iter_mut()) {
                quantize(values, form, &mut blocks[row]);
            }
        }
    }
}

#[inline(always)]
fn quantize(values: &[f32; BLOCK], form: Form, block: &mut Block) {
    // Magnitudes order as their bits do, and a NaN wins, so it reaches the logits.
    let largest = |values: &[f32]| values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
    let mut limit = largest(values);
    if form == Form::Narrow {
        let pairs: [f32; BLOCK] = from_fn(|input| values[input] + values[input ^ 1]);
        let sizes: [f32; BLOCK] = from_fn(|input| values[input].abs() + values[input ^ 1].abs());
        // Rounding adds up to a half to each quant, so 127 and 253 here keep 128 and 255.
        let words: [f32; BLOCK] = from_fn(|input| (sizes[input] + sizes[input ^ 4]) * (127.0 / 253.0));
        limit = limit.max(largest(&pairs)).max(largest(&words));
    }
    let limit = f32::from_bits(limit);
    let inverse = if limit > 1e-30 { 127.0 / limit } else { 0.0 };
    let bytes: [i8; BLOCK] = from_fn(|input| values[input].mul_add(inverse, ROUNDER).to_bits() as i8);
    let pair_sums: [i16; BLOCK / 2] =
        from_fn(|pair| i16::from(bytes[2 * pair]) + i16::from(bytes[2 * pair + 1]));
    let [first, second] =
        [0, 1].map(|half| i32::from(pair_sums.as_chunks::<{ BLOCK / 4 }>().0[half].iter().sum::<i16>()));

    block.quants = from_fn(|quad| i32::from_le_bytes(bytes.as_chunks().0[quad].map(i8::cast_unsigned)));
    block.offsets = match form {
        Form::Full => [-32 * first, -32 * second, 0, 0],
        Form::Narrow => from_fn(|eight| {
            let word = |pair: usize| {
                i32::from(-128 * (pair_sums[4 * eight + pair] + pair_sums[4 * eight + pair + 2]))
            };
            word(0) & 0xFFFF | word(1) << 16
        }),
    };
    block.scale = limit / 127.0;
    block.minus_128_sum = -128 * (first + second);
    block.scaled_sum = block.scale * (first + second) as f32;
}
