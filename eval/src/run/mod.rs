//! Runs: tasks and samples in, a folder of records out.

mod evaluation;
pub(crate) mod folder;
pub(crate) mod manifest;
pub(crate) mod repair;
mod sampling;
mod verification;

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use evaluation::Evaluation;
pub(crate) use sampling::solve;
pub use verification::verify;

use self::folder::Folder;
use self::manifest::{Conditions, Manifest};
use crate::kind::{Benchmark, Kind};
use crate::records::{Judgement, SampleKey, SampleRecord, SetAside};
use crate::stream::{Sink, Stream};
use crate::task_file::{self, TaskRecord};
use crate::throws::JudgeOptions;
use crate::{Error, OnProgress, Progress, Settings};

/// Makes the checks that are common to all runs, the cheapest first, and takes the folder. It keeps only the tasks
/// of the shard.
fn open<K: Benchmark>(
    tasks_file: &Path,
    tasks: &mut Vec<K::Task>,
    folder: &Path,
    settings: Option<&Settings>,
    options: &JudgeOptions,
) -> Result<(K, Folder), Error> {
    let (tasks_hash, shard) = (task_file::hash(tasks), settings.and_then(|settings| settings.shard));
    if let Some(shard) = shard {
        *tasks = shard.of(std::mem::take(tasks))?;
    }
    K::check_projects(tasks)?;
    let kind = K::open(options)?;
    let conditions = Conditions {
        command: if settings.is_some() { "eval" } else { "verify" }.to_owned(),
        kind: K::Task::KIND.to_owned(),
        throwback: env!("CARGO_PKG_VERSION").to_owned(),
        tasks_hash,
        shard,
        settings: settings.cloned(),
        jdk: kind.jdk(),
        fresh_jvm: options.fresh_jvm,
        sandbox: options.sandbox,
        allow_network: options.allow_network,
    };
    let id = |task| K::id(task).to_owned();
    let mut manifest = Manifest::new(conditions, tasks_file, tasks.iter().map(id).collect());
    manifest.tool_task_ids.extend(tasks.iter().filter(|task| K::has_tool_tier(task)).map(id));
    Ok((kind, Folder::open(folder, manifest, tasks.iter().map(K::record).collect())?))
}

/// Writes findings into the folder, and counts them.
struct Recorder<'a> {
    folder: &'a Folder,
    progress: OnProgress<'a>,
    drawn: AtomicUsize,
    judged: AtomicUsize,
    total: usize,
}

impl<'a> Recorder<'a> {
    /// Takes stock of the samples that `keys` name, and returns those that are drawn but not yet judged.
    fn resume<K: Kind>(
        folder: &'a Folder,
        keys: &[SampleKey],
        stream: &Stream<'_, K>,
        progress: OnProgress<'a>,
    ) -> (Self, Vec<SampleRecord>) {
        let open: HashSet<_> =
            keys.iter().filter(|key| folder.judgement(key).is_none()).map(|key| &key.id).collect();
        let (mut judged, mut unjudged) = (0, Vec::new());
        for sample in keys.iter().filter_map(|key| folder.sample(key)) {
            match folder.judgement(&sample.key()) {
                Some(judgement) => {
                    judged += 1;
                    if open.contains(&sample.id) {
                        stream.remember(&sample, &judgement);
                    }
                }
                None => unjudged.push(sample),
            }
        }
        let (drawn, total) = (judged + unjudged.len(), keys.len());
        progress(Progress::Samples { drawn, judged, total });
        (Self { folder, progress, drawn: drawn.into(), judged: judged.into(), total }, unjudged)
    }

    fn count(&self, counter: &AtomicUsize) {
        counter.fetch_add(1, Relaxed);
        let (drawn, judged) = (self.drawn.load(Relaxed), self.judged.load(Relaxed));
        (self.progress)(Progress::Samples { drawn, judged, total: self.total });
    }

    fn add_sample(&self, sample: &SampleRecord) -> Result<(), Error> {
        (self.progress)(Progress::Tokens(sample.tokens.unwrap_or(0)));
        self.folder.add_sample(sample).inspect(|()| self.count(&self.drawn))
    }

    fn add_verdict(&self, key: SampleKey, judgement: &Judgement) -> Result<(), Error> {
        self.folder.add_verdict(key, judgement).inspect(|()| self.count(&self.judged))
    }
}

impl Sink for Recorder<'_> {
    fn set_aside(&self, tests: Vec<SetAside>) -> Result<(), Error> {
        if let Some(SetAside { id, test, .. }) = tests.first() {
            let note = format!("{id}: set aside {} of its normal tests, such as {test}", tests.len());
            (self.progress)(Progress::Note(note));
        }
        tests.iter().try_for_each(|test| self.folder.add_set_aside(test))
    }

    fn verdict(&self, sample: &SampleRecord, judgement: &Judgement) -> Result<(), Error> {
        self.add_verdict(sample.key(), judgement)
    }
}
