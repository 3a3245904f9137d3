//! Run folders to the answers of each arm, with shards joined.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use throwback_engine::{Metrics, Prompt};

use super::Cost;
use super::shards;
use crate::records::{Judgement, SampleKey, SampleRecord, Verdict};
use crate::run::folder::{METHODS, METRICS, MethodRecord, PROMPTS, PromptRecord, SAMPLES, VERDICTS};
use crate::run::manifest::Manifest;
use crate::{Error, jsonl};

#[derive(Default)]
pub(super) struct Runs {
    pub arms: Vec<ArmAnswers>,
    pub methods: BTreeMap<String, MethodRecord>,
    /// As `2/3`.
    pub missing_shards: Vec<String>,
    pub texts: Texts,
}

pub(super) struct ArmAnswers {
    /// Without the round.
    pub arm: String,
    pub round: u32,
    /// The folder, if another has an arm of this name.
    pub origin: Option<String>,
    /// Ordered, so that sums do not depend on the order in which verdicts came.
    pub tasks: BTreeMap<String, TaskAnswers>,
    pub cost: Cost,
    pub kind: String,
    /// Those that the arms of a run share.
    pub settings: Option<crate::Settings>,
}

#[derive(Default)]
pub(super) struct TaskAnswers {
    pub expected: usize,
    pub has_tool_tests: bool,
    pub answers: Vec<Answer>,
}

/// The last of a chain so far. Its texts are known by their number in [`Texts`].
pub(super) struct Answer {
    pub sample: u32,
    pub judgement: Judgement,
    pub text: Option<usize>,
    pub prompt: Option<usize>,
}

/// Numbers distinct texts.
#[derive(Default)]
pub(super) struct Texts {
    numbers: HashMap<blake3::Hash, usize>,
    /// Only a page needs the texts themselves.
    pub kept: Option<Vec<String>>,
}

impl Texts {
    fn number(&mut self, text: String) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(blake3::hash(text.as_bytes())).or_insert_with(|| {
            if let Some(kept) = &mut self.kept {
                kept.push(text);
            }
            next
        })
    }
}

impl ArmAnswers {
    pub fn name(&self) -> String {
        let origin = self.origin.as_ref().map_or(String::new(), |origin| format!("{origin}: "));
        let repair = if self.round == 0 { String::new() } else { format!("+repair{}", self.round) };
        format!("{origin}{}{repair}", self.arm)
    }
}

impl Runs {
    pub fn read(folders: &[impl AsRef<Path>], keeps_texts: bool) -> Result<Self, Error> {
        let mut runs = Self::default();
        runs.texts.kept = keeps_texts.then(Vec::new);
        let mut found = Vec::new();
        for folder in folders.iter().flat_map(|folder| runs_in(folder.as_ref())) {
            found.push((Manifest::read(&folder)?, folder));
        }
        for study in shards::join(found, &mut runs.missing_shards)? {
            let mut arms = Vec::new();
            for (manifest, folder) in &study {
                runs.add(folder, manifest.as_ref(), &mut arms)?;
            }
            let origin = Some(study[0].1.display().to_string());
            let kind = study[0].0.as_ref().map_or("throws", |manifest| &manifest.conditions.kind);
            let settings = || study[0].0.as_ref()?.conditions.settings.clone();
            let named = |arm| ArmAnswers {
                origin: origin.clone(),
                kind: kind.to_owned(),
                settings: settings(),
                ..arm
            };
            runs.arms.extend(arms.into_iter().map(named));
        }
        let names: Vec<_> = runs.arms.iter().map(|arm| (arm.arm.clone(), arm.round)).collect();
        for (arm, name) in runs.arms.iter_mut().zip(&names) {
            arm.origin
                .take_if(|_| names.iter().filter(|other| other.0 == name.0 && other.1 == 0).count() == 1);
        }
        Ok(runs)
    }

