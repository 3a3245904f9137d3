use candle_core::quantized::GgmlDType::*;
use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};

use super::quantize::{BLOCK, GROUP_ROWS};
use super::*;

fn random_matrix(
    rng: &mut fastrand::Rng,
    dtype: GgmlDType,
    rows: usize,
    columns: usize,
) -> (RawMatrix, Vec<Vec<f32>>) {
    // The first rows are all at their extremes, where a sum in words would overflow.
    let value = |index: usize| match index / columns {
        0 => f32::from(!index.is_multiple_of(BLOCK)),
        1 => -1.0,
        2..8 => {
            if rng.bool() {
                1.0
            } else {
                -1.0
            }
        }
        _ => rng.f32() - 0.5,
    };
    let values = Tensor::from_iter((0..rows * columns).map(value), &Device::Cpu).unwrap();
    let tensor = QTensor::quantize(&values.reshape((rows, columns)).unwrap(), dtype).unwrap();
    let raw = RawMatrix { dtype, rows, columns, bytes: tensor.data().unwrap().into_owned() };
    (raw, tensor.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap())
}

/// Blocks of zeros, of noise, of noise with an outlier, and of equal magnitudes with equal or random signs.
fn random_rows(rng: &mut fastrand::Rng, count: usize, width: usize) -> Rows {
    let mut rows = Rows::default();
    rows.reshape(count, width);
    for block in rows.values_mut().chunks_mut(BLOCK) {
        let (kind, size) = (rng.u8(..5), rng.f32() * 8.0 - 4.0);
        block.fill_with(|| match kind {
            0 => 0.0,
            1 | 2 => rng.f32() - 0.5,
            _ => {
                if kind == 3 || rng.bool() {
                    size
                } else {
                    -size
                }
            }
        });
        block[rng.usize(..BLOCK)] += if kind == 2 { size } else { 0.0 };
    }
    rows
}

/// What the kernels multiply in place of `x`.
fn rounded(x: &Rows, form: Form) -> Rows {
    let (mut quantized, mut rounded) = (Quantized::default(), Rows::default());
    quantized.fill(Isa::all().last().unwrap(), x, form);
    rounded.reshape(x.count, x.width);
    rounded.for_each(|row, values| {
        for (input, value) in values.iter_mut().enumerate() {
            let block = &quantized.group(row)[input / BLOCK][row % GROUP_ROWS];
            *value = block.scale * f32::from(block.quants[input % BLOCK / 4].to_le_bytes()[input % 4] as i8);
        }
        quantized.outliers(row).iter().for_each(|outlier| values[outlier.input as usize] += outlier.value);
    });
    rounded
}

fn pack(raw: &RawMatrix) -> Matrix {
    Matrix::new(raw, &Arena::new(2 * raw.bytes.len()).unwrap())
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
        let (matrix, mut x) = (pack(&raw), random_rows(&mut rng, 27, inputs));
        let Weights::Panels(panels) = &matrix.weights else { panic!("{dtype:?} has a kernel") };
        let mut first: Option<Vec<f32>> = None;
        for isa in Isa::all() {
            for count in (1..=27).rev() {
                x.reshape(count, inputs);
                let found = product(isa, &matrix, &x);
                check_product(&found, &weights, &rounded(&x, panels.input_form()), 1e-5);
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
    let isa = Isa::all().last().unwrap();
    for dtype in [F32, F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q4K, Q5K, Q6K] {
        let (raw, weights) = random_matrix(&mut rng, dtype, 70, 512);
        let (matrix, x) = (pack(&raw), random_rows(&mut rng, 3, 512));
        check_product(&product(isa, &matrix, &x), &weights, &x, 1e-2);
    }
}

#[test]
fn rounding_costs_at_most_half_a_step_and_narrow_steps_are_at_most_four_times_as_long() {
    let x = random_rows(&mut fastrand::Rng::with_seed(3), 24, 512);
    for (form, most_steps) in [(Form::Full, 127.0), (Form::Narrow, 31.5)] {
        let rounded = rounded(&x, form);
        for (found, exact) in rounded.values().chunks(BLOCK).zip(x.values().chunks(BLOCK)) {
            let step = exact.iter().fold(0.0, |largest, value| value.abs().max(largest)) / most_steps;
            assert!(found.iter().zip(exact).all(|(found, exact)| (found - exact).abs() <= 0.501 * step));
        }
    }
}

#[test]
fn a_huge_input_does_not_blur_its_neighbours_and_a_nan_is_kept() {
    let mut x = Rows::default();
    x.reshape(2, 512);
    x.values_mut().fill(0.5);
    (x.values_mut()[40], x.values_mut()[41], x.values_mut()[600]) = (1e4, -2e3, f32::NAN);
    let rounded = rounded(&x, Form::Narrow);
    assert!(rounded.row(0).iter().zip(x.row(0)).all(|(found, exact)| (found - exact).abs() < 0.01));
    assert!(rounded.row(1).iter().any(|value| value.is_nan()));
}
