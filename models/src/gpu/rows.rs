//! Activations on a card, and the launches of `kernels/rows.cuh` that work on them alone.

use std::sync::Arc;

use half::f16;

use super::card::{Address, Buffer, Card, Launch, Scratch};
use crate::{Error, Result};

/// A product takes F16 and gives F32, so rows are in the form that their next reader wants.
#[derive(Default)]
pub struct Rows {
    pub count: usize,
    pub width: usize,
    /// How many F32 arrays add up to the rows; 0 when they are F16.
    parts: usize,
    sums: Scratch,
    halves: Scratch,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sums {
    values: Address,
    part_len: u32,
    parts: u32,
}

impl Rows {
    /// Gives room for the rows in `parts` F32 arrays, unspecified until written.
    pub fn as_sums(
        &mut self,
        card: &Arc<dyn Card>,
        count: usize,
        width: usize,
        parts: usize,
    ) -> Result<&Buffer> {
        self.reshape(count, width, parts)?;
        self.sums.reserve(card, parts * count * width * size_of::<f32>())
    }

    /// Leaves any sums readable, for a kernel that turns them into these halves.
    pub fn as_halves(&mut self, card: &Arc<dyn Card>, count: usize, width: usize) -> Result<Address> {
        self.reshape(count, width, 0)?;
        Ok(self.halves.reserve(card, count * width * size_of::<f16>())?.address())
    }

    fn reshape(&mut self, count: usize, width: usize, parts: usize) -> Result<()> {
        // The kernels index with `int`.
        if count * width > i32::MAX as usize {
            return Err(Error::Compute(format!(
                "{count} rows of {width} are too many for one batch on a card"
            )));
        }
        (self.count, self.width, self.parts) = (count, width, parts);
        Ok(())
    }

    pub fn sums(&self) -> Sums {
        assert!(self.parts > 0);
        let part_len = (self.count * self.width) as u32;
        Sums { values: self.sums.buffer().address(), part_len, parts: self.parts as u32 }
    }

    pub fn halves(&self) -> Address {
        assert_eq!(self.parts, 0);
        self.halves.buffer().address()
    }

    pub fn read(&self, host: &mut Vec<f32>) -> Result<()> {
        let len = self.count * self.width;
        if self.parts == 0 {
            let mut halves = Vec::new();
            self.halves.buffer().read(len, &mut halves)?;
            *host = halves.into_iter().map(|bits| f16::from_bits(bits).to_f32()).collect();
            return Ok(());
        }
        self.sums.buffer().read(self.parts * len, host)?;
        let (total, others) = host.split_at_mut(len);
        others.chunks(len).for_each(|part| total.iter_mut().zip(part).for_each(|(sum, more)| *sum += more));
        host.truncate(len);
        Ok(())
    }

    /// Adds `update` if there is one, and then writes the normed rows to `out` if there is a weight.
    pub fn add_norm(
        &self,
        card: &Arc<dyn Card>,
        update: Option<&Rows>,
        norm: Option<(&Buffer, f32, &mut Rows)>,
    ) -> Result<()> {
        #[repr(C)]
        struct AddNorm {
            update: Sums,
            residual: Address,
            weight: Address,
            out: Address,
            width: u32,
            epsilon: f32,
        }
        assert!(
            self.parts == 1 && update.is_none_or(|rows| (rows.count, rows.width) == (self.count, self.width))
        );
        let (weight, epsilon, out) = match norm {
            Some((weight, epsilon, out)) => {
                (weight.address(), epsilon, out.as_halves(card, self.count, self.width)?)
            }
            None => Default::default(),
        };
        let (update, residual) = (update.map(Rows::sums).unwrap_or_default(), self.sums().values);
        let arguments = AddNorm { update, residual, weight, out, width: self.width as u32, epsilon };
        let threads = (self.width / 4).next_multiple_of(32).min(1024);
        // SAFETY: all rows have this shape, and the decoder read the weight at this width.
        unsafe { card.launch("add_norm", Launch::new([self.count, 1, 1], threads), arguments) }
    }

    pub fn gate(&mut self, card: &Arc<dyn Card>, up: &Rows) -> Result<()> {
        #[repr(C)]
        struct Gate {
            gate: Sums,
            up: Sums,
            out: Address,
        }
        assert_eq!((up.count, up.width), (self.count, self.width));
        let arguments =
            Gate { gate: self.sums(), up: up.sums(), out: self.as_halves(card, up.count, up.width)? };
        let blocks = (up.count * up.width).div_ceil(4 * 256);
        // SAFETY: all three have one shape.
        unsafe { card.launch("gate", Launch::new([blocks, 1, 1], 256), arguments) }
    }

    /// # Safety
    /// `rows` holds `count` ascending indices of these rows.
    pub unsafe fn keep(
        &mut self,
        card: &Arc<dyn Card>,
        rows: Address,
        count: usize,
        spare: &mut Scratch,
    ) -> Result<()> {
        #[repr(C)]
        struct Gather {
            from: Address,
            to: Address,
            rows: Address,
            row_len: u32,
        }
        assert!(self.parts <= 1 && count <= self.count);
        let (from, row_bytes) = match self.parts {
            0 => (self.halves(), self.width * size_of::<f16>()),
            _ => (self.sums().values, self.width * size_of::<f32>()),
        };
        let to = spare.reserve(card, count * row_bytes)?.address();
        self.count = count;
        // SAFETY: the caller's promise, and both buffers hold `count` rows.
        unsafe {
            card.launch(
                "gather",
                Launch::new([count, 1, 1], 256),
                Gather { from, to, rows, row_len: row_bytes as u32 / 16 },
            )?;
            card.copy(from, to, count * row_bytes)
        }
    }
}
