//! Control-flow graphs as a model reads and writes them: `1: TEXT` for a node, and `1 -> 2 LABEL` for an edge.

use throwback_java::flow::Graph;

/// Each is `=== TOPIC`, a question, `---` and its answer.
pub(crate) const EXAMPLES: &str = include_str!("../templates/cfg/chain.txt");

/// Questions and answers on `outline`, or on one kind of block. The first question has the instruction.
pub fn examples(topic: &str) -> Vec<(String, String)> {
    let sections = || EXAMPLES.split("=== ").filter_map(|section| section.split_once('\n'));
    let pairs =
        sections().filter(|(name, _)| *name == topic).filter_map(|(_, text)| text.split_once("\n---"));
    let mut pairs: Vec<_> =
        pairs.map(|(question, answer)| (question.to_owned(), answer.trim().to_owned())).collect();
    let task = if topic == "outline" { "to outline" } else { "to graph" };
    if let Some(((question, _), (_, instruction))) =
        pairs.first_mut().zip(sections().find(|(name, _)| *name == task))
    {
        *question = format!("{}\n\n{question}", instruction.trim());
    }
    pairs
}

pub fn write(graph: &Graph) -> String {
    let name = |id: usize| match id {
        0 => "entry".to_owned(),
        _ if id + 1 == graph.nodes.len() => "exit".to_owned(),
        _ => id.to_string(),
    };
    let nodes = graph.statements().iter().map(|node| format!("{}: {}\n", node.id, node.text));
    let edges =
        graph.edges.iter().map(|edge| format!("{} -> {} {}", name(edge.from), name(edge.to), edge.label));
    nodes.chain(edges.map(|line| line.trim_end().to_owned() + "\n")).collect()
}

/// Lines of any other form are skipped, as is an edge to a node that is not declared. `None` without a node.
pub fn read(answer: &str) -> Option<Graph> {
    let answer = answer.rsplit_once("</think>").map_or(answer, |(_, after)| after);
    let (mut names, mut texts, mut edges) = (Vec::new(), Vec::new(), Vec::new());
    for line in answer.lines().map(str::trim) {
        let (name, rest) = first_word(line);
        if let Some(rest) = rest.strip_prefix("->") {
            let (to, label) = first_word(rest.trim_start());
            edges.push((name, to, label.trim_matches([' ', ':', ';', '(', ')', '[', ']'])));
        } else if let Some(text) =
            rest.strip_prefix(':').filter(|_| name.parse::<u32>().is_ok() && !names.contains(&name))
        {
            names.push(name);
            texts.push(text.trim().to_owned());
        }
    }
    let id = |name: &str| match name {
        "entry" => Some(0),
        "exit" => Some(names.len() + 1),
        _ => Some(names.iter().position(|it| *it == name)? + 1),
    };
    let edges =
        edges.into_iter().filter_map(|(from, to, label)| Some((id(from)?, id(to)?, label.to_owned())));
    (!texts.is_empty()).then(|| Graph::of(texts, edges))
}

fn first_word(line: &str) -> (&str, &str) {
    let (word, rest) =
        line.split_at(line.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(line.len()));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use throwback_java::flow::{Code, Reading};

    use super::*;

    #[test]
    fn each_example_shows_the_graph_that_the_analysis_finds() {
        for topic in ["method", "if", "for", "while", "do", "switch", "try"] {
            let pairs = examples(topic);
            assert_eq!(pairs.len(), 2, "{topic}");
            for (question, answer) in pairs {
                let code = question.rsplit("\n\n").next().unwrap();
                assert_eq!(write(&Code::new(code).only_graph(Reading::Intended).unwrap()).trim(), answer);
                assert_eq!(write(&read(&answer).unwrap()).trim(), answer);
            }
        }
    }

    #[test]
    fn prose_and_edges_to_nowhere_are_skipped() {
        let graph =
            read("Sure:\n```\n7: f(x -> y);\nentry -> 7\n7 -> 9\n7->exit (true)\n```\nNote: done").unwrap();
        assert_eq!(write(&graph), "1: f(x -> y);\nentry -> 1\n1 -> exit true\n");
        assert_eq!(read("entry -> exit"), None);
    }
}
