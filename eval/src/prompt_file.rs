//! The two stages that `eval` otherwise joins: tasks to a file of prompts, and any such file to samples.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throwback_engine::{Backend, Event, Message, Metrics, Prompt, Request};
use throwback_prompts::Template;

use crate::jsonl::{self, Appender, Reader};
use crate::kind::Kind;
use crate::records::SampleRecord;
use crate::throws::{JudgeOptions, Throws, read_tasks};
use crate::{Error, OnProgress, Progress, Settings};

const DEFAULT_MAX_TOKENS: usize = 512;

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
struct SampleLine {
    #[serde(flatten)]
    record: SampleRecord,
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
    let (template, tasks) = (Template::load(prompt.unwrap_or(Template::DEFAULT))?, read_tasks(tasks)?);
    let kind = Throws::new(options)?;
    let lines = tasks.iter().map(|task| {
        let (messages, prompt) = match kind.prompt(task, &template)? {
            Prompt::Chat(messages) => (Some(messages), None),
            Prompt::Raw(text) => (None, Some(text)),
        };
        Ok(PromptLine {
            id: task.id.clone(),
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
    bad_lines: usize,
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
        let (mut requests, mut lines_by_id, mut bad_lines) = (Vec::new(), HashMap::new(), 0);
        for next in Reader::<PromptLine>::open(path)? {
            let request = next.and_then(|(line, record)| {
                let request =
                    record.into_request(settings).map_err(|problem| Error::line(path, line, problem))?;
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
                Err(error @ Error::Line { .. }) => {
                    progress(Progress::Note(format!("error: {error}")));
                    bad_lines += 1;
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
        Ok(Self { path: path.to_owned(), output: output.to_owned(), requests, bad_lines })
    }

    /// Writes each sample as it finishes, and at the end puts them in the order of the prompts.
    pub fn sample(self, backend: &mut dyn Backend, progress: OnProgress<'_>) -> Result<Sampled, Error> {
        let model = backend.model();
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
        let (mut skipped, mut written) = (self.bad_lines, Ok(()));
        let metrics =
            backend.generate(&mut missing.into_iter().map(|(_, request)| request), &mut |event| {
                match event {
                    Event::Sample(sample) => {
                        let (line, _, fingerprint) = &prompts[sample.id.as_str()];
                        let sample = SampleLine { record: sample.into(), fingerprint: fingerprint.clone() };
                        written = file.append(&sample);
                        samples.insert((*line, sample.record.sample), sample);
                        progress(Progress::Drawn { drawn: samples.len(), total });
                    }
                    Event::Refused { id, reason } => {
                        progress(Progress::Note(format!(
                            "error: {}",
                            Error::line(&self.path, prompts[id.as_str()].0, reason)
                        )));
                        skipped += 1;
                    }
                    _ => {}
                }
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        written?;
        jsonl::write_all(&self.output, samples.values())?;
        Ok(Sampled { metrics, skipped })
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
    fn into_request(self, settings: &Settings) -> Result<Request, &'static str> {
        let prompt = match (self.messages, self.prompt) {
            (Some(messages), None) => Prompt::Chat(messages),
            (None, Some(text)) => Prompt::Raw(text),
            _ => return Err("give either `messages` or `prompt`"),
        };
        let max_tokens = self.max_tokens.map_or(DEFAULT_MAX_TOKENS, usize::from);
        Ok(settings.request_for(&self.id, prompt, max_tokens))
    }
}

fn fingerprint(model_hash: &str, Request { prompt, sampling, max_tokens, stop, .. }: &Request) -> String {
    let text = serde_json::json!([model_hash, prompt, sampling, max_tokens, stop]).to_string();
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}

fn refuse_same_file(input: &Path, output: &Path) -> Result<(), Error> {
    match (input.canonicalize(), output.canonicalize()) {
        (Ok(input), Ok(same)) if input == same => {
            Err(Error::Input(format!("-o {} is the input; give another", output.display())))
        }
        _ => Ok(()),
    }
}
