//! Models by name, from the Hugging Face hub and its local cache.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError};

use super::{Progress, checksum, gguf, local_name, read_json};
use crate::{Error, Result};

const SHORT_NAMES: [(&str, &str); 11] = [
    ("smollm2-135m", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    ("smollm2-360m", "HuggingFaceTB/SmolLM2-360M-Instruct"),
    ("smollm2-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    ("qwen2.5-coder-0.5b", "Qwen/Qwen2.5-Coder-0.5B-Instruct"),
    ("qwen2.5-coder-1.5b", "Qwen/Qwen2.5-Coder-1.5B-Instruct"),
    ("qwen2.5-coder-3b", "Qwen/Qwen2.5-Coder-3B-Instruct"),
    ("qwen2.5-coder-7b", "Qwen/Qwen2.5-Coder-7B-Instruct"),
    ("qwen2.5-coder-14b", "Qwen/Qwen2.5-Coder-14B-Instruct"),
    ("qwen2.5-coder-32b", "Qwen/Qwen2.5-Coder-32B-Instruct"),
    ("llama3.1-8b", "meta-llama/Llama-3.1-8B-Instruct"),
    ("phi4-14b", "microsoft/phi-4"),
];

/// The owner, repository and file in a short name or `OWNER/REPOSITORY[:FILE]`.
fn repository(name: &str) -> Option<(&str, &str, Option<&str>)> {
    let name =
        SHORT_NAMES.iter().find(|(short, _)| short.eq_ignore_ascii_case(name)).map_or(name, |(_, id)| id);
    let (id, file) = name.split_once(':').map_or((name, None), |(id, file)| (id, Some(file)));
    let (owner, repository) = id.split_once('/')?;
    let is_name = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    (is_name(owner) && is_name(repository) && !repository.ends_with(".gguf"))
        .then_some((owner, repository, file))
}

pub fn is_hub_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE").is_ok_and(|value| !matches!(&*value, "" | "0"))
}

/// Gives the model's name, and a GGUF file or a folder of safetensors. A cached model causes no request.
pub(super) fn fetch(name: &str, offline: bool, progress: &Progress) -> Result<(String, PathBuf)> {
    let unavailable = |problem: String| Error::Unavailable { name: name.to_owned(), problem };
    let Some((owner, repository, file)) = repository(name) else {
        let short_names = SHORT_NAMES.map(|(short, _)| short).join(", ");
        return Err(unavailable(format!(
            "no such file or folder; give a path, a hub id (OWNER/REPOSITORY[:FILE.gguf]) or one of {short_names}"
        )));
    };
    let short_name = file.map_or(repository.to_owned(), |file| local_name(Path::new(file)));
    let offline = offline || is_hub_offline();
    let id = format!("{owner}/{repository}");
    let repository =
        HFClientSync::new().map_err(|error| unavailable(error.to_string()))?.model(owner, repository);

    let fetch_all = |local_only: bool| {
        let download = |filename: &str| {
            let reporter = Reporter { what: format!("downloading {filename}"), progress: progress.clone() };
            let request = repository.download_file().filename(filename).local_files_only(local_only);
            match request.maybe_progress((!local_only).then_some(reporter)).send() {
                Ok(path) if local_only => Ok(Some(path)),
                Ok(path) => checksum::verify_download(&path).map(|()| Some(path)),
                Err(HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => Err(unavailable(format!(
                    "the hub refuses it, as it does a gated, private or misspelt one. For a gated model, accept its terms \
                     at https://huggingface.co/{id}, make a read token in your settings there, and set HF_TOKEN to it"
                ))),
                Err(HFError::EntryNotFound { .. } | HFError::LocalEntryNotFound { .. }) => Ok(None),
                Err(error) => Err(unavailable(format!(
                    "{error}; check the name and the network, set HF_TOKEN for a private model, or give a local path"
                ))),
            }
        };
        let missing = |filename: &str| match local_only {
            true => unavailable(format!(
                "{filename} is not cached; run `throwback pull --model {name}` with a network first"
            )),
            false => unavailable(format!(
                "it has no {filename}; for a GGUF repository, add `:FILE.gguf` to the name"
            )),
        };
        fetch_files(file, &download, &|filename| download(filename)?.ok_or_else(|| missing(filename)))
    };
    Ok((short_name, fetch_all(true).or_else(|error| if offline { Err(error) } else { fetch_all(false) })?))
}

fn fetch_files(
    gguf_file: Option<&str>,
    optional: &dyn Fn(&str) -> Result<Option<PathBuf>>,
    required: &dyn Fn(&str) -> Result<PathBuf>,
) -> Result<PathBuf> {
    if let Some(file) = gguf_file {
        let parts = gguf::parts(Path::new(file)).into_iter().map(|part| required(&part.to_string_lossy()));
        return Ok(parts.collect::<Result<Vec<_>>>()?.swap_remove(0));
    }

    #[derive(serde::Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }

    // The weights come last, so that their presence means that the optional files were asked for.
    let config = required("config.json")?;
    required("tokenizer.json")?;
    required("tokenizer_config.json")?;
    optional("generation_config.json")?;
    optional("chat_template.jinja")?;
    if optional("model.safetensors")?.is_none() {
        let index: Index = read_json(&required("model.safetensors.index.json")?)?;
        for shard in index.weight_map.values().collect::<BTreeSet<_>>() {
            required(shard)?;
        }
    }
    Ok(config.parent().unwrap_or(&config).to_owned())
}

struct Reporter {
    what: String,
    progress: Progress,
}

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files
                    .iter()
                    .for_each(|file| (self.progress)(&self.what, file.bytes_completed, file.total_bytes));
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => {
                (self.progress)(&self.what, *bytes_completed, *total_bytes);
            }
            _ => {}
        }
    }
}
