use statrs::distribution::{ContinuousCDF, StudentsT};

/// The chance that `k` of `n` samples, drawn without replacement, include one of the `passed`: the unbiased
/// estimator `1 - C(n - passed, k) / C(n, k)`. There is none for `n < k`.
pub fn pass_at_k(n: usize, passed: usize, k: usize) -> Option<f64> {
    // Summing the chance that each draw is the first to pass keeps pass@1 exactly `passed / n`.
    let add_draw = |hit: f64, drawn| hit + (1.0 - hit) * (passed as f64 / (n - drawn) as f64).min(1.0);
    (k <= n && passed <= n).then(|| (0..k).fold(0.0, add_draw))
}

/// Wilson's 95% interval for a mean of `tasks` scores from 0 to 1. It takes their variance to be the most that it can
/// be, so it is wide where they are fractions, and it does not shrink to a point at 0 or 1.
pub(super) fn interval(mean: f64, tasks: usize) -> [f64; 2] {
    const Z: f64 = 1.959_963_984_540_054;
    let weight = Z * Z / tasks as f64;
    let margin = (weight * mean * (1.0 - mean) + weight * weight / 4.0).sqrt();
    [-margin, margin].map(|offset| ((mean + weight / 2.0 + offset) / (1.0 + weight)).clamp(0.0, 1.0))
}

/// The mean of paired differences, its 95% interval, and the two-sided p of Student's test. It takes two tasks.
pub(super) fn paired_test(differences: &[f64]) -> Option<(f64, [f64; 2], f64)> {
    let count = differences.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
    let mean = differences.iter().sum::<f64>() / count;
    let error =
        (differences.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt();
    let margin = student.inverse_cdf(0.975) * error;
    // With no spread there is no t. All tasks then lean one way, which a fair coin does this often.
    let p = match error < 1e-12 {
        true if mean.abs() < 1e-12 => 1.0,
        true => 0.5f64.powf(count - 1.0),
        false => 2.0 * student.sf(mean.abs() / error),
    };
    Some((mean, [mean - margin, mean + margin].map(|end| end.clamp(-1.0, 1.0)), p))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimator_equals_a_count_over_all_subsets() {
        for n in 1..=10 {
            for (passed, k) in (0..=n).flat_map(|passed| (1..=n).map(move |k| (passed, k))) {
                let subsets: Vec<u32> =
                    (0..1 << n).filter(|set: &u32| set.count_ones() as usize == k).collect();
                let hits = subsets.iter().filter(|set| *set & ((1 << passed) - 1) != 0).count();
                let exact = hits as f64 / subsets.len() as f64;
                assert!((pass_at_k(n, passed, k).unwrap() - exact).abs() < 1e-12, "{n} {passed} {k}");
            }
        }
    }

    #[test]
    fn an_interval_ends_where_the_score_test_begins_to_reject() {
        for (mean, tasks) in [(0.0, 40), (0.31, 7), (0.5, 304), (1.0, 1)] {
            let [low, high] = interval(mean, tasks);
            assert!(low < high && low <= mean + 1e-12 && mean <= high + 1e-12);
            for end in [low, high] {
                let squared_error = end * (1.0 - end) / tasks as f64;
                assert!(((mean - end).powi(2) - 3.841_458_820_694_124 * squared_error).abs() < 1e-12);
            }
        }
    }

    /// With one degree of freedom Student's distribution is Cauchy's, whose tail is an arctangent.
    #[test]
    fn two_differences_give_the_closed_form_and_equal_ones_no_false_certainty() {
        let (mean, [low, _], p) = paired_test(&[0.01, 0.03]).unwrap();
        assert!((p - (1.0 - 2.0f64.atan() / std::f64::consts::FRAC_PI_2)).abs() < 1e-9);
        assert!((mean - low - 0.01 * (0.475 * std::f64::consts::PI).tan()).abs() < 1e-9);
        assert_eq!(
            [&[0.0; 3][..], &[1.0; 3], &[1.0]].map(|it| paired_test(it).map(|it| it.2)),
            [Some(1.0), Some(0.25), None]
        );
    }

    #[test]
    fn there_is_no_estimate_from_too_few_samples() {
        assert_eq!(pass_at_k(4, 4, 5), None);
    }
}
