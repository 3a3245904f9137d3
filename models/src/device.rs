//! Where a model runs, and with which kernels. The `cuda` feature shows only here.

use std::str::FromStr;

use crate::error::without_backtrace;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first CUDA card if this build and this machine have one, else the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => (text.strip_prefix("cuda:").and_then(|card| card.parse().ok()).map(Self::Cuda))
                .ok_or_else(|| "expected auto, cpu, cuda or cuda:N".to_owned()),
        }
    }
}

impl Device {
    /// The bytes that the card has, or nothing for the CPU.
    pub fn total_memory(self) -> Result<Option<u64>> {
        match self.open()? {
            #[cfg(feature = "cuda")]
            candle_core::Device::Cuda(card) => {
                use candle_core::cuda_backend::cudarc::driver::result::mem_get_info;
                let memory = card.cuda_stream().context().bind_to_thread().and_then(|()| mem_get_info());
                let (_, total) = memory.map_err(|error| {
                    Error::Device(format!("cannot ask the card for its memory ({error}); give `--model`"))
                })?;
                Ok(Some(total as u64))
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn open(self) -> Result<candle_core::Device> {
        match self {
            Self::Cpu => Ok(candle_core::Device::Cpu),
            Self::Auto => Self::Cuda(0).open().or(Ok(candle_core::Device::Cpu)),
            Self::Cuda(_) if !cfg!(feature = "cuda") => Err(Error::Device(
                "this build has no CUDA support; use `--device cpu`, or build with `--features cuda`".into(),
            )),
            Self::Cuda(card) => candle_core::Device::new_cuda(card).map_err(|error| {
                let cause = without_backtrace(error);
                Error::Device(format!(
                    "cannot open cuda:{card} ({cause}); check `nvidia-smi`, or use `--device cpu`"
                ))
            }),
        }
    }
}

/// The form of the hot operations on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernels {
    /// Plain candle calls: the reference, and the only form on other devices.
    Portable,
    Avx2,
    Avx512,
    Avx512Vnni,
}

impl Kernels {
    const ALL: [Self; 4] = [Self::Portable, Self::Avx2, Self::Avx512, Self::Avx512Vnni];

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
