//! Products of activations and quantized weights.

mod blocks;
mod panels;
mod q4_k;
mod q6_k;
mod q8_0;
mod quantize;
#[cfg(test)]
mod tests;

use candle_core::quantized::GgmlDType;
use rayon::prelude::*;

use self::blocks::BlockMatrix;
use self::panels::{PanelMatrix, Panels, Strip};
use self::quantize::{Form, Quantized};
use super::arena::Arena;
use super::rows::Rows;
use super::simd::{Isa, LANES};
use crate::files::RawMatrix;

/// Few enough to keep all threads busy to the end of a small matrix.
const OUTPUTS_PER_TASK: usize = 4 * LANES;

pub struct Matrix {
    outputs: usize,
    weights: Weights,
}

enum Weights {
    Panels(Box<dyn PanelMatrix>),
    Blocks(Box<dyn BlockMatrix>),
}

impl Matrix {
    pub fn new(raw: &RawMatrix, arena: &Arena) -> Self {
        fn panels<T: Strip>(raw: &RawMatrix, arena: &Arena) -> Option<Weights> {
            Some(Weights::Panels(Box::new(Panels::<T>::pack(raw, arena)?)))
        }
        let panels = match raw.dtype {
            GgmlDType::Q8_0 => panels::<q8_0::Q8_0>(raw, arena),
            GgmlDType::Q4K => panels::<q4_k::Q4K>(raw, arena),
            GgmlDType::Q6K => panels::<q6_k::Q6K>(raw, arena),
            _ => None,
        };
        Self { outputs: raw.rows, weights: panels.unwrap_or_else(|| Weights::Blocks(blocks::new(raw))) }
    }

    pub fn dequantize_row(&self, row: usize, out: &mut [f32]) {
        match &self.weights {
            Weights::Panels(weights) => weights.dequantize_row(row, out),
            Weights::Blocks(weights) => weights.dequantize_row(row, out),
        }
    }
}

/// Holds the rounded activations, one buffer for each [`Form`].
#[derive(Default)]
pub struct Multiplier([Quantized; 2]);

impl Multiplier {
    /// Rounds `x` once for all the matrices, and runs their tasks together.
    pub fn project(&mut self, isa: Isa, x: &Rows, targets: &mut [(&Matrix, &mut Rows)]) {
        for form in [Form::Full, Form::Narrow] {
            let reads = |matrix: &Matrix| matches!(&matrix.weights, Weights::Panels(weights) if weights.input_form() == form);
            if targets.iter().any(|(matrix, _)| reads(matrix)) {
                self.0[form as usize].fill(isa, x, form);
            }
        }
        targets.par_iter_mut().for_each(|(matrix, out)| {
            out.reshape(x.count, matrix.outputs);
            match &matrix.weights {
                Weights::Blocks(weights) => weights.multiply(x, out),
                Weights::Panels(weights) => {
                    let (x, out) = (&self.0[weights.input_form() as usize], out.share());
                    (0..matrix.outputs).into_par_iter().step_by(OUTPUTS_PER_TASK).for_each(|first| {
                        // SAFETY: each task has its own outputs.
                        unsafe {
                            weights.multiply(isa, x, first..matrix.outputs.min(first + OUTPUTS_PER_TASK), out)
                        }
                    });
                }
            }
        });
    }
}
