//! Anyone's samples to verdicts.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Value, json};

use super::Recorder;
use super::manifest::Arm;
use crate::kind::{Benchmark, with_kind};
use crate::records::SampleRecord;
use crate::stream::Stream;
use crate::throws::JudgeOptions;
use crate::{Error, OnProgress, Progress, jsonl, task_file};

/// Judges the samples that the run in `folder` has no verdict for. Samples without an `arm` get their file's name.
///
/// One bad line refuses the whole file, since a score over the rest would look like a score over all.
pub fn verify(
    tasks_file: &Path,
    samples_file: &Path,
    folder: &Path,
    options: &JudgeOptions,
    progress: OnProgress<'_>,
) -> Result<(), Error> {
    with_kind!(tasks_file, K => verify_as::<K>(tasks_file, samples_file, folder, options, progress))
}

fn verify_as<K: Benchmark>(
    tasks_file: &Path,
    samples_file: &Path,
    folder: &Path,
    options: &JudgeOptions,
    progress: OnProgress<'_>,
) -> Result<(), Error> {
    let mut tasks = task_file::read(tasks_file)?;
    let samples = read_samples(samples_file, &tasks.iter().map(K::id).collect(), tasks_file, progress)?;
    let (kind, mut run) = super::open::<K>(tasks_file, &mut tasks, folder, None, options)?;
    for (line, sample) in &samples {
        if run.sample(&sample.key()).is_some_and(|old| old.text != sample.text) {
            let problem =
                format!("the run in {} has another text for this sample; use a new folder", folder.display());
            return Err(Error::line(samples_file, *line, problem));
        }
    }
    let keys: Vec<_> = samples.iter().map(|(_, sample)| sample.key()).collect();
    let sampled: HashSet<_> = keys.iter().map(|key| &*key.id).collect();
    kind.prepare(&Vec::from_iter(tasks.iter().filter(|task| sampled.contains(K::id(task)))), progress)?;

    run.admit(keys.iter().map(|key| Arm { arm: key.arm.clone(), ..Arm::default() }))?;
    samples.iter().try_for_each(|(_, sample)| run.add_sample(sample))?;
    let stream = Stream::new(&kind, &tasks, options.jobs);
    let (recorder, unjudged) = Recorder::resume(&run, &keys, &stream, progress);
    stream.run(&recorder, |submit| Ok(unjudged.into_iter().try_for_each(submit))).map(drop)
}

/// One, or all those of a line of the ExCoder paper's answers.
fn samples_of(record: Value) -> serde_json::Result<Vec<SampleRecord>> {
    match record.get("preds").and_then(Value::as_array).filter(|_| record.get("text").is_none()) {
        Some(texts) => {
            let sample = |(index, text)| {
                serde_json::from_value(json!({"id": record["id"], "sample": index, "text": text}))
            };
            texts.iter().enumerate().map(sample).collect()
        }
        None => Ok(vec![serde_json::from_value(record)?]),
    }
}

fn read_samples(
    path: &Path,
    ids: &HashSet<&str>,
    tasks_file: &Path,
    progress: OnProgress<'_>,
) -> Result<Vec<(usize, SampleRecord)>, Error> {
    let default_arm = path.file_stem().unwrap_or_default().to_string_lossy();
    let (mut samples, mut lines) = (Vec::new(), HashMap::new());
    let mut records = Vec::new();
    for next in jsonl::Reader::open(path)? {
        let (line, record): (_, Value) = next?;
        // The paper's answers include those to tasks that `import` left out.
        if record.get("preds").is_some() && record["id"].as_str().is_some_and(|id| !ids.contains(id)) {
            let (path, id) = (path.display(), &record["id"]);
            progress(Progress::Note(format!(
                "{path}:{line}: left out, as {id} is not in {}",
                tasks_file.display()
            )));
            continue;
        }
        let found = samples_of(record).map_err(|error| {
            Error::line(
                path,
                line,
                format!("{error}; correct the field or remove the line")
                    .replace("expected u32", "expected a whole number"),
            )
        })?;
        records.extend(found.into_iter().map(|sample| (line, sample)));
    }
    for (line, mut sample) in records {
        sample.arm.get_or_insert_with(|| default_arm.to_string());
        sample.round.get_or_insert(0);
        let SampleRecord { id, sample: index, .. } = &sample;
        if !ids.contains(&**id) {
            let problem =
                format!("no task in {} has the id `{id}`; correct or remove the line", tasks_file.display());
            return Err(Error::line(path, line, problem));
        }
        if let Some(first) = lines.insert(sample.key(), line) {
            let problem =
                format!("line {first} is sample {index} of `{id}` too; number each task's samples from 0");
            return Err(Error::line(path, line, problem));
        }
        samples.push((line, sample));
    }
    if samples.is_empty() {
        return Err(Error::Input(format!("{} has no samples", path.display())));
    }
    Ok(samples)
}
