//! Statements to nodes and edges.

use std::ops::{Range, RangeInclusive};

use super::syntax::{Catch, Jump, Statement, Step, Switch};
use super::{Code, Edge, Graph, Node};

/// Edges that have a start and a label, and wait for their end.
type Loose = Vec<(usize, String)>;

struct Builder<'a> {
    code: &'a Code<'a>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// Those that no statement around them has taken yet.
    jumps: Vec<(Jump, (usize, String))>,
    /// Of the statement that comes next.
    labels: Vec<String>,
}

pub(super) fn graph(code: &Code, statements: &[Statement], lines: RangeInclusive<usize>) -> Graph {
    let marker = |id, line, text: &str| Node {
        id,
        line,
        column: 1,
        last_line: line,
        text: text.to_owned(),
        span: 0..0,
    };
    let nodes = vec![marker(0, *lines.start(), "entry")];
    let mut builder = Builder { code, nodes, edges: Vec::new(), jumps: Vec::new(), labels: Vec::new() };
    let mut ends = builder.sequence(statements, vec![(0, String::new())]);
    // Nearly any statement can fail, so an edge to the exit would say nothing.
    ends.extend(builder.take_jumps(0, |jump| *jump != Jump::Fail));
    let exit = builder.nodes.len();
    builder.nodes.push(marker(exit, *lines.end(), "exit"));
    builder.join(ends, exit);
    builder.edges.sort();
    builder.edges.dedup();
    Graph { nodes: builder.nodes, edges: builder.edges, assumptions: Vec::new() }
}

fn from(node: usize, label: &str) -> Loose {
    vec![(node, label.to_owned())]
}

