//! The whole chain: tasks to prompts to samples to verdicts.

use std::path::Path;

use throwback_engine::{Backend, ModelInfo, Prompt};
use throwback_prompts::Template;

use super::folder::Folder;
use super::manifest::{Arm, Manifest};
use super::sampling::Sampling;
use crate::kind::{Benchmark, with_kind};
use crate::task_file::{self, TaskRecord};
use crate::throws::JudgeOptions;
use crate::{Decode, Error, OnProgress, Progress, Settings};

/// A run that is ready for a model. All that can fail without one has been tried.
pub struct Evaluation {
    study: Box<dyn AnyStudy + Send + Sync>,
    decode: Decode,
}

impl Evaluation {
    /// Starts a run in `folder` or resumes the one there. Each of `prompts` is a built-in prompt or a template
    /// file; with none, it takes the default. Those that need no model are run at once.
    pub fn prepare(
        tasks_file: &Path,
        folder: &Path,
        prompts: &[String],
        settings: &Settings,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Self, Error> {
        settings.check()?;
        let study: Box<dyn AnyStudy + Send + Sync> = with_kind!(tasks_file, K => {
            Box::new(Study::<K>::prepare(tasks_file, folder, prompts, settings, options, progress)?)
        });
        Ok(Self { study, decode: settings.decode })
    }

    /// Whether any prompt is left for [`Self::run`].
    pub fn needs_model(&self) -> bool {
        self.study.needs_model()
    }

    /// Draws and judges what is missing of this model's arms, one for each prompt.
    pub fn run(&mut self, backend: &mut dyn Backend, progress: OnProgress<'_>) -> Result<(), Error> {
        self.run_with(backend, self.decode, progress)
    }

    /// As [`Self::run`], with another way to decode than that of the settings.
    pub fn run_with(
        &mut self,
        backend: &mut dyn Backend,
        decode: Decode,
        progress: OnProgress<'_>,
    ) -> Result<(), Error> {
        self.study.run(backend, decode, progress)
    }
}

trait AnyStudy {
    fn needs_model(&self) -> bool;
    fn run(
        &mut self,
        backend: &mut dyn Backend,
        decode: Decode,
        progress: OnProgress<'_>,
    ) -> Result<(), Error>;
}

struct Study<K: Benchmark> {
    kind: K,
    tasks: Vec<K::Task>,
    jobs: usize,
    /// Each with its prompt for every task.
    templates: Vec<(Template, Vec<Prompt>)>,
    settings: Settings,
    folder: Folder,
    /// Those that it has been run with.
    models: Vec<ModelInfo>,
}

impl<K: Benchmark> Study<K> {
    fn prepare(
        tasks_file: &Path,
        folder: &Path,
        prompts: &[String],
        settings: &Settings,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Self, Error> {
        if settings.repair > 0 && !K::CAN_REPAIR {
            return Err(Error::Input(format!(
                "`{}` tasks have no repair; leave out --repair",
                K::Task::KIND
            )));
        }
        let default = Manifest::read(folder)?.and_then(|manifest| manifest.default_prompt);
        let templates = load_templates::<K>(if prompts.is_empty() { default.as_slice() } else { prompts })?;
        let mut tasks = task_file::read(tasks_file)?;
        let (kind, folder) = super::open::<K>(tasks_file, &mut tasks, folder, Some(settings), options)?;
        let (jobs, settings) = (options.jobs, settings.clone());
        let mut study =
            Self { kind, tasks, jobs, templates: Vec::new(), settings, folder, models: Vec::new() };
        let render = |template: Template| {
            progress(Progress::Note(format!("Writing the {} prompts", template.name())));
            let prompts: Result<Vec<_>, _> =
                study.tasks.iter().map(|task| study.kind.prompt(task, &template)).collect();
            prompts.map(|prompts| (template, prompts))
        };
        let templates = templates.into_iter().map(render).collect::<Result<Vec<_>, _>>()?;
        study.kind.prepare(&Vec::from_iter(&study.tasks), progress)?;
        for (template, prompts) in templates {
            let Some(mut backend) = K::without_model(&template) else {
                study.templates.push((template, prompts));
                continue;
            };
            let model = backend.model();
            let arm = study.arm(&model.name, &model, &template, Decode::Free);
            study.folder.admit([arm.clone()])?;
            study.run_arm(&mut *backend, (&arm.arm, Decode::Free), &prompts, progress)?;
        }
        Ok(study)
    }

    fn arm(&self, name: &str, model: &ModelInfo, template: &Template, decode: Decode) -> Arm {
        Arm {
            arm: format!("{name}/{}/{}", template.name(), decode.name()),
            n: Some(self.settings.n),
            repair: self.settings.repair,
            model: Some(model.clone()),
            prompt: Some(template.name().to_owned()),
            template_hash: Some(blake3::hash(template.text().as_bytes()).to_hex().to_string()),
            decode: Some(decode.name().to_owned()),
        }
    }

    fn run_arm(
        &self,
        backend: &mut dyn Backend,
        (arm, decode): (&str, Decode),
        prompts: &[Prompt],
        progress: OnProgress<'_>,
    ) -> Result<(), Error> {
        let Self { kind, tasks, jobs, settings, folder, .. } = self;
        progress(Progress::Note(format!("{arm}: {} tasks, n = {}", tasks.len(), settings.n)));
        let sampling = Sampling { kind, tasks, jobs: *jobs, settings, folder, stops_at_pass: false };
        sampling.run(backend, (arm, decode), prompts, progress)
    }
}

impl<K: Benchmark> AnyStudy for Study<K> {
    fn needs_model(&self) -> bool {
        !self.templates.is_empty()
    }

    fn run(
        &mut self,
        backend: &mut dyn Backend,
        decode: Decode,
        progress: OnProgress<'_>,
    ) -> Result<(), Error> {
        if decode != Decode::Free && !K::CAN_CONSTRAIN {
            return Err(Error::Input(format!("`{}` tasks take only `--decode free`", K::Task::KIND)));
        }
        let model = backend.model();
        // Two quantizations of one model can share a name.
        let name = match self.models.iter().any(|other| other.name == model.name && other.hash != model.hash)
        {
            true => format!("{}-{:.8}", model.name, model.hash),
            false => model.name.clone(),
        };
        self.models.push(model.clone());
        let arms: Vec<_> =
            self.templates.iter().map(|(template, _)| self.arm(&name, &model, template, decode)).collect();
        self.folder.admit(arms.clone())?;
        for (Arm { arm, .. }, (template, prompts)) in arms.iter().zip(&self.templates) {
            if let Some(mut steps) = K::in_steps(template, backend) {
                self.run_arm(&mut *steps, (arm, decode), prompts, progress)?;
                continue;
            }
            self.run_arm(backend, (arm, decode), prompts, progress)?;
        }
        Ok(())
    }
}

fn load_templates<K: Benchmark>(prompts: &[String]) -> Result<Vec<Template>, Error> {
    let mut templates: Vec<Template> = Vec::new();
    for prompt in prompts.iter().map(|name| Some(&**name)).chain(prompts.is_empty().then_some(None)) {
        let template = K::template(prompt)?;
        if templates.iter().any(|other| other.name() == template.name()) {
            return Err(Error::Input(format!(
                "two prompts are named `{}`; drop or rename one",
                template.name()
            )));
        }
        templates.push(template);
    }
    Ok(templates)
}
