//! Better candidates out of those at hand, with no model.

use std::collections::{BTreeSet, HashMap};

use super::additive::{check_kept, size};
use super::guarded::{Added, Guarded};
use super::work::failure_place;
use crate::Error;
use crate::records::Outcome;
use crate::throws::{Candidate, Judge, Task};

const MOST_BASES: usize = 3;
const MOST_POOLED: usize = 40;
const MOST_GUARDS: usize = 5;

/// How many exception tests pass, then how far into the others a run gets.
type Headway = (usize, usize);

pub(super) struct Mixer<'a> {
    judge: &'a Judge,
    task: &'a Task,
    /// `None` if it does not compile, hangs, or fails a normal test.
    headways: HashMap<Candidate, Option<Headway>>,
}

impl<'a> Mixer<'a> {
    pub fn new(judge: &'a Judge, task: &'a Task) -> Self {
        Self { judge, task, headways: HashMap::new() }
    }

    /// Failed samples often have the right guards, but with a wrong one, or each only some of them.
    pub fn recombine(&mut self, failed: &[Candidate]) -> Result<Option<Candidate>, Error> {
        let all: Vec<_> =
            failed.iter().map(|candidate| Guarded::of(&self.task.stripped, candidate)).collect();
        let mut bases: Vec<_> = BTreeSet::from_iter(all.iter().map(|it| &it.base)).into_iter().collect();
        bases.sort_by_key(|base| base.len());
        for base in bases.into_iter().take(MOST_BASES) {
            let sharing = || all.iter().filter(|it| it.base == *base);
            let imports =
                BTreeSet::from_iter(sharing().flat_map(|it| it.imports.clone())).into_iter().collect();
            let parts = |guard: &Added| {
                Vec::from_iter(guard.alternatives.iter().map(|one| guard.with(vec![one.clone()])))
            };
            let (mut pool, mut seen) =
                (Vec::from_iter(sharing().flat_map(|it| &it.guards).flat_map(parts)), BTreeSet::new());
            pool.retain(|guard| seen.insert(guard.clone()));
            // The oldest have had their chance.
            pool.drain(..pool.len().saturating_sub(MOST_POOLED));
            if let Some(found) =
                self.climb(Guarded { base: base.clone(), guards: Vec::new(), imports }, &pool)?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Adds the guard that gets furthest and breaks no normal test, for as long as one helps.
    fn climb(&mut self, mut current: Guarded, pool: &[Added]) -> Result<Option<Candidate>, Error> {
        let normal_only = Task { exceptional_tests: Vec::new(), ..self.task.clone() };
        for _ in 0..=MOST_GUARDS {
            let reached = self.headway(&current.candidate())?;
            if reached.is_some_and(|(passed, _)| passed == self.task.exceptional_tests.len()) {
                return Ok(Some(current.candidate()).filter(|it| self.passes(it)));
            }
            let mut steps = Vec::new();
            for guard in pool.iter().filter(|guard| !current.guards.contains(guard)) {
                let next = current.with([&current.guards[..], std::slice::from_ref(guard)].concat());
                steps.extend(
                    self.headway(&next.candidate())?.filter(|it| Some(*it) > reached).map(|it| (it, next)),
                );
            }
            steps
                .sort_by_cached_key(|(headway, next)| (std::cmp::Reverse(*headway), size(&next.candidate())));
            let is_harmless = |next: &Guarded| {
                let is_harmless = self.judge.judge(&normal_only, &next.candidate()).outcome == Outcome::Pass;
                if !is_harmless {
                    self.headways.insert(next.candidate(), None);
                }
                is_harmless
            };
            let Some(next) = steps.into_iter().map(|(_, next)| next).find(is_harmless) else { break };
            current = next;
        }
        Ok(None)
    }

    fn headway(&mut self, candidate: &Candidate) -> Result<Option<Headway>, Error> {
        if let Some(known) = self.headways.get(candidate) {
            return Ok(*known);
        }
        let report = self.judge.run_exceptional(self.task, candidate)?;
        let places = report.results.iter().filter_map(|result| failure_place(&result.message));
        let lines =
            places.filter(|(file, _)| !self.task.file.ends_with(&format!("/{file}"))).map(|(_, line)| line);
        let headway = (report.results.iter().filter(|result| result.passed()).count(), lines.sum());
        let headway = (report.compiled && report.interruption.is_none()).then_some(headway);
        Ok(*self.headways.entry(candidate.clone()).or_insert(headway))
    }

    fn passes(&self, candidate: &Candidate) -> bool {
        check_kept(&self.task.stripped, &candidate.method).is_ok()
            && self.judge.judge(self.task, candidate).outcome == Outcome::Pass
    }

    /// A passing candidate without the conditions that no test needs, and those conditions.
    pub fn trim(&self, candidate: &Candidate) -> (Candidate, Vec<String>) {
        let (mut guarded, mut unneeded) = (Guarded::of(&self.task.stripped, candidate), Vec::new());
        for index in (0..guarded.guards.len()).rev() {
            for place in (0..guarded.guards[index].alternatives.len()).rev() {
                let mut fewer = guarded.clone();
                let condition = fewer.guards[index].alternatives.remove(place);
                fewer.guards.retain(|guard| !guard.alternatives.is_empty());
                if self.passes(&fewer.candidate()) {
                    guarded = fewer;
                    unneeded.insert(0, condition);
                }
            }
        }
        (if unneeded.is_empty() { candidate.clone() } else { guarded.candidate() }, unneeded)
    }
}
