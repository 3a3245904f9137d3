//! One request to a server, with its retries, and what has been learned of that server's limits.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::RemoteOptions;
use crate::{Error, FinishReason, Prompt, Request, Sample};

const TRIES: u32 = 6;
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// Ten long samples can take a CPU this long.
const PATIENCE: Duration = Duration::from_secs(1800);
const MOST_REPLY_BYTES: usize = 64 << 20;
/// After so many requests in a row have used up their tries, the server is taken to be down.
const MOST_FAILURES: usize = 3;
/// Settings that some servers refuse, each with the value that makes no difference.
const OPTIONAL: [(&str, f64); 4] = [("top_k", 0.0), ("min_p", 0.0), ("top_p", 1.0), ("temperature", 1.0)];

pub(super) struct Client {
    pub model: String,
    base_url: String,
    options: RemoteOptions,
    http: reqwest::Client,
    learned: Mutex<Learned>,
}

#[derive(Default)]
struct Learned {
    most_samples: Option<usize>,
    refused_fields: BTreeSet<&'static str>,
    failures_in_a_row: usize,
}

#[derive(Deserialize)]
struct Reply {
    choices: Vec<Choice>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Choice {
    text: Option<String>,
    message: Option<Content>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    content: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    prompt_tokens: usize,
    completion_tokens: usize,
}

enum Failure {
    /// With the pause that the server asks for.
    Passing(String, Option<Duration>),
    Refusal(String),
}

impl Client {
    pub fn new(model: &str, base_url: &str, options: &RemoteOptions) -> Result<Self, Error> {
        let is_plain = |url: Url| {
            ["http", "https"].contains(&url.scheme())
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        if !Url::parse(base_url).is_ok_and(is_plain) {
            let form = "an http or https address without a user, a password or a query, such as http://localhost:8080/v1";
            return Err(Error::Setting(format!("the base URL must be {form}")));
        }
        let http = reqwest::Client::builder().timeout(PATIENCE).connect_timeout(Duration::from_secs(20));
        Ok(Self {
            model: model.to_owned(),
            base_url: base_url.trim_end_matches('/').to_owned(),
            options: options.clone(),
            http: (http.redirect(reqwest::redirect::Policy::none()).build())
                .map_err(|it| Error::Setting(it.to_string()))?,
            learned: Mutex::default(),
        })
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// All its samples, in as many calls as the server needs.
    pub async fn sample(&self, request: &Request) -> Result<Vec<Sample>, String> {
        let (mut samples, mut tries) = (Vec::new(), 0);
        while let left @ [first, ..] = &request.samples[samples.len()..] {
            if self.learned().failures_in_a_row >= MOST_FAILURES {
                return Err(format!("{} was not asked, as it has stopped answering", self.base_url));
            }
            let count = left.len().min(self.learned().most_samples.unwrap_or(usize::MAX));
            let body = self.body(request, *first, count);
            let problem = match self.post(&body).await {
                Ok(Reply { choices, usage }) => {
                    let (usage, received) = (usage.unwrap_or_default(), choices.len());
                    samples.extend(choices.into_iter().zip(&left[..count]).map(|(choice, &index)| {
                        let is_cut = choice.finish_reason.as_deref() == Some("length");
                        let text =
                            choice.message.and_then(|it| it.content).or(choice.text).unwrap_or_default();
                        let reason = if is_cut { FinishReason::Length } else { FinishReason::Stop };
                        let sample = Sample::new(
                            request.id.clone(),
                            index,
                            text,
                            reason,
                            usage.completion_tokens / received,
                        );
                        Sample { prompt_tokens: usage.prompt_tokens, ..sample }
                    }));
                    (tries, self.learned().failures_in_a_row) = (0, 0);
                    continue;
                }
                Err(Failure::Refusal(message)) | Err(Failure::Passing(message, _))
                    if self.adapt(&body, &message) =>
                {
                    continue;
                }
                Err(Failure::Refusal(message)) => explained(message, &body),
                Err(Failure::Passing(_, pause)) if tries + 1 < TRIES => {
                    tokio::time::sleep(
                        pause.unwrap_or(self.options.first_pause * (1 << tries)).min(LONGEST_PAUSE),
                    )
                    .await;
                    tries += 1;
                    continue;
                }
                Err(Failure::Passing(message, _)) => {
                    self.learned().failures_in_a_row += 1;
                    format!("{message}, {TRIES} times")
                }
            };
            let problem = format!("{}: {problem}", self.base_url);
            let problem = self.options.key.iter().fold(problem, |problem, key| problem.replace(key, "[key]"));
            return Err(problem.chars().take(600).collect());
        }
        Ok(samples)
    }

    fn body(&self, request: &Request, first: u32, count: usize) -> Value {
        let Request { id, prompt, round, sampling, max_tokens, stop, .. } = request;
        let key = blake3::hash(json!([sampling.seed, id, round, first]).to_string().as_bytes());
        let seed = u32::from_le_bytes(key.as_bytes().as_chunks().0[0]) >> 1;
        let mut body = json!({"model": self.model, "n": count, "seed": seed, "temperature": sampling.temperature,
            "top_k": sampling.top_k, "top_p": sampling.top_p, "min_p": sampling.min_p});
        let refused = self.learned().refused_fields.clone();
        body[if refused.contains("max_tokens") { "max_completion_tokens" } else { "max_tokens" }] =
            json!(max_tokens);
        match prompt {
            Prompt::Chat(messages) => body["messages"] = json!(messages),
            Prompt::Raw(text) => body["prompt"] = json!(text),
        }
        if !stop.is_empty() {
            body["stop"] = json!(stop);
        }
        for (field, neutral) in OPTIONAL {
            if refused.contains(field) && body[field].as_f64() == Some(neutral) {
                body.as_object_mut().map(|fields| fields.remove(field));
            }
        }
        body
    }

    /// Whether the same samples can be asked for in a way that the server may take. It never changes their distribution.
    fn adapt(&self, body: &Value, message: &str) -> bool {
        let (mut learned, count) = (self.learned(), body["n"].as_u64().unwrap_or(1) as usize);
        let neutral = OPTIONAL.into_iter().filter(|(field, neutral)| body[field].as_f64() == Some(*neutral));
        let mut fields: Vec<_> =
            neutral.map(|(field, _)| field).filter(|field| mentions(message, field)).collect();
        fields.extend(
            (mentions(message, "max_completion_tokens") && !body["max_tokens"].is_null())
                .then_some("max_tokens"),
        );
        let is_too_many = count > 1 && ["n", "n_cmpl", "choice"].iter().any(|word| mentions(message, word));
        if is_too_many {
            learned.most_samples = Some(count / 2);
        }
        learned.refused_fields.extend(&fields);
        is_too_many || !fields.is_empty()
    }

    async fn post(&self, body: &Value) -> Result<Reply, Failure> {
        let lost = |error: reqwest::Error| {
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            Failure::Passing(causes.last().map(ToString::to_string).unwrap_or_default(), None)
        };
        let path = if body["prompt"].is_null() { "chat/completions" } else { "completions" };
        let request = self.http.post(format!("{}/{path}", self.base_url)).json(body);
        let mut response = self
            .options
            .key
            .iter()
            .fold(request, |it, key| it.bearer_auth(key))
            .send()
            .await
            .map_err(lost)?;
        let pause = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let (status, mut bytes) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            bytes.extend(chunk);
            if bytes.len() > MOST_REPLY_BYTES {
                return Err(Failure::Refusal(format!("the reply is over {} MiB", MOST_REPLY_BYTES >> 20)));
            }
        }
        if status.is_success() {
            let reply =
                serde_json::from_slice::<Reply>(&bytes).ok().filter(|reply| !reply.choices.is_empty());
            let reply = reply.ok_or_else(|| {
                Failure::Passing("the reply is no completion; check `--base-url`".into(), None)
            })?;
            // What is left of such an answer would count as the model's failure.
            let mut reasons = reply.choices.iter().filter_map(|it| it.finish_reason.clone());
            return match reasons.find(|it| ["abort", "error", "content_filter"].contains(&&**it)) {
                Some(reason) => {
                    Err(Failure::Passing(format!("the server broke off an answer ({reason})"), None))
                }
                None => Ok(reply),
            };
        }
        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let message = reply["error"]["message"].as_str().or(reply["message"].as_str());
        let message = format!("{status}: {}", message.unwrap_or(&String::from_utf8_lossy(&bytes)));
        Err(match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => {
                Failure::Passing(message, pause.map(Duration::from_secs))
            }
            _ if status.is_server_error() => Failure::Passing(message, pause.map(Duration::from_secs)),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Failure::Refusal(format!("set OPENAI_API_KEY; {message}"))
            }
            _ => Failure::Refusal(message),
        })
    }
}

fn mentions(message: &str, field: &str) -> bool {
    message
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_' && letter != '\\')
        .any(|word| word == field)
}

fn explained(message: String, body: &Value) -> String {
    let fields = OPTIONAL.iter().filter(|(field, _)| mentions(&message, field) && !body[field].is_null());
    let cures: Vec<_> =
        fields.map(|(field, neutral)| format!("`--{} {neutral}`", field.replace('_', "-"))).collect();
    if cures.is_empty() {
        message
    } else {
        format!("give {} for this server; {message}", cures.join(" and "))
    }
}
