//! Judges answers on several threads while their source is still producing them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, mpsc};

use crate::Error;
use crate::kind::Kind;
use crate::records::{Judgement, Outcome, SampleRecord, SetAside, Tier};

/// How often a step is tried before our own failure in it is taken to be lasting.
const ATTEMPTS: usize = 3;

/// Where the findings go. It is called from the judging threads.
pub(crate) trait Sink: Sync {
    fn set_aside(&self, tests: Vec<SetAside>) -> Result<(), Error>;
    fn verdict(&self, sample: &SampleRecord, judgement: &Judgement) -> Result<(), Error>;
}

/// Hands over a sample for judging. It breaks once the sink has failed.
pub(crate) type Submit<'a> = &'a dyn Fn(SampleRecord) -> ControlFlow<()>;

pub(crate) struct Stream<'a, K: Kind> {
    kind: &'a K,
    tasks: HashMap<&'a str, TaskState<'a, K>>,
    jobs: usize,
}

struct TaskState<'a, K: Kind> {
    task: &'a K::Task,
    /// Why the task cannot be judged, if it cannot.
    fault: OnceLock<Option<Judgement>>,
    candidates: Mutex<HashMap<K::Candidate, Slot>>,
}

enum Slot {
    /// One thread is judging it, and will report these equal samples too, so that no other thread waits.
    Judging(Vec<SampleRecord>),
    Judged(Judgement),
}

impl<'a, K: Kind> Stream<'a, K> {
    pub(crate) fn new(kind: &'a K, tasks: &'a [K::Task], jobs: usize) -> Self {
        let state = |task| TaskState { task, fault: OnceLock::new(), candidates: Mutex::default() };
        Self { kind, tasks: tasks.iter().map(|task| (K::id(task), state(task))).collect(), jobs: jobs.max(1) }
    }

    /// Takes over a verdict from before, so that an equal candidate gets the same one.
    pub(crate) fn remember(&self, sample: &SampleRecord, judgement: &Judgement) {
        if let Some(state) = self.tasks.get(&*sample.id)
            && let Ok(candidate) = self.kind.candidate(state.task, &sample.text)
        {
            lock(&state.candidates).insert(candidate, Slot::Judged(judgement.clone()));
        }
    }

    /// Runs `produce` on this thread, and returns when all that it submitted is judged.
    pub(crate) fn run<T>(
        &self,
        sink: &dyn Sink,
        produce: impl FnOnce(Submit<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        let failure = OnceLock::new();
        let produced = std::thread::scope(|scope| {
            for _ in 0..self.jobs {
                scope.spawn(|| {
                    let next = || lock(&receiver).recv().ok().filter(|_| failure.get().is_none());
                    while let Some(sample) = next() {
                        if let Err(error) = self.process(sample, sink) {
                            failure.get_or_init(|| error);
                        }
                    }
                });
            }
            // Dropping it, on a panic too, is what ends the threads.
            let sender = sender;
            produce(&|sample| match failure.get().is_none() && sender.send(sample).is_ok() {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            })
        });
        failure.into_inner().map_or(produced, Err)
    }

    fn process(&self, sample: SampleRecord, sink: &dyn Sink) -> Result<(), Error> {
        let unknown = || Error::Input(format!("a sample has the id `{}`, which no task has", sample.id));
        let state = self.tasks.get(&*sample.id).ok_or_else(unknown)?;
        // Even an answer with no code waits for this: on a broken task, nothing may count as the model's failure.
        if let Some(fault) = self.fault(state) {
            return sink.verdict(&sample, fault);
        }
        let candidate = match self.kind.candidate(state.task, &sample.text) {
            Ok(candidate) => candidate,
            Err(mut why) => {
                if sample.finish_reason.as_deref() == Some("length") {
                    why += "; it was cut off by the length cap";
                }
                return sink.verdict(&sample, &Judgement::new(Outcome::NoCode, Tier::None, why));
            }
        };
        match lock(&state.candidates).entry(candidate.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(Slot::Judging(vec![sample]))),
            Entry::Occupied(entry) => match entry.into_mut() {
                Slot::Judged(judgement) => return sink.verdict(&sample, judgement),
                Slot::Judging(samples) => {
                    samples.push(sample);
                    return Ok(());
                }
            },
        }
        let judgement =
            retry(|| self.kind.judge(state.task, &candidate), |j| j.outcome == Outcome::HarnessError);
        // Only such a candidate has met the tests that can be set aside.
        if judgement.reached >= Tier::Exceptional
            && let Ok(tests) = self.kind.set_aside(state.task)
        {
            sink.set_aside(tests)?;
        }
        let slot = lock(&state.candidates).insert(candidate, Slot::Judged(judgement.clone()));
        let Some(Slot::Judging(samples)) = slot else { unreachable!("this thread opened the slot") };
        samples.iter().try_for_each(|sample| sink.verdict(sample, &judgement))
    }

