//! Rounds of repair, with a model that answers by what it was told.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Mutex;

use throwback_engine::{Backend, Error, Event, FinishReason, Metrics, ModelInfo, Prompt, Request, Sample};
use throwback_eval::records::Tier;
use throwback_eval::report::Report;
use throwback_eval::{Evaluation, Progress, Settings};

use crate::fixture::*;

/// Of `deposit`, sample 0 is right at once, 1 and 2 go through every kind of failure, and 3 never has code.
#[derive(Default)]
struct Learner(Vec<Request>);

fn last_message(request: &Request) -> &str {
    let Prompt::Chat(messages) = &request.prompt else { panic!("a raw prompt") };
    &messages[messages.len() - 1].content
}

impl Backend for Learner {
    fn model(&self) -> ModelInfo {
        Scripted::new(|_, _| None).model()
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        for request in requests {
            let told = last_message(&request);
            for &index in &request.samples {
                let text = match index {
                    _ if request.id.starts_with(WITHDRAW) => right_withdraw(),
                    0 => deposit(GUARD),
                    3 => "No.".to_owned(),
                    _ if request.round == 0 => deposit("check(amount);"),
                    _ if told
                        .contains("In `check(amount);`: cannot find symbol; symbol: method check(long)") =>
                    {
                        deposit("")
                    }
                    _ if told.contains("still fails") && told.contains("assertThrows(") => {
                        deposit(&GUARD.replace("< 0", "< 2"))
                    }
                    _ if told.contains("passed before, and now fails")
                        && told.contains("void depositsAddUp()") =>
                    {
                        deposit(GUARD)
                    }
                    _ => panic!("{told}"),
                };
                assert!(
                    on_event(Event::Sample(Sample::new(
                        request.id.clone(),
                        index,
                        text,
                        FinishReason::Stop,
                        1
                    )))
                    .is_continue()
                );
            }
            self.0.push(request);
        }
        Ok(Metrics::default())
    }
}

/// Gives the report, what the model was asked, and each count of verdicts that was shown as progress.
fn evaluate(
    workspace: &Workspace,
    repair: u32,
) -> Result<(Report, Vec<Request>, Vec<usize>), throwback_eval::Error> {
    let (mut settings, mut model) = (Settings::default(), Learner::default());
    (settings.n, settings.repair) = (4, repair);
    let (tasks, run) = (workspace.path("tasks.jsonl"), workspace.path("run"));
    let counts = Mutex::new(Vec::new());
    let progress = |step| {
        if let Progress::Samples { judged, .. } = step {
            counts.lock().unwrap().push(judged);
        }
    };
    Evaluation::prepare(&tasks, &run, &[], &settings, &options(), &|_| {})?.run(&mut model, &progress)?;
    Ok((Report::read(&[run])?, model.0, counts.into_inner().unwrap()))
}

#[test]
fn each_round_is_scored_passes_carry_forward_and_a_run_resumes_or_grows() {
    let workspace = Workspace::mined();
    evaluate(&workspace, 1).unwrap();
    let (whole, requests, _) = evaluate(&workspace, 4).unwrap();
    let asked: Vec<_> = requests.iter().map(|request| (request.round, &request.samples[..])).collect();
    assert_eq!(asked, [(2, &[3][..]), (2, &[1, 2]), (3, &[3]), (3, &[1, 2]), (4, &[3])]);

    let scores = |tier| whole.arms.iter().map(|arm| 8.0 * arm.score(tier, 1).unwrap()).collect::<Vec<_>>();
    assert_eq!(scores(Tier::Compiled), [5.0, 7.0, 7.0, 7.0, 7.0]);
    assert_eq!(scores(Tier::Exceptional), [5.0, 5.0, 7.0, 7.0, 7.0]);
    assert_eq!(scores(Tier::User), [5.0, 5.0, 5.0, 7.0, 7.0]);
    assert_eq!((&*whole.arms[4].arm, whole.arms[4].round), ("scripted/full/free+repair4", 4));

    // As after a kill: the last round's samples and verdicts are lost, and one of the round before.
    for file in ["run/samples.jsonl", "run/verdicts.jsonl"] {
        let text = fs::read_to_string(workspace.path(file)).unwrap();
        let is_lost = |line: &str| line.contains(r#""round":4"#) || line.contains(r#""sample":2,"round":3"#);
        fs::write(
            workspace.path(file),
            text.split_inclusive('\n').filter(|line| !is_lost(line)).collect::<String>(),
        )
        .unwrap();
    }
    assert!(!Report::read(&[workspace.path("run")]).unwrap().is_complete());
    let (resumed, again, counts) = evaluate(&workspace, 4).unwrap();
    assert_eq!(resumed, whole);
    assert_eq!((again.len(), &again[0].id, &again[0].samples[..]), (2, &requests[3].id, &[2][..]));
    // Of five rounds of eight samples, all but one of the first four rounds' were judged already.
    assert_eq!((counts.first(), counts.last()), (Some(&31), Some(&40)));
    assert_eq!(evaluate(&workspace, 4).unwrap().2, [40]);
    assert!(evaluate(&workspace, 2).unwrap_err().to_string().contains("repair = 4, which can be raised"));
}
