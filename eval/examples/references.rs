//! Counts the references that insert-only decoding can write. A stand-in for the model steers each sample's real
//! constraint along the reference, and the verifier runs the exception tests on what comes out.
//!
//!     cargo run --release --package throwback-eval --example references -- TASKS...

use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::Path;

use throwback_engine::{Backend, Cursor, Event, FinishReason, Metrics, ModelInfo, Request, Sample};
use throwback_eval::records::{Outcome, Verdict};
use throwback_eval::throws::{JudgeOptions, read_tasks, write_tasks};
use throwback_eval::{Decode, Evaluation, Settings, jsonl};

/// A whole cycle of plans.
const SAMPLES: u32 = 20;
const MOST_STATES: usize = 50_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut tasks = Vec::new();
    for file in std::env::args().skip(1) {
        tasks.extend(read_tasks(Path::new(&file))?);
    }
    for task in &mut tasks {
        task.stripped = without_comments(&task.stripped, true);
        (task.normal_tests, task.tool_tests) = Default::default();
    }
    let folder = tempfile::tempdir()?;
    let (file, run) = (folder.path().join("tasks.jsonl"), folder.path().join("run"));
    write_tasks(&file, &tasks)?;
    let mut settings = Settings::default();
    (settings.n, settings.decode) = (SAMPLES, Decode::Insert);
    let mut oracle =
        Oracle(tasks.iter().map(|it| (it.id.clone(), without_comments(&it.reference, false))).collect());
    Evaluation::prepare(&file, &run, &[], &settings, &JudgeOptions::default(), &|_| {})?
        .run(&mut oracle, &|_| {})?;

    let mut first_pass = BTreeMap::new();
    for Verdict { key, judgement, .. } in jsonl::read_all(&run.join("verdicts.jsonl"))? {
        match judgement.outcome {
            Outcome::Pass => drop(
                first_pass.entry(key.id).and_modify(|it| *it = key.sample.min(*it)).or_insert(key.sample),
            ),
            Outcome::NoCode => {}
            _ => println!("{}, sample {}: {}", key.id, key.sample, judgement.detail),
        }
    }
    let early = first_pass.values().filter(|sample| **sample < Settings::default().n).count();
    println!(
        "{} of {} references are accepted, {early} of them within the first ten samples",
        first_pass.len(),
        tasks.len()
    );
    Ok(())
}

/// By task, the reference with single spaces.
struct Oracle(HashMap<String, String>);

impl Backend for Oracle {
    fn model(&self) -> ModelInfo {
        ModelInfo::default()
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, throwback_engine::Error> {
        for Request { id, constraint, .. } in requests {
            let (constraint, reference) = (constraint.expect("it decodes by insertion"), &self.0[&id]);
            let mut found = Err(0);
            for sample in 0..SAMPLES {
                let mut text = String::new();
                if found.is_err() {
                    found = follow(constraint.start(sample), reference).map(|answer| text = answer);
                }
                let _ = on_event(Event::Sample(Sample::new(id.clone(), sample, text, FinishReason::Stop, 0)));
            }
            if let Err(reached) = found {
                let (before, after) = reference.split_at(reference.floor_char_boundary(reached));
                println!(
                    "{id} stops between `{}` and `{after:.50}`",
                    &before[before.floor_char_boundary(reached.saturating_sub(50))..]
                );
            }
        }
        Ok(Metrics::default())
    }
}

/// The answer that spells `reference` with the fewest braces and `else`s added or left out, which is what hoisting a
/// branch does. Otherwise, how far any got.
fn follow(start: Box<dyn Cursor>, reference: &str) -> Result<String, usize> {
    let forced = String::from_utf8_lossy(&start.forced()).into_owned();
    let is_heading = |line: &&str| line.starts_with("```") || line.starts_with("import ") || *line == "\n";
    let heading: String = forced.split_inclusive('\n').take_while(is_heading).collect();
    let wanted = format!("{reference} ```").into_bytes();
    let mut states = vec![(start.after(heading.as_bytes()).ok_or(0usize)?, heading.into_bytes())];
    let (mut queue, mut seen, mut furthest) = (BinaryHeap::from([(0i32, 0, 0)]), HashSet::new(), 0);
    while let Some((score, read, state)) = queue.pop().filter(|_| states.len() < MOST_STATES) {
        furthest = furthest.max(read);
        let (rest, text) = (&wanted[read..], states[state].1.clone());
        if rest.is_empty() {
            return String::from_utf8(text).map_err(|_| read);
        }
        // A string could take any number of spaces and braces, and would then be another string.
        let cursor = &states[state].0;
        let is_in_string = text.ends_with(b"\\")
            || cursor.after(b"#  ").and(cursor.after(b"\"")).is_some() && cursor.forced().is_empty();
        let (is_spaced, wants_space) = (text.last().is_some_and(u8::is_ascii_whitespace), rest[0] == b' ');
        // What to write, how much of the reference that stands for, and how far it departs from it.
        let mut moves = vec![(&rest[..1], 1, 0)];
        if !is_in_string {
            let skips = ["{", "}", "else"].into_iter().filter(|it| rest.starts_with(it.as_bytes()));
            moves.extend(skips.map(|it| (&b""[..], it.len(), 2)));
            moves.extend([b"{", b"}"].map(|it| (&it[..], 0, 2)));
            moves.extend([b" ", b"\n", b"\t"].map(|it| (&it[..], 0, i32::from(!is_spaced && !wants_space))));
            moves.extend(wants_space.then_some((&b""[..], 1, i32::from(!is_spaced))));
        }
        for (bytes, advance, cost) in moves {
            let Some(cursor) = states[state].0.after(bytes) else { continue };
            let text = [&text, bytes].concat();
            if seen.insert((read + advance, blake3::hash(&text))) {
                queue.push((score - cost, read + advance, states.len()));
                states.push((cursor, text));
            }
        }
    }
    Err(furthest.min(reference.len()))
}

fn without_comments(code: &str, keeps_layout: bool) -> String {
    let (mut rest, mut kept) = (code, String::new());
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => rest.find("*/").map_or(rest.len(), |end| end + 2),
            '"' | '\'' => {
                let mut is_escaped = false;
                let closes = |letter| {
                    let was_escaped = is_escaped;
                    is_escaped = letter == '\\' && !was_escaped;
                    letter == first && !was_escaped
                };
                rest[1..].find(closes).map_or(rest.len(), |end| end + 2)
            }
            _ => first.len_utf8(),
        };
        let is_comment = first == '/' && len > 1;
        if first.is_whitespace() && !keeps_layout {
            kept.extend((!kept.ends_with(' ')).then_some(' '));
        } else if !is_comment {
            kept += &rest[..len];
        }
        rest = &rest[len..];
    }
    kept
}
