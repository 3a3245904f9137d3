//! Where a model runs, and with which kernels.

use std::str::FromStr;

use crate::Result;
use crate::gpu::driver;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first CUDA card if this build and this machine have one, else the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
    /// CUDA cards that each take a run of the layers. It is parsed from text such as `cuda:0,1`.
    Split(CardList),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CardList([Option<u8>; 8]);

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let cards = |list: &str| {
            let (mut cards, mut ordinals) = ([None; _], list.split(','));
            for (card, ordinal) in cards.iter_mut().zip(ordinals.by_ref()) {
                *card = Some(ordinal.parse().ok()?);
            }
            ordinals.next().is_none().then_some(Self::Split(CardList(cards)))
        };
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => (text
                .strip_prefix("cuda:")
                .and_then(|list| list.parse().ok().map(Self::Cuda).or(cards(list))))
            .ok_or_else(|| {
                "expected auto, cpu, cuda, cuda:N, or up to eight cards as in cuda:0,1".to_owned()
            }),
        }
    }
}

impl Device {
    /// The bytes that the cards have together, or nothing for the CPU.
    pub fn total_memory(self) -> Result<Option<u64>> {
        let cards = std::collections::BTreeSet::from_iter(self.cards());
        (!cards.is_empty()).then(|| cards.into_iter().map(driver::total_bytes).sum()).transpose()
    }

    /// The ordinals, of which the CPU has none.
    pub(crate) fn cards(self) -> Vec<usize> {
        match self {
            Self::Cpu => Vec::new(),
            Self::Auto => driver::total_bytes(0).map_or(Vec::new(), |_| vec![0]),
            Self::Cuda(card) => vec![card],
            Self::Split(CardList(cards)) => cards.into_iter().flatten().map(usize::from).collect(),
        }
    }
}

/// The form of the hot operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernels {
    /// Plain candle calls: the reference, and the form for whatever the others do not suit.
    Portable,
    Avx2,
    Avx512,
    Avx512Vnni,
    /// In plain CUDA C, with cuBLAS for all but the smallest batches.
    CudaPlain,
    /// On the tensor cores.
    Cuda,
}

impl Kernels {
    const ALL: [Self; 6] =
        [Self::Portable, Self::Avx2, Self::Avx512, Self::Avx512Vnni, Self::CudaPlain, Self::Cuda];

    /// Those that this CPU can run, slowest first.
    pub fn available() -> Vec<Self> {
        Self::ALL.into_iter().filter(|kernels| kernels.is_available()).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Avx512Vnni => "avx512-vnni",
            Self::CudaPlain => "cuda-plain",
            Self::Cuda => "cuda",
        }
    }

    pub(crate) fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if crate::cpu::Isa::new(self).is_some() {
            return true;
        }
        self == Self::Portable
    }
}

impl FromStr for Kernels {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (Self::ALL.into_iter().find(|kernels| kernels.name() == text))
            .ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_one_card_or_a_short_list() {
        assert_eq!("cuda:3".parse(), Ok(Device::Cuda(3)));
        assert_eq!("cuda:2,0,1".parse().map(Device::cards), Ok(vec![2, 0, 1]));
        for text in ["cuda:", "cuda:0,", "cuda:0,x", "cuda:0,1,2,3,4,5,6,7,8", "gpu"] {
            assert!(text.parse::<Device>().is_err(), "{text}");
        }
    }
}
