//! The whole chain as a library, with a scripted model.

use std::fs;

use throwback_eval::records::{Outcome, Tier};
use throwback_eval::report::{Cause, Report};
use throwback_eval::{Error, Evaluation, Settings};

use crate::fixture::*;

fn prepare(
    workspace: &Workspace,
    prompts: &[String],
    change: impl Fn(&mut Settings),
) -> Result<Evaluation, Error> {
    let mut settings = Settings::default();
    change(&mut settings);
    let (tasks, run) = (workspace.path("tasks.jsonl"), workspace.path("run"));
    Evaluation::prepare(&tasks, &run, prompts, &settings, &options(), &|_| {})
}

fn evaluate(workspace: &Workspace, n: u32, model: &mut Scripted) -> Report {
    prepare(workspace, &[], |settings| settings.n = n).unwrap().run(model, &|_| {}).unwrap();
    Report::read(&[workspace.path("run")]).unwrap()
}

/// Of ten answers to `deposit`, 7 compile, 3 pass the exception tests and 2 pass all. None to `withdraw` has code.
fn mixed(id: &str, sample: u32) -> Option<String> {
    Some(match sample {
        _ if id == WITHDRAW => "I would add a check.".to_owned(),
        0 | 9 => deposit(GUARD),
        1 => deposit(&GUARD.replace("< 0", "< 2")),
        2..=5 => deposit(""),
        6 | 7 => deposit("check(amount);"),
        _ => String::new(),
    })
}

#[test]
fn known_answers_get_known_scores_and_a_torn_run_resumes_to_the_same() {
    let workspace = Workspace::mined();
    let mut model = Scripted::new(mixed);
    let whole = evaluate(&workspace, 10, &mut model);
    let arm = &whole.arms[0];
    assert_eq!((&*arm.arm, arm.tasks, arm.samples), ("scripted/full/free", 2, 20));
    for (tier, k, on_deposit) in [
        (Tier::Compiled, 1, 0.7),
        (Tier::Exceptional, 1, 0.3),
        (Tier::Exceptional, 5, 1.0 - 21.0 / 252.0),
        (Tier::User, 1, 0.2),
        (Tier::User, 5, 1.0 - 56.0 / 252.0),
        (Tier::User, 10, 1.0),
    ] {
        assert!((arm.score(tier, k).unwrap() - on_deposit / 2.0).abs() < 1e-12, "{tier:?}@{k}: {arm:?}");
    }
    let outcomes = [Outcome::Pass, Outcome::NoCode, Outcome::CompileError, Outcome::TestFailure];
    assert_eq!(outcomes.map(|outcome| arm.outcomes[&outcome]), [2, 11, 2, 5]);

    let prompt = workspace.records("run/prompts.jsonl")[0]["messages"][0]["content"].to_string();
    assert!(prompt.contains("depositRejectsNegativeAmount") && !prompt.contains("amount < 0"), "{prompt}");
    assert_eq!(workspace.records("run/metrics.jsonl")[0]["prompts"], 2);

    // As after a kill: the last line of each file is cut short.
    for (file, kept) in [("run/samples.jsonl", 17), ("run/verdicts.jsonl", 4)] {
        let text = fs::read_to_string(workspace.path(file)).unwrap();
        let length: usize = text.split_inclusive('\n').take(kept).map(str::len).sum();
        fs::write(workspace.path(file), &text[..length + 20]).unwrap();
    }
    let torn = Report::read(&[workspace.path("run")]).unwrap();
    assert_eq!((torn.arms[0].tasks, torn.arms[0].left_out[0].cause), (0, Cause::Unfinished));

    let mut model = Scripted::new(mixed);
    assert_eq!(evaluate(&workspace, 10, &mut model), whole);
    assert_eq!(model.asked(), [(WITHDRAW, &[7, 8, 9][..])]);
    let lines =
        ["prompts", "samples", "verdicts"].map(|name| workspace.records(&format!("run/{name}.jsonl")).len());
    assert_eq!(lines, [2, 20, 20]);
}

