//! A loaded model: the decoder, joined to the operations of the chosen device.

use crate::bench::{Ceilings, Work};
use crate::config::Config;
use crate::decoder::{self, AnyCache, AnyDecoder};
use crate::files::Gguf;
use crate::gpu::{Capacity, Cards};
use crate::portable::Portable;
use crate::shortlist::{Candidate, Shortlist};
use crate::{Batch, Device, Error, Kernels, ModelFile, Result};

pub struct Model {
    loaded: Loaded,
    cards: Option<Cards>,
    threads: rayon::ThreadPool,
    config: Config,
    work: Work,
    device: String,
    hash: String,
    candidates: Vec<Candidate>,
}

pub(crate) struct Loaded {
    pub decoder: Box<dyn AnyDecoder>,
    pub kernels: Kernels,
    pub warnings: Vec<String>,
    pub capacity: Option<Capacity>,
}

/// Keys and values in pages of [`PAGE_TOKENS`](crate::PAGE_TOKENS) positions. Who holds which page is the caller's
/// business.
pub struct KvCache {
    storage: Box<AnyCache>,
    pages: usize,
    /// The layers of the model that made it, and the bytes of a page in each.
    shape: (usize, usize),
}

impl Model {
    /// Without `kernels`, takes the default ones that suit the device and the model.
    pub fn load(file: ModelFile, device: Device, kernels: Option<Kernels>, threads: usize) -> Result<Self> {
        Self::load_within(file, device, kernels, threads, None)
    }

    /// Plans to take at most `card_bytes` of each card.
    #[doc(hidden)]
    pub fn load_within(
        file: ModelFile,
        device: Device,
        kernels: Option<Kernels>,
        threads: usize,
        card_bytes: Option<u64>,
    ) -> Result<Self> {
        let cards = Cards::open(&device.cards())?;
        let work = Work::of(&file);
        let ModelFile { mut gguf, config, .. } = file;
        let threads = (rayon::ThreadPoolBuilder::new().num_threads(threads).build()).map_err(|error| {
            Error::Device(format!("cannot start {threads} threads ({error}); lower `--threads`"))
        })?;
        let loaded = threads.install(|| match &cards {
            Some(cards) => cards.load(&mut gguf, &config, kernels, card_bytes),
            None => load_on_cpu(&mut gguf, &config, kernels),
        })?;
        let device =
            format!("{} ({})", cards.as_ref().map_or("cpu".into(), Cards::name), loaded.kernels.name());
        Ok(Self { loaded, cards, threads, config, work, device, hash: gguf.hash(), candidates: Vec::new() })
    }

    /// With our CPU kernels, a page takes no memory until it is first written.
    pub fn new_cache(&self, pages: usize) -> Result<KvCache> {
        Ok(KvCache { storage: self.loaded.decoder.cache(pages)?, pages, shape: self.cache_shape() })
    }

    fn cache_shape(&self) -> (usize, usize) {
        (self.config.layers, self.config.layer_page_bytes())
    }

    /// Gives the logits that the batch asks for, in its order, [`Self::logits_per_row`] for each.
    pub fn forward(&mut self, batch: &Batch, cache: &mut KvCache) -> Result<&[f32]> {
        self.run(batch, cache)?;
        if batch.logit_rows.is_empty() { Ok(&[]) } else { self.loaded.decoder.logits() }
    }

    /// As [`Self::forward`], but gives only the shortlist of each row.
    #[doc(hidden)]
    pub fn forward_likeliest(
        &mut self,
        batch: &Batch,
        cache: &mut KvCache,
        shortlist: &Shortlist,
    ) -> Result<&[Candidate]> {
        assert!(shortlist.len <= Shortlist::LONGEST && shortlist.tokens <= self.config.vocabulary);
        self.run(batch, cache)?;
        self.candidates.clear();
        if !batch.logit_rows.is_empty() {
            self.loaded.decoder.likeliest(shortlist, &mut self.candidates)?;
        }
        Ok(&self.candidates)
    }

    /// The kernels rely on these checks.
    fn run(&mut self, batch: &Batch, cache: &mut KvCache) -> Result<()> {
        if batch.rows() == 0
            || batch.tokens.iter().any(|&token| token as usize >= self.config.vocabulary)
            || batch.highest_page().is_some_and(|page| page.index() >= cache.pages)
        {
            return Err(Error::Compute("a batch needs rows, known tokens and pages within the cache".into()));
        }
        if cache.shape != self.cache_shape() {
            return Err(Error::Compute("the cache is another model's".into()));
        }
        let mut forward = || self.loaded.decoder.forward(batch, cache.storage.as_mut());
        // A card's work is queued from one thread, as candle has a stream for each.
        if self.cards.is_some() { forward() } else { self.threads.install(forward) }
    }

    pub fn logits_per_row(&self) -> usize {
        self.config.vocabulary
    }

    /// Such as `cpu (avx2)`.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// Of the weights, the tokenizer and the chat template.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Why the model runs on slower kernels than were asked for, if it does.
    pub fn warnings(&self) -> &[String] {
        &self.loaded.warnings
    }

    /// What the cards have room for beside the weights; nothing on the CPU.
    #[doc(hidden)]
    pub fn capacity(&self) -> Option<Capacity> {
        self.loaded.capacity
    }

    /// How much the cards' free memory has fallen since before the model was loaded.
    #[doc(hidden)]
    pub fn device_bytes(&self) -> Result<u64> {
        self.cards.as_ref().map_or(Ok(0), Cards::taken_bytes)
    }

    pub(crate) fn kernels(&self) -> Kernels {
        self.loaded.kernels
    }

    pub(crate) fn work(&self) -> Work {
        self.work
    }

    pub(crate) fn ceilings(&mut self) -> Result<Option<Ceilings>> {
        let decoder = &mut self.loaded.decoder;
        self.threads.install(move || decoder.ceilings())
    }
}

fn load_on_cpu(gguf: &mut Gguf, config: &Config, kernels: Option<Kernels>) -> Result<Loaded> {
    if let Some(missing) = kernels.filter(|kernels| !kernels.is_available()) {
        let available: Vec<_> = Kernels::available().into_iter().map(Kernels::name).collect();
        let (missing, available) = (missing.name(), available.join(", "));
        return Err(Error::Device(format!("this CPU cannot run {missing} kernels; use one of {available}")));
    }
    let loaded = |decoder, kernels| Loaded { decoder, kernels, warnings: Vec::new(), capacity: None };
    #[cfg(target_arch = "x86_64")]
    if let Some(kernels) = kernels.or(Kernels::available().pop())
        && let Some(ops) = crate::cpu::Cpu::new(kernels, config, gguf.tensor_bytes())?
    {
        return Ok(loaded(decoder::load(vec![(ops, config.layers)], gguf, config)?, kernels));
    }
    let ops = Portable::new(candle_core::Device::Cpu, config.clone());
    Ok(loaded(decoder::load(vec![(ops, config.layers)], gguf, config)?, Kernels::Portable))
}

impl ModelFile {
    /// The most positions that the model was made for.
    pub fn context_len(&self) -> usize {
        self.config.context
    }

    /// The rows of the embedding.
    #[doc(hidden)]
    pub fn vocabulary_len(&self) -> usize {
        self.config.vocabulary
    }

    pub fn weight_bytes(&self) -> u64 {
        self.gguf.tensor_bytes()
    }

    pub fn page_bytes(&self) -> u64 {
        (self.config.layers * self.config.layer_page_bytes()) as u64
    }

    /// The activations and logits that one row of a batch can need.
    pub fn row_bytes(&self) -> u64 {
        self.config.row_bytes() as u64
    }
}
