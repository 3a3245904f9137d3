//! The two stages that `eval` otherwise joins: tasks to a file of prompts, and any such file to samples.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use throwback_engine::{Backend, Event, Logprob, Message, Metrics, Prompt, Request};

use crate::jsonl::{self, Appender, Reader};
use crate::kind::{Benchmark, with_kind};
use crate::records::SampleRecord;
use crate::throws::JudgeOptions;
use crate::{Error, OnProgress, Progress, Settings, batch_file};

pub(crate) const DEFAULT_MAX_TOKENS: usize = 512;

#[derive(Serialize, Deserialize)]
struct PromptLine {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    messages: Option<Vec<Message>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
    max_tokens: Option<NonZeroUsize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SampleLine {
    #[serde(flatten)]
    pub record: SampleRecord,
    #[serde(default)]
    pub prompt_tokens: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logprobs: Vec<Logprob>,
    /// Of the model, the prompt and the settings. A rerun keeps the samples that it would draw again.
    #[serde(default)]
    fingerprint: String,
}

/// Writes the prompt that `eval` would give for each task, and returns their number.
pub fn write_prompts(
    tasks: &Path,
    prompt: Option<&str>,
    options: &JudgeOptions,
    output: &Path,
) -> Result<usize, Error> {
    refuse_same_file(tasks, output)?;
    with_kind!(tasks, K => write_prompts_as::<K>(tasks, prompt, options, output))
}

fn write_prompts_as<K: Benchmark>(
    tasks: &Path,
    prompt: Option<&str>,
    options: &JudgeOptions,
    output: &Path,
) -> Result<usize, Error> {
    let (template, tasks) = (K::template(prompt)?, crate::task_file::read(tasks)?);
    let kind = K::open(options)?;
    let lines = tasks.iter().map(|task| {
        let (messages, prompt) = match kind.prompt(task, &template)? {
            Prompt::Chat(messages) => (Some(messages), None),
            Prompt::Raw(text) => (None, Some(text)),
        };
        Ok(PromptLine {
            id: K::id(task).to_owned(),
            messages,
            prompt,
            max_tokens: NonZeroUsize::new(kind.max_tokens(task)),
        })
    });
    jsonl::write_all(output, lines.collect::<Result<Vec<_>, Error>>()?)?;
    Ok(tasks.len())
}

/// A file of prompts that is ready for a model.
pub struct PromptFile {
    path: PathBuf,
    output: PathBuf,
    /// Each with its line.
    requests: Vec<(usize, Request)>,
    /// Each with its line, and its `custom_id` if it has one.
    problems: Vec<(usize, Option<String>, String)>,
    is_batch: bool,
}

#[non_exhaustive]
pub struct Sampled {
    pub metrics: Metrics,
    /// Prompts that have no samples, each of which was reported as progress.
    pub skipped: usize,
}

impl PromptFile {
    /// A bad line is reported and skipped. A file with no good line is an error.
    pub fn read(
        path: &Path,
        output: &Path,
        settings: &Settings,
        progress: OnProgress<'_>,
    ) -> Result<Self, Error> {
        settings.check()?;
        refuse_same_file(path, output)?;
        if output.exists() && !output.is_file() || !crate::files::folder_of(output).is_dir() {
            return Err(Error::Input(format!(
                "-o {} must name a plain file in a folder that exists",
                output.display()
            )));
        }
        let (mut requests, mut lines_by_id, mut problems, mut is_batch) =
            (Vec::new(), HashMap::new(), Vec::new(), None);
        for next in Reader::<Value>::open(path)? {
            let custom_id = next
                .as_ref()
                .ok()
                .and_then(|(_, record)| Some(record.get("custom_id")?.as_str()?.to_owned()));
            let request = next.and_then(|(line, mut record)| {
                let is_of_batch = custom_id.is_some() && record.get("id").is_none();
                let request = match (*is_batch.get_or_insert(is_of_batch), &custom_id) {
                    (true, Some(id)) => batch_file::request(id, record["body"].take(), settings),
                    (true, None) => Err("give it a `custom_id`, as the first line has".to_owned()),
                    (false, _) => PromptLine::request(record, settings),
                };
                let request = request.map_err(|problem| Error::line(path, line, problem))?;
                match *lines_by_id.entry(request.id.clone()).or_insert(line) {
                    first if first == line => Ok((line, request)),
                    first => Err(Error::line(
                        path,
                        line,
                        format!("line {first} has the same `id`; give each prompt its own"),
                    )),
                }
            });
            match request {
                Ok(request) => requests.push(request),
                Err(ref error @ Error::Line { line, ref problem, .. }) => {
                    progress(Progress::Note(format!("error: {error}")));
                    problems.push((line, custom_id, problem.clone()));
                }
                Err(error) => return Err(error),
            }
        }
        if requests.is_empty() {
            let form = r#"{"id": "a", "prompt": "..."}"#;
            return Err(Error::Input(format!(
                "{} has no usable prompt; write lines such as {form}",
                path.display()
            )));
        }
        Ok(Self {
            path: path.to_owned(),
            output: output.to_owned(),
            requests,
            problems,
            is_batch: is_batch == Some(true),
        })
    }

