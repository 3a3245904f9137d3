//! Runs: tasks and samples in, a folder of records out.

mod evaluation;
pub(crate) mod folder;
pub(crate) mod manifest;
pub(crate) mod repair;
mod verification;

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use evaluation::Evaluation;
use throwback_java::source::Source;
pub use verification::verify;

use self::folder::{Folder, MethodRecord};
use self::manifest::{Conditions, Manifest};
use crate::kind::Kind;
use crate::records::{Judgement, SampleKey, SampleRecord, SetAside};
use crate::stream::{Sink, Stream};
use crate::throws::{JudgeOptions, Task, Throws};
use crate::{Error, OnProgress, Progress, Settings};

/// Makes the checks that are common to all runs, the cheapest first, and takes the folder. It keeps only the tasks
/// of the shard.
fn open(
    tasks_file: &Path,
    tasks: &mut Vec<Task>,
    folder: &Path,
    settings: Option<&Settings>,
    options: &JudgeOptions,
) -> Result<(Throws, Folder), Error> {
    let (tasks_hash, shard) = (hash(tasks), settings.and_then(|settings| settings.shard));
    if let Some(shard) = shard {
        *tasks = shard.of(std::mem::take(tasks))?;
    }
    Throws::check_projects(tasks)?;
    let kind = Throws::new(options)?;
    let conditions = Conditions {
        command: if settings.is_some() { "eval" } else { "verify" }.to_owned(),
        throwback: env!("CARGO_PKG_VERSION").to_owned(),
        tasks_hash,
        shard,
        settings: settings.cloned(),
        jdk: kind.jdk_version(),
        fresh_jvm: options.fresh_jvm,
        sandbox: options.sandbox,
        allow_network: options.allow_network,
    };
    let ids = tasks.iter().map(|task| task.id.clone()).collect();
    let mut manifest = Manifest::new(conditions, tasks_file, ids);
    manifest
        .tool_task_ids
        .extend(tasks.iter().filter(|task| task.has_tool_tier()).map(|task| task.id.clone()));
    Ok((kind, Folder::open(folder, manifest, tasks.iter().map(method_record).collect())?))
}

fn method_record(task: &Task) -> MethodRecord {
    let source = Source::parse_members(&task.reference);
    MethodRecord {
        id: task.id.clone(),
        name: task.method.clone(),
        lines: task.reference.lines().count(),
        complexity: source.methods().first().map_or(1, |method| source.complexity(method)),
        stripped: task.stripped.clone(),
        reference: task.reference.clone(),
        tests: task.test_sources.clone(),
    }
}

/// Of the records and not the bytes, and without the projects' paths, so that a run can move to another machine.
fn hash(tasks: &[Task]) -> String {
    let mut hasher = blake3::Hasher::new();
    for task in tasks {
        let task = Task { project: Default::default(), ..task.clone() };
        serde_json::to_writer(&mut hasher, &task).expect("a task without a path is always JSON");
    }
    hasher.finalize().to_hex().to_string()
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
