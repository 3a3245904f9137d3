//! OpenAI's batch format, which vLLM's batch runner uses too.

use std::num::NonZeroUsize;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use throwback_engine::{Message, Prompt, Request};

use crate::Settings;
use crate::prompt_file::{DEFAULT_MAX_TOKENS, SampleLine, prompt_of};

const MOST_SAMPLES: u32 = 10_000;

/// A field that we do not know could change the answers, so it is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    messages: Option<Vec<Message>>,
    prompt: Option<String>,
    n: Option<u32>,
    #[serde(alias = "max_completion_tokens")]
    max_tokens: Option<NonZeroUsize>,
    temperature: Option<f64>,
    top_k: Option<i64>,
    top_p: Option<f64>,
    min_p: Option<f64>,
    seed: Option<u64>,
    #[serde(default)]
    stop: Value,
    #[serde(default)]
    logprobs: Value,
    #[serde(rename = "model")]
    _model: Option<IgnoredAny>,
    #[serde(rename = "user")]
    _user: Option<IgnoredAny>,
}

/// `settings` supply what the body leaves out, but for `n`, which is 1 as in the API.
pub(crate) fn request(id: &str, body: Value, settings: &Settings) -> Result<Request, String> {
    let body: Body =
        serde_json::from_value(body).map_err(|error| format!("in `body`: {error}; correct or remove it"))?;
    let mut request = settings.request_for(id, prompt_of(body.messages, body.prompt)?, DEFAULT_MAX_TOKENS);
    request.samples = match body.n.unwrap_or(1) {
        n @ 1..=MOST_SAMPLES => (0..n).collect(),
        _ => return Err(format!("`n` must be from 1 to {MOST_SAMPLES}")),
    };
    request.max_tokens = body.max_tokens.map_or(request.max_tokens, usize::from);
    let sampling = &mut request.sampling;
    sampling.temperature = body.temperature.unwrap_or(sampling.temperature);
    sampling.top_k = body.top_k.map_or(sampling.top_k, |k| k.max(0) as usize);
    (sampling.top_p, sampling.min_p) =
        (body.top_p.unwrap_or(sampling.top_p), body.min_p.unwrap_or(sampling.min_p));
    sampling.seed = body.seed.unwrap_or(sampling.seed);
    request.logprobs |= body.logprobs == true || body.logprobs.is_u64();
    match body.stop {
        Value::Null => {}
        Value::String(stop) => request.stop = vec![stop],
        list => {
            request.stop =
                serde_json::from_value(list).map_err(|_| "`stop` must be a string or a list of them")?
        }
    }
    Ok(request)
}

pub(crate) fn failure(id: &str, line: usize, message: &str) -> Value {
    json!({"id": format!("batch_req_{line}"), "custom_id": id, "response": null, "error": {"code": "invalid_request", "message": message}})
}

/// There is at least one sample.
pub(crate) fn response(request: &Request, line: usize, model: &str, samples: &[&SampleLine]) -> Value {
    let is_chat = matches!(request.prompt, Prompt::Chat(_));
    let choice = |SampleLine { record, logprobs, .. }: &SampleLine| {
        let mut choice =
            json!({"index": record.sample, "finish_reason": record.finish_reason, "logprobs": null});
        if is_chat {
            choice["message"] = json!({"role": "assistant", "content": record.text});
        } else {
            choice["text"] = json!(record.text);
        }
        if request.logprobs {
            let entries = logprobs.iter().map(
                |it| json!({"token": it.token, "logprob": it.logprob, "bytes": it.bytes, "top_logprobs": []}),
            );
            let (tokens, values): (Vec<_>, Vec<_>) =
                logprobs.iter().map(|it| (&it.token, it.logprob)).unzip();
            choice["logprobs"] = if is_chat {
                json!({"content": Value::from_iter(entries)})
            } else {
                json!({"tokens": tokens, "token_logprobs": values})
            };
        }
        choice
    };
    let (prompt_tokens, tokens) =
        (samples[0].prompt_tokens, samples.iter().filter_map(|it| it.record.tokens).sum::<usize>());
    let body = json!({
        "id": format!("cmpl-{line}"),
        "object": if is_chat { "chat.completion" } else { "text_completion" },
        "created": 0,
        "model": model,
        "choices": Value::from_iter(samples.iter().copied().map(choice)),
        "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": tokens, "total_tokens": prompt_tokens + tokens},
    });
    let response = json!({"status_code": 200, "request_id": format!("req_{line}"), "body": body});
    json!({"id": format!("batch_req_{line}"), "custom_id": request.id, "response": response, "error": null})
}
