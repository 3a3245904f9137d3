//! Rounds of new tests for a project, until it is covered enough or they bring nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use throwback_engine::Backend;
use throwback_java::{Build, Job, Module};
use throwback_prompts::{Candidate, Template};

use super::coverage::{Coverage, Line};
use super::host::Host;
use super::{Cover, Task};
use crate::kind::{Benchmark, Kind};
use crate::patch::Patch;
use crate::records::Outcome;
use crate::throws::{BASELINE_PATIENCE, JudgeOptions};
use crate::{Error, OnProgress, Progress, Settings, run};

const MOST_IDLE_ROUNDS: usize = 2;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The share of lines at which to stop.
    pub goal: f64,
    pub targets_per_round: usize,
    pub most_rounds: usize,
    pub prompt: Option<String>,
}

pub struct Campaign {
    kind: Cover,
    project: PathBuf,
    jobs: usize,
    plan: Plan,
    template: Template,
    before: Coverage,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Covered {
    pub lines: usize,
    pub covered_before: usize,
    pub covered_after: usize,
    pub targets_tried: usize,
    pub tests: Vec<KeptTest>,
    #[serde(skip)]
    pub patch: Option<Patch>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct KeptTest {
    pub name: String,
    /// The line that it was written for.
    pub file: String,
    pub line: usize,
}

struct Found {
    task: Task,
    candidate: Candidate,
    host: Host,
    reached: BTreeSet<Line>,
}

impl Campaign {
    pub fn measure(
        project: &Path,
        plan: Plan,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Self, Error> {
        let (template, kind) = (Cover::template(plan.prompt.as_deref())?, Cover::open(options)?);
        let before = kind.measure(project, progress)?;
        progress(Progress::Note(before.to_string()));
        Ok(Self { kind, project: project.to_owned(), jobs: options.jobs, plan, template, before })
    }

    pub fn has_work(&self) -> bool {
        self.before.share() < self.plan.goal
    }

    /// With nothing added.
    pub fn findings(&self) -> Covered {
        let (lines, covered) = (self.before.all.len(), self.before.covered.len());
        Covered {
            lines,
            covered_before: covered,
            covered_after: covered,
            targets_tried: 0,
            tests: Vec::new(),
            patch: None,
        }
    }

    pub fn run(
        &self,
        backend: &mut dyn Backend,
        settings: &Settings,
        progress: OnProgress<'_>,
    ) -> Result<Covered, Error> {
        let build = self.kind.judge.open(&self.project)?;
        let (mut coverage, mut tried, mut found, mut idle) =
            (self.before.clone(), BTreeSet::new(), Vec::new(), 0);
        for round in 1..=self.plan.most_rounds {
            let mut tasks = self.kind.targets(&self.project, &coverage, &tried)?;
            tasks.truncate(self.plan.targets_per_round);
            if tasks.is_empty() || idle == MOST_IDLE_ROUNDS || coverage.share() >= self.plan.goal {
                break;
            }
            tried.extend(tasks.iter().map(|task| task.id.clone()));
            let answers =
                run::solve((&self.kind, &tasks, self.jobs), &self.template, backend, settings, progress)?;
            idle += 1;
            for (task, answers) in tasks.into_iter().zip(answers) {
                let passing = answers.iter().filter(|(_, judgement)| judgement.outcome == Outcome::Pass);
                let candidates = passing.filter_map(|(answer, _)| self.kind.candidate(&task, answer).ok());
                let Some(candidate) = candidates.min_by_key(|it| it.method.len()) else { continue };
                let (_, reached) = self.kind.trace(&task, &candidate)?;
                if !reached.is_subset(&coverage.covered) {
                    coverage.covered.extend(reached.iter().cloned());
                    found.push(Found { host: Host::of(&build, &task)?, task, candidate, reached });
                    idle = 0;
                }
            }
            progress(Progress::Note(format!("Round {round}, with {} new tests. {coverage}", found.len())));
        }
        progress(Progress::Note("Checking the new tests together with the old".to_owned()));
        let mut kept = Vec::new();
        for (module, passing) in build.modules().iter().zip(&self.before.passing) {
            let is_here = |it: &mut Found| {
                build.module_of(&it.task.file).is_ok_and(|own| own.folder() == module.folder())
            };
            kept.extend(self.that_fit(module, found.extract_if(.., is_here).collect(), passing)?);
        }
        self.conclude(&build, &kept, tried.len())
    }

    /// Those of the tests that pass together, and leave the old ones passing that run after them.
    fn that_fit(&self, module: &Module, mut tests: Vec<Found>, old: &[String]) -> Result<Vec<Found>, Error> {
        let failing = |tests: &[Found]| {
            let stages = vec![tests.iter().map(|it| it.host.name_of(&it.task)).collect(), old.to_vec()];
            let job = Job::new(texts(tests), stages, BASELINE_PATIENCE);
            let report = self.kind.judge.verifier.run_all(module, &job)?;
            let names = job.stages.into_iter().flatten();
            Ok::<_, Error>(BTreeSet::from_iter(
                names.filter(|name| !report.result(name).is_some_and(|it| it.passed())),
            ))
        };
        if tests.is_empty() || failing(&tests)?.is_empty() {
            return Ok(tests);
        }
        let (anyway, mut count) = (failing(&[])?, 0);
        while count < tests.len() && !failing(&tests)?.is_subset(&anyway) {
            while count + 1 < tests.len() && failing(&tests[..=count])?.is_subset(&anyway) {
                count += 1;
            }
            tests.remove(count);
        }
        Ok(tests)
    }

    fn conclude(&self, build: &Build, kept: &[Found], targets_tried: usize) -> Result<Covered, Error> {
        let changes: Vec<_> = texts(kept).into_iter().map(|(file, text)| (file, None, text)).collect();
        let encode = |file: &str, text: &str| {
            let main = kept.iter().find(|it| it.host.file == file).map_or(file, |it| &it.task.file);
            Ok(build.encode_source(main, text)?)
        };
        let test = |Found { task, host, .. }: &Found| KeptTest {
            name: host.name_of(task),
            file: task.file.clone(),
            line: task.line,
        };
        let covered = BTreeSet::from_iter(kept.iter().flat_map(|it| &it.reached).chain(&self.before.covered));
        Ok(Covered {
            covered_after: covered.len(),
            targets_tried,
            tests: kept.iter().map(test).collect(),
            patch: Patch::of(&self.project, &changes, encode)?,
            ..self.findings()
        })
    }
}

fn texts(tests: &[Found]) -> Vec<(String, String)> {
    let mut by_file = BTreeMap::<_, (&Host, Vec<_>)>::new();
    for Found { task, candidate, host, .. } in tests {
        by_file.entry(host.file.clone()).or_insert((host, Vec::new())).1.push((task, candidate));
    }
    by_file.into_iter().map(|(file, (host, tests))| (file, host.text(&tests))).collect()
}
