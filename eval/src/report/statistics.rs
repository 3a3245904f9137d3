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

    #[test]
    fn there_is_no_estimate_from_too_few_samples() {
        assert_eq!(pass_at_k(4, 4, 5), None);
    }
}
