//! The analysis in the place of a model, so that it is scored as one.

use std::ops::ControlFlow;
use std::time::Instant;

use throwback_engine::{Backend, Error, Event, FinishReason, Metrics, ModelInfo, Prompt, Request, Sample};
use throwback_java::flow::{Code, Reading};
use throwback_prompts::graphs;

pub(super) struct Analysis;

/// The raw prompt of `analysis` and `chain` is the code itself.
pub(super) fn code_of(request: &Request) -> &str {
    if let Prompt::Raw(code) = &request.prompt { code } else { "" }
}

impl Backend for Analysis {
    fn model(&self) -> ModelInfo {
        let mut model = ModelInfo::default();
        (model.name, model.device) = ("none".to_owned(), "cpu".to_owned());
        model
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        let (start, mut metrics) = (Instant::now(), Metrics::default());
        for request in requests {
            let graph = Code::new(code_of(&request)).only_graph(Reading::Intended);
            let text = graph.map_or_else(|error| error.to_string(), |graph| graphs::write(&graph));
            (metrics.prompts, metrics.samples) =
                (metrics.prompts + 1, metrics.samples + request.samples.len());
            let sample = |&index| Sample::new(request.id.clone(), index, text.clone(), FinishReason::Stop, 0);
            if request.samples.iter().map(sample).map(Event::Sample).try_for_each(&mut *on_event).is_break() {
                break;
            }
        }
        metrics.seconds = start.elapsed().as_secs_f64();
        Ok(metrics)
    }
}
