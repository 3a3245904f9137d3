//! One arm: its samples and their rounds of repair, judged as they come.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};

use throwback_engine::{Backend, Constraint, Event, Prompt, Request};
use throwback_prompts::Template;

use super::folder::Folder;
use super::manifest::{Conditions, Manifest};
use super::{Recorder, repair};
use crate::kind::Kind;
use crate::records::{Judgement, Outcome, SampleKey, SampleRecord, Tier};
use crate::stream::{Stream, Submit};
use crate::{Decode, Error, OnProgress, Progress, Settings};

/// A constraint takes the JVM a moment, which the model must not wait for, and is too large to make for all tasks at once.
const REQUESTS_AHEAD: usize = 16;

/// An answer and its verdict.
type Judged = (String, Judgement);

/// For a user who wants one good answer to each task, and no score. It gives all that was judged, task by task.
pub(crate) fn solve<K: Kind>(
    (kind, tasks, jobs): (&K, &[K::Task], usize),
    template: &Template,
    backend: &mut dyn Backend,
    settings: &Settings,
    progress: OnProgress<'_>,
) -> Result<Vec<Vec<Judged>>, Error> {
    let scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let manifest = Manifest::new(Conditions::default(), scratch.path(), Vec::new());
    let folder = &Folder::open(scratch.path(), manifest, Vec::new())?;
    let prompts = tasks.iter().map(|task| kind.prompt(task, template)).collect::<Result<Vec<_>, _>>()?;
    let sampling = Sampling { kind, tasks, jobs, settings, folder, stops_at_pass: true };
    sampling.run(backend, ("", Decode::Free), &prompts, progress)?;
    Ok(tasks.iter().map(|task| sampling.judged("", task, settings.repair + 1)).collect())
}

pub(super) struct Sampling<'s, K: Kind> {
    pub kind: &'s K,
    pub tasks: &'s [K::Task],
    pub jobs: usize,
    pub settings: &'s Settings,
    pub folder: &'s Folder,
    /// Repairs no sample of a task that has a pass, which would bias a score.
    pub stops_at_pass: bool,
}

