//! The model for a user who names none.

use crate::{Error, Options, memory};

/// Qwen 2.5 Coder, by billions of parameters. The 3B is left out, as its licence bars commercial use.
const SIZES: [(&str, f64); 5] = [
    ("qwen2.5-coder-0.5b", 0.49),
    ("qwen2.5-coder-1.5b", 1.54),
    ("qwen2.5-coder-7b", 7.61),
    ("qwen2.5-coder-14b", 14.7),
    ("qwen2.5-coder-32b", 32.5),
];
const Q8_0_BYTES_PER_PARAMETER: f64 = 34.0 / 32.0;
/// The rest is for the KV pool and the activations.
const WEIGHTS_SHARE: f64 = 0.8;
/// On a CPU speed runs out before memory does. This keeps ten samples of a task to about a minute.
const BILLIONS_PER_THREAD: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DefaultModel {
    /// A short name.
    pub name: &'static str,
    pub download_gigabytes: f64,
    /// Once quantized.
    pub weight_gigabytes: f64,
}

impl DefaultModel {
    /// The largest Qwen 2.5 Coder that suits the device and the limits in `options`.
    pub fn choose(options: &Options) -> Result<Self, Error> {
        let (room, most_billions) = match options.device.total_memory()? {
            Some(card) => (card, f64::INFINITY),
            // The other half is for the JVMs and the user.
            None => (memory::host_bytes() / 2, BILLIONS_PER_THREAD * options.thread_count() as f64),
        };
        Ok(Self::within(options.memory.unwrap_or(room), most_billions))
    }

    fn within(bytes: u64, most_billions: f64) -> Self {
        let most_billions = most_billions.min(WEIGHTS_SHARE * bytes as f64 / 1e9 / Q8_0_BYTES_PER_PARAMETER);
        let (name, billions) =
            SIZES.into_iter().rfind(|&(_, billions)| billions <= most_billions).unwrap_or(SIZES[0]);
        Self {
            name,
            download_gigabytes: 2.0 * billions,
            weight_gigabytes: Q8_0_BYTES_PER_PARAMETER * billions,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_choice_follows_memory_and_speed() {
        let size = |gibibytes: u64, most| DefaultModel::within(gibibytes << 30, most).name.rsplit('-').next();
        let on_cards = [0, 8, 12, 24, 48].map(|gibibytes| size(gibibytes, f64::INFINITY).unwrap());
        assert_eq!(on_cards, ["0.5b", "1.5b", "7b", "14b", "32b"]);
        assert_eq!(size(48, 2.0 * BILLIONS_PER_THREAD), Some("1.5b"));
    }
}