    fn fault<'s>(&self, state: &'s TaskState<'a, K>) -> Option<&'s Judgement> {
        let check = || {
            let error = retry(|| self.kind.check(state.task), Result::is_err).err()?;
            Some(Judgement::new(Outcome::HarnessError, Tier::None, error.to_string()))
        };
        state.fault.get_or_init(check).as_ref()
    }
}

fn retry<T>(attempt: impl Fn() -> T, failed: impl Fn(&T) -> bool) -> T {
    (1..ATTEMPTS).map(|_| attempt()).find(|result| !failed(result)).unwrap_or_else(attempt)
}

/// A panic on another thread is raised again when its scope ends, so poison needs no handling here.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::Sender;

    use throwback_engine::{FinishReason, Prompt, Sample};
    use throwback_prompts::Template;

    use super::*;

    /// A candidate is the number of times that judging it fails before it passes.
    #[derive(Default)]
    struct Flaky {
        judged: Mutex<Vec<usize>>,
    }

    impl Kind for Flaky {
        type Task = &'static str;
        type Candidate = usize;

        fn id(task: &Self::Task) -> &str {
            task
        }

        fn prompt(&self, task: &Self::Task, _: &Template) -> Result<Prompt, Error> {
            Ok(Prompt::Raw(task.to_string()))
        }

        fn max_tokens(&self, _: &Self::Task) -> usize {
            1
        }

        fn candidate(&self, _: &Self::Task, answer: &str) -> Result<usize, String> {
            answer.trim().parse().map_err(|_| "no number".to_owned())
        }

        fn check(&self, task: &Self::Task) -> Result<(), Error> {
            if *task == "broken" { Err(Error::Input("no baseline".to_owned())) } else { Ok(()) }
        }

        fn feedback(&self, _: &Self::Task, _: &str, judgement: &Judgement) -> Result<String, Error> {
            Ok(judgement.detail.clone())
        }

        fn judge(&self, _: &Self::Task, failures: &usize) -> Judgement {
            let mut judged = lock(&self.judged);
            let passes = judged.iter().filter(|other| *other == failures).count() >= *failures;
            judged.push(*failures);
            Judgement::new(if passes { Outcome::Pass } else { Outcome::HarnessError }, Tier::None, "")
        }
    }

    impl Sink for Sender<(u32, Outcome)> {
        fn set_aside(&self, _: Vec<SetAside>) -> Result<(), Error> {
            Ok(())
        }

        fn verdict(&self, sample: &SampleRecord, judgement: &Judgement) -> Result<(), Error> {
            self.send((sample.sample, judgement.outcome)).map_err(|_| Error::Input("disk full".to_owned()))
        }
    }

    fn sample(id: &str, index: u32, text: &str) -> SampleRecord {
        Sample::new(id.to_owned(), index, text.to_owned(), FinishReason::Stop, 1).into()
    }

    fn outcomes(kind: &Flaky, id: &'static str, answers: &[&str]) -> Vec<Outcome> {
        let (sink, verdicts) = mpsc::channel();
        let produce =
            |submit: Submit<'_>| Ok((0..).zip(answers).try_for_each(|(i, text)| submit(sample(id, i, text))));
        assert!(Stream::new(kind, &[id], 4).run(&sink, produce).unwrap().is_continue());
        let mut verdicts: Vec<_> = verdicts.try_iter().collect();
        verdicts.sort();
        verdicts.into_iter().map(|(_, outcome)| outcome).collect()
    }

    #[test]
    fn equal_candidates_are_judged_once() {
        let kind = Flaky::default();
        assert_eq!(outcomes(&kind, "a", &["0", " 0", "0\n"].repeat(100)), [Outcome::Pass; 300]);
        assert_eq!(*lock(&kind.judged), [0]);
    }

    #[test]
    fn a_harness_error_stands_only_if_it_persists() {
        let found = outcomes(&Flaky::default(), "a", &["2", "3", "text"]);
        assert_eq!(found, [Outcome::Pass, Outcome::HarnessError, Outcome::NoCode]);
    }

    #[test]
    fn no_answer_to_a_broken_task_is_the_models_failure() {
        assert_eq!(outcomes(&Flaky::default(), "broken", &["0", "text"]), [Outcome::HarnessError; 2]);
    }

    #[test]
    fn a_verdict_comes_while_the_source_is_still_running() {
        let (sink, verdicts) = mpsc::channel();
        let first = Stream::new(&Flaky::default(), &["a"], 1).run(&sink, |submit| {
            assert!(submit(sample("a", 7, "0")).is_continue());
            Ok(verdicts.recv().unwrap())
        });
        assert_eq!(first.unwrap(), (7, Outcome::Pass));
    }

    #[test]
    fn a_failing_sink_stops_the_source() {
        let (sink, _) = mpsc::channel();
        let endless = |submit: Submit<'_>| Ok((0..).try_for_each(|index| submit(sample("a", index, "0"))));
        let result = Stream::new(&Flaky::default(), &["a"], 2).run(&sink, endless);
        assert_eq!(result.unwrap_err().to_string(), "disk full");
    }
}
