//! Cuts a method into the blocks of an outline, and joins their graphs into one.

use std::cmp::Reverse;
use std::ops::Range;

use throwback_java::flow::Graph;

const KINDS: [&str; 6] = ["if", "for", "while", "do", "switch", "try"];
const PLACEHOLDER: &str = "BLOCK_";

pub(super) struct Block {
    pub kind: &'static str,
    /// With a placeholder for each block in it.
    pub text: String,
    /// From 0.
    lines: Range<usize>,
    parent: Option<usize>,
}

/// The method comes first, and a block before those in it. One that crosses another is left out.
pub(super) fn blocks(code: &str, outline: &str) -> Vec<Block> {
    let lines: Vec<_> = code.lines().collect();
    let entry = |line: &str| {
        let mut words = line.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        let kind = words.next().and_then(|word| KINDS.into_iter().find(|kind| *kind == word))?;
        let (first, last): (usize, usize) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        (1 <= first && first <= last && last <= lines.len()).then(|| (kind, first - 1..last))
    };
    let mut entries: Vec<_> = outline.lines().filter_map(entry).collect();
    entries.sort_by_key(|(_, lines)| (lines.start, Reverse(lines.end)));
    let mut blocks = vec![Block { kind: "method", text: String::new(), lines: 0..lines.len(), parent: None }];
    for (kind, own) in entries {
        let parent = blocks.iter().rposition(|block| block.lines.contains(&own.start)).unwrap_or(0);
        if blocks[parent].lines.start < own.start && own.end <= blocks[parent].lines.end {
            blocks.push(Block { kind, text: String::new(), lines: own, parent: Some(parent) });
        }
    }
    let indent = |line: usize| &lines[line][..lines[line].len() - lines[line].trim_start().len()];
    for index in 0..blocks.len() {
        let shown = blocks[index].lines.clone().filter_map(|line| {
            let child = blocks.iter().position(|it| it.parent == Some(index) && it.lines.contains(&line));
            let text = match child {
                Some(child) if blocks[child].lines.start < line => return None,
                Some(child) => format!("{}{PLACEHOLDER}{child};", indent(line)),
                None => lines[line].to_owned(),
            };
            Some(text.strip_prefix(indent(blocks[index].lines.start)).unwrap_or(&text).to_owned())
        });
        blocks[index].text = Vec::from_iter(shown).join("\n");
    }
    blocks
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Point {
    Node(usize),
    Entry(usize),
    Exit(usize),
}

struct Fusion<'a> {
    blocks: &'a [Block],
    graphs: &'a [Option<Graph>],
    is_added: Vec<bool>,
    texts: Vec<String>,
    edges: Vec<(Point, Point, String)>,
}

/// `graphs` has one for each block. A block that has none is passed straight through.
pub(super) fn fuse(blocks: &[Block], graphs: &[Option<Graph>]) -> Graph {
    let mut fusion =
        Fusion { blocks, graphs, is_added: vec![false; blocks.len()], texts: Vec::new(), edges: Vec::new() };
    (0..blocks.len()).for_each(|block| fusion.add(block));
    let id = |point| match point {
        Point::Entry(0) => Some(0),
        Point::Node(place) => Some(place + 1),
        Point::Exit(0) => Some(fusion.texts.len() + 1),
        _ => None,
    };
    let mut edges = Vec::new();
    for (from, to, label) in &fusion.edges {
        let (Some(from), mut reached, mut done) = (id(*from), vec![*to], 0) else { continue };
        while let Some(&point) = reached.get(done) {
            done += 1;
            edges.extend(id(point).map(|to| (from, to, label.clone())));
            for (_, next, _) in fusion.edges.iter().filter(|edge| id(point).is_none() && edge.0 == point) {
                reached.extend((!reached.contains(next)).then_some(*next));
            }
        }
    }
    Graph::of(fusion.texts, edges)
}

