use serde::{Deserialize, Serialize};
use throwback_engine::{Prompt, Request, Sampling};

use crate::kind::Kind;
use crate::{Error, Shard};

/// What an answer is held to while it is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decode {
    #[default]
    Free,
    /// It only adds to the method, at sites that its tests point to, and uses names that exist.
    Insert,
    /// It only adds guards at the top, with any names. A baseline for `Insert`.
    Top,
}

impl Decode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::Insert => "insert",
            Self::Top => "top",
        }
    }
}

impl std::str::FromStr for Decode {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        [Self::Free, Self::Insert, Self::Top]
            .into_iter()
            .find(|it| it.name() == name)
            .ok_or("give free, insert or top")
    }
}

/// How the samples of each task are drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Samples per task. A run records it per arm, since it may be raised later.
    #[serde(skip)]
    pub n: u32,
    /// Rounds of repair. It too may be raised.
    #[serde(skip)]
    pub repair: u32,
    /// A run records it per arm.
    #[serde(skip)]
    pub decode: Decode,
    /// For `eval`, the part of the tasks to take.
    #[serde(skip)]
    pub shard: Option<Shard>,
    /// For `sample`, whether to give each token's log-probability.
    #[serde(skip)]
    pub logprobs: bool,
    #[serde(flatten)]
    pub sampling: Sampling,
    /// `None` fits the cap to each task.
    pub max_tokens: Option<usize>,
    pub stop: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            n: 10,
            repair: 0,
            decode: Decode::Free,
            shard: None,
            logprobs: false,
            sampling: Sampling::default(),
            max_tokens: None,
            stop: Vec::new(),
        }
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
        request.logprobs = self.logprobs;
        request.stop.clone_from(&self.stop);
        request
    }
}