#[test]
fn a_refused_prompt_is_left_out_and_tried_again_later() {
    let workspace = Workspace::mined();
    let report = evaluate(&workspace, 2, &mut Scripted::new(|id, _| (id == WITHDRAW).then(right_withdraw)));
    let arm = &report.arms[0];
    assert_eq!((arm.tasks, arm.score(Tier::User, 1), arm.score(Tier::User, 5)), (1, Some(1.0), None));
    assert_eq!((&*arm.left_out[0].id, arm.left_out[0].cause), (DEPOSIT, Cause::HarnessError));
    assert!(arm.left_out[0].detail.contains("too long") && !report.is_complete());

    // A higher n, too, draws only what is new.
    let mut model =
        Scripted::new(|id, _| Some(if id == WITHDRAW { right_withdraw() } else { String::new() }));
    let report = evaluate(&workspace, 3, &mut model);
    assert_eq!(model.asked(), [(DEPOSIT, &[0, 1, 2][..]), (WITHDRAW, &[2])]);
    assert_eq!((report.arms[0].score(Tier::User, 1), report.is_complete()), (Some(0.5), true));
    assert_eq!(workspace.records("run/verdicts.jsonl").len(), 6);
}

#[test]
fn a_run_refuses_a_second_user_and_changed_conditions() {
    let workspace = Workspace::mined();
    let template = workspace.path("mine.html");
    let prompts = [template.display().to_string()];
    let attempt = |change: fn(&mut Settings)| {
        let mut evaluation = prepare(&workspace, &prompts, change).map_err(|error| error.to_string())?;
        evaluation.run(&mut Scripted::new(|_, _| None), &|_| {}).map_err(|error| error.to_string())
    };
    let assert_refused = |change, message: &str| {
        let error = attempt(change).unwrap_err();
        assert!(error.contains(message), "{error}");
    };

    fs::write(&template, "Fix\n{{ metod }}").unwrap();
    assert_refused(|settings| settings.sampling.seed = 7, "mine.html:2");
    fs::write(&template, "\u{feff}Fix\r\n{{ tests[0] }}").unwrap();
    attempt(|_| {}).unwrap();
    let prompt = workspace.records("run/prompts.jsonl")[0]["messages"][0]["content"].clone();
    assert!(
        prompt.as_str().is_some_and(|text| text.starts_with("Fix\n@Test") && text.contains("() -> account"))
    );

    let first = prepare(&workspace, &prompts, |_| {}).unwrap();
    assert_refused(|_| {}, "another process");
    drop(first);
    assert_refused(|settings| settings.sampling.temperature = 0.2, "temperature = 0.8 (now 0.2)");
    assert_refused(|settings| settings.n = 5, "n = 10");
    fs::write(&template, "Mend {{ method }}").unwrap();
    assert_refused(|_| {}, "another text of the template");
    let tasks = fs::read_to_string(workspace.path("tasks.jsonl")).unwrap();
    fs::write(workspace.path("tasks.jsonl"), tasks.lines().next().unwrap()).unwrap();
    assert_refused(|_| {}, "other tasks");
    workspace.edit(ACCOUNT, "cents", "pence");
    assert_refused(|_| {}, "has changed since it was mined");
}

#[test]
fn a_run_from_when_base_was_the_default_resumes_with_base() {
    let workspace = Workspace::mined();
    let (tasks, run) = (workspace.path("tasks.jsonl"), workspace.path("run"));
    let evaluate = |prompts: &[String], n| {
        let (mut settings, mut model) = (Settings::default(), Scripted::new(|_, _| Some(String::new())));
        settings.n = n;
        Evaluation::prepare(&tasks, &run, prompts, &settings, &options(), &|_| {})
            .unwrap()
            .run(&mut model, &|_| {})
            .unwrap();
    };
    evaluate(&["base".to_owned()], 1);
    let manifest = std::fs::read_to_string(run.join("run.json")).unwrap();
    let mut manifest: serde_json::Map<_, _> = serde_json::from_str(&manifest).unwrap();
    assert!(manifest.remove("kind").is_some() && manifest.remove("default_prompt").is_some());
    std::fs::write(run.join("run.json"), serde_json::to_string(&manifest).unwrap()).unwrap();
    for n in [2, 3] {
        evaluate(&[], n);
        let arms = Report::read(&[&run]).unwrap().arms;
        assert_eq!((arms.len(), &*arms[0].arm, arms[0].samples), (1, "scripted/base/free", 2 * n as usize));
    }
}
