//! The answers of one arm to its scores.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::read::{ArmAnswers, TaskAnswers};
use super::{ArmReport, Band, Cause, KS, LeftOut, Measures, TIERS, failure, pass_at_k, statistics};
use crate::records::{Outcome, Tier};
use crate::run::folder::MethodRecord;

/// Where each band starts.
const LINES: [usize; 4] = [1, 6, 11, 21];
const COMPLEXITY: [usize; 4] = [1, 3, 5, 9];

/// The tasks that count, by id.
pub(super) type Scored<'a> = BTreeMap<&'a str, &'a TaskAnswers>;

impl TaskAnswers {
    pub fn counts_for(&self, tier: Tier) -> bool {
        tier < Tier::Tools || self.has_tool_tests
    }

    pub fn passed(&self, tier: Tier) -> usize {
        self.answers.iter().filter(|answer| answer.judgement.reached >= tier).count()
    }

    pub fn score(&self, tier: Tier, k: usize) -> Option<f64> {
        pass_at_k(self.answers.len(), self.passed(tier), k)
    }
}

impl ArmAnswers {
    /// `faults` are the tasks with a harness error in any arm, each with its message.
    pub fn score(
        &self,
        faults: &HashMap<&str, &str>,
        methods: &BTreeMap<String, MethodRecord>,
    ) -> (ArmReport, Scored<'_>) {
        let (mut scored, mut left_out) = (Scored::new(), Vec::new());
        for (id, task @ TaskAnswers { expected, answers, .. }) in &self.tasks {
            let mut leave = |cause, detail| left_out.push(LeftOut { id: id.clone(), cause, detail });
            if let Some(fault) = faults.get(id.as_str()) {
                leave(Cause::HarnessError, (*fault).to_owned());
            } else if answers.len() < *expected {
                leave(Cause::Unfinished, format!("{} of {expected} samples are judged", answers.len()));
            } else if answers.is_empty() {
                leave(Cause::NoSamples, String::new());
            } else {
                scored.insert(id, task);
            }
        }

        let tasks_of = |tier| Vec::from_iter(scored.values().copied().filter(|task| task.counts_for(tier)));
        let tool_tasks = tasks_of(Tier::Tools).len();
        let (mut scores, mut intervals) = (BTreeMap::new(), BTreeMap::new());
        for tier in TIERS.into_iter().chain((tool_tasks > 0).then_some(Tier::Tools)) {
            let tasks = tasks_of(tier);
            let means = means(&tasks, tier);
            intervals.insert(
                tier,
                means.iter().map(|(k, mean)| (*k, statistics::interval(*mean, tasks.len()))).collect(),
            );
            scores.insert(tier, means);
        }
        let judgements = || scored.values().flat_map(|task| &task.answers).map(|answer| &answer.judgement);
        let all = self.tasks.values().flat_map(|task| &task.answers).map(|answer| answer.judgement.outcome);
        let outcomes = judgements().map(|it| it.outcome).chain(all.filter(|it| *it == Outcome::HarnessError));
        let distinct = |task: &&TaskAnswers| {
            Some(task.answers.iter().map(|it| it.text).collect::<Option<HashSet<_>>>()?.len())
        };
        let distinct = scored.values().map(distinct).sum::<Option<usize>>().filter(|_| !scored.is_empty());
        let report = ArmReport {
            arm: self.name(),
            round: self.round,
            tasks: scored.len(),
            samples: judgements().count(),
            tool_tasks,
            scores,
            intervals,
            differences: tally(judgements().filter_map(|it| it.difference())),
            outcomes: Outcome::ALL.map(|outcome| (outcome, 0)).into_iter().chain(tally(outcomes)).collect(),
            left_out,
            causes: tally(judgements().filter_map(failure::cause)),
            distinct_samples: distinct.map(|count| count as f64 / scored.len() as f64),
            by_lines: bands(&scored, &LINES, |id| Some(methods.get(id)?.lines)),
            by_complexity: bands(&scored, &COMPLEXITY, |id| Some(methods.get(id)?.complexity)),
            cost: Some(self.cost.clone()).filter(|cost| cost.measured_samples > 0),
            kind: self.kind.clone(),
            metrics: measures(&scored, methods),
        };
        (report, scored)
    }
}

fn means(tasks: &[&TaskAnswers], tier: Tier) -> BTreeMap<usize, f64> {
    let mean = |k| {
        Some((k, tasks.iter().map(|task| task.score(tier, k)).sum::<Option<f64>>()? / tasks.len() as f64))
    };
    KS.into_iter().filter(|_| !tasks.is_empty()).filter_map(mean).collect()
}

/// Each task weighs the same.
fn measures(scored: &Scored, methods: &BTreeMap<String, MethodRecord>) -> BTreeMap<String, Measures> {
    let metrics = scored.values().flat_map(|task| &task.answers).flat_map(|answer| &answer.judgement.metrics);
    let names = BTreeSet::from_iter(metrics.filter(|(_, value)| value.is_number()).map(|(name, _)| name));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (id, task) in scored.iter().filter(|_| !names.is_empty()) {
        let own = methods.get(*id).into_iter().flat_map(|method| &method.groups).map(String::as_str);
        own.chain(["all"]).for_each(|group| groups.entry(group).or_default().push(*task));
    }
    let of_task = |task: &TaskAnswers, name: &str| {
        let values = task.answers.iter().filter_map(|answer| answer.judgement.metrics.get(name)?.as_f64());
        values.sum::<f64>() / task.answers.len() as f64
    };
    let of_group = |(group, tasks): (&str, Vec<&TaskAnswers>)| {
        let mean =
            |name: &str| tasks.iter().map(|task| of_task(task, name)).sum::<f64>() / tasks.len() as f64;
        let means = names.iter().map(|name| ((*name).clone(), mean(name))).collect();
        (group.to_owned(), Measures { tasks: tasks.len(), means })
    };
    groups.into_iter().map(of_group).collect()
}

fn bands(scored: &Scored, starts: &[usize], measure: impl Fn(&str) -> Option<usize>) -> Vec<Band> {
    let band = |(index, &least): (usize, &usize)| {
        let most = starts.get(index + 1).map(|next| next - 1);
        let is_inside =
            |id: &str| measure(id).is_some_and(|it| (least..=most.unwrap_or(usize::MAX)).contains(&it));
        let tasks: Vec<_> = scored.iter().filter(|(id, _)| is_inside(id)).map(|(_, task)| *task).collect();
        (!tasks.is_empty()).then(|| Band {
            least,
            most,
            tasks: tasks.len(),
            scores: means(&tasks, Tier::User),
        })
    };
    starts.iter().enumerate().filter_map(band).collect()
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
