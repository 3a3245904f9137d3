//! Angles of the rotary position embedding, in F32 and only for the positions of the batch at hand.

use crate::config::Config;

/// Which two numbers of a head rotate together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pairing {
    Adjacent,
    Halves,
}

pub(crate) struct Rope {
    pub frequencies: Vec<f32>,
    /// Row by row, half a head each.
    pub cos: Vec<f32>,
    pub sin: Vec<f32>,
}

impl Rope {
    /// `slowdowns` divides each frequency; this is how GGUF holds Llama 3.1's scaling.
    pub fn new(config: &Config, slowdowns: Option<Vec<f32>>) -> Self {
        let mut frequencies = frequencies(config.rope_base, config.head_dim);
        for (frequency, slowdown) in frequencies.iter_mut().zip(slowdowns.unwrap_or_default()) {
            *frequency /= slowdown;
        }
        Self { frequencies, cos: Vec::new(), sin: Vec::new() }
    }

    pub fn set_positions(&mut self, positions: &[usize]) {
        self.cos.clear();
        self.sin.clear();
        for &position in positions {
            for frequency in &self.frequencies {
                let (sin, cos) = (position as f32 * frequency).sin_cos();
                self.cos.push(cos);
                self.sin.push(sin);
            }
        }
    }
}

pub(crate) fn frequencies(base: f32, head_dim: usize) -> Vec<f32> {
    (0..head_dim / 2).map(|pair| 1.0 / base.powf(2.0 * pair as f32 / head_dim as f32)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In sixteen bits, neighbouring positions this far out would be one number.
    #[test]
    fn angles_stay_precise_at_the_end_of_a_long_context() {
        let mut rope = Rope { frequencies: frequencies(500_000.0, 128), cos: Vec::new(), sin: Vec::new() };
        for position in [131_070, 131_071] {
            rope.set_positions(&[position]);
            for (pair, (&cos, &sin)) in rope.cos.iter().zip(&rope.sin).enumerate() {
                let angle = position as f64 * 500_000f64.powf(-(pair as f64) / 64.0);
                assert!(
                    (f64::from(cos) - angle.cos()).hypot(f64::from(sin) - angle.sin()) < 0.03,
                    "pair {pair}"
                );
            }
        }
    }
}
