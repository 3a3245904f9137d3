//! Q8_0: `weight = scale * quant`, with an F16 scale for each 32 signed bytes.

use half::f16;

use super::panels::{Quad, Strip};
use super::quantize::{BLOCK, Block, Form};
use crate::cpu::simd::{LANES, Simd, rolled};

const FILE_BLOCK: usize = 2 + BLOCK;

/// Two blocks, whose scales then fill a cache line. Each quant has 128 added.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Q8_0 {
    quants: [[Quad; BLOCK / 4]; 2],
    scales: [[f16; LANES]; 2],
}

impl Strip for Q8_0 {
    const INPUTS: usize = 2 * BLOCK;
    const FILE_BYTES: usize = 2 * FILE_BLOCK;
    const INPUT_FORM: Form = Form::Narrow;

    fn pack(outputs: [&[u8]; LANES]) -> Self {
        let blocks = [0, 1].map(|block| outputs.map(|bytes| &bytes.as_chunks::<FILE_BLOCK>().0[block]));
        Self {
            scales: blocks.map(|blocks| blocks.map(|block| f16::from_le_bytes([block[0], block[1]]))),
            quants: blocks.map(|blocks| {
                std::array::from_fn(|quad| {
                    Quad::from_fn(|lane, input| blocks[lane][2 + 4 * quad + input] ^ 0x80)
                })
            }),
        }
    }

    fn weight(&self, lane: usize, input: usize) -> f32 {
        let quant = self.quants[input / BLOCK][input % BLOCK / 4].0[lane][input % 4];
        self.scales[input / BLOCK][lane].to_f32() * (f32::from(quant) - 128.0)
    }

    #[inline(always)]
    unsafe fn add_outlier<S: Simd>(&self, input: usize, value: f32, total: S::Floats) -> S::Floats {
        let scales = &self.scales[input / BLOCK];
        // SAFETY: the load starts within a quad's first lane, and the scales follow the last quad.
        unsafe {
            let bytes = std::ptr::from_ref(self).cast::<u8>().add(input / 4 * size_of::<Quad>() + input % 4);
            let quants = S::to_floats(S::and(S::load_ints(bytes), S::splat_int(0xFF)));
            let quants = S::mul_add(quants, S::splat(value), S::splat(-128.0 * value));
            S::mul_add(quants, S::load_halves(scales.as_ptr()), total)
        }
    }

    #[inline(always)]
    unsafe fn accumulate<S: Simd, const ROWS: usize>(
        &self,
        block: usize,
        x: &[Block; ROWS],
        totals: &mut [S::Floats; ROWS],
    ) {
        // SAFETY: the scales are one whole vector, `rolled` keeps its count, and the caller vouches for `S`.
        unsafe {
            let mut sums = [S::splat_int(0); ROWS];
            for row in 0..ROWS {
                sums[row] = S::splat_int(x[row].minus_128_sum);
            }
            for pair in rolled(BLOCK / 8) {
                std::hint::assert_unchecked(pair < BLOCK / 8);
                let [first, second] = &self.quants[block].as_chunks().0[pair];
                let (first, second) = (first.load::<S>(), second.load::<S>());
                for row in 0..ROWS {
                    let inputs = x[row].quants.as_chunks::<2>().0[pair];
                    let inputs = [S::splat_int(inputs[0]), S::splat_int(inputs[1])];
                    sums[row] = if S::HAS_BYTE_DOT {
                        S::dot_bytes(S::dot_bytes(sums[row], first, inputs[0]), second, inputs[1])
                    } else {
                        let words = S::dot_byte_pairs(S::splat_int(0), first, inputs[0]);
                        S::add_word_pairs(sums[row], S::dot_byte_pairs(words, second, inputs[1]))
                    };
                }
            }
            let scales = S::load_halves(self.scales[block].as_ptr());
            for row in 0..ROWS {
                totals[row] =
                    S::mul_add(S::to_floats(sums[row]), S::mul(scales, S::splat(x[row].scale)), totals[row]);
            }
        }
    }
}
