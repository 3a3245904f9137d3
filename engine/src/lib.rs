//! Prompts to samples.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//! use throwback_engine::{Backend, Engine, Event, Message, Options, Prompt, Request};
//!
//! let mut engine = Engine::load("smollm2-360m", &Options::default())?;
//! let prompt = Prompt::Chat(vec![Message::new("user", "Name a Java exception.")]);
//! engine.generate(&mut [Request::new("first", prompt, 10)].into_iter(), &mut |event| {
//!     if let Event::Sample(sample) = event {
//!         println!("{}: {}", sample.index, sample.text);
//!     }
//!     ControlFlow::Continue(())
//! })?;
//! # Ok::<(), throwback_engine::Error>(())
//! ```

mod answer;
mod backend;
mod constraint;
mod default_model;
mod drafts;
mod error;
mod kv_tree;
mod local;
mod memory;
mod metrics;
mod remote;
#[doc(hidden)]
pub mod replay;
mod request;
mod runner;
mod sampler;
mod scheduler;

pub use backend::{Backend, Event, ModelInfo};
pub use constraint::{Constraint, Cursor};
pub use default_model::DefaultModel;
pub use error::Error;
pub use local::{Engine, Options};
#[doc(hidden)]
pub use memory::{host_bytes, peak_bytes};
pub use metrics::Metrics;
pub use remote::{Remote, RemoteOptions};
pub use request::{FinishReason, Logprob, Message, Prompt, Request, Sample, Sampling};
pub use throwback_models::{Device, Kernels, Progress};
