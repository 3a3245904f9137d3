//! Angles of the rotary position embedding, in F32 and only for the positions of the batch at hand.

use crate::config::Config;

/// Which two numbers of a head rotate together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pairing {
    Adjacent,
    Halves,
}

pub(crate) struct Rope {
    frequencies: Vec<f32>,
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
