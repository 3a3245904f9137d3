//! From failing exception tests to a verified patch, on the same chain as a benchmark run.

mod additive;
mod patch;
mod target;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use patch::Patch;
use throwback_engine::{Backend, Event, Prompt};
use throwback_java::Build;
use throwback_prompts::Template;

use self::additive::Additive;
use super::{Candidate, JudgeOptions, Task, Throws};
use crate::kind::Kind;
use crate::records::{Judgement, Outcome, SampleRecord, SetAside};
use crate::stream::{Sink, Stream, Submit, lock};
use crate::{Error, OnProgress, Progress, Settings};

/// A method whose exception tests fail, ready for a model. Nothing here writes to the project.
pub struct Retrofit {
    kind: Additive,
    build: Arc<Build>,
    task: Task,
    prompt: Prompt,
}

/// What came of [`Retrofit::solve`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// From the simplest candidate that passed.
    pub patch: Option<Patch>,
    /// Of each sample drawn, in order. An answer that changed the existing code counts as `no_code`.
    pub judgements: Vec<Judgement>,
    /// How many tests the patch passes: the failing ones, and all others that passed before.
    pub tests: usize,
    /// The other tests, which fail without the patch too.
    pub set_aside: Vec<SetAside>,
}

impl Retrofit {
    /// Finds the method and its failing exception tests, or `None` if none fails.
    ///
    /// `method` is `name`, `Class.name` or `a.b.Class#name`, with `(Type, Type)` after it to pick an overload.
    /// `tests` name tests or test classes, and replace the search for the tests that call the method.
    pub fn prepare(
        project: &Path,
        method: &str,
        tests: &[String],
        prompt: Option<&str>,
        options: &JudgeOptions,
        progress: OnProgress<'_>,
    ) -> Result<Option<Self>, Error> {
        let template = Template::load(prompt.unwrap_or(Template::DEFAULT))?;
        let kind = Throws::new(options)?;
        progress(Progress::Note(format!("Preparing {}", project.display())));
        let build = kind.judge.open(project)?;
        let Some(task) = target::find(&kind.judge, &build, project, method, tests)? else { return Ok(None) };
        progress(Progress::Note(format!("{} fails {}", task.id, task.exceptional_tests.join(", "))));
        let prompt = kind.prompt(&task, &template)?;
        kind.set_aside(&task)?;
        Ok(Some(Self { kind: Additive(kind), build, task, prompt }))
    }

    /// Draws `settings.n` samples at a time until a batch has one that passes, or `batches` are used up.
    pub fn solve(
        &self,
        backend: &mut dyn Backend,
        settings: &Settings,
        batches: u32,
        progress: OnProgress<'_>,
    ) -> Result<Attempt, Error> {
        settings.check()?;
        let stream = Stream::new(&self.kind, std::slice::from_ref(&self.task), self.kind.0.jobs());
        let tally = Tally { progress, state: Mutex::default() };
        let mut best = None;
        // Without temperature, every batch would be the same.
        for batch in 0..if settings.sampling.temperature > 0.0 { batches } else { batches.min(1) } {
            let indices = batch.saturating_mul(settings.n)..(batch + 1).saturating_mul(settings.n);
            tally.update(|state| state.total = indices.end as usize);
            let request = settings.request(&self.kind, &self.task, self.prompt.clone(), indices.collect());
            stream.run(&tally, |submit| draw(backend, request, &tally, submit))?;
            best = self.simplest(&lock(&tally.state).verdicts);
            if best.is_some() {
                break;
            }
        }
        let set_aside = self.kind.set_aside(&self.task)?;
        Ok(Attempt {
            patch: best.map(|candidate| Patch::new(&self.build, &self.task, &candidate)).transpose()?,
            judgements: lock(&tally.state)
                .verdicts
                .values()
                .map(|(_, judgement)| judgement.clone())
                .collect(),
            tests: self.task.exceptional_tests.len() + self.task.normal_tests.len() - set_aside.len(),
            set_aside,
        })
    }

    /// The simplest, not the most frequent: a small model's samples often share a mistake.
    fn simplest(&self, verdicts: &BTreeMap<u32, (String, Judgement)>) -> Option<Candidate> {
        let passing = verdicts.values().filter(|(_, judgement)| judgement.outcome == Outcome::Pass);
        passing
            .filter_map(|(answer, _)| self.kind.candidate(&self.task, answer).ok())
            .min_by_key(additive::size)
    }
}

fn draw(
    backend: &mut dyn Backend,
    request: throwback_engine::Request,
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