impl Builder<'_> {
    fn join(&mut self, loose: Loose, to: usize) {
        self.edges.extend(loose.into_iter().map(|(from, label)| Edge { from, to, label }));
    }

    fn take_jumps(&mut self, since: usize, is_wanted: impl Fn(&Jump) -> bool) -> Loose {
        self.jumps.extract_if(since.., |(jump, _)| is_wanted(jump)).map(|(_, edge)| edge).collect()
    }

    fn node(&mut self, tokens: Range<usize>, text: String, into: Loose) -> usize {
        let (id, all) = (self.nodes.len(), &self.code.tokens[tokens.clone()]);
        let (first, last) = (all[0], all[all.len() - 1]);
        let span = first.start..last.end();
        self.nodes.push(Node {
            id,
            line: first.line,
            column: first.column,
            last_line: last.line,
            text,
            span,
        });
        self.join(into, id);
        if self.can_fail(tokens) {
            self.jumps.push((Jump::Fail, (id, String::new())));
        }
        id
    }

    /// Unboxing and class initializers can fail too, but do not show in the text.
    fn can_fail(&self, tokens: Range<usize>) -> bool {
        let tokens = &self.code.tokens[tokens];
        let is_new_thrown = tokens.len() > 3 && tokens[0].text == "throw" && tokens[1].text == "new";
        let arguments = tokens.iter().position(|token| token.text == "(").filter(|_| is_new_thrown);
        let tokens = &tokens[arguments.unwrap_or(0)..];
        let is_for_each = tokens[0].text == "for" && tokens.iter().any(|token| token.text == ":");
        is_for_each
            || matches!(tokens[0].text, "switch" | "synchronized" | "assert")
            || tokens.windows(2).any(|pair| match (pair[0].text, pair[1].text) {
                ("this", ".") | ("[", "]") => false,
                ("[" | "/" | "%" | "new", _) | (_, ".") => true,
                (")", "(") => true,
                (")", _) => pair[1].is_name(),
                (_, next) => pair[0].is_name() && next == "(",
            })
    }

    fn step(&mut self, step: &Step, mut loose: Loose) -> usize {
        let (mut text, mut copied) = (String::new(), step.tokens.start);
        for switch in &step.switches {
            loose = self.switch(switch, loose, Jump::Yield);
            text += &(self.code.words(copied..switch.block.start) + " {…}");
            copied = switch.block.end;
        }
        self.node(step.tokens.clone(), text + &self.code.words(copied..step.tokens.end), loose)
    }

    fn sequence(&mut self, statements: &[Statement], loose: Loose) -> Loose {
        statements.iter().fold(loose, |loose, statement| self.statement(statement, loose))
    }

    fn statement(&mut self, statement: &Statement, mut loose: Loose) -> Loose {
        let (labels, since) = (std::mem::take(&mut self.labels), self.jumps.len());
        match statement {
            Statement::Simple(step) => from(self.step(step, loose), ""),
            Statement::Jump(step, jump) => {
                let node = self.step(step, loose);
                self.jumps.push((jump.clone(), (node, String::new())));
                Vec::new()
            }
            Statement::Block(statements) => self.sequence(statements, loose),
            Statement::Labelled(label, inner) => {
                self.labels = [labels, vec![label.clone()]].concat();
                let ends = self.statement(inner, loose);
                [ends, self.take_jumps(since, |jump| matches!(jump, Jump::Break(Some(it)) if it == label))]
                    .concat()
            }
            Statement::If(branches, otherwise) => {
                let mut ends = Vec::new();
                for (condition, body) in branches {
                    let node = self.step(condition, loose);
                    ends.extend(self.statement(body, from(node, "true")));
                    loose = from(node, "false");
                }
                ends.extend(otherwise.iter().fold(loose, |loose, body| self.statement(body, loose)));
                ends
            }
            Statement::Loop { header, body, tests_first, is_endless } => {
                let first = self.nodes.len();
                if *tests_first {
                    loose = from(self.step(header, loose), "true");
                }
                let mut again = self.statement(body, loose);
                again.extend(self.take_jumps(since, |jump| {
                    matches!(jump, Jump::Continue(label) if label.as_ref().is_none_or(|it| labels.contains(it)))
                }));
                let mut test = first;
                if !tests_first {
                    test = self.step(header, again);
                    again = from(test, "true");
                }
                self.join(again, first);
                let mut ends = self.take_jumps(since, |jump| *jump == Jump::Break(None));
                ends.extend((!is_endless).then(|| (test, "false".to_owned())));
                ends
            }
            Statement::Switch(switch) => self.switch(switch, loose, Jump::Break(None)),
            Statement::Try { resources, body, catches, finally } => {
                let first = self.nodes.len();
                let loose = resources.iter().fold(loose, |loose, step| from(self.step(step, loose), ""));
                let mut ends = self.statement(body, loose);
                if !resources.is_empty() {
                    // Closing can fail after whatever leaves the block.
                    let leaving = ends.iter().chain(self.jumps[since..].iter().map(|(_, edge)| edge));
                    let leaving: Vec<_> =
                        leaving.map(|(node, _)| *node).filter(|node| *node >= first).collect();
                    self.jumps.extend(leaving.into_iter().map(|node| (Jump::Fail, (node, String::new()))));
                }
                let caught: Vec<_> = catches.iter().map(|catch| self.caught(catch, since)).collect();
                for (catch, loose) in catches.iter().zip(caught) {
                    ends.extend(self.statement(&catch.body, loose));
                }
                finally.iter().fold(ends, |ends, body| self.finally(body, ends, since))
            }
        }
    }

    fn switch(&mut self, switch: &Switch, loose: Loose, leave: Jump) -> Loose {
        let node = self.node(switch.header.clone(), self.code.words(switch.header.clone()), loose);
        let (since, mut falling, mut ends) = (self.jumps.len(), Vec::new(), Vec::new());
        for case in &switch.cases {
            falling = self.sequence(&case.body, [falling, from(node, &case.label)].concat());
            if !case.falls_through {
                ends.append(&mut falling);
            }
        }
        ends.extend((!switch.is_exhaustive).then(|| (node, "default".to_owned())));
        [ends, falling, self.take_jumps(since, |jump| *jump == leave)].concat()
    }

    /// Types are known only by their names, so an exception goes to each `catch` up to one that surely takes it.
    fn caught(&mut self, Catch { types, .. }: &Catch, since: usize) -> Loose {
        let label = format!("catch {}", types.join(" | "));
        let thrown =
            self.jumps[since..].iter().filter(|(jump, _)| matches!(jump, Jump::Throw(_) | Jump::Fail));
        let loose = thrown.map(|(_, (node, _))| (*node, label.clone())).collect();
        let has = |name: &str| types.iter().any(|it| it == name);
        self.take_jumps(since, |jump| match jump {
            Jump::Throw(Some(name)) if has(name) || has("Exception") && name.ends_with("Exception") => true,
            Jump::Throw(_) | Jump::Fail => has("Throwable"),
            _ => false,
        });
        loose
    }

    /// The block has its nodes once, and its end goes on to wherever any way into it was bound.
    fn finally(&mut self, body: &Statement, normal: Loose, since: usize) -> Loose {
        let (first, passing) = (self.nodes.len(), self.jumps.split_off(since));
        let is_thrown = |jump: &Jump| matches!(jump, Jump::Throw(_) | Jump::Fail);
        let abrupt = passing.iter().map(|(jump, (node, label))| match is_thrown(jump) {
            true => (*node, "exception".to_owned()),
            false => (*node, label.clone()),
        });
        let ends = self.statement(body, normal.iter().cloned().chain(abrupt).collect());
        if self.nodes.len() == first {
            self.jumps.extend(passing);
            return normal;
        }
        let mut kinds = Vec::new();
        for (jump, _) in passing {
            let jump = if jump == Jump::Fail { Jump::Throw(None) } else { jump };
            if !kinds.contains(&jump) {
                let label = |own: &String| {
                    if is_thrown(&jump) && own.is_empty() { "exception".to_owned() } else { own.clone() }
                };
                self.jumps.extend(ends.iter().map(|(node, own)| (jump.clone(), (*node, label(own)))));
                kinds.push(jump);
            }
        }
        if normal.is_empty() { normal } else { ends }
    }
}
