//! The whole chain: tasks to prompts to samples to verdicts.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, mpsc};

use throwback_engine::{Backend, Constraint, Event, ModelInfo, Prompt, Request};
use throwback_prompts::Template;

use super::folder::Folder;
use super::manifest::Arm;
use super::{Recorder, repair};
use crate::kind::Kind;
use crate::records::{Judgement, Outcome, SampleKey, SampleRecord, Tier};
use crate::stream::{Stream, Submit};
use crate::throws::{JudgeOptions, Task, Throws, read_tasks};
use crate::{Decode, Error, OnProgress, Progress, Settings};

/// A constraint takes the JVM a moment, which the model must not wait for, and is too large to make for all tasks at once.
const REQUESTS_AHEAD: usize = 16;

/// A run that is ready for a model. All that can fail without one has been tried.
pub struct Evaluation {
    kind: Throws,
    tasks: Vec<Task>,
    /// Each with its prompt for every task.
    templates: Vec<(Template, Vec<Prompt>)>,
    settings: Settings,
    folder: Folder,
    /// Those that [`Evaluation::run`] has had.
    models: Vec<ModelInfo>,
}

impl Evaluation {
    /// Starts a run in `folder` or resumes the one there. Each of `prompts` is a built-in prompt or a template
    /// file; with none, it takes the default.
    pub fn prepare(
        tasks_file: &Path,
        folder: &Path,
        prompts: &[String],
        settings: &Settings,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Self, Error> {
        settings.check()?;
        let templates = load_templates(prompts)?;
        let mut tasks = read_tasks(tasks_file)?;
        let (kind, folder) = super::open(tasks_file, &mut tasks, folder, Some(settings), options)?;
        let render = |template: Template| {
            progress(Progress::Note(format!("Writing the {} prompts", template.name())));
            let prompts: Result<_, _> = tasks.iter().map(|task| kind.prompt(task, &template)).collect();
            prompts.map(|prompts| (template, prompts))
        };
        let templates = templates.into_iter().map(render).collect::<Result<_, _>>()?;
        kind.build_projects(&tasks, progress)?;
        Ok(Self { kind, tasks, templates, settings: settings.clone(), folder, models: Vec::new() })
    }

    /// Draws and judges what is missing of this model's arms, one for each prompt.
    pub fn run(&mut self, backend: &mut dyn Backend, progress: OnProgress<'_>) -> Result<(), Error> {
        self.run_with(backend, self.settings.decode, progress)
    }

    /// As [`Self::run`], with another way to decode than that of the settings.
    pub fn run_with(
        &mut self,
        backend: &mut dyn Backend,
        decode: Decode,
        progress: OnProgress<'_>,
    ) -> Result<(), Error> {
        let model = backend.model();
        // Two quantizations of one model can share a name.
        let name = match self.models.iter().any(|other| other.name == model.name && other.hash != model.hash)
        {
            true => format!("{}-{:.8}", model.name, model.hash),
            false => model.name.clone(),
        };
        self.models.push(model.clone());
        let arm = |template: &Template| Arm {
            arm: format!("{name}/{}/{}", template.name(), decode.name()),
            n: Some(self.settings.n),
            repair: self.settings.repair,
            model: Some(model.clone()),
            prompt: Some(template.name().to_owned()),
            template_hash: Some(blake3::hash(template.text().as_bytes()).to_hex().to_string()),
            decode: Some(decode.name().to_owned()),
        };
        let arms: Vec<_> = self.templates.iter().map(|(template, _)| arm(template)).collect();
        self.folder.admit(arms.clone())?;

        for (Arm { arm, .. }, (_, prompts)) in arms.iter().zip(&self.templates) {
            progress(Progress::Note(format!("{arm}: {} tasks, n = {}", self.tasks.len(), self.settings.n)));
            self.run_arm(backend, (arm, decode), prompts, progress)?;
        }
        Ok(())
    }

    fn run_arm(
        &self,
        backend: &mut dyn Backend,
        (arm, decode): (&str, Decode),
        prompts: &[Prompt],
        progress: OnProgress<'_>,
    ) -> Result<(), Error> {
        let (n, rounds) = (self.settings.n as usize, self.settings.repair as usize + 1);
        let room = if rounds > 1 { backend.expect_follow_ups() } else { None };
        let sizes = self.tasks.iter().zip(prompts).map(|(task, prompt)| (prompt, n * self.max_tokens(task)));
        let stream = Stream::new(&self.kind, &self.tasks, self.kind.jobs());
        // Each sample counts once in every round, even one that its chain does not need.
        let (mut counted, total) = (0, self.tasks.len() * n * rounds);
        for window in repair::windows(sizes, room) {
            let (tasks, prompts) = (&self.tasks[window.clone()], &prompts[window]);
            for round in 0..=self.settings.repair {
                let Round { keys, requests } = self.plan(arm, round, tasks, prompts)?;
                counted += tasks.len() * n;
                let before = counted - keys.len();
                let progress = |step| match step {
                    Progress::Samples { drawn, judged, .. } => {
                        progress(Progress::Samples { drawn: before + drawn, judged: before + judged, total })
                    }
                    other => progress(other),
                };
                let (recorder, unjudged) = Recorder::resume(&self.folder, &keys, &stream, &progress);
                stream.run(&recorder, |submit| match unjudged.into_iter().try_for_each(submit) {
                    ControlFlow::Continue(()) if !requests.is_empty() => draw(
                        backend,
                        (arm, round),
                        requests,
                        |task| self.kind.constraint(task, decode),
                        &recorder,
                        submit,
                    ),
                    _ => Ok(()),
                })?;
            }
        }
        Ok(())
    }

    fn max_tokens(&self, task: &Task) -> usize {
        self.settings.max_tokens.unwrap_or(self.kind.max_tokens(task))
    }

    /// It records the prompts too.
    fn plan<'a>(&self, arm: &str, round: u32, tasks: &'a [Task], prompts: &[Prompt]) -> Result<Round<'a>, Error> {
        let mut plan = Round { keys: Vec::new(), requests: Vec::new() };
        for (task, prompt) in tasks.iter().zip(prompts) {
            let max_tokens = self.max_tokens(task);
            let first = self.folder.settle_prompt(&key(arm, &task.id, 0, 0), prompt, max_tokens)?;
            let keys = (0..self.settings.n).map(|sample| key(arm, &task.id, sample, round));
            let groups = match round {
                0 => vec![(first, keys.collect())],
                _ => repair::prompts(&self.kind, &self.folder, (task, &first), keys)?,
            };
            for (prompt, keys) in groups {
                let missing = keys.iter().filter(|key| self.folder.sample(key).is_none());
                let samples = missing
                    .map(|key| self.folder.settle_prompt(key, &prompt, max_tokens).map(|_| key.sample));
                let mut request = self.settings.request(
                    &self.kind,
                    task,
                    prompt.clone(),
                    samples.collect::<Result<_, _>>()?,
                );
                request.round = round;
                if round > 0 {
                    // A task now has several requests. Their ids key the draws, and so must not depend on their order.
                    let text = serde_json::to_vec(&prompt).expect("a prompt is text");
                    request.id = format!("{} {:.16}", task.id, blake3::hash(&text).to_hex());
                }
                plan.keys.extend(keys);
                plan.requests.extend((!request.samples.is_empty()).then_some((task, request)));
            }
        }
        Ok(plan)
    }
}

