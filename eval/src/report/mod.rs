//! Verdicts to scores.

mod format;
mod statistics;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};
pub use statistics::pass_at_k;

use crate::records::{Difference, Judgement, Outcome, SampleKey, Tier, Verdict};
use crate::run::folder::{SAMPLES, VERDICTS};
use crate::run::manifest::Manifest;
use crate::{Error, jsonl};

const FORMAT: u32 = 1;
const KS: [usize; 3] = [1, 5, 10];
const TIERS: [Tier; 3] = [Tier::Compiled, Tier::Exceptional, Tier::User];

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub format: u32,
    pub arms: Vec<ArmReport>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ArmReport {
    /// After round R of repair, it ends in `+repairR`.
    pub arm: String,
    pub round: u32,
    /// How many are scored.
    pub tasks: usize,
    /// Those of them that have tool tests. The `tools` scores are over these alone.
    pub tool_tasks: usize,
    /// Of the scored tasks.
    pub samples: usize,
    /// The mean pass@k over the tasks, by tier and k. A k is missing if any task has fewer samples.
    pub scores: BTreeMap<Tier, BTreeMap<usize, f64>>,
    /// At 95%, for each score.
    pub intervals: BTreeMap<Tier, BTreeMap<usize, [f64; 2]>>,
    /// Of the scored samples that pass the user's tests.
    pub differences: BTreeMap<Difference, usize>,
    /// Of the scored samples, plus the harness errors.
    pub outcomes: BTreeMap<Outcome, usize>,
    pub left_out: Vec<LeftOut>,
}

/// A task that is in none of an arm's scores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    pub id: String,
    pub cause: Cause,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// In this arm or in any other of the report.
    HarnessError,
    /// Short answers finish first, so a part of a task's samples would be a biased part.
    Unfinished,
    /// The samples given to `verify` had none for it.
    NoSamples,
}

impl Report {
    /// Scores every arm in these run folders, and again after each of its rounds of repair. They may still be running.
    pub fn read(runs: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let mut arms = Vec::new();
        for run in runs {
            arms.extend(read_run(run.as_ref())?.into_iter().map(|arm| (run.as_ref(), arm)));
        }
        let names: Vec<_> = arms.iter().map(|(_, arm)| arm.name.clone()).collect();
        for (run, arm) in &mut arms {
            if names.iter().filter(|name| **name == arm.name).count() > 1 {
                arm.name = format!("{}: {}", run.display(), arm.name);
            }
        }

        let mut faults = HashMap::new();
        for (id, task) in arms.iter().flat_map(|(_, arm)| &arm.tasks) {
            if let Some(fault) = task.judgements.iter().find(|one| one.outcome == Outcome::HarnessError) {
                faults.entry(id.as_str()).or_insert(fault.detail.as_str());
            }
        }
        let (arms, scored): (Vec<_>, Vec<_>) = arms.iter().map(|(_, arm)| arm.score(&faults)).unzip();
        let differ = scored.windows(2).any(|pair| pair[0] != pair[1]);
        let warning =
            differ.then(|| "The arms differ in their tasks, so their scores do not compare.".to_owned());
        Ok(Self { format: FORMAT, arms, warnings: warning.into_iter().collect() })
    }

    /// Whether every sample that was asked for has a verdict that counts.
    pub fn is_complete(&self) -> bool {
        self.arms.iter().flat_map(|arm| &arm.left_out).all(|task| task.cause == Cause::NoSamples)
    }
}

struct ArmVerdicts {
    name: String,
    round: u32,
    /// Ordered, so that sums do not depend on the order in which verdicts came.
    tasks: BTreeMap<String, TaskVerdicts>,
}

#[derive(Default)]
struct TaskVerdicts {
    expected: usize,
    has_tool_tests: bool,
    judgements: Vec<Judgement>,
}