impl Fusion<'_> {
    /// The nodes of an inner block take the place of its placeholder, which keeps them in source order.
    fn add(&mut self, block: usize) {
        if std::mem::replace(&mut self.is_added[block], true) {
            return;
        }
        let Some(graph) = &self.graphs[block] else {
            return self.edges.push((Point::Entry(block), Point::Exit(block), String::new()));
        };
        // For each node, where an edge to it ends, and where one from it starts.
        let mut ends = vec![(Point::Entry(block), Some(Point::Entry(block)))];
        for node in graph.statements() {
            let child =
                node.text.strip_prefix(PLACEHOLDER).and_then(|it| it.trim_end_matches(';').parse().ok());
            if let Some(child) =
                child.filter(|it: &usize| self.blocks.get(*it).is_some_and(|it| it.parent == Some(block)))
            {
                self.add(child);
                ends.push((Point::Entry(child), Some(Point::Exit(child))));
                continue;
            }
            let (point, jump) = (Point::Node(self.texts.len()), self.jump(block, &node.text));
            self.texts.push(node.text.clone());
            self.edges.extend(jump.map(|to| (point, to, String::new())));
            ends.push((point, jump.is_none().then_some(point)));
        }
        ends.push((Point::Exit(block), None));
        let edges =
            graph.edges.iter().filter_map(|it| Some((ends[it.from].1?, ends[it.to].0, it.label.clone())));
        self.edges.extend(edges);
    }

    /// Where a statement goes that leaves its block, which that block's own graph cannot say.
    fn jump(&self, block: usize, text: &str) -> Option<Point> {
        let around = |kinds: &[&str]| {
            std::iter::successors(Some(block), |it| self.blocks[*it].parent)
                .find(|it| kinds.contains(&self.blocks[*it].kind))
        };
        match text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()? {
            // There it may go to a `catch`, a `finally` or the condition, which the block's own graph shows.
            "return" | "throw" if self.blocks[block].kind == "try" => None,
            "continue" if self.blocks[block].kind == "do" => None,
            "return" | "throw" => Some(Point::Exit(0)),
            "break" => around(&["for", "while", "do", "switch"]).map(Point::Exit),
            "continue" => around(&["for", "while"]).map(Point::Entry),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use throwback_java::flow::{Code, Reading};
    use throwback_prompts::graphs;

    use super::*;

    const METHOD: &str = "int f(int[] a) {\n  for (int x : a) {\n    if (x < 0) {\n      continue;\n    }\n    \
                          if (x > 9) {\n      break;\n    } else if (x == 5) {\n      return 5;\n    }\n    g(x);\n  }\n  return 0;\n}";

    fn graph(code: &str) -> Graph {
        Code::new(code).only_graph(Reading::Intended).unwrap()
    }

    #[test]
    fn right_graphs_of_the_blocks_fuse_into_the_right_graph() {
        let blocks = blocks(METHOD, "if 3-5\n- for: 2-12\nif 6-10\nif 9-13\nwhile 0-99\nwhatever");
        assert_eq!(blocks[1].text, "for (int x : a) {\n  BLOCK_2;\n  BLOCK_3;\n  g(x);\n}");
        let parts: Vec<_> = blocks.iter().map(|block| Some(graph(&block.text))).collect();
        assert_eq!(graphs::write(&fuse(&blocks, &parts)), graphs::write(&graph(METHOD)));
    }

    #[test]
    fn any_outline_and_any_graphs_fuse() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let outline: String =
                (0..5).map(|_| format!("while {}-{}\n", random.u8(..16), random.u8(..16))).collect();
            let blocks = blocks(METHOD, &outline);
            let mut part = || {
                let texts = (0..3).map(|_| format!("BLOCK_{};", random.u8(..6))).collect();
                let edges: Vec<_> =
                    (0..6).map(|_| (random.usize(..5), random.usize(..5), String::new())).collect();
                random.bool().then(|| Graph::of(texts, edges))
            };
            let fused = fuse(&blocks, &Vec::from_iter(blocks.iter().map(|_| part())));
            assert!(fused.edges.iter().all(|edge| edge.from.max(edge.to) < fused.nodes.len()));
        }
    }
}
