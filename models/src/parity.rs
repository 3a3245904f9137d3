//! Compares a device's logits with exact ones, on tiny random models of each family.

use std::sync::Arc;

use crate::decoder;
use crate::files::random;
use crate::portable::Portable;
use crate::{Batch, Device, Error, Kernels, Model, ModelFile, PAGE_TOKENS, PageId, Progress, Result, Token};

/// One for each route that a product can take.
pub(crate) const ROW_COUNTS: [usize; 8] = [170, 1, 7, 13, 30, 60, 100, 600];
/// Our CUDA kernels round activations to 11 bits, and all others to 8.
pub(crate) const CUDA_TOLERANCE: f32 = 0.01;
const TOLERANCE: f32 = 0.15;

pub struct Parity {
    pub model: String,
    pub device: String,
    /// Relative, of the worst row of logits.
    pub error: f32,
    pub tolerance: f32,
    pub warnings: Vec<String>,
}

impl Parity {
    pub fn run(
        device: Device,
        kernels: Option<Kernels>,
        threads: usize,
    ) -> impl Iterator<Item = Result<Self>> {
        let names = random::tiny_shapes()
            .flat_map(|shape| random::TYPES.map(|kind| format!("{}{shape}:{kind}", random::PREFIX)));
        names.zip(0..).map(move |(name, seed)| {
            let open = || ModelFile::open(&name, true, &(Arc::new(|_: &str, _, _| {}) as Progress));
            let mut model = Model::load(open()?, device, kernels, threads)?;
            let tree = RaggedTree::grow(seed, &ROW_COUNTS, model.logits_per_row());
            let mut cache = model.new_cache(tree.pages)?;
            let error = tree.error_of(open()?, |batch| Ok(model.forward(batch, &mut cache)?.to_vec()))?;
            let (device, warnings) = (model.device().to_owned(), model.warnings().to_vec());
            let tolerance = if matches!(model.kernels(), Kernels::Cuda | Kernels::CudaPlain) {
                CUDA_TOLERANCE
            } else {
                TOLERANCE
            };
            Ok(Self { model: name, device, error, tolerance, warnings })
        })
    }

    /// A warning means that other kernels ran than those under test.
    pub fn has_passed(&self) -> bool {
        self.error <= self.tolerance && self.warnings.is_empty()
    }
}

/// Steps in which sequences start, fork inside pages, and grow by runs of any length, over scattered pages.
pub(crate) struct RaggedTree {
    pub steps: Vec<Batch>,
    pub pages: usize,
}

impl RaggedTree {
    /// Each step has exactly its count of rows, and asks for some logits.
    pub fn grow(seed: u64, row_counts: &[usize], vocabulary: usize) -> Self {
        let rng = &mut fastrand::Rng::with_seed(seed);
        // A run takes at most two pages more than its rows fill.
        let runs = |rows: usize| rows.min(12);
        let pages = row_counts.iter().map(|&rows| rows / PAGE_TOKENS + 2 * runs(rows)).sum();
        let mut free: Vec<_> = (0..pages as u32).map(PageId).collect();
        rng.shuffle(&mut free);
        let mut new_page = || free.pop().expect("the pages were counted");

        // The length and the pages of each, with siblings together.
        let mut sequences: Vec<(usize, Vec<PageId>)> = vec![(0, Vec::new())];
        let mut steps = Vec::new();
        for &rows in row_counts {
            let mut batch = Batch::default();
            let count = if steps.is_empty() { rows.min(2) } else { runs(rows) };
            while sequences.len() < count {
                let parent = rng.usize(..sequences.len());
                let (len, mut pages) =
                    if rng.u8(..6) == 0 { Default::default() } else { sequences[parent].clone() };
                if let Some(partial) = pages.get_mut(len / PAGE_TOKENS) {
                    let own = new_page();
                    batch.copy_page(std::mem::replace(partial, own), own);
                }
                sequences.insert(parent + 1, (len, pages));
            }
            let first = rng.usize(..=sequences.len() - count);
            for (index, (len, pages)) in sequences[first..first + count].iter_mut().enumerate() {
                let longest = rows - batch.rows() - (count - 1 - index);
                let run = if index + 1 == count {
                    longest
                } else if *len > 0 && rng.bool() {
                    1
                } else {
                    rng.usize(longest.div_ceil(3)..=longest)
                };
                let tokens: Vec<_> = (0..run).map(|_| rng.u32(..vocabulary as Token)).collect();
                pages.resize_with((*len + run).div_ceil(PAGE_TOKENS), &mut new_page);
                batch.push(
                    &tokens,
                    *len,
                    pages,
                    if index > 0 && rng.u8(..4) == 0 { 0 } else { rng.usize(1..=run) },
                );
                *len += run;
            }
            steps.push(batch);
        }
        Self { steps, pages }
    }

    /// Of the logits that `forward` gives for each step, against the exact ones of the same model.
    pub fn error_of(
        &self,
        file: ModelFile,
        mut forward: impl FnMut(&Batch) -> Result<Vec<f32>>,
    ) -> Result<f32> {
        let ModelFile { mut gguf, config, .. } = file;
        let mut exact = decoder::load(vec![(Portable::exact(&config), config.layers)], &mut gguf, &config)?;
        let mut cache = exact.cache(self.pages)?;
        self.steps.iter().try_fold(0.0, |worst: f32, batch| {
            exact.forward(batch, cache.as_mut())?;
            Ok::<_, Error>(worst.max(worst_row_error(&forward(batch)?, exact.logits()?, config.vocabulary)))
        })
    }
}

/// Relative to the row's size. It is infinite for a NaN or a wrong length.
pub(crate) fn worst_row_error(found: &[f32], expected: &[f32], width: usize) -> f32 {
    let errors =
        found.chunks(width).zip(expected.chunks(width)).filter(|(found, expected)| found != expected);
    let errors = errors.map(|(found, expected)| {
        let error: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
        (error / expected.iter().map(|value| value * value).sum::<f32>()).sqrt().min(f32::INFINITY)
    });
    errors.fold(if found.len() == expected.len() { 0.0 } else { f32::INFINITY }, f32::max)
}
