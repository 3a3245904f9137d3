//! From `--model` to a source of samples.

use std::num::NonZeroU16;
use std::sync::Arc;

use throwback_engine::{Backend, DefaultModel, Device, Engine, Kernels, Options, Progress};

use crate::progress::Display;

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineFlags {
    /// auto, cpu, cuda, cuda:N, or cuda:0,1 to split the layers
    #[arg(long, default_value = "auto")]
    device: Device,
    /// Threads for the model [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// portable, avx2, avx512, avx512-vnni, cuda-plain or cuda [default: the fastest that the CPU has, or cuda-plain]
    #[arg(long, value_name = "NAME")]
    kernels: Option<Kernels>,
    /// A limit for the weights and the KV cache together, on the host or on each card, such as 12GiB [default: a
    /// cache of 16,384 tokens on a CPU, and up to 262,144 on cards]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory: Option<u64>,
    /// Compute samples apart even while they agree; on a CPU the samples stay the same
    #[arg(long)]
    no_merge: bool,
    /// Draft no tokens; on a CPU the samples stay the same
    #[arg(long)]
    no_draft: bool,
}

impl EngineFlags {
    pub fn options(&self, offline: bool) -> Options {
        let mut options = Options::default();
        options.device = self.device;
        options.threads = self.threads.map(|threads| threads.get().into());
        options.kernels = self.kernels;
        options.memory = self.memory;
        options.merge = !self.no_merge;
        options.draft = !self.no_draft;
        options.offline = offline;
        options.progress = progress();
        options
    }
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "give a size such as 800MiB or 12GiB")
}

pub fn load(model: Option<&str>, flags: &EngineFlags, offline: bool) -> anyhow::Result<Box<dyn Backend>> {
    let options = flags.options(offline);
    let engine = Engine::load(or_default(model, &options)?, &options)?;
    warn(engine.warnings());
    let model = engine.model();
    eprintln!("Loaded {} on {}", model.name, model.device);
    Ok(Box::new(engine))
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
}

pub fn or_default<'a>(model: Option<&'a str>, options: &Options) -> anyhow::Result<&'a str> {
    if let Some(name) = model {
        return Ok(name);
    }
    let DefaultModel { name, download_gigabytes, weight_gigabytes, .. } = DefaultModel::choose(options)?;
    eprintln!(
        "No --model is given, so using {name}, which suits this machine: {download_gigabytes:.1} GB to \
         download once, {weight_gigabytes:.1} GB in memory"
    );
    Ok(name)
}

/// Shows downloading and quantizing.
pub fn progress() -> Progress {
    let display = Display::new();
    Arc::new(move |what, done, total| {
        let (done, total) = ((done >> 20) as usize, (total >> 20) as usize);
        if total > 0 {
            display.count(done, total, format!("MiB, {what}"));
        }
    })
}
