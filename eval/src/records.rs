//! The records that pass between the stages, one to a JSON line.

use serde::{Deserialize, Serialize};
use throwback_engine::{FinishReason, Sample};

/// One answer to one prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(expecting = "an object with `id`, `sample` and `text`")]
#[non_exhaustive]
pub struct SampleRecord {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arm: Option<String>,
    pub id: String,
    pub sample: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    pub text: String,
    /// A string, since other tools have reasons of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<usize>,
}

impl SampleRecord {
    pub(crate) fn key(&self) -> SampleKey {
        let (arm, round) = (self.arm.clone().unwrap_or_default(), self.round.unwrap_or_default());
        SampleKey { arm, id: self.id.clone(), sample: self.sample, round }
    }
}

impl From<Sample> for SampleRecord {
    fn from(sample: Sample) -> Self {
        let finish_reason = if sample.finish_reason == FinishReason::Length { "length" } else { "stop" };
        Self {
            arm: None,
            id: sample.id,
            sample: sample.index,
            round: None,
            text: sample.text,
            finish_reason: Some(finish_reason.to_owned()),
            tokens: Some(sample.tokens),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    Pass,
    NoCode,
    CompileError,
    TestFailure,
    Timeout,
    Crash,
    /// Our failure, not the model's. It is never scored.
    HarnessError,
}

impl Outcome {
    pub(crate) const ALL: [Self; 7] = [
        Self::Pass,
        Self::NoCode,
        Self::CompileError,
        Self::TestFailure,
        Self::Timeout,
        Self::Crash,
        Self::HarnessError,
    ];

    /// As in the records.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::NoCode => "no_code",
            Self::CompileError => "compile_error",
            Self::TestFailure => "test_failure",
            Self::Timeout => "timeout",
            Self::Crash => "crash",
            Self::HarnessError => "harness_error",
        }
    }
}

/// How far a candidate got. Each tier includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tier {
    None,
    Compiled,
    /// It passes the exception tests.
    Exceptional,
    /// It passes the normal tests too.
    User,
    /// It passes the tool-generated tests too.
    Tools,
}

impl Tier {
    /// As in the records.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Compiled => "compiled",
            Self::Exceptional => "exceptional",
            Self::User => "user",
            Self::Tools => "tools",
        }
    }
}

/// How an answer that passes the user's tests differs from the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Difference {
    /// It lets through an input that the reference refuses.
    TooLenient,
    /// It refuses an input that the reference takes.
    TooStrict,
    /// It drops or rewrites a statement that it was given.
    DestroyedCode,
    /// It is both lenient and strict, or throws another type.
    WrongHandling,
    NoDifferenceFound,
}

impl Difference {
    /// As in the records.
    pub fn name(self) -> &'static str {
        match self {
            Self::TooLenient => "too_lenient",
            Self::TooStrict => "too_strict",
            Self::DestroyedCode => "destroyed_code",
            Self::WrongHandling => "wrong_handling",
            Self::NoDifferenceFound => "no_difference_found",
        }
    }
}

/// What was found of one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judgement {
    pub outcome: Outcome,
    pub reached: Tier,
    /// The compiler's message, the failing test, or the like.
    #[serde(default)]
    pub detail: String,
    /// Measures that are particular to the kind of task.
    #[serde(default)]
    pub metrics: serde_json::Map<String, serde_json::Value>,
}

impl Judgement {
    pub fn new(outcome: Outcome, reached: Tier, detail: impl Into<String>) -> Self {
        Self { outcome, reached, detail: detail.into(), metrics: serde_json::Map::new() }
    }

    /// A `test_failure`, with the cause that reports count it under.
    pub(crate) fn failure(reached: Tier, cause: &str, detail: impl Into<String>) -> Self {
        Self::new(Outcome::TestFailure, reached, detail).with("cause", cause)
    }

    pub(crate) fn with(mut self, metric: &str, value: impl Into<serde_json::Value>) -> Self {
        self.metrics.insert(metric.to_owned(), value.into());
        self
    }

    /// Only an answer that passes the user's tests has one.
    pub fn difference(&self) -> Option<Difference> {
        Difference::deserialize(self.metrics.get("difference")?).ok()
    }

    /// Whether the model failed by tests that it may be shown.
    pub(crate) fn invites_repair(&self) -> bool {
        self.reached < Tier::User && self.outcome != Outcome::HarnessError
    }
}

/// Names one sample in a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SampleKey {
    pub arm: String,
    pub id: String,
    pub sample: u32,
    #[serde(default)]
    pub round: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    #[serde(flatten)]
    pub key: SampleKey,
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// A normal test that fails or flakes without any candidate, and so judges none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetAside {
    /// Of the task.
    pub id: String,
    pub test: String,
    pub reason: String,
}
