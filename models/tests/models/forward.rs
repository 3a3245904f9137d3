use candle_core::quantized::GgmlDType;
use throwback_models::{Batch, Kernels, KvCache, Model, PageId, Token};

use crate::tiny::{Tiny, VOCABULARY};
use crate::{last_logits, load, open};

fn random_tokens(seed: u64, len: usize) -> Vec<Token> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.u32(..VOCABULARY as Token)).collect()
}

/// Three sequences: two share a prefix that ends inside a page, and one has nothing to do with them.
fn sequences() -> [Vec<Token>; 3] {
    let prefix = random_tokens(1, 37);
    [
        [&prefix[..], &random_tokens(2, 14)].concat(),
        [&prefix[..], &random_tokens(3, 1)].concat(),
        random_tokens(4, 85),
    ]
}

fn as_one_tree((model, cache): &mut (Model, KvCache)) -> Vec<f32> {
    let [first, second, third] = sequences();
    let pages = |ids: &[u32]| ids.iter().copied().map(PageId).collect::<Vec<_>>();
    let third_pages = pages(&[20, 1, 3, 30, 31, 4]);
    let mut batch = Batch::default();
    batch.push(&third[..3], 0, &third_pages, 0);
    batch.push(&first[..37], 0, &pages(&[5, 2, 9]), 0);
    assert!(model.forward(&batch, cache).unwrap().is_empty());

    batch.clear();
    batch.copy_page(PageId(9), PageId(7));
    batch.push(&first[37..], 37, &pages(&[5, 2, 9, 0]), 1);
    batch.push(&second[37..], 37, &pages(&[5, 2, 7]), 1);
    batch.push(&third[3..], 3, &third_pages, 1);
    model.forward(&batch, cache).unwrap().to_vec()
}

fn one_by_one(loaded: &mut (Model, KvCache), chunk_len: usize) -> Vec<f32> {
    sequences().iter().flat_map(|tokens| last_logits(loaded, tokens, chunk_len)).collect()
}

fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let error: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (error / expected.iter().map(|value| value * value).sum::<f32>()).sqrt()
}

const FAMILIES: [(&str, [usize; 3]); 4] =
    [("llama", [4, 4, 64]), ("llama", [6, 2, 64]), ("qwen2", [7, 1, 128]), ("phi3", [4, 1, 128])];

/// With F32 weights nothing but the KV cache is rounded, so the forms can be held close.
#[test]
fn every_form_gives_the_portable_logits_over_a_ragged_tree() {
    for (family, heads) in FAMILIES {
        let tiny = Tiny::new(family, GgmlDType::F32, heads);
        let expected = one_by_one(&mut load(tiny.open().unwrap(), Kernels::Portable, 2), 100);
        for kernels in Kernels::available() {
            let error = relative_error(&as_one_tree(&mut load(tiny.open().unwrap(), kernels, 2)), &expected);
            assert!(error < 1e-3, "{family} {heads:?} with {kernels:?}: {error}");
        }
    }
}

#[test]
fn quantized_weights_give_the_portable_logits_up_to_rounding() {
    for dtype in [GgmlDType::Q8_0, GgmlDType::Q4K, GgmlDType::Q6K, GgmlDType::Q5_0] {
        let tiny = Tiny::new("qwen2", dtype, [4, 2, 64]);
        let logits = |kernels| as_one_tree(&mut load(tiny.open().unwrap(), kernels, 2));
        let error = relative_error(&logits(Kernels::available().pop().unwrap()), &logits(Kernels::Portable));
        assert!(error < 0.05, "{dtype:?}: {error}");
    }
}

#[test]
fn our_kernels_give_the_same_bits_in_any_batch_on_any_threads() {
    for (family, heads) in FAMILIES {
        let tiny = Tiny::new(family, GgmlDType::Q8_0, heads);
        let mut expected = None;
        for kernels in Kernels::available().into_iter().filter(|&kernels| kernels != Kernels::Portable) {
            for (threads, chunk_len) in [(1, 1), (3, 7)] {
                let mut loaded = load(tiny.open().unwrap(), kernels, threads);
                for logits in [as_one_tree(&mut loaded), one_by_one(&mut loaded, chunk_len)] {
                    assert!(
                        logits == *expected.get_or_insert_with(|| logits.clone()),
                        "{family} with {kernels:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_split_file_is_the_same_model() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = Tiny::llama();
    let second = Tiny { metadata: Default::default(), tensors: first.tensors.split_off(5) };
    first.write(&folder.path().join("tiny-00001-of-00002.gguf"));
    let missing = open(folder.path()).err().unwrap().to_string();
    assert!(missing.contains("tiny-00002-of-00002.gguf"), "{missing}");

    second.write(&folder.path().join("tiny-00002-of-00002.gguf"));
    let logits = |file| as_one_tree(&mut load(file, Kernels::Portable, 1));
    assert_eq!(logits(open(folder.path()).unwrap()), logits(Tiny::llama().open().unwrap()));
}

#[test]
fn attention_scores_may_pass_the_range_of_f16() {
    let mut tiny = Tiny::new("qwen2", GgmlDType::F32, [4, 2, 64]);
    tiny.scale("blk.0.attn_q.bias", 500.0);
    tiny.scale("blk.0.attn_k.bias", 500.0);
    for kernels in Kernels::available() {
        let logits = as_one_tree(&mut load(tiny.open().unwrap(), kernels, 2));
        assert!(logits.iter().all(|logit| logit.is_finite()), "{kernels:?}");
    }
}

/// The sampler then stops with an error, where rounding could have made a plausible answer of it.
#[test]
fn a_nan_in_a_layer_reaches_the_logits_through_our_kernels() {
    for dtype in [GgmlDType::Q8_0, GgmlDType::Q4K] {
        let mut tiny = Tiny::new("llama", dtype, [4, 2, 64]);
        tiny.scale("blk.0.attn_norm.weight", f64::NAN);
        for kernels in Kernels::available().into_iter().filter(|&kernels| kernels != Kernels::Portable) {
            let logits = as_one_tree(&mut load(tiny.open().unwrap(), kernels, 2));
            assert!(logits.iter().all(|logit| logit.is_nan()), "{dtype:?} with {kernels:?}");
        }
    }
}