    /// Writes each sample as it finishes, and at the end puts them in the order of the prompts. For a batch they go to
    /// a file beside the output, which gets the responses at the end.
    pub fn sample(mut self, backend: &mut dyn Backend, progress: OnProgress<'_>) -> Result<Sampled, Error> {
        let (model, responses) = (backend.model(), self.output.clone());
        if self.is_batch {
            let is_response =
                |line: &Value| line.get("custom_id").is_some() && line.get("response").is_some();
            if responses.exists()
                && !jsonl::read_all(&responses).is_ok_and(|lines| lines.iter().all(is_response))
            {
                let path = responses.display();
                return Err(Error::Input(format!(
                    "{path} holds something other than responses; remove it, or give another -o"
                )));
            }
            self.output.as_mut_os_string().push(".samples");
        }
        let prompts: HashMap<_, _> = (self.requests.iter())
            .map(|(line, request)| (request.id.as_str(), (*line, request, fingerprint(&model.hash, request))))
            .collect();
        let mut samples = BTreeMap::new();
        for old in self.earlier_samples()? {
            if let Some((line, request, fingerprint)) = prompts.get(old.record.id.as_str())
                && old.fingerprint == *fingerprint
                && request.samples.contains(&old.record.sample)
            {
                samples.insert((*line, old.record.sample), old);
            }
        }
        if !samples.is_empty() {
            progress(Progress::Note(format!(
                "{} already has {} of the samples",
                self.output.display(),
                samples.len()
            )));
        }
        jsonl::write_all(&self.output, samples.values())?;
        let (mut file, _) = Appender::resume::<SampleLine>(&self.output)?;

        let total = self.requests.iter().map(|(_, request)| request.samples.len()).sum();
        let mut missing = self.requests.clone();
        for (line, request) in &mut missing {
            request.samples.retain(|&index| !samples.contains_key(&(*line, index)));
        }
        progress(Progress::Drawn { drawn: samples.len(), total });
        let (mut problems, mut written) = (self.problems.clone(), Ok(()));
        let metrics =
            backend.generate(&mut missing.into_iter().map(|(_, request)| request), &mut |event| {
                match event {
                    Event::Sample(mut sample) => {
                        progress(Progress::Tokens(sample.tokens));
                        let (line, _, fingerprint) = &prompts[sample.id.as_str()];
                        let sample = SampleLine {
                            prompt_tokens: sample.prompt_tokens,
                            logprobs: std::mem::take(&mut sample.logprobs),
                            record: sample.into(),
                            fingerprint: fingerprint.clone(),
                        };
                        written = file.append(&sample);
                        samples.insert((*line, sample.record.sample), sample);
                        progress(Progress::Drawn { drawn: samples.len(), total });
                    }
                    Event::Refused { id, reason } => {
                        progress(Progress::Note(format!(
                            "error: {}",
                            Error::line(&self.path, prompts[id.as_str()].0, &reason)
                        )));
                        problems.push((prompts[id.as_str()].0, Some(id), reason));
                    }
                    _ => {}
                }
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        written?;
        jsonl::write_all(&self.output, samples.values())?;
        if self.is_batch {
            let failures = problems
                .iter()
                .filter_map(|(line, id, why)| Some((*line, batch_file::failure(id.as_ref()?, *line, why))));
            let answers = self.requests.iter().filter_map(|(line, request)| {
                let own: Vec<_> =
                    samples.range((*line, 0)..(line + 1, 0)).map(|(_, sample)| sample).collect();
                (!own.is_empty()).then(|| (*line, batch_file::response(request, *line, &model.name, &own)))
            });
            jsonl::write_all(&responses, BTreeMap::from_iter(answers.chain(failures)).values())?;
        }
        Ok(Sampled { metrics, skipped: problems.len() })
    }

    /// A file that holds anything but samples is an error, so that it is not overwritten by mistake.
    fn earlier_samples(&self) -> Result<Vec<SampleLine>, Error> {
        if !self.output.exists() {
            return Ok(Vec::new());
        }
        jsonl::read_finished(&self.output).map_err(|error| match error {
            Error::Line { path, line, .. } => {
                Error::line(&path, line, "this is not a sample; remove the file, or give another -o")
            }
            other => other,
        })
    }
}

impl PromptLine {
    fn request(record: Value, settings: &Settings) -> Result<Request, String> {
        let line: Self = serde_json::from_value(record)
            .map_err(|error| format!("{error}; correct the field or remove the line"))?;
        let max_tokens = line.max_tokens.map_or(DEFAULT_MAX_TOKENS, usize::from);
        Ok(settings.request_for(&line.id, prompt_of(line.messages, line.prompt)?, max_tokens))
    }
}

pub(crate) fn prompt_of(
    messages: Option<Vec<Message>>,
    text: Option<String>,
) -> Result<Prompt, &'static str> {
    match (messages, text) {
        (Some(messages), None) => Ok(Prompt::Chat(messages)),
        (None, Some(text)) => Ok(Prompt::Raw(text)),
        _ => Err("give either `messages` or `prompt`"),
    }
}

fn fingerprint(
    model_hash: &str,
    Request { prompt, sampling, max_tokens, stop, logprobs, .. }: &Request,
) -> String {
    let text = serde_json::json!([model_hash, prompt, sampling, max_tokens, stop]).to_string();
    blake3::hash((text + if *logprobs { "logprobs" } else { "" }).as_bytes()).to_hex()[..16].to_owned()
}

fn refuse_same_file(input: &Path, output: &Path) -> Result<(), Error> {
    match (input.canonicalize(), output.canonicalize()) {
        (Ok(input), Ok(same)) if input == same => {
            Err(Error::Input(format!("-o {} is the input; give another", output.display())))
        }
        _ => Ok(()),
    }
}
