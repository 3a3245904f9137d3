//! The run folder, which takes each record as it finishes and knows what is still missing.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use throwback_engine::{Metrics, Prompt};
use throwback_java::source::Source;

use super::manifest::{Arm, Hardware, Manifest};
use crate::Error;
use crate::jsonl::{self, Appender};
use crate::records::{Judgement, Outcome, SampleKey, SampleRecord, SetAside, Verdict};
use crate::stream::lock;

pub(crate) const SAMPLES: &str = "samples.jsonl";
pub(crate) const VERDICTS: &str = "verdicts.jsonl";
pub(crate) const PROMPTS: &str = "prompts.jsonl";
pub(crate) const METHODS: &str = "methods.jsonl";
pub(crate) const METRICS: &str = "metrics.jsonl";
const SET_ASIDE: &str = "set_aside.jsonl";

#[derive(Serialize, Deserialize)]
pub(crate) struct PromptRecord {
    arm: String,
    id: String,
    round: u32,
    /// Absent in round 0, where all samples have one prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sample: Option<u32>,
    max_tokens: usize,
    #[serde(flatten)]
    prompt: Prompt,
}

impl PromptRecord {
    pub(crate) fn keyed(self) -> (SampleKey, Prompt) {
        let Self { arm, id, round, sample, prompt, .. } = self;
        (SampleKey { arm, id, sample: sample.unwrap_or(0), round }, prompt)
    }
}

/// What a report needs of a task, so that a run can be read without its task file.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct MethodRecord {
    pub id: String,
    pub name: String,
    pub lines: usize,
    pub complexity: usize,
    pub stripped: String,
    pub reference: String,
    pub tests: Vec<String>,
    /// The sets of tasks that it counts in, for a kind with measures of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

impl MethodRecord {
    pub(crate) fn of_java(id: &str, name: &str, reference: &str) -> Self {
        let source = Source::parse_members(reference);
        Self {
            id: id.to_owned(),
            name: name.to_owned(),
            lines: reference.lines().count(),
            complexity: source.methods().first().map_or(1, |method| source.complexity(method)),
            reference: reference.to_owned(),
            ..Self::default()
        }
    }
}

#[derive(Serialize)]
struct MetricsRecord<'a> {
    arm: &'a str,
    round: u32,
    device: &'a str,
    #[serde(flatten)]
    metrics: &'a Metrics,
    hardware: Hardware,
}

pub(crate) struct Folder {
    path: PathBuf,
    manifest: Manifest,
    methods: Vec<MethodRecord>,
    records: Mutex<Records>,
    _lock: Lock,
}

struct Records {
    prompts: (Appender, HashMap<SampleKey, Prompt>),
    samples: (Appender, HashMap<SampleKey, SampleRecord>),
    verdicts: (Appender, HashMap<SampleKey, Judgement>),
    set_aside: (Appender, HashSet<(String, String)>),
    metrics: Appender,
}

impl Folder {
    /// Starts a run, or resumes the one that is there if its conditions are those of `wanted`.
    pub(crate) fn open(path: &Path, wanted: Manifest, methods: Vec<MethodRecord>) -> Result<Self, Error> {
        std::fs::create_dir_all(path).map_err(Error::io(path))?;
        let lock = Lock::take(path)?;
        let manifest = match Manifest::read(path)? {
            Some(found) => match found.conditions.changes(&wanted.conditions).as_slice() {
                [] => found,
                changes => return Err(changed(path, &changes.join(", "))),
            },
            None => {
                let has_content = |name: &&str| path.join(name).metadata().is_ok_and(|file| file.len() > 0);
                if let Some(name) =
                    [SAMPLES, VERDICTS, PROMPTS, METRICS, METHODS, SET_ASIDE].into_iter().find(has_content)
                {
                    let path = path.display();
                    return Err(Error::Input(format!(
                        "{path} has a {name} but is not a run; use a new folder"
                    )));
                }
                wanted
            }
        };
        Ok(Self {
            path: path.to_owned(),
            manifest,
            methods,
            records: Mutex::new(Records::resume(path)?),
            _lock: lock,
        })
    }

    /// Records the arms. Until then `run.json` is not written, so a first try that failed fixes no settings.
    pub(crate) fn admit(&mut self, arms: impl IntoIterator<Item = Arm>) -> Result<(), Error> {
        for arm in arms {
            self.manifest.admit(arm).map_err(|change| changed(&self.path, &change))?;
        }
        self.manifest.write(&self.path)?;
        jsonl::write_all(&self.path.join(METHODS), &self.methods)
    }

