//! CFG-Chain. The model outlines the nesting and graphs each block; cutting the blocks out and fusing them is exact work,
//! and so is left to code.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use throwback_engine::{
    Backend, Error, Event, FinishReason, Message, Metrics, ModelInfo, Prompt, Request, Sample,
};
use throwback_java::flow::{Code, Graph, Reading};
use throwback_prompts::graphs;

use super::analysis::code_of;
use super::fusion::{self, Block};
use super::{max_tokens, score};
use crate::Settings;

/// Methods that go through the steps together.
const BATCH: usize = 16;
const OUTLINE_TOKENS_PER_LINE: usize = 5;

pub(super) struct Chain<'a>(pub &'a mut dyn Backend);

/// `None` if the model's answers hold no node. `first_line` is that of `code` in its file.
pub fn graph_by_chain(
    backend: &mut dyn Backend,
    (code, first_line): (&str, usize),
    settings: &Settings,
) -> Result<Option<Graph>, crate::Error> {
    let mut request = settings.request_for("cfg", Prompt::Raw(code.to_owned()), max_tokens(code));
    request.samples = vec![0];
    let mut answer = Ok(None);
    Chain(backend).generate(&mut [request].into_iter(), &mut |event| {
        match event {
            Event::Sample(sample) => answer = Ok(graphs::read(&sample.text)),
            Event::Refused { reason, .. } => answer = Err(crate::Error::Input(reason)),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    let (Some(mut graph), Ok(own)) = (answer?, Code::new(code).only_graph(Reading::Intended)) else {
        return Ok(None);
    };
    for (place, twin) in score::twins(&own, &graph).into_iter().enumerate() {
        if let Some(twin) = twin.map(|twin| &own.nodes[twin]) {
            let node = &mut graph.nodes[place];
            (node.line, node.last_line) = (twin.line + first_line - 1, twin.last_line + first_line - 1);
            node.column = twin.column;
        }
    }
    Ok(Some(graph))
}

/// By the id of the request and the sample, or why that request was refused.
type Answers = HashMap<(String, u32), Result<Sample, String>>;

impl Chain<'_> {
    fn ask(&mut self, requests: Vec<Request>, metrics: &mut Metrics) -> Result<Answers, Error> {
        let mut answers = Answers::new();
        metrics.add(&self.0.generate(&mut requests.iter().cloned(), &mut |event| {
            match event {
                Event::Sample(sample) => drop(answers.insert((sample.id.clone(), sample.index), Ok(sample))),
                Event::Refused { id, reason } => {
                    let samples = requests.iter().filter(|it| it.id == id).flat_map(|it| &it.samples);
                    answers.extend(samples.map(|index| ((id.clone(), *index), Err(reason.clone()))));
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?);
        Ok(answers)
    }

    fn answer(&mut self, batch: &[Request], metrics: &mut Metrics) -> Result<Vec<Event>, Error> {
        let outlines = self.ask(batch.iter().map(outline_request).collect(), metrics)?;
        let blocks_of = |request: &Request, index| {
            let outline = answer_to(&outlines, &request.id, index)?;
            Ok::<_, String>((outline, fusion::blocks(code_of(request), &outline.text)))
        };
        // Ordered by kind, since the blocks of one kind share their examples in the cache.
        let mut asked = BTreeMap::new();
        for (request, index) in batch.iter().flat_map(|it| it.samples.iter().map(move |index| (it, *index))) {
            for block in blocks_of(request, index).into_iter().flat_map(|(_, blocks)| blocks) {
                let entry = asked.entry((block.kind, block_id(request, &block)));
                let samples = &mut entry.or_insert_with(|| block_request(request, &block)).samples;
                samples.extend((!samples.contains(&index)).then_some(index));
            }
        }
        let answers = self.ask(asked.into_values().collect(), metrics)?;

        let sample = |request: &Request, index| {
            let (outline, blocks) = blocks_of(request, index)?;
            let parts = blocks.iter().map(|block| answer_to(&answers, &block_id(request, block), index));
            let parts = parts.collect::<Result<Vec<_>, _>>()?;
            let fused = fusion::fuse(&blocks, &Vec::from_iter(parts.iter().map(|it| graphs::read(&it.text))));
            let steps = || [outline].into_iter().chain(parts.iter().copied());
            let notes: String =
                steps().flat_map(|it| it.text.lines().chain([""])).map(|it| format!("# {it}\n")).collect();
            let text = format!("{}\n{notes}", graphs::write(&fused));
            Ok(Sample::new(
                request.id.clone(),
                index,
                text,
                FinishReason::Stop,
                steps().map(|it| it.tokens).sum(),
            ))
        };
        let events = |request: &Request| match request.samples.iter().map(|it| sample(request, *it)).collect()
        {
            Ok::<Vec<_>, String>(samples) => samples.into_iter().map(Event::Sample).collect(),
            Err(reason) => vec![Event::Refused { id: request.id.clone(), reason }],
        };
        Ok(batch.iter().flat_map(events).collect())
    }
}

impl Backend for Chain<'_> {
    fn model(&self) -> ModelInfo {
        self.0.model()
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        let (mut metrics, mut samples) = (Metrics::default(), 0);
        loop {
            let batch: Vec<_> = (&mut *requests).take(BATCH).collect();
            samples += batch.iter().map(|request| request.samples.len()).sum::<usize>();
            if batch.is_empty()
                || self.answer(&batch, &mut metrics)?.into_iter().try_for_each(&mut *on_event).is_break()
            {
                metrics.samples = samples;
                return Ok(metrics);
            }
        }
    }
}

fn answer_to<'a>(answers: &'a Answers, id: &str, index: u32) -> Result<&'a Sample, String> {
    let answer = answers.get(&(id.to_owned(), index)).ok_or("the model left a step unanswered")?;
    answer.as_ref().map_err(String::clone)
}

fn step(request: &Request, topic: &str, question: String, max_tokens: usize) -> Request {
    let examples = graphs::examples(topic).into_iter();
    let turns = examples
        .flat_map(|(question, answer)| [Message::new("user", question), Message::new("assistant", answer)]);
    let mut step = request.clone();
    (step.prompt, step.max_tokens) =
        (Prompt::Chat(turns.chain([Message::new("user", question)]).collect()), max_tokens);
    step
}

fn outline_request(request: &Request) -> Request {
    let lines: Vec<_> =
        (1..).zip(code_of(request).lines()).map(|(number, line)| format!("{number} {line}")).collect();
    step(request, "outline", lines.join("\n"), OUTLINE_TOKENS_PER_LINE * (lines.len() + 1))
}

fn block_request(request: &Request, block: &Block) -> Request {
    let mut step = step(request, block.kind, block.text.clone(), max_tokens(&block.text));
    (step.id, step.samples) = (block_id(request, block), Vec::new());
    step
}

/// It keys the draws, and so must not depend on the other blocks.
fn block_id(request: &Request, block: &Block) -> String {
    format!("{} {} {:.16}", request.id, block.kind, blake3::hash(block.text.as_bytes()).to_hex())
}
