//! Writes a model's logits at every position of a sequence, for comparison with other engines.
//!
//!     logits MODEL KERNELS TOKENS.json FIRST_POSITION OUT.f32

use std::io::Write;
use std::sync::Arc;

use throwback_models::{Batch, Device, Model, ModelFile, PAGE_TOKENS, PageId, Progress, Token};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [model, kernels, tokens, first, out] = arguments.as_slice() else {
        return Err("usage: logits MODEL KERNELS|auto TOKENS.json FIRST_POSITION OUT.f32".into());
    };
    let tokens: Vec<Token> = serde_json::from_str(&std::fs::read_to_string(tokens)?)?;
    let first: usize = first.parse()?;
    let kernels = (kernels != "auto").then(|| kernels.parse()).transpose()?;

    let file = ModelFile::open(model, false, &(Arc::new(|_: &str, _, _| {}) as Progress))?;
    let mut model = Model::load(file, Device::Auto, kernels, std::thread::available_parallelism()?.get())?;
    model.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    let pages: Vec<_> = (0..tokens.len().div_ceil(PAGE_TOKENS) as u32).map(PageId).collect();
    let mut cache = model.new_cache(pages.len())?;
    let mut out = std::io::BufWriter::new(std::fs::File::create(out)?);
    let mut cached_len = 0;
    for chunk in tokens.chunks(100) {
        let mut batch = Batch::default();
        batch.push(
            chunk,
            cached_len,
            &pages,
            (cached_len + chunk.len()).saturating_sub(first).min(chunk.len()),
        );
        model
            .forward(&batch, &mut cache)?
            .iter()
            .try_for_each(|logit| out.write_all(&logit.to_le_bytes()))?;
        cached_len += chunk.len();
    }
    Ok(out.flush()?)
}
