//! Q8_0: `weight = scale * quant`, with an F16 scale for each 32 signed bytes.

use half::f16;

use super::panels::{Quad, Strip, stream_past};
use super::quantize::{BLOCK, Block};
use crate::cpu::simd::{LANES, Simd};

const FILE_BLOCK: usize = 2 + BLOCK;

/// Two blocks, whose scales then fill a cache line. Each quant has 128 added.
#[repr(C)]
pub struct Q8_0 {
    scales: [[f16; LANES]; 2],
    quants: [[Quad; BLOCK / 4]; 2],
}

impl Strip for Q8_0 {
    const INPUTS: usize = 2 * BLOCK;
    const FILE_BYTES: usize = 2 * FILE_BLOCK;
    const IS_WIDE: bool = true;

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
    unsafe fn accumulate<S: Simd, const ROWS: usize>(
        &self,
        block: usize,
        x: &[Block; ROWS],
        totals: &mut [S::Floats; ROWS],
    ) {
        // SAFETY: the scales are one whole vector, and the caller vouches for `S`.
        unsafe {
            let mut sums = [S::splat_int(0); ROWS];
            for row in 0..ROWS {
                sums[row] = S::splat_int(x[row].minus_128_sums);
            }
            for (index, quad) in self.quants[block].iter().enumerate() {
                let bytes = quad.load::<S>();
                let (even, odd) = (S::bits(bytes, 0, 0x00FF_00FF), S::shift_right(bytes, 8));
                for row in 0..ROWS {
                    let [first, second] = x[row].quants[index];
                    sums[row] = if S::HAS_BYTE_DOT {
                        S::dot_bytes(sums[row], bytes, S::splat_int(first))
                    } else {
                        S::dot_words(
                            S::dot_words(sums[row], even, S::splat_int(first)),
                            odd,
                            S::splat_int(second),
                        )
                    };
                }
            }
            stream_past(&self.scales);
            let scales = S::load_halves(self.scales[block].as_ptr());
            for row in 0..ROWS {
                totals[row] =
                    S::mul_add(S::to_floats(sums[row]), S::mul(scales, S::splat(x[row].scale)), totals[row]);
            }
        }
    }
}
