//! The most that this CPU's memory and multipliers give to the current pool of threads.

use std::hint::black_box;
use std::time::Instant;

use rayon::prelude::*;

use super::simd::{Isa, LANES, for_each_isa, prefetch};

const TRIALS: usize = 5;

pub fn bytes_per_second(isa: Isa) -> f64 {
    // Larger than a processor's caches.
    let Ok(mut memory) = super::arena::reserve(1 << 30) else { return f64::NAN };
    memory.fill(1);
    let share = memory.len().div_ceil(rayon::current_num_threads());
    best_rate(|| memory.par_chunks(share).map(|share| read(isa, share)).sum())
}

/// Of bytes, with no widening or scaling of the sums.
pub fn products_per_second(isa: Isa) -> f64 {
    best_rate(|| rayon::broadcast(|_| multiply(isa, 20_000_000)).into_iter().sum())
}

fn best_rate(work: impl Fn() -> usize) -> f64 {
    let rate = |_| {
        let start = Instant::now();
        work() as f64 / start.elapsed().as_secs_f64()
    };
    (0..TRIALS).map(rate).fold(0.0, f64::max)
}

for_each_isa! {
    fn read<S>(bytes: &[u8]) -> usize {
        // SAFETY: the instruction set is known here, and each chunk is one whole vector.
        unsafe {
            let mut all = S::splat_int(0);
            for line in bytes.as_chunks::<{ 4 * LANES }>().0 {
                prefetch(line.as_ptr().wrapping_add(3072));
                all = S::or(all, S::load_ints(line.as_ptr()));
            }
            black_box(all);
        }
        bytes.len()
    }
}

for_each_isa! {
    fn multiply<S>(rounds: usize) -> usize {
        // Enough independent sums to hide the latency, and few enough to stay in registers.
        let chains = if S::REGISTERS < 32 { 6 } else { 16 };
        // SAFETY: the instruction set is known here.
        unsafe {
            let (mut sums, factor) = black_box(([S::splat_int(1); 16], S::splat_int(3)));
            for _ in 0..rounds {
                for sum in &mut sums[..chains] {
                    *sum = if S::HAS_BYTE_DOT { S::dot_bytes(*sum, *sum, factor) } else { S::dot_byte_pairs(*sum, *sum, factor) };
                }
            }
            black_box(sums);
        }
        rounds * chains * LANES * 4
    }
}
