//! Statements, as far as they bear on the flow.

use std::ops::Range;

/// What becomes one node.
#[derive(Debug)]
pub(super) struct Step {
    pub tokens: Range<usize>,
    /// The switch expressions in it, which run first.
    pub switches: Vec<Switch>,
}

#[derive(Debug)]
pub(super) enum Statement {
    Simple(Step),
    Jump(Step, Jump),
    Block(Vec<Statement>),
    Labelled(String, Box<Statement>),
    /// Each condition of an `else if` chain, and the last `else`.
    If(Vec<(Step, Statement)>, Option<Box<Statement>>),
    Loop {
        header: Step,
        body: Box<Statement>,
        tests_first: bool,
        is_endless: bool,
    },
    Switch(Switch),
    Try {
        resources: Vec<Step>,
        body: Box<Statement>,
        catches: Vec<Catch>,
        finally: Option<Box<Statement>>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Jump {
    Return,
    Break(Option<String>),
    Continue(Option<String>),
    Yield,
    /// By a `throw`, with the type after its `new`.
    Throw(Option<String>),
    /// From within a call or an operation.
    Fail,
}

#[derive(Debug)]
pub(super) struct Switch {
    pub header: Range<usize>,
    pub block: Range<usize>,
    pub cases: Vec<Case>,
    /// Some case is always taken.
    pub is_exhaustive: bool,
}

#[derive(Debug)]
pub(super) struct Case {
    pub label: String,
    pub body: Vec<Statement>,
    pub falls_through: bool,
}

#[derive(Debug)]
pub(super) struct Catch {
    pub types: Vec<String>,
    pub body: Statement,
}
