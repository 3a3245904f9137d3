use serde::{Deserialize, Serialize};
use throwback_engine::{Prompt, Request, Sampling};

use crate::Error;
use crate::kind::Kind;

/// How the samples of each task are drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Samples per task. A run records it per arm, since it alone may be raised later.
    #[serde(skip)]
    pub n: u32,
    #[serde(flatten)]
    pub sampling: Sampling,
    /// `None` fits the cap to each task.
    pub max_tokens: Option<usize>,
    pub stop: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { n: 10, sampling: Sampling::default(), max_tokens: None, stop: Vec::new() }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.n == 0 { Err(Error::Input("n must be at least 1".to_owned())) } else { Ok(()) }
    }

    pub(crate) fn request<K: Kind>(
        &self,
        kind: &K,
        task: &K::Task,
        prompt: Prompt,
        samples: Vec<u32>,
    ) -> Request {
        let mut request = Request::new(K::id(task), prompt, 0);
        request.samples = samples;
        request.sampling = self.sampling;
        request.max_tokens = self.max_tokens.unwrap_or_else(|| kind.max_tokens(task));
        request.stop.clone_from(&self.stop);
        request
    }
}
