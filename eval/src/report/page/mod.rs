//! A report as one HTML file. All text reaches the page as JSON, which its script puts only into text nodes.

use std::path::Path;

use serde::Serialize;

use super::read::{Answer, ArmAnswers, Runs};
use super::tables::Table;
use super::{Report, failure};
use crate::Error;
use crate::records::{Outcome, Tier};
use crate::run::folder::MethodRecord;

const SCRIPT: &str = include_str!("page.js");
const STYLE: &str = include_str!("page.css");

#[derive(Serialize)]
struct Data<'a> {
    notes: Vec<String>,
    tables: Vec<Table>,
    arms: Vec<Arm<'a>>,
    methods: Vec<&'a MethodRecord>,
    texts: &'a [String],
    /// Whether an answer is a new text of its task's method.
    shows_diffs: bool,
}

#[derive(Serialize)]
struct Arm<'a> {
    name: String,
    tasks: Vec<Task<'a>>,
}

#[derive(Serialize)]
struct Task<'a> {
    id: &'a str,
    has_tool_tests: bool,
    is_scored: bool,
    samples: Vec<Sample<'a>>,
}

/// A tuple, since there are many: number, outcome, tier, cause, class, detail, evidence, text and prompt.
#[derive(Serialize)]
struct Sample<'a>(
    u32,
    Outcome,
    Tier,
    Option<&'a str>,
    Option<&'a str>,
    &'a str,
    Option<&'a str>,
    Option<usize>,
    Option<usize>,
);

/// The report on these runs, with plots, and with every prompt, answer and verdict behind its numbers.
pub fn html(runs: &[impl AsRef<Path>]) -> Result<String, Error> {
    let runs = Runs::read(runs, true)?;
    let report = Report::of(&runs);
    let data = Data {
        notes: report.notes(),
        tables: report.score_tables().into_iter().chain(report.analysis_tables()).collect(),
        arms: runs.arms.iter().zip(&report.arms).map(|(answers, scores)| arm(answers, scores)).collect(),
        methods: runs.methods.values().collect(),
        texts: runs.texts.kept.as_deref().unwrap_or_default(),
        shows_diffs: report.arms.iter().all(|arm| arm.kind == "throws"),
    };
    // Without a `<`, nothing in it can end its element.
    let data = serde_json::to_string(&data).expect("it is text and numbers").replace('<', r"\u003c");
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>Throwback report</title>\n<style>\n{STYLE}</style>\n\
         <main></main>\n<noscript>This page needs JavaScript. For plain tables, use --format md.</noscript>\n\
         <script id=\"data\" type=\"application/json\">{data}</script>\n<script>\n{SCRIPT}</script>\n</html>\n"
    ))
}

fn arm<'a>(answers: &'a ArmAnswers, scores: &super::ArmReport) -> Arm<'a> {
    let sample = |Answer { sample, judgement, text, prompt }: &'a Answer| {
        let (cause, class) = (failure::cause(judgement), judgement.difference().map(|it| it.name()));
        let evidence = judgement.metrics.get("evidence").and_then(|it| it.as_str());
        Sample(
            *sample,
            judgement.outcome,
            judgement.reached,
            cause,
            class,
            &judgement.detail,
            evidence,
            *text,
            *prompt,
        )
    };
    let tasks = answers.tasks.iter().map(|(id, task)| Task {
        id,
        has_tool_tests: task.has_tool_tests,
        is_scored: scores.left_out.binary_search_by_key(&id, |task| &task.id).is_err(),
        samples: task.answers.iter().map(sample).collect(),
    });
    Arm { name: answers.name(), tasks: tasks.collect() }
}
