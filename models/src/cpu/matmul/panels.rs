//! The register-tiled matrix product.
//!
//! Weights are repacked into panels of sixteen outputs, one to a lane, so a tile needs no sum across lanes:
//! each load of weights serves every row of the tile, and each row's sums run in one order at any row count.

use std::ops::Range;

use super::quantize::{BLOCK, Block, Form, GROUP_ROWS, Outlier, Quantized};
use crate::cpu::arena::{Arena, ArenaSlice};
use crate::cpu::rows::SharedRows;
use crate::cpu::simd::{CACHE_LINE, Isa, LANES, Simd, for_each_isa, prefetch, with_const};
use crate::files::RawMatrix;

/// Four inputs' bytes for each output of a panel.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Quad(pub [[u8; 4]; LANES]);

impl Quad {
    pub fn from_fn(byte: impl Fn(usize, usize) -> u8) -> Self {
        Self(std::array::from_fn(|lane| std::array::from_fn(|input| byte(lane, input))))
    }

    /// # Safety
    /// The CPU must have `S`.
    #[inline(always)]
    pub unsafe fn load<S: Simd>(&self) -> S::Ints {
        // SAFETY: a quad is one whole vector.
        unsafe { S::load_ints(self.0.as_ptr().cast()) }
    }
}

/// A single pass needs to be only as far ahead as the memory's latency.
const ONE_PASS_LEAD_BYTES: usize = 3072;

/// Fetches the next panel at an even pace while the tiles pass over this one, so that reading memory overlaps
/// with all of the arithmetic.
struct Lookahead {
    next: *const u8,
    bytes_per_block: usize,
}

impl Lookahead {
    #[inline(always)]
    fn advance(&mut self) {
        let mut offset = 0;
        while offset < self.bytes_per_block {
            prefetch(self.next.wrapping_add(offset));
            offset += CACHE_LINE;
        }
        self.next = self.next.wrapping_add(self.bytes_per_block);
    }
}

/// A run of inputs of one panel, in one quantization type.
pub trait Strip: Copy + Send + Sync + 'static {
    const INPUTS: usize;
    /// What the file takes for one output's share of a strip.
    const FILE_BYTES: usize;
    const INPUT_FORM: Form = Form::Full;

    fn pack(outputs: [&[u8]; LANES]) -> Self;
    fn weight(&self, lane: usize, input: usize) -> f32;

    /// Adds the products of the strip's `block`th [`BLOCK`] inputs with `x`, one for each row.
    ///
    /// # Safety
    /// The CPU must have `S`.
    unsafe fn accumulate<S: Simd, const ROWS: usize>(
        &self,
        block: usize,
        x: &[Block; ROWS],
        totals: &mut [S::Floats; ROWS],
    );

    /// Adds the products of one input with `value`.
    ///
    /// # Safety
    /// The CPU must have `S`.
    unsafe fn add_outlier<S: Simd>(&self, _input: usize, _value: f32, _total: S::Floats) -> S::Floats {
        unreachable!("only the narrow form has outliers")
    }
}

/// Ordered by panel, then strip.
pub struct Panels<T> {
    strips: ArenaSlice<T>,
    per_panel: usize,
}

pub trait PanelMatrix: Send + Sync {
    fn input_form(&self) -> Form;
    fn dequantize_row(&self, row: usize, out: &mut [f32]);

    /// Writes the given outputs of every row. They must start and end on a panel.
    ///
    /// # Safety
    /// Nothing else may use those columns of `out` meanwhile.
    unsafe fn multiply(&self, isa: Isa, x: &Quantized, outputs: Range<usize>, out: SharedRows);
}

impl<T: Strip> PanelMatrix for Panels<T> {
    fn input_form(&self) -> Form {
        T::INPUT_FORM
    }

    fn dequantize_row(&self, row: usize, out: &mut [f32]) {
        for (strip, out) in self.panel(row).iter().zip(out.chunks_exact_mut(T::INPUTS)) {
            out.iter_mut().enumerate().for_each(|(input, out)| *out = strip.weight(row % LANES, input));
        }
    }

