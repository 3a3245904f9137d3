//! Q4_K: `weight = d * scale * quant - dmin * min`, with a six-bit scale and min for each 32 four-bit quants.

use half::f16;

use super::panels::{Quad, Strip};
use super::quantize::{BLOCK, Block};
use crate::cpu::simd::{LANES, Simd, rolled};
use crate::files::k_quants::{q4_factor, q4_quant};

const BLOCKS: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Q4K {
    d: [f16; LANES],
    dmin: [f16; LANES],
    /// The scales, then the negated mins, of each block.
    factors: [[[i8; LANES]; 2]; BLOCKS],
    /// A quad's low nibbles are four inputs, and its high nibbles the next four.
    quants: [[Quad; BLOCK / 8]; BLOCKS],
}

impl Strip for Q4K {
    const INPUTS: usize = BLOCKS * BLOCK;
    const FILE_BYTES: usize = 2 + 2 + 12 + 128;

    fn pack(outputs: [&[u8]; LANES]) -> Self {
        let quant = |lane: usize, block: usize, input: usize| q4_quant(outputs[lane], block * BLOCK + input);
        Self {
            d: outputs.map(|bytes| f16::from_le_bytes([bytes[0], bytes[1]])),
            dmin: outputs.map(|bytes| f16::from_le_bytes([bytes[2], bytes[3]])),
            factors: std::array::from_fn(|block| {
                [false, true].map(|is_min| outputs.map(|bytes| q4_factor(bytes, block, is_min)))
            }),
            quants: std::array::from_fn(|block| {
                std::array::from_fn(|quad| {
                    Quad::from_fn(|lane, input| {
                        quant(lane, block, 8 * quad + input) | quant(lane, block, 8 * quad + 4 + input) << 4
                    })
                })
            }),
        }
    }

    fn weight(&self, lane: usize, input: usize) -> f32 {
        let quant = self.quants[input / BLOCK][input % BLOCK / 8].0[lane][input % 4] >> (input & 4) & 15;
        let [scale, min] = self.factors[input / BLOCK].map(|factors| f32::from(factors[lane]));
        self.d[lane].to_f32() * scale * f32::from(quant) + self.dmin[lane].to_f32() * min
    }

    #[inline(always)]
    unsafe fn accumulate<S: Simd, const ROWS: usize>(
        &self,
        block: usize,
        x: &[Block; ROWS],
        totals: &mut [S::Floats; ROWS],
    ) {
        // SAFETY: each array is one whole vector, `rolled` keeps its count, and the caller vouches for `S`.
        unsafe {
            // Sixteen products of at most 15 * 127 fit a word, so a whole block can be summed before widening.
            let mut sums = [S::splat_int(0); ROWS];
            for index in rolled(BLOCK / 8) {
                std::hint::assert_unchecked(index < BLOCK / 8);
                let bytes = self.quants[block][index].load::<S>();
                let nibbles = [S::bits(bytes, 0, 0x0F0F_0F0F), S::bits(bytes, 4, 0x0F0F_0F0F)];
                for row in 0..ROWS {
                    for (half, nibbles) in nibbles.into_iter().enumerate() {
                        let inputs = S::splat_int(x[row].quants[2 * index + half]);
                        sums[row] = match S::HAS_BYTE_DOT {
                            true => S::dot_bytes(sums[row], nibbles, inputs),
                            false => S::dot_byte_pairs(sums[row], nibbles, inputs),
                        };
                    }
                }
            }
            let [scales, mins] = &self.factors[block];
            let scales = S::mul(S::load_halves(self.d.as_ptr()), S::load_signed_bytes(scales.as_ptr()));
            let mins = S::mul(S::load_halves(self.dmin.as_ptr()), S::load_signed_bytes(mins.as_ptr()));
            for row in 0..ROWS {
                let sum =
                    if S::HAS_BYTE_DOT { sums[row] } else { S::add_word_pairs(S::splat_int(0), sums[row]) };
                let total =
                    S::mul_add(S::to_floats(sum), S::mul(scales, S::splat(x[row].scale)), totals[row]);
                totals[row] = S::mul_add(mins, S::splat(x[row].scaled_sum), total);
            }
        }
    }
}
