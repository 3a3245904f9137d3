//! Products with packed weights, each by the route that suits its row count.

use std::ops::Range;
use std::sync::Arc;

use half::f16;

use super::card::{Address, Buffer, Card, Gemm, Launch, Scratch};
use super::rows::Rows;
use super::weights::{Matrix, TILE_COLUMNS, TILE_OUTPUTS};
use crate::Result;

/// The most weights that are decoded for cuBLAS at a time.
pub const DECODED_BYTES: usize = 288 << 20;
const BLOCKS_PER_MULTIPROCESSOR: usize = 3;
/// Of a row of activations in shared memory.
const STAGED_ROW_BYTES: usize = (TILE_COLUMNS + 8) * size_of::<f16>();

/// One of the kernels `multiply_FORMAT_ROWS_WARPS_STAGES`. With no stages it is the plain form.
#[derive(Clone, Copy)]
struct Shape {
    rows: usize,
    warps: usize,
    stages: usize,
}

impl Shape {
    /// Nothing when there are rows enough to pay for decoding the weights once, for cuBLAS.
    fn choose(rows: usize, uses_tensor_cores: bool) -> Option<Self> {
        let (rows, warps, stages) = match (uses_tensor_cores, rows) {
            (false, 1) => (1, 4, 0),
            (false, ..=16) => (4, 4, 0),
            (true, ..=8) => (8, 4, 4),
            (true, ..=16) => (16, 4, 4),
            (true, ..=32) => (32, 4, 4),
            (true, ..=64) => (64, 4, 3),
            (true, ..=256) => (128, 4, 2),
            _ => return None,
        };
        Some(Self { rows, warps, stages })
    }
}

pub struct Multiplier {
    card: Arc<dyn Card>,
    uses_tensor_cores: bool,
    decoded: Scratch,
    /// What is left for keeping decoded weights.
    pub spare_bytes: u64,
}

impl Multiplier {
    pub fn new(card: Arc<dyn Card>, uses_tensor_cores: bool) -> Self {
        Self { card, uses_tensor_cores, decoded: Scratch::default(), spare_bytes: 0 }
    }

    pub fn project(&mut self, x: &Rows, targets: &mut [(&Matrix, &mut Rows)]) -> Result<()> {
        assert!(targets.len() <= 3 && targets.iter().all(|(matrix, _)| matrix.columns == x.width));
        match Shape::choose(x.count, self.uses_tensor_cores) {
            Some(shape) => (targets.chunk_by_mut(|a, b| a.0.format == b.0.format))
                .try_for_each(|targets| self.with_kernel(shape, x, targets)),
            None => targets.iter_mut().try_for_each(|(matrix, out)| self.with_cublas(x, matrix, out)),
        }
    }

    fn with_kernel(&self, shape: Shape, x: &Rows, targets: &mut [(&Matrix, &mut Rows)]) -> Result<()> {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct Target {
            weights: Address,
            out: Address,
            outputs: u32,
            end_block: u32,
        }
        #[repr(C)]
        struct Product {
            targets: [Target; 3],
            x: Address,
            rows: u32,
            columns: u32,
        }
        let (Shape { rows, warps, stages }, format) = (shape, targets[0].0.format);
        let row_blocks = x.count.div_ceil(rows);
        let blocks: usize = targets.iter().map(|(matrix, _)| matrix.bands().div_ceil(warps)).sum();
        // A small matrix has too few outputs to fill the card, so its columns are split too.
        let wanted_blocks = BLOCKS_PER_MULTIPROCESSOR * self.card.multiprocessors();
        let parts = (wanted_blocks / (row_blocks * blocks)).min(x.width / TILE_COLUMNS / 4).clamp(1, 16);

        let unused = Target { weights: 0, out: 0, outputs: 0, end_block: blocks as u32 };
        let mut product =
            Product { targets: [unused; 3], x: x.halves(), rows: x.count as u32, columns: x.width as u32 };
        let mut end_block = 0;
        for (target, (matrix, out)) in product.targets.iter_mut().zip(targets) {
            end_block += matrix.bands().div_ceil(warps) as u32;
            let out = out.as_sums(&self.card, x.count, matrix.outputs, parts)?.address();
            *target =
                Target { weights: matrix.band_address(0), out, outputs: matrix.outputs as u32, end_block };
        }
        let shared_bytes = (stages * (warps * format.tile_bytes() + rows * STAGED_ROW_BYTES)) as u32;
        let launch = Launch { shared_bytes, ..Launch::new([row_blocks, blocks, parts], 32 * warps) };
        // SAFETY: each matrix is as wide as `x`, and each output has just been sized.
        unsafe { self.card.launch(&format!("multiply_{format:?}_{rows}_{warps}_{stages}"), launch, product) }
    }

    fn with_cublas(&mut self, x: &Rows, matrix: &Matrix, out: &mut Rows) -> Result<()> {
        let &Matrix { outputs, columns, .. } = matrix;
        let out = out.as_sums(&self.card, x.count, outputs, 1)?.address();
        let gemm = |weights: &Buffer, bands: Range<usize>| {
            let some = bands.start * TILE_OUTPUTS..outputs.min(bands.end * TILE_OUTPUTS);
            let (weights, out) = (weights.address(), out + (some.start * size_of::<f32>()) as Address);
            let gemm = Gemm {
                weights,
                x: x.halves(),
                out,
                rows: x.count,
                outputs: some.len(),
                columns,
                out_stride: outputs,
            };
            // SAFETY: `weights` holds these bands, `x` is as wide as the matrix, and `out` has just been sized.
            unsafe { self.card.gemm(gemm) }
        };
        let (bands, whole_bytes) = (matrix.bands(), matrix.decoded_bytes(matrix.bands()));
        if matrix.decoded.get().is_none() && whole_bytes as u64 <= self.spare_bytes {
            self.spare_bytes -= whole_bytes as u64;
            let kept = Buffer::new(&self.card, whole_bytes)?;
            matrix.decode(&self.card, 0..bands, &kept)?;
            matrix.decoded.get_or_init(|| kept);
        }
        if let Some(kept) = matrix.decoded.get() {
            return gemm(kept, 0..bands);
        }

        // Whole tiles of cuBLAS.
        let chunk_bands = bands.div_ceil(whole_bytes.div_ceil(DECODED_BYTES)).next_multiple_of(8);
        let weights = self.decoded.reserve(&self.card, matrix.decoded_bytes(chunk_bands))?;
        (0..bands).step_by(chunk_bands).try_for_each(|first| {
            let chunk = first..bands.min(first + chunk_bands);
            matrix.decode(&self.card, chunk.clone(), weights)?;
            gemm(weights, chunk)
        })
    }

    /// # Safety
    /// `tokens` holds `count` indices of the table's outputs.
    pub unsafe fn embed(&self, table: &Matrix, tokens: Address, count: usize, out: &mut Rows) -> Result<()> {
        #[repr(C)]
        struct Embedding {
            weights: Address,
            tokens: Address,
            out: Address,
            columns: u32,
        }
        let out = out.as_sums(&self.card, count, table.columns, 1)?.address();
        let arguments =
            Embedding { weights: table.band_address(0), tokens, out, columns: table.columns as u32 };
        // SAFETY: the caller's promise, and `out` has just been sized.
        unsafe {
            self.card.launch(&format!("embed_{:?}", table.format), Launch::new([count, 1, 1], 256), arguments)
        }
    }
}
