use serde::{Deserialize, Serialize};
use throwback_engine::{Prompt, Request, Sampling};

use crate::Error;
use crate::kind::Kind;

/// How the samples of each task are drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Samples per task. A run records it per arm, since it may be raised later.
    #[serde(skip)]
    pub n: u32,
    /// Rounds of repair in `eval`. It too may be raised.
    #[serde(skip)]
    pub repair: u32,
    #[serde(flatten)]
    pub sampling: Sampling,
    /// `None` fits the cap to each task.
    pub max_tokens: Option<usize>,
    pub stop: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { n: 10, repair: 0, sampling: Sampling::default(), max_tokens: None, stop: Vec::new() }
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
        let mut request = self.request_for(K::id(task), prompt, kind.max_tokens(task));
        request.samples = samples;
        request
    }

    /// `max_tokens` is the cap to use unless the settings have their own.
    pub(crate) fn request_for(&self, id: &str, prompt: Prompt, max_tokens: usize) -> Request {
        let mut request = Request::new(id, prompt, self.n);
        request.sampling = self.sampling;
        request.max_tokens = self.max_tokens.unwrap_or(max_tokens);
        request.stop.clone_from(&self.stop);
        request
    }
}
