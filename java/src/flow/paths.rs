//! The ways to one node, the conditions along each, and where their values come from.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use serde::Serialize;

use super::{Edge, Graph, Node};
use crate::source::{Read, Source};

/// Bounds the search where most ways turn out to be dead ends.
const MAX_TRIES: usize = 20_000;
/// Of assignments that are followed back from one variable.
const MAX_STEPS_BACK: usize = 3;
/// A way through a `catch` takes an exception, which is harder to bring about than a few more steps.
const EXCEPTION_COST: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Path {
    /// Of each statement up to and with the target.
    pub lines: Vec<usize>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Condition {
    #[serde(flatten)]
    pub branch: Branch,
    pub variables: Vec<Use>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Branch {
    pub line: usize,
    pub text: String,
    /// The label of the edge that the path takes.
    pub outcome: String,
    /// Where that edge leads.
    pub next_line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Use {
    pub name: String,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "origin", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    Parameter,
    Field,
    Call,
    /// Its assignment is not on the path, as for a caught exception.
    Local,
    /// By the last statement on the path that does so.
    Assigned {
        line: usize,
        text: String,
        from: Vec<Use>,
    },
}

impl Graph {
    /// The shortest `most` that meet no node twice. `source` is the text that the graph was made from.
    pub fn paths_to(&self, target: &Node, most: usize, source: &Source) -> Vec<Path> {
        let path = |edges: Vec<&Edge>| {
            let nodes: Vec<_> = edges.iter().map(|edge| &self.nodes[edge.to]).collect();
            let branches = edges.iter().enumerate().skip(1).filter(|(_, edge)| !edge.label.is_empty());
            let condition = |(place, edge): (usize, &&Edge)| {
                let Node { line, text, span, .. } = &self.nodes[edge.from];
                let (outcome, next_line) = (edge.label.clone(), self.nodes[edge.to].line);
                let reads = source.reads(span.clone());
                Condition {
                    branch: Branch { line: *line, text: text.clone(), outcome, next_line },
                    variables: uses(source, &nodes[..place], reads, MAX_STEPS_BACK),
                }
            };
            Path {
                lines: nodes.iter().map(|node| node.line).collect(),
                conditions: branches.map(condition).collect(),
            }
        };
        self.ways_to(target.id, most).into_iter().map(path).collect()
    }

    fn ways_to(&self, target: usize, most: usize) -> Vec<Vec<&Edge>> {
        let distances = self.distances_to(target);
        let (mut ways, mut open) = (Vec::new(), BinaryHeap::from([(Reverse(0), 0, Vec::<&Edge>::new())]));
        for _ in 0..MAX_TRIES {
            // Of equal estimates the longest comes first, which goes straight to the target.
            let Some((_, cost, way)) = open.pop().filter(|_| ways.len() < most) else { break };
            let at = way.last().map_or(0, |edge| edge.to);
            if at == target {
                ways.push(way);
                continue;
            }
            let onward = self.edges[self.edges.partition_point(|edge| edge.from < at)..].iter();
            for edge in onward.take_while(|edge| edge.from == at) {
                if let Some(distance) = distances[edge.to].filter(|_| way.iter().all(|it| it.to != edge.to)) {
                    let is_thrown = edge.label == "exception" || edge.label.starts_with("catch ");
                    let cost = cost + if is_thrown { EXCEPTION_COST } else { 1 };
                    open.push((Reverse(cost + distance), cost, [&way[..], &[edge]].concat()));
                }
            }
        }
        ways
    }

    fn distances_to(&self, target: usize) -> Vec<Option<usize>> {
        let mut before = vec![Vec::new(); self.nodes.len()];
        self.edges.iter().for_each(|edge| before[edge.to].push(edge.from));
        let (mut distances, mut open) = (vec![None; self.nodes.len()], VecDeque::from([(target, 0)]));
        while let Some((node, distance)) = open.pop_front() {
            if distances[node].is_none() {
                distances[node] = Some(distance);
                open.extend(before[node].iter().map(|from| (*from, distance + 1)));
            }
        }
        distances
    }
}

/// `nodes` is the path up to and with the one that reads.
fn uses(source: &Source, nodes: &[&Node], reads: Vec<Read>, steps_back: usize) -> Vec<Use> {
    let Some((reader, earlier)) = nodes.split_last() else { return Vec::new() };
    let locals = source.locals_at(reader.span.end - 1);
    let is_parameter = |name: &str| locals.iter().rfind(|local| local.0 == name).map(|local| local.1);
    let one = |read| {
        let (name, written_as, unassigned) = match read {
            Read::Call(name) => return Use { name, origin: Origin::Call },
            Read::Field(name) => (name.clone(), format!("this.{name}"), Origin::Field),
            Read::Name(name) => match is_parameter(&name) {
                Some(true) => (name.clone(), name, Origin::Parameter),
                Some(false) => (name.clone(), name, Origin::Local),
                None => (name.clone(), name, Origin::Field),
            },
        };
        // A `for` reads what it has itself declared.
        let searched =
            if reader.text.starts_with("for") && unassigned != Origin::Parameter { nodes } else { earlier };
        let assigned = searched.iter().enumerate().rev().find_map(|(place, node)| {
            let assignments = source.assignments(node.span.clone());
            let found = assignments.into_iter().find(|it| {
                it.name == written_as
                    || unassigned == Origin::Field && it.name.strip_prefix("this.") == Some(&name)
            })?;
            let from = match steps_back {
                0 => Vec::new(),
                _ => uses(source, &nodes[..=place], found.reads, steps_back - 1),
            };
            Some(Origin::Assigned { line: node.line, text: node.text.clone(), from })
        });
        Use { name, origin: assigned.unwrap_or(unassigned) }
    };
    reads.into_iter().map(one).collect()
}