    unsafe fn multiply(&self, isa: Isa, x: &Quantized, outputs: Range<usize>, out: SharedRows) {
        for_each_isa! {
            fn run<S, T: Strip>(matrix: &Panels<T>, x: &Quantized, outputs: Range<usize>, out: SharedRows) {
                // SAFETY: the instruction set is known here, and the caller vouches for `out`.
                unsafe { matrix.multiply_with::<S>(x, outputs, out) }
            }
        }
        run(isa, self, x, outputs, out);
    }
}

impl<T: Strip> Panels<T> {
    /// Nothing unless `raw`, which must be of this type, is made of whole strips.
    pub fn pack(raw: &RawMatrix, arena: &Arena) -> Option<Self> {
        if !raw.rows.is_multiple_of(LANES) || !raw.columns.is_multiple_of(T::INPUTS) {
            return None;
        }
        let per_panel = raw.columns / T::INPUTS;
        let strips = arena.slice(raw.rows / LANES * per_panel, |index| {
            let (first_row, strip) = (index / per_panel * LANES, index % per_panel);
            T::pack(std::array::from_fn(|lane| {
                &raw.bytes[((first_row + lane) * per_panel + strip) * T::FILE_BYTES..][..T::FILE_BYTES]
            }))
        });
        Some(Self { strips, per_panel })
    }

    #[inline(always)]
    fn panel(&self, output: usize) -> &[T] {
        &self.strips[output / LANES * self.per_panel..][..self.per_panel]
    }

    /// # Safety
    /// As for [`PanelMatrix::multiply`], and the CPU must have `S`.
    #[inline(always)]
    unsafe fn multiply_with<S: Simd>(&self, x: &Quantized, outputs: Range<usize>, out: SharedRows) {
        assert_eq!(x.blocks_per_row * BLOCK, self.per_panel * T::INPUTS);
        let tile_rows = if S::REGISTERS < 32 { 4 } else { GROUP_ROWS };
        let bytes_per_block = (size_of::<T>() * BLOCK / T::INPUTS).div_ceil(x.rows.div_ceil(tile_rows));
        for output in outputs.step_by(LANES) {
            let panel = self.panel(output);
            let lead = if x.rows <= tile_rows { ONE_PASS_LEAD_BYTES } else { size_of_val(panel) };
            let ahead =
                &mut Lookahead { next: panel.as_ptr().wrapping_byte_add(lead).cast(), bytes_per_block };
            for row in (0..x.rows).step_by(tile_rows) {
                let count = tile_rows.min(x.rows - row);
                // SAFETY: passed on from the caller.
                unsafe {
                    if const { S::REGISTERS < 32 } {
                        with_const!(count, [1 2 3 4], |ROWS| self.tile::<S, ROWS>(x, row, output, ahead, out))
                    } else {
                        with_const!(count, [1 2 3 4 5 6 7 8 9 10 11 12], |ROWS| self.tile::<S, ROWS>(x, row, output, ahead, out))
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for [`Self::multiply_with`].
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize>(
        &self,
        x: &Quantized,
        row: usize,
        output: usize,
        ahead: &mut Lookahead,
        out: SharedRows,
    ) {
        // SAFETY: the cells are one whole vector; the rest is the caller's promise.
        unsafe {
            let mut totals = [S::splat(0.0); ROWS];
            let (panel, blocks_per_strip) = (self.panel(output), T::INPUTS / BLOCK);
            for (block, x) in x.group(row).iter().enumerate() {
                ahead.advance();
                let x = x[row % GROUP_ROWS..].first_chunk().expect("a tile lies within a group");
                panel[block / blocks_per_strip].accumulate::<S, ROWS>(
                    block % blocks_per_strip,
                    x,
                    &mut totals,
                );
            }
            for (index, mut total) in totals.into_iter().enumerate() {
                for &Outlier { input, value } in x.outliers(row + index) {
                    let input = input as usize;
                    total = panel[input / T::INPUTS].add_outlier::<S>(input % T::INPUTS, value, total);
                }
                S::store(out.cells(row + index, output, LANES).as_mut_ptr(), total);
            }
        }
    }
}
