//! The back end that asks a server with OpenAI's API, such as vLLM or llama-server.

mod client;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use self::client::Client;
use crate::{Backend, Error, Event, Metrics, ModelInfo, Request};

#[derive(Clone)]
#[non_exhaustive]
pub struct RemoteOptions {
    /// Sent as a bearer token, and kept out of all that is returned.
    pub key: Option<String>,
    /// The most requests in flight.
    pub concurrency: usize,
    /// Before the second try of a request. It doubles with each.
    pub first_pause: Duration,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self { key: None, concurrency: 4, first_pause: Duration::from_secs(1) }
    }
}

/// Its samples repeat only as far as the server's own do. A request that fails for good is an [`Event::Refused`].
pub struct Remote {
    client: Arc<Client>,
    runtime: tokio::runtime::Runtime,
    concurrency: usize,
}

impl Remote {
    /// `base_url` is what stands before `/chat/completions`. It opens no connection yet.
    pub fn new(model: &str, base_url: &str, options: &RemoteOptions) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        Ok(Self {
            client: Arc::new(Client::new(model, base_url, options)?),
            runtime: runtime.map_err(|error| Error::Setting(error.to_string()))?,
            concurrency: options.concurrency.max(1),
        })
    }
}

impl Backend for Remote {
    fn model(&self) -> ModelInfo {
        let name = format!("openai:{}", self.client.model);
        ModelInfo { hash: name.clone(), name, device: "a server".to_owned() }
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        let (start, mut metrics) = (Instant::now(), Metrics::default());
        let (sender, answers) = mpsc::channel();
        // Dropping it abandons the requests that are still in flight.
        let mut in_flight = tokio::task::JoinSet::new();
        let (mut requests, mut open) = (requests.filter(|request| !request.samples.is_empty()).fuse(), 0);
        loop {
            for request in requests.by_ref().take(self.concurrency - open) {
                if request.constraint.is_some() {
                    return Err(Error::Setting("a constraint needs a local model".into()));
                }
                let (client, sender) = (self.client.clone(), sender.clone());
                let answer = async move {
                    let samples = match request.logprobs {
                        true => Err("log-probabilities need a local model".to_owned()),
                        false => client.sample(&request).await,
                    };
                    sender.send((samples, request.id)).is_ok()
                };
                in_flight.spawn_on(answer, self.runtime.handle());
                open += 1;
            }
            if open == 0 {
                break;
            }
            let (answer, id) = answers.recv().expect("the sender is still here");
            open -= 1;
            while in_flight.try_join_next().is_some() {}
            let events = match answer {
                Ok(samples) => {
                    metrics.prompts += 1;
                    metrics.samples += samples.len();
                    metrics.prompt_tokens += samples[0].prompt_tokens;
                    metrics.output_tokens += samples.iter().map(|sample| sample.tokens).sum::<usize>();
                    samples.into_iter().map(Event::Sample).collect()
                }
                Err(reason) => vec![Event::Refused { id, reason }],
            };
            if events.into_iter().try_for_each(&mut *on_event).is_break() {
                break;
            }
        }
        let seconds = start.elapsed().as_secs_f64();
        Ok(Metrics { seconds, decode_seconds: seconds, ..metrics })
    }
}
