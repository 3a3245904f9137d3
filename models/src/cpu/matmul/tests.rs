use std::arch::x86_64::__m512i;

use candle_core::quantized::GgmlDType::*;
use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};

use super::*;
use crate::Kernels;
use crate::cpu::simd::{Avx512, ByteDot};

fn random_matrix(
    rng: &mut fastrand::Rng,
    dtype: GgmlDType,
    rows: usize,
    columns: usize,
) -> (RawMatrix, Vec<Vec<f32>>) {
    // The first row's quants are nearly all at their largest, where a sum in words would overflow.
    let value = |index| if index < columns { f32::from(index % 32 > 0) } else { rng.f32() - 0.5 };
    let values = Tensor::from_iter((0..rows * columns).map(value), &Device::Cpu).unwrap();
    let tensor = QTensor::quantize(&values.reshape((rows, columns)).unwrap(), dtype).unwrap();
    let raw = RawMatrix { dtype, rows, columns, bytes: tensor.data().unwrap().into_owned() };
    (raw, tensor.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap())
}

/// Rounding to eight bits changes none of these, so a product must be right to F32 precision.
fn exact_rows(rng: &mut fastrand::Rng, count: usize, width: usize) -> Rows {
    let mut rows = Rows::default();
    rows.reshape(count, width);
    for block in rows.values_mut().chunks_mut(quantize::BLOCK) {
        let scale = rng.choice([0.0, 0.125, 1.0, 4.0]).unwrap();
        block.fill_with(|| f32::from(rng.i8(-127..)) * scale);
        block[rng.usize(..block.len())] = -127.0 * scale;
    }
    rows.values_mut()[..width].fill(127.0);
    rows
}

fn isas() -> impl Iterator<Item = Isa> {
    Kernels::available().into_iter().filter_map(Isa::new)
}

fn product(isa: Isa, matrix: &Matrix, x: &Rows) -> Rows {
    let mut out = Rows::default();
    Multiplier::default().project(isa, x, &mut [(matrix, &mut out)]);
    out
}

fn check_product(found: &Rows, weights: &[Vec<f32>], x: &Rows, tolerance: f64) {
    for row in 0..x.count {
        for (weights, &found) in weights.iter().zip(found.row(row)) {
            let terms = weights.iter().zip(x.row(row)).map(|(&weight, &x)| f64::from(weight) * f64::from(x));
            let (exact, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            assert!(
                (f64::from(found) - exact).abs() <= tolerance * size,
                "row {row} of {}: {found} for {exact}",
                x.count
            );
        }
    }
}

#[test]
fn our_kernels_are_exact_at_every_row_count_and_agree_to_the_bit() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (dtype, outputs, inputs) in [(Q8_0, 16, 64), (Q8_0, 144, 576), (Q4K, 80, 512), (Q6K, 80, 512)] {
        let (raw, weights) = random_matrix(&mut rng, dtype, outputs, inputs);
        let (matrix, mut x) = (Matrix::new(&raw), exact_rows(&mut rng, 27, inputs));
        assert!(matches!(matrix.weights, Weights::Panels(_)));
        let mut first: Option<Vec<f32>> = None;
        for isa in isas() {
            for count in (1..=27).rev() {
                x.reshape(count, inputs);
                let found = product(isa, &matrix, &x);
                check_product(&found, &weights, &x, 1e-5);
                assert_eq!(
                    found.values(),
                    &first.get_or_insert_with(|| found.values().to_vec())[..count * outputs]
                );
            }
        }
        let mut row = vec![0.0; inputs];
        matrix.dequantize_row(outputs - 3, &mut row);
        assert_eq!(row, weights[outputs - 3]);
    }
}

#[test]
fn every_other_type_multiplies_within_the_rounding_of_its_inputs() {
    let mut rng = fastrand::Rng::with_seed(2);
    let Some(isa) = isas().last() else { return };
    for dtype in [F32, F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q4K, Q5K, Q6K] {
        let (raw, weights) = random_matrix(&mut rng, dtype, 70, 512);
        let (matrix, x) = (Matrix::new(&raw), exact_rows(&mut rng, 3, 512));
        check_product(&product(isa, &matrix, &x), &weights, &x, 5e-3);
    }
}

/// `vpdpbusd` in plain code, so that the VNNI kernel is also tested on AVX-512 machines without it.
struct EmulatedVnni;

impl ByteDot for EmulatedVnni {
    const EXISTS: bool = true;

    #[allow(clippy::missing_transmute_annotations)]
    unsafe fn dot(sum: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
        type Operands = ([i32; 16], [[u8; 4]; 16], [[i8; 4]; 16]);
        // SAFETY: each is 64 bytes of plain integers.
        unsafe {
            use std::mem::transmute;
            let (mut sum, unsigned, signed): Operands =
                (transmute(sum), transmute(unsigned), transmute(signed));
            for lane in 0..16 {
                sum[lane] += (0..4)
                    .map(|byte| i32::from(unsigned[lane][byte]) * i32::from(signed[lane][byte]))
                    .sum::<i32>();
            }
            transmute(sum)
        }
    }
}

#[test]
fn the_byte_dot_form_gives_the_same_bits() {
    fn check<T: Strip>(isa: Isa, dtype: GgmlDType) {
        let mut rng = fastrand::Rng::with_seed(3);
        let ((raw, _), x) = (random_matrix(&mut rng, dtype, 32, 512), exact_rows(&mut rng, 15, 512));
        let (mut quantized, mut found) = (Quantized::default(), Rows::default());
        quantized.fill(isa, &x, Form::Bytes);
        found.reshape(15, 32);
        // SAFETY: AVX-512 was detected, and nothing else uses `found`.
        unsafe {
            Panels::<T>::pack(&raw).unwrap().multiply_with::<Avx512<EmulatedVnni>>(
                &quantized,
                0..32,
                found.share(),
            )
        };
        assert_eq!(found.values(), product(isa, &Matrix::new(&raw), &x).values(), "{dtype:?}");
    }
    let Some(isa) = Isa::new(Kernels::Avx512) else { return };
    check::<q8_0::Q8_0>(isa, Q8_0);
    check::<q4_k::Q4K>(isa, Q4K);
    check::<q6_k::Q6K>(isa, Q6K);
}
