//! The `cfg` kind: given a method with a slip in it, draw the control flow that its author meant.

mod analysis;
mod chain;
mod fusion;
mod score;
mod task;

pub use chain::graph_by_chain;
pub use task::{Task, mine, write_tasks};
use throwback_engine::{Backend, Message, Prompt};
pub use throwback_java::flow::{Code, Graph, Header, Reading};
use throwback_prompts::{Template, graphs, kinds};

use crate::kind::{Benchmark, Kind};
use crate::records::{Judgement, Outcome, Tier};
use crate::run::folder::MethodRecord;
use crate::throws::JudgeOptions;
use crate::{Error, OnProgress};

/// A graph repeats the code, and adds about as much again in edges.
const TOKENS_PER_LINE: usize = 12;
const BYTES_PER_TOKEN: usize = 3;

pub(crate) struct Graphs;

fn max_tokens(code: &str) -> usize {
    code.len() / BYTES_PER_TOKEN + TOKENS_PER_LINE * (code.lines().count() + 2)
}

impl Kind for Graphs {
    type Task = Task;
    type Candidate = Graph;

    fn id(task: &Task) -> &str {
        &task.id
    }

    fn prompt(&self, task: &Task, template: &Template) -> Result<Prompt, Error> {
        Ok(match template.name() {
            "analysis" | "chain" => Prompt::Raw(task.faulty.clone()),
            _ => Prompt::Chat(vec![Message::new(
                "user",
                template.render_any(serde_json::json!({"code": task.faulty}))?,
            )]),
        })
    }

    fn max_tokens(&self, task: &Task) -> usize {
        max_tokens(&task.faulty)
    }

    fn candidate(&self, _: &Task, answer: &str) -> Result<Graph, String> {
        graphs::read(answer).ok_or_else(|| "the answer has no node, such as `1: i++;`".to_owned())
    }

    fn check(&self, task: &Task) -> Result<(), Error> {
        task.true_graph().map(drop)
    }

    fn judge(&self, task: &Task, candidate: &Graph) -> Judgement {
        match task.true_graph() {
            Ok(truth) => score::judge(&truth, candidate),
            Err(error) => Judgement::new(Outcome::HarnessError, Tier::None, error.to_string()),
        }
    }

    fn feedback(&self, _: &Task, _: &str, _: &Judgement) -> Result<String, Error> {
        Err(Error::Input(
            "only the reference tells what is wrong with a graph, so it has no repair".to_owned(),
        ))
    }
}

impl Benchmark for Graphs {
    const CAN_REPAIR: bool = false;

    fn open(_: &JudgeOptions) -> Result<Self, Error> {
        Ok(Self)
    }

    fn template(name: Option<&str>) -> Result<Template, Error> {
        Ok(Template::among(&kinds::CFG, name)?)
    }

    /// A task holds all that it needs.
    fn check_projects(_: &[Task]) -> Result<(), Error> {
        Ok(())
    }

    fn prepare(&self, _: &[&Task], _: OnProgress<'_>) -> Result<(), Error> {
        Ok(())
    }

    fn record(task: &Task) -> MethodRecord {
        let class = if task.fault.is_syntactic() { "syntax" } else { "semantic" };
        MethodRecord {
            stripped: task.faulty.clone(),
            groups: vec![class.to_owned(), format!("{class}, {}", task.fault.name())],
            ..MethodRecord::of_java(&task.id, &task.method, &task.reference)
        }
    }

    fn without_model(template: &Template) -> Option<Box<dyn Backend>> {
        (template.name() == "analysis").then(|| Box::new(analysis::Analysis) as _)
    }

    fn in_steps<'a>(template: &Template, model: &'a mut dyn Backend) -> Option<Box<dyn Backend + 'a>> {
        (template.name() == "chain").then(|| Box::new(chain::Chain(model)) as _)
    }
}