    fn add(
        &mut self,
        run: &Path,
        manifest: Option<&Manifest>,
        arms: &mut Vec<ArmAnswers>,
    ) -> Result<(), Error> {
        let path = run.join(VERDICTS);
        if !path.is_file() {
            let run = run.display();
            return Err(Error::Input(format!(
                "{run} has no {VERDICTS}; give a folder that `eval` or `verify` wrote"
            )));
        }
        let mut judged = HashMap::new();
        for Verdict { key, judgement } in jsonl::read_finished(&path)? {
            if judged.contains_key(&key) {
                let (path, SampleKey { id, sample, .. }) = (path.display(), key);
                return Err(Error::Input(format!(
                    "{path} has two verdicts on sample {sample} of `{id}`; remove one"
                )));
            }
            judged.insert(key, judgement);
        }
        manifest.into_iter().for_each(|manifest| expect(manifest, arms));
        let is_foreign = manifest.is_some_and(|manifest| manifest.conditions.settings.is_none());
        let mut texts = HashMap::new();
        each_record(&run.join(SAMPLES), |sample: SampleRecord| {
            let key = sample.key();
            if is_foreign && key.round == 0 {
                task_of(arm_of(arms, &key.arm, 0), &key.id).expected += 1;
            }
            texts.insert(key, self.texts.number(sample.text));
        })?;
        let prompts = self.read_prompts(run)?;
        each_record(&run.join(METHODS), |method: MethodRecord| {
            drop(self.methods.insert(method.id.clone(), method))
        })?;

        let mut firsts: Vec<_> = judged.iter().filter(|(key, _)| key.round == 0).collect();
        firsts.sort_unstable_by_key(|(key, _)| (&key.arm, &key.id, key.sample));
        for (first, judgement) in firsts {
            let arm = manifest.and_then(|manifest| manifest.arms.iter().find(|arm| arm.arm == first.arm));
            // A chain counts by its last answer, so a pass carries forward.
            let mut last = (first, judgement);
            for round in 0..=arm.map_or(0, |arm| arm.repair) {
                if round > 0 && last.1.invites_repair() {
                    let Some(next) = judged.get_key_value(&SampleKey { round, ..first.clone() }) else {
                        break;
                    };
                    last = next;
                }
                let shared = || SampleKey {
                    sample: if last.0.round == 0 { 0 } else { first.sample },
                    ..last.0.clone()
                };
                task_of(arm_of(arms, &first.arm, round), &first.id).answers.push(Answer {
                    sample: first.sample,
                    judgement: last.1.clone(),
                    text: texts.get(last.0).copied(),
                    prompt: if prompts.is_empty() { None } else { prompts.get(&shared()).copied() },
                });
            }
        }
        if arms.is_empty() {
            return Err(Error::Input(format!("{} has no verdicts yet", path.display())));
        }
        add_costs(run, texts.keys(), arms)
    }

    fn read_prompts(&mut self, run: &Path) -> Result<HashMap<SampleKey, usize>, Error> {
        let mut prompts = HashMap::new();
        if self.texts.kept.is_some() {
            each_record(&run.join(PROMPTS), |record: PromptRecord| {
                let (key, prompt) = record.keyed();
                let text = match prompt {
                    Prompt::Raw(text) => text,
                    Prompt::Chat(messages) => {
                        messages.iter().map(|it| format!("[{}]\n{}\n\n", it.role, it.content)).collect()
                    }
                };
                prompts.insert(key, self.texts.number(text));
            })?;
        }
        Ok(prompts)
    }
}

/// The folder, or else the runs in it.
fn runs_in(folder: &Path) -> Vec<PathBuf> {
    let inner = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut inner: Vec<_> =
        inner.filter(|path| path.join(VERDICTS).is_file() && path.join("run.json").is_file()).collect();
    inner.sort();
    if inner.is_empty() || folder.join(VERDICTS).exists() { vec![folder.to_owned()] } else { inner }
}

/// Only the verdicts are needed, so a folder may lack the other files.
fn each_record<T: serde::de::DeserializeOwned>(path: &Path, take: impl FnMut(T)) -> Result<(), Error> {
    if path.exists() { jsonl::for_each_finished(path, take) } else { Ok(()) }
}

/// Notes how many verdicts each task has when it is finished.
fn expect(manifest: &Manifest, arms: &mut Vec<ArmAnswers>) {
    let with_tools: HashSet<_> = manifest.tool_task_ids.iter().collect();
    for arm in &manifest.arms {
        for round in 0..=arm.repair {
            let task = |id: &String| {
                let (expected, has_tool_tests) = (arm.n.unwrap_or(0) as usize, with_tools.contains(id));
                (id.clone(), TaskAnswers { expected, has_tool_tests, answers: Vec::new() })
            };
            arm_of(arms, &arm.arm, round).tasks.extend(manifest.task_ids.iter().map(task));
        }
    }
}

/// A round's cost counts in every later round too.
fn add_costs<'a>(
    run: &Path,
    drawn: impl Iterator<Item = &'a SampleKey>,
    arms: &mut [ArmAnswers],
) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Record {
        arm: String,
        #[serde(default)]
        round: u32,
        #[serde(flatten)]
        metrics: Metrics,
    }

    for key in drawn {
        arms.iter_mut()
            .filter(|it| it.round >= key.round && it.arm == key.arm)
            .for_each(|it| it.cost.samples += 1);
    }
    each_record(&run.join(METRICS), |Record { arm, round, metrics }| {
        arms.iter_mut().filter(|it| it.round >= round && it.arm == arm).for_each(|it| it.cost.add(&metrics));
    })
}

fn arm_of<'a>(arms: &'a mut Vec<ArmAnswers>, name: &str, round: u32) -> &'a mut ArmAnswers {
    let index = arms.iter().position(|arm| arm.round == round && arm.arm == name).unwrap_or_else(|| {
        arms.push(ArmAnswers {
            arm: name.to_owned(),
            round,
            origin: None,
            settings: None,
            tasks: BTreeMap::new(),
            cost: Cost::default(),
            kind: String::new(),
        });
        arms.len() - 1
    });
    &mut arms[index]
}

fn task_of<'a>(arm: &'a mut ArmAnswers, id: &str) -> &'a mut TaskAnswers {
    arm.tasks.entry(id.to_owned()).or_default()
}
