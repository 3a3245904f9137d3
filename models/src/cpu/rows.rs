//! Activations, and the operations that work on one row at a time.
//!
//! These are plain loops over sixteen lanes. The compiler vectorizes them and may not reorder their sums.

use std::marker::PhantomData;

use rayon::prelude::*;

use super::simd::{LANES, for_each_isa};
use crate::rope::Pairing;

/// Below this many rows, waking another thread costs more than a row operation.
pub const ROWS_PER_TASK: usize = 8;

#[derive(Default)]
pub struct Rows {
    /// Only grows, so that no step pays for zeroing it.
    storage: Vec<f32>,
    pub count: usize,
    pub width: usize,
}

impl Rows {
    /// The contents are unspecified until written.
    pub fn reshape(&mut self, count: usize, width: usize) {
        (self.count, self.width) = (count, width);
        self.storage.resize(self.storage.len().max(count * width), 0.0);
    }

    pub fn values(&self) -> &[f32] {
        &self.storage[..self.count * self.width]
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.storage[..self.count * self.width]
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values()[index * self.width..][..self.width]
    }

    pub fn for_each(&mut self, operation: impl Fn(usize, &mut [f32]) + Sync) {
        let width = self.width;
        let rows = self.values_mut().par_chunks_mut(width).with_min_len(ROWS_PER_TASK);
        rows.enumerate().for_each(|(index, row)| operation(index, row));
    }

    pub fn share(&mut self) -> SharedRows<'_> {
        let (count, width) = (self.count, self.width);
        SharedRows { start: self.values_mut().as_mut_ptr(), count, width, borrow: PhantomData }
    }
}

/// Rows that several threads write at once, each to cells of its own.
#[derive(Clone, Copy)]
pub struct SharedRows<'a> {
    start: *mut f32,
    count: usize,
    width: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the only access is `cells`, whose callers promise to stay apart.
unsafe impl Sync for SharedRows<'_> {}

impl<'a> SharedRows<'a> {
    /// # Safety
    /// Nothing else may use these cells while the result lives.
    #[inline(always)]
    pub unsafe fn cells(self, row: usize, column: usize, len: usize) -> &'a mut [f32] {
        assert!(row < self.count && column + len <= self.width);
        // SAFETY: in bounds by the assertion, and exclusive by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(row * self.width + column), len) }
    }
}

for_each_isa! {
    pub fn rms_norm<S>(x: &[f32], weight: &[f32], epsilon: f32, out: &mut [f32]) {
        let mut squares = [0.0f32; LANES];
        for chunk in x.as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                squares[lane] = chunk[lane].mul_add(chunk[lane], squares[lane]);
            }
        }
        let scale = 1.0 / (squares.iter().sum::<f32>() / x.len() as f32 + epsilon).sqrt();
        for ((out, x), weight) in out.iter_mut().zip(x).zip(weight) {
            *out = x * scale * weight;
        }
    }
}

for_each_isa! {
    pub fn add<S>(x: &mut [f32], y: &[f32]) {
        for (x, y) in x.iter_mut().zip(y) {
            *x += y;
        }
    }
}

for_each_isa! {
    pub fn gate<S>(gate: &mut [f32], up: &[f32]) {
        for (gate, up) in gate.iter_mut().zip(up) {
            *gate = *gate / (1.0 + exp(-*gate)) * up;
        }
    }
}

for_each_isa! {
    /// Rotates each head of a row, and multiplies it by `scale`.
    pub fn rotate<S>(row: &mut [f32], cos: &[f32], sin: &[f32], pairing: Pairing, scale: f32) {
        let turn = |a: &mut f32, b: &mut f32, (cos, sin): (&f32, &f32)| {
            (*a, *b) = ((*a * cos - *b * sin) * scale, (*a * sin + *b * cos) * scale);
        };
        for head in row.chunks_exact_mut(2 * cos.len()) {
            let angles = cos.iter().zip(sin);
            if pairing == Pairing::Adjacent {
                for ([a, b], angle) in head.as_chunks_mut().0.iter_mut().zip(angles) {
                    turn(a, b, angle);
                }
            } else {
                let (first, second) = head.split_at_mut(cos.len());
                for ((a, b), angle) in first.iter_mut().zip(second).zip(angles) {
                    turn(a, b, angle);
                }
            }
        }
    }
}

/// Adding this to a small float rounds it to an integer, which then stands in the low bits of the sum.
pub const ROUNDER: f32 = 12_582_912.0;

/// `e^x` within two units in the last place, without a branch. Exactly 0 below -87, and NaN for NaN.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let clamped = x.clamp(-87.0, 87.0);
    let rounded = clamped.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let exponent = rounded - ROUNDER;
    let rest = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, clamped));
    let mut series = 1.0f32 / 5040.0;
    for coefficient in [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    let power = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    if x < -87.0 { 0.0 } else { series * power }
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn exp_is_within_two_units_in_the_last_place() {
        for x in (-86_000..86_000).map(|step| step as f32 / 1000.0) {
            let exact = f64::from(x).exp();
            assert!((f64::from(exp(x)) / exact - 1.0).abs() < 2.0 * f64::from(f32::EPSILON), "at {x}");
        }
        assert_eq!((exp(0.0), exp(f32::NEG_INFINITY)), (1.0, 0.0));
        assert!(exp(f32::NAN).is_nan());
    }
}
