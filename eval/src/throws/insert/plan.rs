//! Where each sample must add code.
//!
//! Left to itself a small model declines every site. So each sample gets a plan, and the plans share the samples by
//! how well they fit what the failing tests did. The model decides whether to add more, and may put a guard off.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use throwback_java::source::{Site, SiteKind};

use super::form::try_ends;

/// After so many samples the plans come round again. The last of them is open.
const CYCLE: usize = 20;
const MOST_PLANNED_GUARDS: usize = 3;

/// In the order in which they can follow each other at one site. A class is the one that is caught.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Act {
    CloseTry(Option<String>),
    Guard,
    OpenTry,
    Throw,
    Else,
    ElseIf,
    Case,
    Default,
    Catch(Option<String>),
}

impl Act {
    /// Those that need no other site.
    pub fn at(kind: SiteKind) -> Vec<Self> {
        match kind {
            SiteKind::Before => vec![Self::Guard],
            SiteKind::End { is_reached: true } => vec![Self::Guard, Self::Throw],
            SiteKind::Else => vec![Self::Else, Self::ElseIf],
            SiteKind::Case { lacks_default: true, .. } => vec![Self::Case, Self::Default],
            SiteKind::Case { .. } => vec![Self::Case],
            SiteKind::Catch => vec![Self::Catch(None)],
            _ => Vec::new(),
        }
    }
}

/// Each at its site.
pub(super) type Duties = Vec<(usize, Act)>;

#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    /// In order.
    pub duties: Duties,
    /// The name with which the condition of each of the first guards starts.
    pub subjects: Vec<String>,
    /// How many guards the model may add after the planned ones. Unchecked, a small one adds them until it is wrong.
    pub spare_guards: usize,
    /// Whether the model may copy an early `return` first, and put the guards after it.
    pub may_defer: bool,
    /// The expected types that get a throw each before any gets a second.
    pub types: u32,
    /// Anything may be added anywhere.
    pub is_open: bool,
    /// Conditions, without spaces, that the first guard must not have.
    pub tried: Arc<HashSet<Vec<u8>>>,
}

/// What the failing tests show. Lines count from 0 at the method's first.
#[derive(Debug, Default)]
pub(super) struct Evidence {
    /// The lines that each ran.
    pub runs: Vec<BTreeSet<usize>>,
    pub escapes: Vec<Escape>,
    /// How many distinct calls should throw, and how many types.
    pub expectations: usize,
    pub types: usize,
    /// The parameters for which a test passes null, nothing, or a negative number, in their order.
    pub suspects: Vec<String>,
    pub parameters: Vec<String>,
    /// If the method does not compile, each way to make it.
    pub mends: Vec<Duties>,
}

/// An exception that left the method in place of the expected one.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Escape {
    pub line: usize,
    /// As a `catch` would name it.
    pub class: String,
    /// One such as a null pointer, which is usually prevented and not caught.
    pub is_slip: bool,
}

/// The rival of the benchmarks: guards at the top, wherever the tests go.
pub(super) fn at_the_top(sites: &[Site]) -> Vec<Plan> {
    let takes_guard = Act::at(sites[0].kind).contains(&Act::Guard);
    vec![Plan { duties: vec![(0, Act::Guard)], spare_guards: 2, is_open: !takes_guard, ..Plan::default() }]
}

/// One for each sample of a cycle. Any first few are in proportion too, so a sample's plan does not depend on `n`.
pub(super) fn spread(sites: &[Site], evidence: &Evidence) -> Vec<Plan> {
    let weighed = Planner { sites, evidence }.plans();
    let mut shares = vec![0.0; weighed.len()];
    let next = |sample: usize| {
        let claim = |index: &usize| weighed[*index].1 / (2.0 * shares[*index] + 1.0);
        let index = (0..weighed.len()).rev().max_by(|a, b| claim(a).total_cmp(&claim(b)))?;
        shares[index] += 1.0;
        let spare_guards = if sample < CYCLE / 2 { [2, 0, 1, 0][sample % 4] } else { MOST_PLANNED_GUARDS };
        Some(Plan { spare_guards, may_defer: sample % 3 < 2, ..weighed[index].0.clone() })
    };
    (0..CYCLE - 1).filter_map(next).chain([Plan { is_open: true, ..Plan::default() }]).collect()
}

/// The narrowest `try` around the statement at `line`.
pub(super) fn try_around(sites: &[Site], line: usize, class: &str) -> Option<Duties> {
    let start = (0..sites.len())
        .rfind(|&index| sites[index].kind == SiteKind::Before && sites[index].line <= line)?;
    Some(vec![(start, Act::OpenTry), (try_ends(sites, start).next()?, Act::CloseTry(Some(class.to_owned())))])
}

struct Planner<'a> {
    sites: &'a [Site],
    evidence: &'a Evidence,
}

