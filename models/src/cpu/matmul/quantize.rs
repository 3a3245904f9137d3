//! Activations rounded to eight bits, in the order that the matrix kernels read them.

use rayon::prelude::*;

use crate::cpu::rows::{ROUNDER, Rows};
use crate::cpu::simd::{Isa, for_each_isa};

/// Inputs that share a scale.
pub const BLOCK: usize = 32;
/// Rows that are stored together. Every kernel's tile divides it.
pub const GROUP_ROWS: usize = 12;

/// How [`Block::quants`] holds each four inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Their bytes, then nothing.
    Bytes,
    /// The words of inputs 0 and 2, then those of 1 and 3.
    Words,
}

/// The sums of the quants cancel the offsets by which the weights are unsigned.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Block {
    pub quants: [[i32; 2]; BLOCK / 4],
    pub scale: f32,
    pub minus_128_sums: i32,
    pub minus_32_half_sums: [i32; 2],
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
    let largest = f32::from_bits(values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest)));
    let inverse = if largest > 1e-30 { 127.0 / largest } else { 0.0 };
    let mut quants = [0i32; BLOCK];
    for (quant, value) in quants.iter_mut().zip(values) {
        *quant = i32::from(value.mul_add(inverse, ROUNDER).to_bits() as i8);
    }
    let (first, second): (i32, i32) = (quants[..BLOCK / 2].iter().sum(), quants[BLOCK / 2..].iter().sum());
    block.scale = largest / 127.0;
    block.minus_128_sums = -128 * (first + second);
    block.minus_32_half_sums = [-32 * first, -32 * second];
    block.scaled_sum = block.scale * (first + second) as f32;
    for (packed, &[a, b, c, d]) in block.quants.iter_mut().zip(quants.as_chunks().0) {
        *packed = match form {
            Form::Bytes => [i32::from_le_bytes([a as u8, b as u8, c as u8, d as u8]), 0],
            Form::Words => [a & 0xFFFF | c << 16, b & 0xFFFF | d << 16],
        };
    }
}
