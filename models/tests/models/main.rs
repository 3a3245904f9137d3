mod bad_files;
mod forward;
mod smollm2;
mod text;
mod tiny;

use std::sync::Arc;

use throwback_models::{Batch, Device, Kernels, KvCache, Model, ModelFile, PageId, Progress, Result, Token};

fn open(name: impl AsRef<std::ffi::OsStr>) -> Result<ModelFile> {
    ModelFile::open(name.as_ref().to_str().unwrap(), false, &(Arc::new(|_: &str, _, _| {}) as Progress))
}

fn load(file: ModelFile, kernels: Kernels, threads: usize) -> (Model, KvCache) {
    let model = Model::load(file, Device::Cpu, Some(kernels), threads).unwrap();
    assert_eq!(model.device(), format!("cpu ({})", kernels.name()));
    let cache = model.new_cache(32).unwrap();
    (model, cache)
}

/// The logits after the last token, from one sequence fed in chunks.
fn last_logits((model, cache): &mut (Model, KvCache), tokens: &[Token], chunk_len: usize) -> Vec<f32> {
    let pages: Vec<_> = (0..32).rev().map(PageId).collect();
    let mut logits = Vec::new();
    for (index, chunk) in tokens.chunks(chunk_len).enumerate() {
        let mut batch = Batch::default();
        batch.push(chunk, index * chunk_len, &pages, 1);
        logits = model.forward(&batch, cache).unwrap().to_vec();
    }
    logits
}