    pub(crate) fn sample(&self, key: &SampleKey) -> Option<SampleRecord> {
        lock(&self.records).samples.1.get(key).cloned()
    }

    pub(crate) fn judgement(&self, key: &SampleKey) -> Option<Judgement> {
        lock(&self.records).verdicts.1.get(key).cloned()
    }

    /// Records a sample's prompt unless it has one, and gives the one on record. Context that comes from running tests
    /// can vary, and all samples of a task must answer one prompt.
    pub(crate) fn settle_prompt(
        &self,
        key: &SampleKey,
        prompt: &Prompt,
        max_tokens: usize,
    ) -> Result<Prompt, Error> {
        let (file, known) = &mut lock(&self.records).prompts;
        let (SampleKey { arm, id, round, .. }, sample) = (key.clone(), (key.round > 0).then_some(key.sample));
        match known.entry(SampleKey { sample: sample.unwrap_or(0), ..key.clone() }) {
            Entry::Occupied(entry) => Ok(entry.get().clone()),
            Entry::Vacant(entry) => {
                file.append(&PromptRecord { arm, id, round, sample, max_tokens, prompt: prompt.clone() })?;
                Ok(entry.insert(prompt.clone()).clone())
            }
        }
    }

    pub(crate) fn add_sample(&self, sample: &SampleRecord) -> Result<(), Error> {
        let (file, known) = &mut lock(&self.records).samples;
        if known.insert(sample.key(), sample.clone()).is_none() {
            file.append(sample)?;
        }
        Ok(())
    }

    pub(crate) fn add_verdict(&self, key: SampleKey, judgement: &Judgement) -> Result<(), Error> {
        let (file, known) = &mut lock(&self.records).verdicts;
        if known.insert(key.clone(), judgement.clone()).is_none() {
            file.append(&Verdict { key, judgement: judgement.clone() })?;
        }
        Ok(())
    }

    pub(crate) fn add_set_aside(&self, test: &SetAside) -> Result<(), Error> {
        let (file, known) = &mut lock(&self.records).set_aside;
        if known.insert((test.id.clone(), test.test.clone())) {
            file.append(test)?;
        }
        Ok(())
    }

    pub(crate) fn add_metrics(
        &self,
        arm: &str,
        round: u32,
        device: &str,
        metrics: &Metrics,
    ) -> Result<(), Error> {
        let record = MetricsRecord { arm, round, device, metrics, hardware: Hardware::of_this_machine() };
        lock(&self.records).metrics.append(&record)
    }
}

impl Records {
    fn resume(folder: &Path) -> Result<Self, Error> {
        // Harness errors get another try, and each sample must still have only one line.
        let path = folder.join(VERDICTS);
        let (mut file, mut verdicts) = Appender::resume::<Verdict>(&path)?;
        if verdicts.extract_if(.., |verdict| verdict.judgement.outcome == Outcome::HarnessError).count() > 0 {
            jsonl::write_all(&path, &verdicts)?;
            (file, verdicts) = Appender::resume(&path)?;
        }
        let verdicts = (file, verdicts.into_iter().map(|verdict| (verdict.key, verdict.judgement)).collect());

        let (file, samples) = Appender::resume::<SampleRecord>(&folder.join(SAMPLES))?;
        let samples = (file, samples.into_iter().map(|sample| (sample.key(), sample)).collect());
        let (file, prompts) = Appender::resume::<PromptRecord>(&folder.join(PROMPTS))?;
        let prompts = (file, prompts.into_iter().map(PromptRecord::keyed).collect());
        let (file, tests) = Appender::resume::<SetAside>(&folder.join(SET_ASIDE))?;
        let set_aside = (file, tests.into_iter().map(|test| (test.id, test.test)).collect());
        let (metrics, _) = Appender::resume::<serde::de::IgnoredAny>(&folder.join(METRICS))?;
        Ok(Self { prompts, samples, verdicts, set_aside, metrics })
    }
}

fn changed(folder: &Path, change: &str) -> Error {
    let folder = folder.display();
    Error::Input(format!(
        "the run in {folder} was made with {change}; give the same again, or use a new folder"
    ))
}

/// The system lifts it when the process dies, so none is ever stale.
struct Lock(File);

impl Lock {
    fn take(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(".lock");
        let file = File::create(&path).map_err(Error::io(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(cause)) => Err(Error::io(&path)(cause)),
            Err(TryLockError::WouldBlock) => Err(Error::Input(format!(
                "another process is working in {}; wait for it, or use another folder",
                folder.display()
            ))),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is between fork and exec shares the descriptor.
        self.0.unlock().ok();
    }
}
