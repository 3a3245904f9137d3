//! Q6_K: `weight = d * scale * (quant - 32)`, with a signed byte scale for each 16 six-bit quants.

use half::f16;

use super::panels::{Quad, Strip};
use super::quantize::{BLOCK, Block};
use crate::cpu::simd::{LANES, Simd};
use crate::files::k_quants::q6_quant;

/// Inputs that share a scale.
const RUN: usize = 16;
const RUNS: usize = 16;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Q6K {
    d: [f16; LANES],
    scales: [[i8; LANES]; RUNS],
    /// Twelve inputs in the low six bits of three quads, and the last four in the top two bits of each.
    quants: [[Quad; 3]; RUNS],
}

impl Strip for Q6K {
    const INPUTS: usize = RUNS * RUN;
    const FILE_BYTES: usize = 128 + 64 + RUNS + 2;

    fn pack(outputs: [&[u8]; LANES]) -> Self {
        let quad = |run: usize, index: usize| {
            Quad::from_fn(|lane, input| {
                let quant = |quad: usize| q6_quant(outputs[lane], run * RUN + 4 * quad + input);
                quant(index) | quant(3) >> (2 * index) << 6
            })
        };
        Self {
            d: outputs.map(|bytes| f16::from_le_bytes([bytes[208], bytes[209]])),
            scales: std::array::from_fn(|run| outputs.map(|bytes| bytes[192 + run] as i8)),
            quants: std::array::from_fn(|run| std::array::from_fn(|index| quad(run, index))),
        }
    }

    fn weight(&self, lane: usize, input: usize) -> f32 {
        let bytes = self.quants[input / RUN].map(|quad| quad.0[lane][input % 4]);
        let last = bytes[0] >> 6 | bytes[1] >> 6 << 2 | bytes[2] >> 6 << 4;
        let quant = bytes.get(input % RUN / 4).map_or(last, |byte| byte & 63);
        self.d[lane].to_f32() * f32::from(self.scales[input / RUN][lane]) * (f32::from(quant) - 32.0)
    }

    #[inline(always)]
    unsafe fn accumulate<S: Simd, const ROWS: usize>(
        &self,
        block: usize,
        x: &[Block; ROWS],
        totals: &mut [S::Floats; ROWS],
    ) {
        // SAFETY: each array is one whole vector, and the caller vouches for `S`.
        unsafe {
            for half in 0..BLOCK / RUN {
                let run = 2 * block + half;
                let [a, b, c] = &self.quants[run];
                let (a, b, c) = (a.load::<S>(), b.load::<S>(), c.load::<S>());
                let last = S::or(
                    S::or(S::bits(a, 6, 0x0303_0303), S::bits(b, 4, 0x0C0C_0C0C)),
                    S::bits(c, 2, 0x3030_3030),
                );
                let quants = [
                    [S::bits(a, 0, 0x3F3F_3F3F), S::bits(b, 0, 0x3F3F_3F3F)],
                    [S::bits(c, 0, 0x3F3F_3F3F), last],
                ];
                let scales =
                    S::mul(S::load_halves(self.d.as_ptr()), S::load_signed_bytes(self.scales[run].as_ptr()));
                for row in 0..ROWS {
                    let mut sum = S::splat_int(x[row].minus_32_half_sums[half]);
                    for (pair, [first, second]) in quants.into_iter().enumerate() {
                        let inputs = &x[row].quants[4 * half + 2 * pair..];
                        let inputs = [S::splat_int(inputs[0]), S::splat_int(inputs[1])];
                        sum = if S::HAS_BYTE_DOT {
                            S::dot_bytes(S::dot_bytes(sum, first, inputs[0]), second, inputs[1])
                        } else {
                            // Four products of at most 63 * 127 fit a word.
                            let words = S::dot_byte_pairs(S::splat_int(0), first, inputs[0]);
                            S::add_word_pairs(sum, S::dot_byte_pairs(words, second, inputs[1]))
                        };
                    }
                    totals[row] =
                        S::mul_add(S::to_floats(sum), S::mul(scales, S::splat(x[row].scale)), totals[row]);
                }
            }
        }
    }
}
