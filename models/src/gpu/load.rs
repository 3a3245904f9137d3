//! Loads a model on cards: chooses kernels that pass their check, plans the memory, and only then reads weights.

use std::sync::Arc;

use candle_core::quantized::GgmlDType;

use super::attention::ITEM_QUERIES;
use super::card::Card;
use super::check::Check;
use super::matmul::DECODED_BYTES;
use super::placement::{Needs, Placement};
use super::weights::{Format, TILE_COLUMNS, TILE_OUTPUTS};
use super::{Gpu, driver};
use crate::config::Config;
use crate::files::Gguf;
use crate::model::Loaded;
use crate::portable::Portable;
use crate::{Error, Kernels, Result, decoder};

/// Fastest first.
const FORMS: [Kernels; 3] = [Kernels::Cuda, Kernels::CudaPlain, Kernels::Portable];
/// The tensor-core form must be asked for, as it has not passed on a card.
const DEFAULT_FORM: usize = 1;
/// For cuBLAS, the vectors, attention's partial results, and the rounding up of allocations.
const ALLOWANCE_BYTES: u64 = 512 << 20;

pub struct Cards(Vec<Opened>);

struct Opened {
    ordinal: usize,
    card: Arc<dyn Card>,
    free_at_first: u64,
}

impl Cards {
    /// Nothing for no ordinals. One that is given twice takes two runs of layers.
    pub fn open(ordinals: &[usize]) -> Result<Option<Self>> {
        let cards = ordinals.iter().map(|&ordinal| Ok((ordinal, driver::open(ordinal)?)));
        (!ordinals.is_empty()).then(|| Self::of(cards.collect::<Result<_>>()?)).transpose()
    }

    pub(super) fn of(cards: Vec<(usize, Arc<dyn Card>)>) -> Result<Self> {
        let cards = cards
            .into_iter()
            .map(|(ordinal, card)| Ok(Opened { ordinal, free_at_first: card.free_bytes()?, card }));
        cards.collect::<Result<_>>().map(Self)
    }

    pub fn name(&self) -> String {
        format!(
            "cuda:{}",
            self.0.iter().map(|opened| opened.ordinal.to_string()).collect::<Vec<_>>().join(",")
        )
    }

    pub fn taken_bytes(&self) -> Result<u64> {
        let taken = |opened: &Opened| {
            Ok(opened.free_at_first.saturating_sub(opened.card.free_bytes()?) / self.uses(opened))
        };
        self.0.iter().map(taken).sum()
    }

    fn uses(&self, opened: &Opened) -> u64 {
        self.0.iter().filter(|other| other.ordinal == opened.ordinal).count() as u64
    }

    pub fn load(
        &self,
        gguf: &mut Gguf,
        config: &Config,
        wanted: Option<Kernels>,
        limit: Option<u64>,
    ) -> Result<Loaded> {
        let mut warnings = Vec::new();
        let kernels = self.choose(gguf, config, wanted, &mut warnings)?;
        let room = |opened: &Opened| opened.free_at_first.min(limit.unwrap_or(u64::MAX)) / self.uses(opened);
        let Placement { layer_counts, spare_bytes, capacity } = needs(gguf, config, kernels)
            .place(&self.0.iter().map(room).collect::<Vec<_>>(), limit.is_some())
            .map_err(|problem| Error::Device(format!("on {}, {problem}", self.name())))?;

        let stages = self.0.iter().map(|opened| &opened.card).zip(layer_counts);
        let decoder = if kernels == Kernels::Portable {
            let stages = stages
                .map(|(card, layers)| Ok((Portable::new(card.portable_device()?, config.clone()), layers)));
            decoder::load(stages.collect::<Result<_>>()?, gguf, config)
        } else {
            let stages = stages.zip(spare_bytes).map(|((card, layers), spare)| {
                (Gpu::new(card, config, kernels == Kernels::Cuda).with_spare(spare), layers)
            });
            decoder::load(stages.collect(), gguf, config)
        };
        Ok(Loaded { decoder: decoder?, kernels, warnings, capacity: Some(capacity) })
    }

    /// The first form from `wanted` on that every card computes rightly.
    fn choose(
        &self,
        gguf: &Gguf,
        config: &Config,
        wanted: Option<Kernels>,
        warnings: &mut Vec<String>,
    ) -> Result<Kernels> {
        if wanted == Some(Kernels::Portable) {
            return Ok(Kernels::Portable);
        }
        let mut dtypes: Vec<_> = gguf.matrices().map(|(_, dtype, ..)| dtype).collect();
        dtypes.sort_by_key(|&dtype| dtype as u32);
        dtypes.dedup();
        if let Some(obstacle) = obstacle(config, &dtypes) {
            warnings
                .push(format!("our CUDA kernels do not take {obstacle}, so the slower portable ones run"));
            return Ok(Kernels::Portable);
        }
        let check = Check::new(config, &dtypes)?;
        let first = FORMS.iter().position(|&form| Some(form) == wanted).unwrap_or(DEFAULT_FORM);
        for &[form, next] in FORMS[first..].array_windows() {
            let fault = self.0.iter().find_map(|Opened { ordinal, card, .. }| {
                Some((ordinal, check.fault_of(Gpu::new(card, config, form == Kernels::Cuda))?))
            });
            let Some((ordinal, fault)) = fault else { return Ok(form) };
            let (form, next) = (form.name(), next.name());
            warnings.push(format!("the {form} kernels failed their check on cuda:{ordinal} ({fault}); falling back to the slower {next} ones"));
        }
        Ok(Kernels::Portable)
    }
}

fn obstacle(config: &Config, dtypes: &[GgmlDType]) -> Option<String> {
    if let Some(dtype) = dtypes.iter().find(|&&dtype| Format::of(dtype).is_none()) {
        return Some(format!("{dtype:?} weights"));
    }
    let suits = [64, 128].contains(&config.head_dim)
        && config.heads / config.kv_heads <= ITEM_QUERIES
        && config.hidden.is_multiple_of(TILE_COLUMNS)
        && config.feed_forward.is_multiple_of(TILE_COLUMNS)
        && config.vocabulary.is_multiple_of(4);
    (!suits).then(|| "a model of this shape".into())
}

fn needs(gguf: &Gguf, config: &Config, kernels: Kernels) -> Needs {
    let is_portable = kernels == Kernels::Portable;
    let bytes = |prefix: &str| -> u64 {
        let matrices = gguf.matrices().filter(|(name, ..)| name.starts_with(prefix));
        let sizes = matrices.map(|(name, dtype, rows, columns)| match Format::of(dtype) {
            Some(format) if !is_portable => (rows.div_ceil(TILE_OUTPUTS) * format.band_bytes(columns)) as u64,
            // candle widens what is not quantized.
            Some(Format::F16) => (rows * columns * size_of::<f32>()) as u64,
            _ => gguf.bytes_of(name),
        });
        sizes.sum()
    };
    // Scratch buffers overshoot by an eighth.
    let padded = |bytes: usize| (bytes + bytes / 8) as u64;
    Needs {
        embedding: bytes("token_embd."),
        layers: (0..config.layers).map(|layer| bytes(&format!("blk.{layer}."))).collect(),
        output: Some(bytes("output.")).filter(|&bytes| bytes > 0),
        layer_page: config.layer_page_bytes() as u64,
        row: padded(config.row_bytes()),
        scratch: ALLOWANCE_BYTES + padded(DECODED_BYTES),
        // Portable attention holds a step's scores whole.
        most_step_rows: if is_portable { 256 } else { 2048 },
    }
}
