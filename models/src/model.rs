//! A loaded model: the decoder, joined to the operations of the chosen device.

use std::any::Any;

use candle_core::DeviceLocation;

use crate::bench::{Ceilings, Work};
use crate::config::Config;
use crate::decoder::{Decoder, Ops};
use crate::portable::Portable;
use crate::{Batch, Device, Error, Kernels, ModelFile, PAGE_TOKENS, Result};

pub struct Model {
    decoder: Box<dyn AnyDecoder>,
    threads: rayon::ThreadPool,
    config: Config,
    work: Work,
    kernels: Kernels,
    device: String,
    hash: String,
}

/// Keys and values in pages of [`PAGE_TOKENS`] positions. Who holds which page is the caller's business.
pub struct KvCache {
    storage: Box<dyn Any + Send>,
    pages: usize,
}

trait AnyDecoder: Send {
    fn cache(&self, pages: usize) -> Result<Box<dyn Any + Send>>;
    fn forward(&mut self, batch: &Batch, cache: &mut (dyn Any + Send)) -> Result<&[f32]>;
}

impl<O: Ops> AnyDecoder for Decoder<O> {
    fn cache(&self, pages: usize) -> Result<Box<dyn Any + Send>> {
        Ok(Box::new(self.ops.cache(pages)?))
    }

    fn forward(&mut self, batch: &Batch, cache: &mut (dyn Any + Send)) -> Result<&[f32]> {
        let cache =
            cache.downcast_mut().ok_or_else(|| Error::Compute("the cache is another model's".into()))?;
        Decoder::forward(self, batch, cache)
    }
}

impl Model {
    /// Without `kernels`, takes the fastest that suit the device and the model.
    pub fn load(file: ModelFile, device: Device, kernels: Option<Kernels>, threads: usize) -> Result<Self> {
        if let Some(missing) = kernels.filter(|kernels| !kernels.is_available()) {
            let available: Vec<_> = Kernels::available().into_iter().map(Kernels::name).collect();
            let (missing, available) = (missing.name(), available.join(", "));
            return Err(Error::Device(format!(
                "this CPU cannot run {missing} kernels; use one of {available}"
            )));
        }
        let work = Work::of(&file);
        let ModelFile { mut gguf, config, .. } = file;
        let device = device.open()?;
        let threads = (rayon::ThreadPoolBuilder::new().num_threads(threads).build()).map_err(|error| {
            Error::Device(format!("cannot start {threads} threads ({error}); lower `--threads`"))
        })?;

        let place = match device.location() {
            DeviceLocation::Cuda { gpu_id } => format!("cuda:{gpu_id}"),
            _ => "cpu".to_owned(),
        };
        let (decoder, kernels) = threads.install(|| -> Result<(Box<dyn AnyDecoder>, Kernels)> {
            #[cfg(target_arch = "x86_64")]
            if device.is_cpu()
                && let Some(kernels) = kernels.or(Kernels::available().pop())
                && let Some(ops) = crate::cpu::Cpu::new(kernels, &config, gguf.tensor_bytes())?
            {
                return Ok((Box::new(Decoder::load(ops, &mut gguf, &config)?), kernels));
            }
            let ops = Portable::new(device, config.clone());
            Ok((Box::new(Decoder::load(ops, &mut gguf, &config)?), Kernels::Portable))
        })?;
        let device = format!("{place} ({})", kernels.name());
        Ok(Self { decoder, threads, config, work, kernels, device, hash: gguf.hash() })
    }

    /// With our CPU kernels, a page takes no memory until it is first written.
    pub fn new_cache(&self, pages: usize) -> Result<KvCache> {
        Ok(KvCache { storage: self.decoder.cache(pages)?, pages })
    }

    /// Gives the logits that the batch asks for, in its order, [`Self::logits_per_row`] for each.
    pub fn forward(&mut self, batch: &Batch, cache: &mut KvCache) -> Result<&[f32]> {
        if batch.rows() == 0
            || batch.tokens.iter().any(|&token| token as usize >= self.config.vocabulary)
            || batch.highest_page().is_some_and(|page| page.index() >= cache.pages)
        {
            return Err(Error::Compute("a batch needs rows, known tokens and pages within the cache".into()));
        }
        let decoder = &mut self.decoder;
        self.threads.install(move || decoder.forward(batch, cache.storage.as_mut()))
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

    pub(crate) fn work(&self) -> Work {
        self.work
    }

    pub(crate) fn ceilings(&self) -> Option<Ceilings> {
        match self.kernels {
            #[cfg(target_arch = "x86_64")]
            kernels if kernels != Kernels::Portable => {
                use crate::cpu::{Isa, ceilings};
                let isa = Isa::new(kernels)?;
                Some(self.threads.install(|| Ceilings {
                    bytes_per_second: ceilings::bytes_per_second(isa),
                    products_per_second: ceilings::products_per_second(isa),
                }))
            }
            _ => None,
        }
    }
}

impl ModelFile {
    /// The most positions that the model was made for.
    pub fn context_len(&self) -> usize {
        self.config.context
    }

    pub fn weight_bytes(&self) -> u64 {
        self.gguf.tensor_bytes()
    }

    pub fn page_bytes(&self) -> u64 {
        (self.config.layers * 2 * self.config.kv_width() * PAGE_TOKENS * size_of::<half::f16>()) as u64
    }

    /// The activations and logits that one row of a batch can need.
    pub fn row_bytes(&self) -> u64 {
        let Config { hidden, feed_forward, vocabulary, .. } = self.config;
        ((8 * hidden + 3 * feed_forward + vocabulary) * size_of::<f32>()) as u64
    }
}
