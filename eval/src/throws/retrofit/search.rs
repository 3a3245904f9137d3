//! Draws, recombines and repairs until something passes for one method.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use throwback_engine::{Backend, Event, Prompt, Request};

use super::additive::Additive;
use super::guarded::Guarded;
use super::recombine::Mixer;
use crate::kind::Kind;
use crate::records::{Judgement, Outcome, SampleRecord, SetAside};
use crate::run::repair;
use crate::stream::{Sink, Stream, Submit, lock};
use crate::throws::insert::Insertions;
use crate::throws::{Candidate, Task};
use crate::{Error, OnProgress, Progress, Settings};

pub(super) struct Found {
    /// Of each sample drawn, in order.
    pub judgements: Vec<Judgement>,
    pub passing: Vec<Candidate>,
}

/// Batches of `n` fresh samples and of repairs take turns. The search ends with a batch, never within one, so that
/// the result does not depend on which verdict comes first.
pub(super) fn search(
    (kind, task, prompt): (&Additive, &Task, &Prompt),
    backend: &mut dyn Backend,
    (settings, batches): (&Settings, u32),
    progress: OnProgress<'_>,
) -> Result<Found, Error> {
    let stream = Stream::new(kind, std::slice::from_ref(task), kind.0.jobs());
    let insertions = Insertions::new(&kind.0.judge, &kind.0.tests, task, settings.decode)?;
    let (tally, mut mixer) = (Tally { progress, state: Mutex::default() }, Mixer::new(&kind.0.judge, task));
    backend.expect_follow_ups();
    // Without temperature every free batch would be the same.
    let batches =
        if settings.sampling.temperature > 0.0 || insertions.is_some() { batches } else { batches.min(1) };
    let turns = (0..batches.max(settings.repair))
        .flat_map(|turn| [(turn < batches, false), (turn < settings.repair, true)]);

    let (mut found, mut tried, mut repaired) =
        (Found { judgements: Vec::new(), passing: Vec::new() }, Vec::new(), Vec::new());
    for (_, is_repair) in turns.filter(|(is_due, _)| *is_due) {
        let first = u32::try_from(found.judgements.len()).unwrap_or(u32::MAX);
        let mut request =
            settings.request(kind, task, prompt.clone(), (first..first.saturating_add(settings.n)).collect());
        let mut constraint = insertions.clone();
        if is_repair {
            let verdicts = lock(&tally.state).verdicts.clone();
            let open = verdicts
                .into_values()
                .rev()
                .filter(|(answer, it)| it.invites_repair() && !repaired.contains(answer));
            let Some((answer, judgement)) = open.max_by_key(|(_, judgement)| judgement.reached) else {
                continue;
            };
            request.prompt = repair::prompt(prompt, &answer, &kind.feedback(task, &answer, &judgement)?);
            repaired.push(answer);
        } else {
            // The mixer still has these guards, so nothing is lost by asking for others.
            let firsts = tried
                .iter()
                .filter_map(|it| Some(Guarded::of(&task.stripped, it).guards.first()?.condition()));
            constraint = constraint.map(|it| it.avoiding(Vec::from_iter(firsts).iter().map(String::as_str)));
        }
        request.constraint = constraint.map(|constraint| Arc::new(constraint) as _);
        tally.update(|state| state.total += request.samples.len());
        stream.run(&tally, |submit| draw(backend, request, &tally, submit))?;

        for (answer, judgement) in lock(&tally.state).verdicts.range(first..).map(|(_, verdict)| verdict) {
            let list = if judgement.outcome == Outcome::Pass { &mut found.passing } else { &mut tried };
            list.extend(kind.candidate(task, answer));
            found.judgements.push(judgement.clone());
        }
        if found.passing.is_empty() {
            found.passing.extend(mixer.recombine(&tried)?);
        }
        if !found.passing.is_empty() {
            break;
        }
    }
    Ok(found)
}

fn draw(
    backend: &mut dyn Backend,
    request: Request,
    tally: &Tally<'_>,
    submit: Submit<'_>,
) -> Result<(), Error> {
    let mut refusal = None;
    let metrics = backend.generate(&mut std::iter::once(request), &mut |event| match event {
        Event::Sample(sample) => {
            tally.update(|state| state.drawn += 1);
            submit(sample.into())
        }
        Event::Refused { id, reason } => {
            refusal = Some(Error::Input(format!("the model refused the prompt for {id}: {reason}")));
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    })?;
    refusal.map_or(Ok(()), Err)?;
    (tally.progress)(Progress::Note(metrics.to_string()));
    Ok(())
}

struct Tally<'a> {
    progress: OnProgress<'a>,
    state: Mutex<TallyState>,
}

#[derive(Default)]
struct TallyState {
    total: usize,
    drawn: usize,
    /// With the answer, by sample.
    verdicts: BTreeMap<u32, (String, Judgement)>,
}

impl Tally<'_> {
    fn update(&self, change: impl FnOnce(&mut TallyState)) {
        let mut state = lock(&self.state);
        change(&mut state);
        (self.progress)(Progress::Samples {
            drawn: state.drawn,
            judged: state.verdicts.len(),
            total: state.total,
        });
    }
}

impl Sink for Tally<'_> {
    /// The attempt takes them from the baseline itself.
    fn set_aside(&self, _: Vec<SetAside>) -> Result<(), Error> {
        Ok(())
    }

    fn verdict(&self, sample: &SampleRecord, judgement: &Judgement) -> Result<(), Error> {
        self.update(|state| {
            state.verdicts.extend([(sample.sample, (sample.text.clone(), judgement.clone()))])
        });
        Ok(())
    }
}