impl<K: Kind> Sampling<'_, K> {
    /// Draws and judges what the folder lacks of one arm. `prompts` are those of the tasks.
    pub fn run(
        &self,
        backend: &mut dyn Backend,
        (arm, decode): (&str, Decode),
        prompts: &[Prompt],
        progress: OnProgress<'_>,
    ) -> Result<(), Error> {
        let (n, rounds) = (self.settings.n as usize, self.settings.repair as usize + 1);
        let room = if rounds > 1 { backend.expect_follow_ups() } else { None };
        let sizes = self.tasks.iter().zip(prompts).map(|(task, prompt)| (prompt, n * self.max_tokens(task)));
        let stream = Stream::new(self.kind, self.tasks, self.jobs);
        // Each sample counts once in every round, even one that its chain does not need.
        let (mut counted, total) = (0, self.tasks.len() * n * rounds);
        for window in repair::windows(sizes, room) {
            let (tasks, prompts) = (&self.tasks[window.clone()], &prompts[window]);
            for round in 0..=self.settings.repair {
                let Round { keys, requests } = self.plan(arm, round, tasks, prompts)?;
                counted += tasks.len() * n;
                // Counting up through rounds that were done before a resume would pass for speed.
                if counted < total && keys.iter().all(|key| self.folder.judgement(key).is_some()) {
                    continue;
                }
                let before = counted - keys.len();
                let progress = |step| match step {
                    Progress::Samples { drawn, judged, .. } => {
                        progress(Progress::Samples { drawn: before + drawn, judged: before + judged, total })
                    }
                    other => progress(other),
                };
                let (recorder, unjudged) = Recorder::resume(self.folder, &keys, &stream, &progress);
                stream.run(&recorder, |submit| match unjudged.into_iter().try_for_each(submit) {
                    ControlFlow::Continue(()) if !requests.is_empty() => draw::<K>(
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

    /// Of the rounds before `end`.
    fn passes(&self, arm: &str, task: &K::Task, end: u32) -> Vec<Judged> {
        let mut all = self.judged(arm, task, end);
        all.retain(|(_, judgement)| judgement.outcome == Outcome::Pass);
        all
    }

    fn judged(&self, arm: &str, task: &K::Task, end: u32) -> Vec<Judged> {
        let keys =
            (0..end).flat_map(|round| (0..self.settings.n).map(move |it| key(arm, K::id(task), it, round)));
        keys.filter_map(|key| Some((self.folder.sample(&key)?.text, self.folder.judgement(&key)?))).collect()
    }

    fn max_tokens(&self, task: &K::Task) -> usize {
        self.settings.max_tokens.unwrap_or(self.kind.max_tokens(task))
    }

    /// It records the prompts too.
    fn plan<'a>(
        &self,
        arm: &str,
        round: u32,
        tasks: &'a [K::Task],
        prompts: &[Prompt],
    ) -> Result<Round<'a, K>, Error> {
        let mut plan = Round { keys: Vec::new(), requests: Vec::new() };
        for (task, prompt) in tasks.iter().zip(prompts) {
            let max_tokens = self.max_tokens(task);
            let first = self.folder.settle_prompt(&key(arm, K::id(task), 0, 0), prompt, max_tokens)?;
            let keys = (0..self.settings.n).map(|sample| key(arm, K::id(task), sample, round));
            let groups = match round {
                0 => vec![(first, keys.collect())],
                _ if self.stops_at_pass && !self.passes(arm, task, round).is_empty() => Vec::new(),
                _ => repair::prompts(self.kind, self.folder, (task, &first), keys)?,
            };
            for (prompt, keys) in groups {
                let missing = keys.iter().filter(|key| self.folder.sample(key).is_none());
                let samples = missing
                    .map(|key| self.folder.settle_prompt(key, &prompt, max_tokens).map(|_| key.sample));
                let mut request = self.settings.request(
                    self.kind,
                    task,
                    prompt.clone(),
                    samples.collect::<Result<_, _>>()?,
                );
                request.round = round;
                if round > 0 {
                    // A task now has several requests. Their ids key the draws, and so must not depend on their order.
                    let text = serde_json::to_vec(&prompt).expect("a prompt is text");
                    request.id = format!("{} {:.16}", K::id(task), blake3::hash(&text).to_hex());
                }
                plan.keys.extend(keys);
                plan.requests.extend((!request.samples.is_empty()).then_some((task, request)));
            }
        }
        Ok(plan)
    }
}

/// One round of one arm.
struct Round<'a, K: Kind> {
    keys: Vec<SampleKey>,
    /// For the samples that the folder lacks, each with its task.
    requests: Vec<(&'a K::Task, Request)>,
}

fn draw<K: Kind>(
    backend: &mut dyn Backend,
    (arm, round): (&str, u32),
    requests: Vec<(&K::Task, Request)>,
    constraint: impl Fn(&K::Task) -> Result<Option<Arc<dyn Constraint>>, Error> + Send,
    recorder: &Recorder<'_>,
    submit: Submit<'_>,
) -> Result<(), Error> {
    let wanted: HashMap<_, _> = requests
        .iter()
        .map(|(task, request)| (request.id.clone(), (K::id(task), request.samples.clone())))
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
        let maker = scope.spawn(|| constrain::<K>(&requests, constraint, sender));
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
fn constrain<K: Kind>(
    requests: &[(&K::Task, Request)],
    constraint: impl Fn(&K::Task) -> Result<Option<Arc<dyn Constraint>>, Error>,
    sender: mpsc::SyncSender<Request>,
) -> Vec<Event> {
    let mut refusals = Vec::new();
    for group in requests.chunk_by(|a, b| K::id(a.0) == K::id(b.0)) {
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
