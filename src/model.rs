//! From `--model` to a source of samples.

use std::num::NonZeroU16;
use std::sync::Arc;

use anyhow::{Context, ensure};
use throwback_engine::{
    Backend, DefaultModel, Device, Engine, Kernels, Options, Progress, Remote, RemoteOptions,
};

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
    /// The server of `--model openai:NAME`, such as http://localhost:8080/v1; a key is taken from OPENAI_API_KEY
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The most requests that the server has at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=1024))]
    concurrency: u16,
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

const REMOTE: &str = "openai:";

pub fn is_remote(model: Option<&str>) -> bool {
    model.is_some_and(|name| name.starts_with(REMOTE))
}

pub fn load(model: Option<&str>, flags: &EngineFlags, offline: bool) -> anyhow::Result<Box<dyn Backend>> {
    if let Some(name) = model.and_then(|name| name.strip_prefix(REMOTE)) {
        ensure!(!offline, "{REMOTE}{name} needs a connection; leave out --offline, and unset HF_HUB_OFFLINE");
        let url = flags
            .base_url
            .as_ref()
            .with_context(|| format!("{REMOTE}{name} needs its server; give --base-url"))?;
        let mut options = RemoteOptions::default();
        options.key = std::env::var("OPENAI_API_KEY")
            .ok()
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty());
        options.concurrency = flags.concurrency.into();
        return Ok(Box::new(Remote::new(name, url, &options)?));
    }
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