/// One round of one arm.
struct Round<'a> {
    keys: Vec<SampleKey>,
    /// For the samples that the folder lacks, each with its task.
    requests: Vec<(&'a Task, Request)>,
}

fn draw(
    backend: &mut dyn Backend,
    (arm, round): (&str, u32),
    requests: Vec<(&Task, Request)>,
    constraint: impl Fn(&Task) -> Result<Option<Arc<dyn Constraint>>, Error> + Send,
    recorder: &Recorder<'_>,
    submit: Submit<'_>,
) -> Result<(), Error> {
    let wanted: HashMap<_, _> = requests
        .iter()
        .map(|(task, request)| (request.id.clone(), (task.id.as_str(), request.samples.clone())))
        .collect();
    let asked_by = |id: &str| {
        wanted.get(id).ok_or_else(|| Error::Input(format!("the model answered `{id}`, which was not asked")))
    };
    let on_event = |event| match event {
        Event::Sample(sample) => {
            let id = asked_by(&sample.id)?.0.to_owned();
            let sample = SampleRecord { arm: Some(arm.to_owned()), id, round: Some(round), ..sample.into() };
            recorder.add_sample(&sample).map(|()| submit(sample))
        }
        Event::Refused { id, reason } => {
            let ((id, samples), detail) = (asked_by(&id)?, format!("the prompt was refused: {reason}"));
            (recorder.progress)(Progress::Note(format!("{id}: {detail}")));
            let judgement = Judgement::new(Outcome::HarnessError, Tier::None, detail);
            samples
                .iter()
                .try_for_each(|index| recorder.add_verdict(key(arm, id, *index, round), &judgement))?;
            Ok(ControlFlow::Continue(()))
        }
        _ => Ok(ControlFlow::Continue(())),
    };
    let mut failure = None;
    let (metrics, refusals) = std::thread::scope(|scope| {
        let (sender, ready) = mpsc::sync_channel(REQUESTS_AHEAD);
        let maker = scope.spawn(|| constrain(&requests, constraint, sender));
        let metrics = backend.generate(&mut ready.into_iter(), &mut |event| {
            on_event(event).unwrap_or_else(|error| {
                failure = Some(error);
                ControlFlow::Break(())
            })
        });
        (metrics, maker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    failure.map_or(Ok(()), Err)?;
    let metrics = metrics?;
    refusals.into_iter().try_for_each(|refusal| on_event(refusal).map(drop))?;
    (recorder.progress)(Progress::Note(metrics.to_string()));
    recorder.folder.add_metrics(arm, round, &backend.model().device, &metrics)
}

/// Sends each request with its task's constraint, and gives refusals for those whose constraint cannot be made.
fn constrain(
    requests: &[(&Task, Request)],
    constraint: impl Fn(&Task) -> Result<Option<Arc<dyn Constraint>>, Error>,
    sender: mpsc::SyncSender<Request>,
) -> Vec<Event> {
    let mut refusals = Vec::new();
    for group in requests.chunk_by(|a, b| a.0.id == b.0.id) {
        let made = constraint(group[0].0);
        for mut request in group.iter().map(|(_, request)| request.clone()) {
            match &made {
                Ok(constraint) => {
                    request.constraint.clone_from(constraint);
                    if sender.send(request).is_err() {
                        return refusals;
                    }
                }
                Err(error) => refusals.push(Event::Refused { id: request.id, reason: error.to_string() }),
            }
        }
    }
    refusals
}

fn key(arm: &str, id: &str, sample: u32, round: u32) -> SampleKey {
    SampleKey { arm: arm.to_owned(), id: id.to_owned(), sample, round }
}

fn load_templates(prompts: &[String]) -> Result<Vec<Template>, Error> {
    let default = prompts.is_empty().then_some(Template::DEFAULT);
    let mut templates: Vec<Template> = Vec::new();
    for prompt in prompts.iter().map(String::as_str).chain(default) {
        let template = Template::load(prompt)?;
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
