//! The most that a card's memory and tensor cores give.

use std::sync::Arc;
use std::time::Instant;

use half::f16;

use super::card::{Buffer, Card, Gemm};
use crate::Result;
use crate::bench::Ceilings;

/// Of a square product. Its operands are far larger than a card's cache.
const SIDE: usize = 8192;
const TRIALS: usize = 4;
const REPEATS: usize = 8;

pub fn measure(card: &Arc<dyn Card>) -> Result<Ceilings> {
    let best_rate = |amount: usize, work: &dyn Fn() -> Result<()>| {
        (0..TRIALS).try_fold(0.0, |best: f64, _| {
            card.wait()?;
            let start = Instant::now();
            (0..REPEATS).try_for_each(|_| work())?;
            card.wait().map(|()| best.max((REPEATS * amount) as f64 / start.elapsed().as_secs_f64()))
        })
    };
    // Zeros would draw less power, and so run faster than weights do.
    let mut rng = fastrand::Rng::with_seed(0);
    let values: Vec<_> = (0..1021).map(|_| f16::from_f32(rng.f32() - 0.5).to_bits()).collect();
    let operand = Buffer::holding(card, &values.repeat((SIDE * SIDE).div_ceil(values.len())))?;
    let len = SIDE * SIDE * size_of::<f32>();
    let sums = Buffer::zeroed(card, 2 * len)?;
    let (x, out) = (operand.address(), sums.address());
    let gemm = || Gemm { weights: x, x, out, rows: SIDE, outputs: SIDE, columns: SIDE, out_stride: SIDE };
    Ok(Ceilings {
        // SAFETY: each buffer holds at least a square.
        products_per_second: best_rate(SIDE.pow(3), &|| unsafe { card.gemm(gemm()) })?,
        // SAFETY: from one half of the buffer to the other.
        bytes_per_second: best_rate(2 * len, &|| unsafe { card.copy(out + len as u64, out, len) })?,
        product_bits: 16,
    })
}
