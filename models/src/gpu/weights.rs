//! Packs a matrix into the tiles that `kernels/weights.cuh` describes and reads.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use candle_core::quantized::GgmlDType;
use half::{bf16, f16};
use rayon::prelude::*;

use super::card::{Address, Buffer, Card, Launch};
use crate::files::{RawMatrix, k_quants};
use crate::{Error, Result};

pub const TILE_OUTPUTS: usize = 32;
pub const TILE_COLUMNS: usize = 64;
const LANE_COLUMNS: usize = 16;
const NIBBLE_BYTES: usize = 1024;

/// Named as in the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Q8,
    Q4,
    Q6,
    F16,
}

impl Format {
    pub fn of(dtype: GgmlDType) -> Option<Self> {
        match dtype {
            GgmlDType::Q8_0 => Some(Self::Q8),
            GgmlDType::Q4K => Some(Self::Q4),
            GgmlDType::Q6K => Some(Self::Q6),
            GgmlDType::F32 | GgmlDType::F16 | GgmlDType::BF16 => Some(Self::F16),
            _ => None,
        }
    }

    pub fn tile_bytes(self) -> usize {
        match self {
            Self::Q8 => 2048 + 128,
            Self::Q4 => NIBBLE_BYTES + 256,
            Self::Q6 => NIBBLE_BYTES + 512 + 256,
            Self::F16 => 4096,
        }
    }

    /// Of 32 outputs.
    pub fn band_bytes(self, columns: usize) -> usize {
        columns / TILE_COLUMNS * self.tile_bytes()
    }
}

pub struct Matrix {
    pub format: Format,
    pub outputs: usize,
    pub columns: usize,
    tiles: Buffer,
    /// In F16 and row by row, for cuBLAS, if the card has room to keep that too.
    pub decoded: OnceCell<Buffer>,
}

impl Matrix {
    pub fn new(card: &Arc<dyn Card>, raw: &RawMatrix) -> Result<Self> {
        let format = (Format::of(raw.dtype).filter(|_| raw.columns.is_multiple_of(TILE_COLUMNS)))
            .ok_or_else(|| {
                Error::Compute(format!("no kernel takes {} columns of {:?}", raw.columns, raw.dtype))
            })?;
        let (band_bytes, row_bytes) = (format.band_bytes(raw.columns), raw.bytes.len() / raw.rows);
        let mut packed = vec![0; raw.rows.div_ceil(TILE_OUTPUTS) * band_bytes];
        let bands = packed.par_chunks_mut(band_bytes).zip(raw.bytes.par_chunks(TILE_OUTPUTS * row_bytes));
        bands.for_each(|(band, rows)| {
            for (step, tile) in band.chunks_mut(format.tile_bytes()).enumerate() {
                for (output, row) in rows.chunks(row_bytes).enumerate() {
                    for quarter in 0..4 {
                        let mut place = Place { tile, strip: output / 8, lane: output % 8 * 4 + quarter };
                        place.fill(raw.dtype, row, step * TILE_COLUMNS + quarter * LANE_COLUMNS);
                    }
                }
            }
        });
        let tiles = Buffer::holding(card, &packed)?;
        Ok(Self { format, outputs: raw.rows, columns: raw.columns, tiles, decoded: OnceCell::new() })
    }

    pub fn bands(&self) -> usize {
        self.outputs.div_ceil(TILE_OUTPUTS)
    }

    pub fn band_address(&self, band: usize) -> Address {
        self.tiles.address() + (band * self.format.band_bytes(self.columns)) as Address
    }

    pub fn decoded_bytes(&self, bands: usize) -> usize {
        bands * TILE_OUTPUTS * self.columns * size_of::<f16>()
    }