impl ArmVerdicts {
    /// Also returns the ids of the scored tasks.
    fn score(&self, faults: &HashMap<&str, &str>) -> (ArmReport, Vec<&str>) {
        let (mut scored, mut left_out) = (BTreeMap::new(), Vec::new());
        for (id, TaskVerdicts { expected, judgements, .. }) in &self.tasks {
            let mut leave = |cause, detail| left_out.push(LeftOut { id: id.clone(), cause, detail });
            if let Some(fault) = faults.get(id.as_str()) {
                leave(Cause::HarnessError, (*fault).to_owned());
            } else if judgements.len() < *expected {
                leave(Cause::Unfinished, format!("{} of {expected} samples are judged", judgements.len()));
            } else if judgements.is_empty() {
                leave(Cause::NoSamples, String::new());
            } else {
                scored.insert(id.as_str(), judgements);
            }
        }

        let tasks_of =
            |tier| scored.iter().filter(move |(id, _)| tier < Tier::Tools || self.tasks[**id].has_tool_tests);
        let tool_tasks = tasks_of(Tier::Tools).count();
        let (mut scores, mut intervals) = (BTreeMap::new(), BTreeMap::new());
        for tier in TIERS.into_iter().chain((tool_tasks > 0).then_some(Tier::Tools)) {
            let count = tasks_of(tier).count();
            let mean = |k| {
                let estimates = tasks_of(tier).map(|(_, task)| {
                    pass_at_k(task.len(), task.iter().filter(|one| one.reached >= tier).count(), k)
                });
                Some((k, estimates.sum::<Option<f64>>().filter(|_| count > 0)? / count as f64))
            };
            let means: BTreeMap<_, _> = KS.into_iter().filter_map(mean).collect();
            intervals.insert(
                tier,
                means.iter().map(|(k, mean)| (*k, statistics::interval(*mean, count))).collect(),
            );
            scores.insert(tier, means);
        }
        let mut differences = BTreeMap::new();
        for difference in scored.values().copied().flatten().filter_map(Judgement::difference) {
            *differences.entry(difference).or_default() += 1;
        }
        let count = |outcome| {
            let tasks = self.tasks.iter();
            let counted =
                tasks.filter(|(id, _)| outcome == Outcome::HarnessError || scored.contains_key(id.as_str()));
            counted.flat_map(|(_, task)| &task.judgements).filter(|one| one.outcome == outcome).count()
        };
        let report = ArmReport {
            arm: self.name.clone(),
            round: self.round,
            tasks: scored.len(),
            samples: scored.values().map(|task| task.len()).sum(),
            tool_tasks,
            scores,
            intervals,
            differences,
            outcomes: Outcome::ALL.map(|outcome| (outcome, count(outcome))).into(),
            left_out,
        };
        (report, scored.into_keys().collect())
    }
}

fn read_run(run: &Path) -> Result<Vec<ArmVerdicts>, Error> {
    let path = run.join(VERDICTS);
    if !path.is_file() {
        let run = run.display();
        return Err(Error::Input(format!(
            "{run} has no {VERDICTS}; give a folder that `eval` or `verify` wrote"
        )));
    }
    let verdicts = jsonl::read_finished::<Verdict>(&path)?;
    let manifest = Manifest::read(run)?;
    let mut arms = manifest.as_ref().map_or(Ok(Vec::new()), |manifest| expected(run, manifest))?;
    let mut judged = HashMap::new();
    for Verdict { key, judgement } in &verdicts {
        if judged.insert(key, judgement).is_some() {
            let (path, SampleKey { id, sample, .. }) = (path.display(), key);
            return Err(Error::Input(format!(
                "{path} has two verdicts on sample {sample} of `{id}`; remove one"
            )));
        }
    }
    for Verdict { key, judgement } in verdicts.iter().filter(|verdict| verdict.key.round == 0) {
        task_of(&mut arms, key.arm.clone(), key.id.clone()).judgements.push(judgement.clone());
        let rounds = manifest
            .iter()
            .flat_map(|manifest| &manifest.arms)
            .find(|arm| arm.arm == key.arm)
            .map_or(0, |arm| arm.repair);
        // A chain counts by its last answer, so a pass carries forward.
        let mut last = judgement;
        for round in 1..=rounds {
            if last.invites_repair() {
                let Some(next) = judged.get(&SampleKey { round, ..key.clone() }) else { break };
                last = next;
            }
            task_of(&mut arms, repaired(&key.arm, round), key.id.clone()).judgements.push(last.clone());
        }
    }
    if arms.is_empty() {
        return Err(Error::Input(format!("{} has no verdicts yet", path.display())));
    }
    Ok(arms)
}

/// The arms of a run, with the number of verdicts that each task has when it is finished.
fn expected(run: &Path, manifest: &Manifest) -> Result<Vec<ArmVerdicts>, Error> {
    #[derive(Deserialize)]
    struct Sample {
        arm: String,
        id: String,
        round: u32,
    }

    let mut arms = Vec::new();
    for arm in &manifest.arms {
        let task = |id: &String| {
            let (expected, has_tool_tests) =
                (arm.n.unwrap_or(0) as usize, manifest.tool_task_ids.contains(id));
            (id.clone(), TaskVerdicts { expected, has_tool_tests, judgements: Vec::new() })
        };
        arms.extend((0..=arm.repair).map(|round| ArmVerdicts {
            name: repaired(&arm.arm, round),
            round,
            tasks: manifest.task_ids.iter().map(task).collect(),
        }));
    }
    if manifest.conditions.settings.is_none() {
        for sample in jsonl::read_finished::<Sample>(&run.join(SAMPLES))? {
            task_of(&mut arms, sample.arm, sample.id).expected += usize::from(sample.round == 0);
        }
    }
    Ok(arms)
}

fn repaired(arm: &str, round: u32) -> String {
    if round == 0 { arm.to_owned() } else { format!("{arm}+repair{round}") }
}

fn task_of(arms: &mut Vec<ArmVerdicts>, name: String, id: String) -> &mut TaskVerdicts {
    let index = arms.iter().position(|arm| arm.name == name).unwrap_or_else(|| {
        arms.push(ArmVerdicts { name, round: 0, tasks: BTreeMap::new() });
        arms.len() - 1
    });
    arms[index].tasks.entry(id).or_default()
}