impl Planner<'_> {
    fn plans(&self) -> Vec<(Plan, f64)> {
        let Evidence { mends, types, expectations, .. } = self.evidence;
        let mut guarded: Vec<_> = (0..self.sites.len()).map(|site| (site, self.guard_weight(site))).collect();
        guarded.retain(|(_, weight)| *weight > 0.0);
        let mut additions = self.guards(&guarded);
        if mends.is_empty() {
            additions.extend(self.endings_and_catches());
        } else {
            // The mend throws too, and may be all that is missing.
            additions.push((Vec::new(), if *expectations > 1 { 1.0 } else { 3.0 }));
            let with = |mend: &Duties| {
                let weight = 0.2 + self.reach(mend[0].0);
                Vec::from_iter(
                    additions.iter().map(|(duties, own)| ([&duties[..], mend].concat(), own * weight)),
                )
            };
            additions = mends.iter().flat_map(with).collect();
        }

        let plan = |(mut duties, weight): (Duties, f64)| {
            duties.sort();
            let throws = duties.iter().filter(|(_, act)| *act != Act::OpenTry).count();
            let all_types = if *types > 1 { (1 << types) - 1 } else { 0 };
            let plan = Plan { duties, types: all_types, ..Plan::default() };
            (plan, weight * if throws < *types { 0.05 } else { 1.0 })
        };
        let plans: Vec<_> = additions.into_iter().map(plan).collect();
        let led = plans.iter().flat_map(|(plan, weight)| self.with_subjects(plan, *weight)).collect();
        [plans, led].concat()
    }

    /// Samples of one plan tend to test the same parameter, so some are led to each.
    fn with_subjects(&self, plan: &Plan, weight: f64) -> Vec<(Plan, f64)> {
        let Evidence { suspects, parameters, .. } = self.evidence;
        let at_top = plan.duties.iter().filter(|duty| **duty == (0, Act::Guard)).count();
        let led =
            |subjects: &[String], weight| (Plan { subjects: subjects.to_vec(), ..plan.clone() }, weight);
        let mut plans = Vec::new();
        if at_top > 0 && at_top == suspects.len().min(MOST_PLANNED_GUARDS) {
            plans.push(led(suspects, weight.max(0.3)));
        }
        if at_top > 0 && parameters.len() > 1 {
            plans.extend(parameters.chunks(1).map(|one| led(one, 0.6 * weight / parameters.len() as f64)));
        }
        plans
    }

    /// One or more at a site, or one at the top and one further down.
    fn guards(&self, sites: &[(usize, f64)]) -> Vec<(Duties, f64)> {
        // Many tests often ask for one guard, and a guard that the model does not want spoils those that it does.
        let by_count: [f64; MOST_PLANNED_GUARDS] = match self.evidence.expectations {
            0 | 1 => [1.0, 0.02, 0.0],
            _ => [0.8, 0.15, 0.05],
        };
        let mut plans = Vec::new();
        for &(site, weight) in sites {
            for (count, share) in (1..).zip(by_count) {
                let mut duties = vec![(site, Act::Guard); count];
                if site > 0 && count > 1 {
                    plans.push((duties.clone(), weight * share / 2.0));
                    duties[0].0 = 0;
                }
                plans.push((duties, weight * share));
            }
        }
        plans
    }

    fn guard_weight(&self, index: usize) -> f64 {
        let site = &self.sites[index];
        let opens_block = self.sites[..index].iter().all(|earlier| earlier.block != site.block);
        let weight = match site.kind {
            _ if index == 0 => return 1.0,
            SiteKind::Before if self.evidence.escapes.iter().any(|escape| escape.line == site.line) => 0.5,
            SiteKind::Before if site.follows_declaration => 0.35,
            SiteKind::Before if opens_block => 0.15,
            SiteKind::Before | SiteKind::End { is_reached: true } => 0.06,
            _ => 0.0,
        };
        weight * self.reach(index)
    }

    fn endings_and_catches(&self) -> Vec<(Duties, f64)> {
        let mut plans = Vec::new();
        for (index, site) in self.sites.iter().enumerate() {
            for act in Act::at(site.kind) {
                let weight = match act {
                    // A method with no code, whose whole job may be to refuse.
                    Act::Throw if index == 0 => 3.0,
                    Act::Default => 0.5,
                    Act::Throw | Act::Case | Act::Else if site.block > 0 => 0.06,
                    _ => continue,
                };
                plans.push((vec![(index, act)], weight * self.reach(index)));
            }
        }
        for Escape { line, class, is_slip } in &self.evidence.escapes {
            let weight = if *is_slip { 0.12 } else { 1.2 } / self.evidence.escapes.len() as f64;
            plans.extend(try_around(self.sites, *line, class).map(|duties| (duties, weight)));
        }
        plans
    }

    /// The share of the failing tests that get to the site.
    fn reach(&self, site: usize) -> f64 {
        match &self.evidence.runs[..] {
            [] => 0.5,
            runs => {
                runs.iter().filter(|run| run.contains(&self.sites[site].line)).count() as f64
                    / runs.len() as f64
            }
        }
    }
}
