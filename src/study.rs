//! A study as a TOML file. Its keys are the flags of `eval`, so both are checked by the same code.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ArgMatches;
use clap::parser::ValueSource;
use toml::de::{DeTable, DeValue};

const MOST_BYTES: u64 = 1 << 20;

/// The arguments that the file stands for, but for those that `given` has from the command line. The task file is first.
pub fn arguments(path: &Path, command: &clap::Command, given: &ArgMatches) -> anyhow::Result<Vec<OsString>> {
    let name = path.display();
    ensure!(
        path.metadata().map_or(0, |it| it.len()) <= MOST_BYTES,
        "{name} is over the limit of 1 MiB for a study"
    );
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("{name} cannot be read; a study is TOML, in UTF-8"))?;
    let place = |offset: usize| {
        format!("{name}:{}", text[..text.floor_char_boundary(offset)].matches('\n').count() + 1)
    };
    let table = DeTable::parse(&text).map_err(|error| {
        anyhow!("{}: {}; correct the TOML", place(error.span().map_or(0, |span| span.start)), error.message())
    })?;
    let folder = path.parent().unwrap_or(Path::new(""));

    let (mut tasks, mut flags) = (None, Vec::new());
    for (key, value) in table.get_ref() {
        let (place, wanted) = (place(key.span().start), key.get_ref().replace('-', "_"));
        let is_meant = |id: &str| {
            wanted == id
                || wanted.strip_suffix('s') == Some(id) && ["model", "prompt", "decode"].contains(&id)
        };
        let Some(flag) = command.get_arguments().find(|flag| is_meant(flag.get_id().as_str())) else {
            bail!(
                "{place}: `{}` is no setting; the keys are `tasks`, `output` and the flags of `throwback eval --help`",
                key.get_ref()
            );
        };
        let (id, mut own) = (flag.get_id().as_str(), Vec::new());
        let spelling = flag
            .get_long()
            .map_or_else(|| format!("-{}", flag.get_short().unwrap_or('-')), |long| format!("--{long}"));
        for item in value.get_ref().as_array().map_or(std::slice::from_ref(value), |items| items) {
            let text = match (item.get_ref(), flag.get_action().takes_values()) {
                (DeValue::Boolean(is_set), false) => {
                    own.extend(is_set.then(|| spelling.clone().into()));
                    continue;
                }
                (_, false) => bail!("{place}: give true or false"),
                (DeValue::String(text), _) => text.to_string(),
                (DeValue::Integer(number), _) if number.radix() == 10 => number.as_str().to_owned(),
                (DeValue::Float(number), _) => number.as_str().to_owned(),
                _ => bail!("{place}: give a string or a decimal number, or a list of them"),
            };
            let is_path = ["tasks", "output", "java_home"].contains(&id)
                || id == "model" && folder.join(&text).exists()
                || id == "prompt" && folder.join(&text).is_file();
            let value = if is_path { folder.join(&text).into_os_string() } else { text.into() };
            match id {
                "tasks" => ensure!(tasks.replace(value).is_none(), "{place}: give one task file"),
                _ => own.push(OsString::from_iter([format!("{spelling}=").into(), value])),
            }
        }
        ensure!(
            value.get_ref().as_array().is_none_or(|items| !items.is_empty()),
            "{place}: the list is empty; fill or remove it"
        );
        let trial = ["eval".into(), "tasks".into()].into_iter().chain(own.iter().cloned());
        if let Err(error) = command.clone().try_get_matches_from(trial) {
            bail!(
                "{place}: {}",
                error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
            );
        }
        if given.value_source(id) != Some(ValueSource::CommandLine) {
            flags.extend(own);
        }
    }
    let tasks = tasks
        .with_context(|| format!("{name} names no task file; add a line such as: tasks = \"tasks.jsonl\""))?;
    Ok([tasks].into_iter().chain(flags).collect())
}
