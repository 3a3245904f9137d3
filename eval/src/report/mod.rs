//! Verdicts to scores.

mod comparison;
mod failure;
mod format;
mod kinds;
mod latex;
mod page;
mod read;
mod scoring;
mod shards;
mod statistics;
mod tables;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

pub use comparison::{Comparison, Gain};
pub use page::html;
use serde::Serialize;
pub use statistics::pass_at_k;
use throwback_engine::Metrics;

use self::read::Runs;
use crate::Error;
use crate::records::{Difference, Outcome, Tier};

const FORMAT: u32 = 1;
const KS: [usize; 3] = [1, 5, 10];
const TIERS: [Tier; 3] = [Tier::Compiled, Tier::Exceptional, Tier::User];

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub format: u32,
    pub arms: Vec<ArmReport>,
    pub warnings: Vec<String>,
    pub comparisons: Vec<Comparison>,
    /// As `2/3`.
    pub missing_shards: Vec<String>,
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
    /// Of the scored samples that fail.
    pub causes: BTreeMap<&'static str, usize>,
    /// The mean number of distinct texts among a task's samples, if the run has them.
    pub distinct_samples: Option<f64>,
    /// By the lines and the cyclomatic complexity of the reference, if the run has them.
    pub by_lines: Vec<Band>,
    pub by_complexity: Vec<Band>,
    pub cost: Option<Cost>,
    /// The kind of its tasks, which says what the tiers mean.
    pub kind: String,
    /// The means of the kind's own measures, over `all` tasks and over each group of them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, Measures>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measures {
    pub tasks: usize,
    /// A sample without one counts as 0.
    pub means: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Band {
    pub least: usize,
    pub most: Option<usize>,
    pub tasks: usize,
    /// On the user's tests, by k.
    pub scores: BTreeMap<usize, f64>,
}

/// Of sampling an arm, up to and with its round.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    pub samples: usize,
    /// Those that the other figures are about. A command that is killed leaves none.
    pub measured_samples: usize,
    pub seconds: f64,
    pub prompt_tokens: usize,
    pub output_tokens: usize,
    /// Output tokens over all the time, prefill included.
    pub tokens_per_second: f64,
    pub peak_memory_bytes: u64,
    pub peak_device_bytes: u64,
}

impl Cost {
    fn add(&mut self, metrics: &Metrics) {
        self.measured_samples += metrics.samples;
        self.seconds += metrics.seconds;
        self.prompt_tokens += metrics.prompt_tokens;
        self.output_tokens += metrics.output_tokens;
        self.tokens_per_second =
            if self.seconds > 0.0 { self.output_tokens as f64 / self.seconds } else { 0.0 };
        self.peak_memory_bytes = self.peak_memory_bytes.max(metrics.peak_memory_bytes);
        self.peak_device_bytes = self.peak_device_bytes.max(metrics.peak_device_bytes);
    }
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
    /// Shards of one study are joined, and a folder of runs stands for those.
    pub fn read(runs: &[impl AsRef<Path>]) -> Result<Self, Error> {
        Ok(Self::of(&Runs::read(runs, false)?))
    }

    fn of(runs: &Runs) -> Self {
        let mut faults = HashMap::new();
        for (id, task) in runs.arms.iter().flat_map(|arm| &arm.tasks) {
            if let Some(fault) = task.answers.iter().find(|it| it.judgement.outcome == Outcome::HarnessError)
            {
                faults.entry(id.as_str()).or_insert(fault.judgement.detail.as_str());
            }
        }
        let score = |arm| {
            let (report, scored) = read::ArmAnswers::score(arm, &faults, &runs.methods);
            (report, (arm, scored))
        };
        let (arms, scored): (Vec<_>, Vec<_>) = runs.arms.iter().map(score).unzip();
        let mut warnings = Vec::new();
        if scored.windows(2).any(|pair| !pair[0].1.keys().eq(pair[1].1.keys())) {
            warnings.push("The arms differ in their tasks, so their scores do not compare.".to_owned());
        }
        if arms.windows(2).any(|pair| pair[0].kind != pair[1].kind) {
            warnings.push(
                "The runs differ in their kind of task, and the headings are those of the first.".to_owned(),
            );
        }
        let missing_shards = runs.missing_shards.clone();
        if !missing_shards.is_empty() {
            warnings
                .push(format!("The scores lack the tasks of these shards: {}.", missing_shards.join(", ")));
        }
        Self { format: FORMAT, arms, warnings, comparisons: comparison::compare(&scored), missing_shards }
    }

    /// Whether every sample that these runs were asked for has a verdict that counts.
    pub fn is_complete(&self) -> bool {
        self.arms.iter().flat_map(|arm| &arm.left_out).all(|task| task.cause == Cause::NoSamples)
    }
}
