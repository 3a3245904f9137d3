//! One arm against another, task by task.

use std::collections::BTreeMap;

use serde::Serialize;

use super::read::ArmAnswers;
use super::scoring::Scored;
use super::{KS, statistics};
use crate::records::Tier;

/// Over the tasks that both arms have scored.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    pub arm: String,
    pub baseline: String,
    /// What they differ in: `model`, `prompt`, `decode`, `repair` or `other`.
    pub factor: &'static str,
    pub tasks: usize,
    /// By tier and k.
    pub gains: BTreeMap<Tier, BTreeMap<usize, Gain>>,
    /// Tasks in which a sample passes the user's tests.
    pub solved_by_both: usize,
    pub solved_by_arm_only: usize,
    pub solved_by_baseline_only: usize,
}

/// The mean of the arm's score less the baseline's, with its paired t-test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gain {
    pub mean: f64,
    /// At 95%.
    pub interval: [f64; 2],
    pub p: f64,
    /// Adjusted by Holm's method for all the report's comparisons at this tier and k.
    pub adjusted_p: f64,
}

/// Each pair that differs in one thing, with the earlier arm as the baseline.
pub(super) fn compare(arms: &[(&ArmAnswers, Scored)]) -> Vec<Comparison> {
    let pairs =
        (0..arms.len()).flat_map(|later| (0..later).map(move |earlier| (&arms[later], &arms[earlier])));
    let mut all: Vec<_> =
        pairs.filter_map(|(arm, baseline)| Some(pair(arm, baseline, factor(arm.0, baseline.0)?))).collect();
    all.retain(|comparison| comparison.tasks > 0);
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (tier, gains) in all.iter_mut().flat_map(|comparison| &mut comparison.gains) {
        gains.iter_mut().for_each(|(k, gain)| families.entry((*tier, *k)).or_default().push(gain));
    }
    for mut family in families.into_values() {
        family.sort_by(|a, b| a.p.total_cmp(&b.p));
        let (count, mut floor) = (family.len(), 0.0);
        for (rank, gain) in family.into_iter().enumerate() {
            floor = (gain.p * (count - rank) as f64).clamp(floor, 1.0);
            gain.adjusted_p = floor;
        }
    }
    all
}

fn factor(arm: &ArmAnswers, baseline: &ArmAnswers) -> Option<&'static str> {
    if (&arm.arm, &arm.origin) == (&baseline.arm, &baseline.origin) {
        return (arm.round == baseline.round + 1).then_some("repair");
    }
    (arm.round == baseline.round).then_some(())?;
    let [ours, theirs] = [arm, baseline].map(|it| it.arm.rsplitn(3, '/').collect::<Vec<_>>());
    let differing =
        ["decode", "prompt", "model"].into_iter().zip(ours.iter().zip(&theirs)).filter(|(_, (a, b))| a != b);
    match differing.collect::<Vec<_>>()[..] {
        _ if ours.len() < 3 || theirs.len() < 3 => Some("other"),
        [] => Some("other"),
        // The gain may then be due to the temperature or the cap on tokens.
        [_] if arm.settings != baseline.settings => Some("other"),
        // Each single context is an ablation of `base` alone.
        [("prompt", (a, b))]
            if [a, b].iter().any(|it| it.starts_with("base+")) && ![*a, *b].contains(&"base") =>
        {
            None
        }
        [(factor, _)] => Some(factor),
        _ => None,
    }
}

fn pair(
    (arm, ours): &(&ArmAnswers, Scored),
    (baseline, theirs): &(&ArmAnswers, Scored),
    factor: &'static str,
) -> Comparison {
    let common: Vec<_> = ours.iter().filter_map(|(id, task)| Some((*task, *theirs.get(id)?))).collect();
    let gain = |tier, k| {
        let tasks = common.iter().filter(|(a, b)| a.counts_for(tier) && b.counts_for(tier));
        let gains: Option<Vec<_>> = tasks.map(|(a, b)| Some(a.score(tier, k)? - b.score(tier, k)?)).collect();
        let (mean, interval, p) = statistics::paired_test(&gains?)?;
        Some((k, Gain { mean, interval, p, adjusted_p: p }))
    };
    let tiers = [Tier::Compiled, Tier::Exceptional, Tier::User, Tier::Tools].into_iter();
    let gains = tiers.map(|tier| (tier, BTreeMap::from_iter(KS.into_iter().filter_map(|k| gain(tier, k)))));
    let solved = |wanted| {
        common.iter().filter(|(a, b)| (a.passed(Tier::User) > 0, b.passed(Tier::User) > 0) == wanted).count()
    };
    Comparison {
        arm: arm.name(),
        baseline: baseline.name(),
        factor,
        tasks: common.len(),
        gains: gains.filter(|(_, gains)| !gains.is_empty()).collect(),
        solved_by_both: solved((true, true)),
        solved_by_arm_only: solved((true, false)),
        solved_by_baseline_only: solved((false, true)),
    }
}
