//! Activations rounded to eight bits, in the order that the matrix kernels read them.

use std::array::from_fn;

use rayon::prelude::*;

use crate::cpu::rows::{ROUNDER, Rows};
use crate::cpu::simd::{Isa, for_each_isa};

/// Inputs that share a scale.
pub const BLOCK: usize = 32;
/// Rows that are stored together. Every kernel's tile divides it.
pub const GROUP_ROWS: usize = 12;
const BLOCKS_PER_OUTLIER: usize = 8;

/// How much of the range of a byte the quants use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The largest of a block is 127.
    Full,
    /// Small enough that a CPU without VNNI can sum four products with unsigned bytes in a word. Of each eight
    /// inputs, 0, 1, 4 and 5 share a word, as do 2, 3, 6 and 7. In each word the positive quants add up to at most
    /// 128, and so do the negative ones.
    ///
    /// That makes the steps longer. But most of the error of rounding comes from a few huge inputs, which stretch
    /// their blocks' scales. This form keeps those apart, exactly, and so is the more accurate one.
    Narrow,
}

/// The sums of the quants cancel the offsets by which the weights are unsigned.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Block {
    /// Four signed bytes each.
    pub quants: [i32; BLOCK / 4],
    pub scale: f32,
    pub minus_128_sum: i32,
    pub minus_32_half_sums: [i32; 2],
    pub scaled_sum: f32,
}

/// An input whose quant is 0.
#[derive(Clone, Copy, Default)]
pub struct Outlier {
    pub input: u32,
    pub value: f32,
}

#[derive(Default)]
pub struct Quantized {
    /// Ordered by group of rows, then block, then row.
    blocks: Vec<Block>,
    outliers: Vec<Outlier>,
    outliers_per_row: usize,
    pub rows: usize,
    pub blocks_per_row: usize,
}

impl Quantized {
    pub fn fill(&mut self, isa: Isa, x: &Rows, form: Form) {
        (self.rows, self.blocks_per_row) = (x.count, x.width / BLOCK);
        let places = self.blocks_per_row.div_ceil(BLOCKS_PER_OUTLIER);
        self.outliers_per_row = if form == Form::Narrow { places } else { 0 };
        let padded_rows = x.count.next_multiple_of(GROUP_ROWS);
        self.blocks.resize(self.blocks.len().max(padded_rows * self.blocks_per_row), Block::default());
        self.outliers.resize(padded_rows * places, Outlier::default());

        let blocks = self.blocks.par_chunks_mut(GROUP_ROWS * self.blocks_per_row);
        let groups = (
            x.values().par_chunks(GROUP_ROWS * x.width),
            blocks,
            self.outliers.par_chunks_mut(GROUP_ROWS * places),
        );
        groups.into_par_iter().for_each(|(rows, blocks, outliers)| {
            for (row, (values, outliers)) in rows.chunks(x.width).zip(outliers.chunks_mut(places)).enumerate()
            {
                let outliers = &mut outliers[..self.outliers_per_row];
                quantize_row(isa, values.as_chunks().0, form, blocks.as_chunks_mut().0, row, outliers);
            }
        });
    }

    /// The blocks of the group that holds `row`.
    #[inline(always)]
    pub fn group(&self, row: usize) -> &[[Block; GROUP_ROWS]] {
        &self.blocks.as_chunks().0[row / GROUP_ROWS * self.blocks_per_row..][..self.blocks_per_row]
    }

    #[inline(always)]
    pub fn outliers(&self, row: usize) -> &[Outlier] {
        &self.outliers[row * self.outliers_per_row..][..self.outliers_per_row]
    }
}

for_each_isa! {
    fn quantize_row<S>(
        values: &[[f32; BLOCK]],
        form: Form,
        group: &mut [[Block; GROUP_ROWS]],
        row: usize,
        outliers: &mut [Outlier],
    ) {
        for (values, blocks) in values.iter().zip(group.iter_mut()) {
            quantize(values, form, &mut blocks[row]);
        }
        for count in 0..outliers.len() {
            let block = place_of_largest(group.iter().map(|blocks| blocks[row].scale));
            let mut rest = values[block];
            for earlier in outliers[..count].iter().filter(|earlier| earlier.input as usize / BLOCK == block) {
                rest[earlier.input as usize % BLOCK] = 0.0;
            }
            let place = place_of_largest(rest.iter().copied());
            outliers[count] = Outlier { input: (block * BLOCK + place) as u32, value: std::mem::take(&mut rest[place]) };
            quantize(&rest, form, &mut group[block][row]);
        }
    }
}

/// Magnitudes order as their bits do, and a NaN wins, so it reaches the logits.
#[inline(always)]
fn rank(value: f32) -> u32 {
    value.abs().to_bits()
}

#[inline(always)]
fn place_of_largest(values: impl Iterator<Item = f32>) -> usize {
    values.zip(0..).fold(0, |best, (value, place)| (u64::from(rank(value)) << 32 | place).max(best)) as u32
        as usize
}

#[inline(always)]
fn quantize(values: &[f32; BLOCK], form: Form, block: &mut Block) {
    let largest =
        |values: &[f32; BLOCK]| f32::from_bits(values.iter().fold(0, |best, &value| rank(value).max(best)));
    let step = match form {
        Form::Full => largest(values) / 127.0,
        Form::Narrow => {
            let by_word = |terms: [f32; BLOCK]| -> [f32; BLOCK] {
                let pairs: [f32; BLOCK] = from_fn(|input| terms[input] + terms[input ^ 1]);
                from_fn(|input| pairs[input] + pairs[input ^ 4])
            };
            let (sums, sizes) = (by_word(*values), by_word(from_fn(|input| values[input].abs())));
            // Twice the larger of the positive and the negative sum. Rounding adds up to 2 to the 126.
            largest(&from_fn(|input| sizes[input] + sums[input].abs())) / (2.0 * 126.0)
        }
    };
    let inverse = if step > 1e-30 { 1.0 / step } else { 0.0 };
    let bytes: [i8; BLOCK] = from_fn(|input| values[input].mul_add(inverse, ROUNDER).to_bits() as i8);
    let [first, second]: [i32; 2] =
        from_fn(|half| bytes.as_chunks::<{ BLOCK / 2 }>().0[half].iter().map(|&byte| i32::from(byte)).sum());

    block.quants = from_fn(|quad| i32::from_le_bytes(bytes.as_chunks().0[quad].map(i8::cast_unsigned)));
    block.scale = step;
    block.minus_128_sum = -128 * (first + second);
    block.minus_32_half_sums = [-32 * first, -32 * second];
    block.scaled_sum = step * (first + second) as f32;
}
