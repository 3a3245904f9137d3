//! A graph against the true one.

use std::collections::BTreeSet;

use throwback_java::flow::Graph;

use crate::records::{Judgement, Outcome, Tier};

/// Its words alone, since the slip may have taken an operator or a `;`, and a condition may be given without its keyword.
fn key(text: &str) -> Vec<&str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.skip_while(|word| ["else", "if", "while"].contains(word)).collect()
}

/// For each node of `graph`, the one of `truth` with its text. Equal texts pair up in their order.
pub(super) fn twins(truth: &Graph, graph: &Graph) -> Vec<Option<usize>> {
    let mut free: Vec<_> =
        truth.statements().iter().map(|node| (node.id, key(&node.text).concat())).collect();
    let twin = |text: &str| {
        let key = key(text).concat();
        Some(free.remove(free.iter().position(|(_, other)| *other == key)?).0)
    };
    let statements = graph.statements().iter().map(|node| &*node.text).map(twin);
    [Some(0)].into_iter().chain(statements).chain([Some(truth.nodes.len() - 1)]).collect()
}

/// An edge is its two ends, and whether it is the `true` or the `false` one. The entry and the exit count as no node.
pub(super) fn judge(truth: &Graph, graph: &Graph) -> Judgement {
    let twins = twins(truth, graph);
    let edges = |graph: &Graph, id: &dyn Fn(usize) -> usize| {
        let branch = |label: &str| label.to_lowercase().parse::<bool>().ok();
        BTreeSet::from_iter(graph.edges.iter().map(|edge| (id(edge.from), id(edge.to), branch(&edge.label))))
    };
    let (wanted, drawn) =
        (edges(truth, &|id| id), edges(graph, &|id| twins[id].unwrap_or(truth.nodes.len() + id)));
    let (right_nodes, right_edges) =
        (twins.iter().flatten().count() - 2, wanted.intersection(&drawn).count());

    let edge = |&(from, to, _): &(usize, usize, _)| {
        format!("`{}` to `{}`", truth.nodes[from].text, truth.nodes[to].text)
    };
    let lacking = truth.statements().iter().find(|node| !twins.contains(&Some(node.id)));
    let extra = graph.statements().iter().find(|node| twins[node.id].is_none());
    let wrong_edges = |detail| Judgement::failure(Tier::Exceptional, "wrong_edges", detail);
    let judgement = match (lacking, extra, wanted.difference(&drawn).next(), drawn.difference(&wanted).next())
    {
        (Some(node), ..) => {
            Judgement::failure(Tier::Compiled, "wrong_nodes", format!("no node for `{}`", node.text))
        }
        (_, Some(node), ..) => {
            Judgement::failure(Tier::Compiled, "wrong_nodes", format!("`{}` is no node", node.text))
        }
        (_, _, Some(it), _) => wrong_edges(format!("no edge from {}", edge(it))),
        (_, _, _, Some(it)) => wrong_edges(format!("a false edge from {}", edge(it))),
        _ => Judgement::new(Outcome::Pass, Tier::User, ""),
    };
    let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    (judgement.with("node_coverage", share(right_nodes, truth.statements().len())))
        .with("edge_coverage", share(right_edges, wanted.len()))
        .with("node_precision", share(right_nodes, graph.statements().len()))
        .with("edge_precision", share(right_edges, drawn.len()))
}

#[cfg(test)]
mod tests {
    use throwback_java::flow::{Code, Reading};
    use throwback_prompts::graphs;

    use super::*;

    #[test]
    fn a_swapped_branch_and_an_invented_node_each_cost_their_share() {
        let truth = Code::new("if (a > b) f(); f();").only_graph(Reading::Literal).unwrap();
        let score = |answer| {
            let judgement = judge(&truth, &graphs::read(answer).unwrap());
            (judgement.reached, Vec::from_iter(judgement.metrics.values().filter_map(|it| it.as_f64())))
        };
        let right = "1: a b\n2: f()\n3: f();\nentry -> 1\n1 -> 2 True\n1 -> 3 false\n2 -> 3\n3 -> exit\n";
        assert_eq!(score(right), (Tier::User, vec![1.0; 4]));
        let swapped = right.replace("2 True", "2 false").replace("3 false", "3 true");
        assert_eq!(score(&swapped), (Tier::Exceptional, vec![1.0, 0.6, 1.0, 0.6]));
        let invented = format!("{right}4: g();\n3 -> 4");
        assert_eq!(score(&invented), (Tier::Compiled, vec![1.0, 1.0, 0.75, 5.0 / 6.0]));
    }
}