    /// Writes the bands to the start of `out`, in F16 and row by row.
    pub fn decode(&self, card: &Arc<dyn Card>, bands: Range<usize>, out: &Buffer) -> Result<()> {
        #[repr(C)]
        struct Dequantization {
            weights: Address,
            out: Address,
            columns: u32,
        }
        assert!(bands.end <= self.bands() && self.decoded_bytes(bands.len()) <= out.len());
        let (weights, columns) = (self.band_address(bands.start), self.columns as u32);
        let launch = Launch::new([(self.columns / TILE_COLUMNS).div_ceil(8), bands.len(), 1], 256);
        // SAFETY: by the assertion.
        unsafe {
            card.launch(
                &format!("dequantize_{:?}", self.format),
                launch,
                Dequantization { weights, out: out.address(), columns },
            )
        }
    }
}

/// Where a tile keeps one lane's 16 weights of one output.
struct Place<'a> {
    tile: &'a mut [u8],
    strip: usize,
    lane: usize,
}

impl Place<'_> {
    fn fill(&mut self, dtype: GgmlDType, row: &[u8], column: usize) {
        let (strip, lane) = (self.strip, self.lane);
        let (block, input) =
            (&row[column / dtype.block_size() * dtype.type_size()..], column % dtype.block_size());
        let pair_at = |byte: usize| [block[byte], block[byte + 1]];
        let scaled = |byte: usize, factor: i8| {
            f16::from_f32(f16::from_le_bytes(pair_at(byte)).to_f32() * f32::from(factor)).to_le_bytes()
        };
        match dtype {
            GgmlDType::Q8_0 => {
                let quants: [u8; LANE_COLUMNS] = block[2 + input..].as_chunks().0[0];
                self.put((strip * 32 + lane) * 16, quants.map(|quant| quant ^ 128));
                self.put(2048 + lane / 2 * 8 + 2 * strip, pair_at(0));
            }
            GgmlDType::Q4K => {
                self.put_nibbles(std::array::from_fn(|index| k_quants::q4_quant(block, input + index)));
                let at = NIBBLE_BYTES + lane / 2 * 16 + 4 * strip;
                self.put(at, scaled(0, k_quants::q4_factor(block, input / 32, false)));
                self.put(at + 2, scaled(2, k_quants::q4_factor(block, input / 32, true)));
            }
            GgmlDType::Q6K => {
                let quants = std::array::from_fn(|index| k_quants::q6_quant(block, input + index));
                self.put_nibbles(quants);
                let high_bits = interleave(&quants.map(|quant| quant >> 4), 2);
                self.put(NIBBLE_BYTES + lane * 16 + 4 * strip, high_bits);
                self.put(
                    NIBBLE_BYTES + 512 + lane * 8 + 2 * strip,
                    scaled(208, block[192 + input / 16] as i8),
                );
            }
            _ => (0..LANE_COLUMNS).for_each(|index| {
                let weight = match dtype {
                    GgmlDType::F32 => f16::from_f32(f32::from_le_bytes(block.as_chunks().0[index])),
                    GgmlDType::BF16 => f16::from_f32(bf16::from_le_bytes(pair_at(2 * index)).to_f32()),
                    _ => f16::from_le_bytes(pair_at(2 * index)),
                };
                self.put((strip * 32 + lane) * 32 + 2 * index, weight.to_le_bytes());
            }),
        }
    }

    fn put_nibbles(&mut self, quants: [u8; LANE_COLUMNS]) {
        let at = (self.strip / 2 * 32 + self.lane) * 16 + self.strip % 2 * 8;
        for (word, quants) in quants.map(|quant| quant & 15).chunks(8).enumerate() {
            self.put(at + 4 * word, interleave(quants, 4));
        }
    }

    fn put<const N: usize>(&mut self, at: usize, bytes: [u8; N]) {
        self.tile[at..at + N].copy_from_slice(&bytes);
    }
}

/// Even fields in a word's low half and odd ones in its high half, so that one mask takes out a pair.
fn interleave(fields: &[u8], bits: usize) -> [u8; 4] {
    let placed = fields
        .iter()
        .enumerate()
        .map(|(index, &field)| u32::from(field) << (index / 2 * bits + index % 2 * 16));
    placed.fold(0, |word, field| word | field).to_le_bytes()
}
