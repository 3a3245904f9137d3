//! One project's break, from its evidence to a patch.

use std::path::{Path, PathBuf};
use std::time::Duration;

use throwback_engine::Backend;
use throwback_prompts::Template;

use super::{Case, Evidence, Task, Upgrade, Upgrades};
use crate::kind::{Benchmark, Kind};
use crate::patch::Patch;
use crate::records::{Judgement, Outcome};
use crate::task_file::{FORMAT, TaskRecord};
use crate::throws::JudgeOptions;
use crate::{Error, OnProgress, Settings, run};

pub struct Repair {
    kind: Upgrades,
    task: Task,
    case: Case,
    template: Template,
    jobs: usize,
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Repaired {
    pub judgements: Vec<Judgement>,
    pub patch: Option<Patch>,
}

impl Repair {
    /// Confirms the break and gathers the evidence. `packages` is a folder that takes the registry's place.
    pub fn examine(
        (project, upgrade): (&Path, Upgrade),
        (packages, timeout): (Option<PathBuf>, Duration),
        prompt: Option<&str>,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Self, Error> {
        let (id, project) = (upgrade.library.clone(), project.to_owned());
        let task =
            Task { format: FORMAT, id, kind: Task::KIND.to_owned(), project, project_hash: None, upgrade };
        if task.check().is_err() {
            return Err(Error::Input("--from equals --to, so nothing is upgraded; correct one".to_owned()));
        }
        let (template, kind) = (Upgrades::template(prompt)?, Upgrades::new(options, packages, timeout)?);
        Ok(Self { case: kind.case(&task, progress)?, kind, task, template, jobs: options.jobs })
    }

    pub fn evidence(&self) -> &Evidence {
        &self.case.1
    }

    /// Fails if no edit could be judged.
    pub fn check(&self) -> Result<(), Error> {
        self.kind.check(&self.task)
    }

    /// The patch is the passing edit that changes the fewest lines.
    pub fn solve(
        &self,
        backend: &mut dyn Backend,
        settings: &Settings,
        progress: OnProgress<'_>,
    ) -> Result<Repaired, Error> {
        let (project, tasks) = (&self.case.0.project, std::slice::from_ref(&self.task));
        let answers =
            run::solve((&self.kind, tasks, self.jobs), &self.template, backend, settings, progress)?.concat();
        let mut patches = Vec::new();
        for (answer, _) in answers.iter().filter(|(_, judgement)| judgement.outcome == Outcome::Pass) {
            let edits = self.kind.candidate(&self.task, answer).unwrap_or_default().into_iter();
            let changes: Vec<_> =
                edits.map(|(file, new)| (file.clone(), project.text(&file).map(String::from), new)).collect();
            patches.extend(Patch::of(&project.folder, &changes, |_, text| Ok(text.into()))?);
        }
        let size =
            |patch: &Patch| patch.diff_text().lines().filter(|line| line.starts_with(['+', '-'])).count();
        Ok(Repaired {
            patch: patches.into_iter().min_by_key(size),
            judgements: answers.into_iter().map(|it| it.1).collect(),
        })
    }
}
