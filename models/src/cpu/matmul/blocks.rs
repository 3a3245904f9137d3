//! The types that we have no kernel for, through candle's dot products on our own threads.

use candle_core::quantized::k_quants::*;
use candle_core::quantized::{GgmlDType, GgmlType};
use half::{bf16, f16};
use rayon::prelude::*;

use super::OUTPUTS_PER_TASK;
use crate::cpu::rows::Rows;
use crate::files::RawMatrix;

pub trait BlockMatrix: Send + Sync {
    fn dequantize_row(&self, row: usize, out: &mut [f32]);
    fn multiply(&self, x: &Rows, out: &mut Rows);
}

pub fn new(raw: &RawMatrix) -> Box<dyn BlockMatrix> {
    match raw.dtype {
        GgmlDType::F32 => Blocks::<f32>::boxed(raw),
        GgmlDType::F16 => Blocks::<f16>::boxed(raw),
        GgmlDType::BF16 => Blocks::<bf16>::boxed(raw),
        GgmlDType::Q4_0 => Blocks::<BlockQ4_0>::boxed(raw),
        GgmlDType::Q4_1 => Blocks::<BlockQ4_1>::boxed(raw),
        GgmlDType::Q5_0 => Blocks::<BlockQ5_0>::boxed(raw),
        GgmlDType::Q5_1 => Blocks::<BlockQ5_1>::boxed(raw),
        GgmlDType::Q8_0 => Blocks::<BlockQ8_0>::boxed(raw),
        GgmlDType::Q8_1 => Blocks::<BlockQ8_1>::boxed(raw),
        GgmlDType::Q2K => Blocks::<BlockQ2K>::boxed(raw),
        GgmlDType::Q3K => Blocks::<BlockQ3K>::boxed(raw),
        GgmlDType::Q4K => Blocks::<BlockQ4K>::boxed(raw),
        GgmlDType::Q5K => Blocks::<BlockQ5K>::boxed(raw),
        GgmlDType::Q6K => Blocks::<BlockQ6K>::boxed(raw),
        GgmlDType::Q8K => Blocks::<BlockQ8K>::boxed(raw),
    }
}

struct Blocks<T> {
    blocks: Vec<T>,
    per_row: usize,
}

impl<T: GgmlType + 'static> Blocks<T> {
    fn boxed(raw: &RawMatrix) -> Box<dyn BlockMatrix> {
        // SAFETY: the chunk is as long as a block, and blocks are plain numbers, valid with any bits.
        let read = |bytes: &[u8]| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() };
        let blocks = raw.bytes.chunks_exact(size_of::<T>()).map(read).collect();
        Box::new(Self { blocks, per_row: raw.columns / T::BLCK_SIZE })
    }
}

impl<T: GgmlType> BlockMatrix for Blocks<T> {
    fn dequantize_row(&self, row: usize, out: &mut [f32]) {
        T::to_float(&self.blocks[row * self.per_row..][..self.per_row], out);
    }

    fn multiply(&self, x: &Rows, out: &mut Rows) {
        let mut inputs = vec![T::VecDotType::zeros(); x.count * self.per_row];
        (inputs.par_chunks_mut(self.per_row).enumerate())
            .for_each(|(row, blocks)| T::VecDotType::from_float(x.row(row), blocks));
        let out = out.share();
        self.blocks.par_chunks(OUTPUTS_PER_TASK * self.per_row).enumerate().for_each(|(task, weights)| {
            let weights = weights.chunks_exact(self.per_row);
            for (row, input) in inputs.chunks_exact(self.per_row).enumerate() {
                // SAFETY: each task has its own columns.
                let cells = unsafe { out.cells(row, task * OUTPUTS_PER_TASK, weights.len()) };
                for (cell, weights) in cells.iter_mut().zip(weights.clone()) {
                    *cell = T::vec_dot(x.width, weights, input);
                }
            }
        });
    }
}
