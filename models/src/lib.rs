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
mod model;
mod portable;
mod rope;
mod text;

pub use batch::{Batch, PAGE_TOKENS, PageId, Token};
pub use device::{Device, Kernels};
pub use error::{Error, Result};
pub use files::{ModelFile, Progress};
pub use model::{KvCache, Model};
pub use text::Tokenizer;
