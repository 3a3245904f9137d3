//! The kernels' own source, run on the host.

use std::sync::Arc;

use candle_core::quantized::GgmlDType;

use super::check::Check;
use super::emulator::Emulator;
use super::{Cards, Gpu};
use crate::config::Config;
use crate::files::random;
use crate::model::Loaded;
use crate::ops::Ops;
use crate::parity::{CUDA_TOLERANCE, RaggedTree};
use crate::shortlist::Shortlist;
use crate::{Kernels, ModelFile, Progress, Result};

const ROOMY: u64 = 2 << 30;

fn open(shape: &str, kind: &str) -> ModelFile {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    random::write(&path, shape, kind).unwrap();
    ModelFile::open(path.to_str().unwrap(), true, &(Arc::new(|_: &str, _, _| {}) as Progress)).unwrap()
}

fn cards(sizes: &[u64], broken: Option<&'static str>) -> Cards {
    Cards::of(sizes.iter().map(|&bytes| Emulator::card(bytes, broken)).enumerate().collect()).unwrap()
}

fn load(cards: &Cards, mut file: ModelFile, kernels: Option<Kernels>, limit: Option<u64>) -> Result<Loaded> {
    cards.load(&mut file.gguf, &file.config, kernels, limit)
}

fn logit_error(Loaded { mut decoder, .. }: Loaded, file: ModelFile, row_counts: &[usize]) -> f32 {
    let tree = RaggedTree::grow(1, row_counts, file.config.vocabulary);
    let mut cache = decoder.cache(tree.pages).unwrap();
    let forward =
        |batch: &_| decoder.forward(batch, cache.as_mut()).and_then(|()| Ok(decoder.logits()?.to_vec()));
    tree.error_of(file, forward).unwrap()
}

fn tiny_config() -> Config {
    open("tiny-llama", "Q8_0").config
}

#[test]
fn each_kernel_gives_the_portable_result_for_each_type() {
    let (config, dtypes) =
        (tiny_config(), [GgmlDType::Q8_0, GgmlDType::Q4K, GgmlDType::Q6K, GgmlDType::BF16, GgmlDType::F32]);
    let check = Check::new(&config, &dtypes).unwrap();
    for uses_tensor_cores in [false, true] {
        assert_eq!(check.fault_of(Gpu::new(&Emulator::card(ROOMY, None), &config, uses_tensor_cores)), None);
    }
}

#[test]
fn attention_takes_every_size_of_group() {
    // Those of SmolLM2-1.7B and Qwen 2.5 Coder 1.5B and 32B. The tiny models have the others.
    for (heads, kv_heads, head_dim) in [(2, 2, 64), (6, 1, 128), (10, 2, 128)] {
        let config = Config { heads, kv_heads, head_dim, ..tiny_config() };
        let check = Check::new(&config, &[]).unwrap();
        for uses_tensor_cores in [false, true] {
            let ops = Gpu::new(&Emulator::card(ROOMY, None), &config, uses_tensor_cores);
            assert_eq!(check.fault_of(ops), None, "{heads} heads on {kv_heads}");
        }
    }
}

#[test]
fn each_family_gives_the_exact_logits_on_one_card_or_several() {
    for (shape, kind, kernels, card_count) in [
        ("tiny-llama", "Q8_0", Kernels::Cuda, 2),
        ("tiny-qwen2", "Q4_K_M", Kernels::Cuda, 1),
        ("tiny-phi3", "F16", Kernels::CudaPlain, 3),
        ("tiny-qwen2", "F16", Kernels::Portable, 2),
    ] {
        let loaded =
            load(&cards(&vec![ROOMY; card_count], None), open(shape, kind), Some(kernels), None).unwrap();
        assert_eq!((loaded.kernels, &loaded.warnings[..]), (kernels, &[][..]));
        let error = logit_error(loaded, open(shape, kind), &[40, 1, 6]);
        assert!(error < CUDA_TOLERANCE, "{shape} in {kind} with {kernels:?}: {error}");
    }
}

#[test]
fn a_kernel_that_fails_its_check_is_named_and_replaced() {
    for (broken, operation, replacement) in [
        ("attend_tensor", "attention", Kernels::CudaPlain),
        ("multiply_F16_64", "the product of 60 rows", Kernels::CudaPlain),
        ("copy_pages", "attention", Kernels::Portable),
        ("likeliest", "top-k", Kernels::Portable),
    ] {
        let loaded =
            load(&cards(&[ROOMY], Some(broken)), open("tiny-llama", "F16"), Some(Kernels::Cuda), None)
                .unwrap();
        assert_eq!(loaded.kernels, replacement);
        assert!(loaded.warnings[0].contains(operation), "{:?}", loaded.warnings);
        assert!(logit_error(loaded, open("tiny-llama", "F16"), &[20, 3]) < CUDA_TOLERANCE);
    }
}

#[test]
fn a_limit_sizes_the_pool_or_refuses_before_any_weight_is_read() {
    let (cards, limit) = (cards(&[ROOMY], None), 900 << 20);
    let refusal = load(&cards, open("tiny-llama", "Q8_0"), Some(Kernels::CudaPlain), Some(100 << 20));
    let refusal = refusal.err().unwrap().to_string();
    assert!(
        refusal.starts_with("on cuda:0, the model needs at least") && refusal.contains("room for 100;"),
        "{refusal}"
    );

    let loaded = load(&cards, open("tiny-llama", "Q8_0"), None, Some(limit)).unwrap();
    assert_eq!(loaded.kernels, Kernels::CudaPlain);
    let weights = cards.taken_bytes().unwrap();
    let _cache = loaded.decoder.cache(loaded.capacity.unwrap().pages).unwrap();
    assert!(weights > 1 << 20 && (20 << 20..limit).contains(&cards.taken_bytes().unwrap()));
}

#[test]
fn top_k_agrees_with_the_host_on_ties_sorted_rows_and_nans() {
    let (mut ops, width) = (Gpu::new(&Emulator::card(ROOMY, None), &tiny_config(), true), 20_000);
    let mut rng = fastrand::Rng::with_seed(0);
    let rows: [&mut dyn FnMut(usize) -> f32; _] = [
        &mut |_| f32::from(rng.i8(-3..3)),
        &mut |token| -1.0 - token as f32,
        // All of the best fall to a few threads, so that the first floor lets too many through.
        &mut |token| if token % 4096 < 400 { token as f32 } else { -1.0 },
        &mut |token| if token == 777 { f32::NAN } else { 0.0 },
    ];
    let logits: Vec<_> = rows.into_iter().flat_map(|row| (0..width).map(row)).collect();
    let mut on_card = Default::default();
    ops.upload(&logits, width, &mut on_card).unwrap();
    for len in [1, Shortlist::LONGEST] {
        let (shortlist, mut found, mut expected) = (Shortlist::new(len, width - 3), Vec::new(), Vec::new());
        ops.likeliest(&on_card, width, &shortlist, &mut found).unwrap();
        logits
            .chunks(width)
            .enumerate()
            .for_each(|(row, logits)| shortlist.select(row, logits, &mut expected));
        assert_eq!(format!("{found:?}"), format!("{expected:?}"));
    }
}
