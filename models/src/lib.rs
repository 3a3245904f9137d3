//! Model files to logits.

mod batch;
#[doc(hidden)]
pub mod bench;
mod config;
#[cfg(target_arch = "x86_64")]
mod cpu;
mod decoder;
mod device;
mod error;
mod files;
mod gpu;
mod model;
mod ops;
#[doc(hidden)]
pub mod parity;
mod portable;
mod rope;
#[doc(hidden)]
pub mod shortlist;
mod text;

pub use batch::{Batch, PAGE_TOKENS, PageId, Token};
pub use device::{CardList, Device, Kernels};
pub use error::{Error, Result};
pub use files::{ModelFile, Progress};
#[doc(hidden)]
pub use files::{is_hub_offline, sha256};
#[doc(hidden)]
pub use gpu::Capacity;
pub use model::{KvCache, Model};
pub use text::Tokenizer;
