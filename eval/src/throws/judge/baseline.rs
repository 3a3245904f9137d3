//! What a task's tests do before any candidate is tried: which of them count, and how long they take.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use throwback_java::{TestResult, Verifier};

use super::Target;
use crate::Error;
use crate::throws::Task;

/// The time that one test may take on trusted code.
pub(crate) const BASELINE_PATIENCE: Duration = Duration::from_secs(60);
/// Setting one test aside can fail another that needed it, so the rest must pass this often in a row.
const CLEAN_RUNS: usize = 2;
/// One more run seldom catches a flaky test, so it is not worth this long a wait.
const LONGEST_REPEATED_RUN: Duration = Duration::from_secs(20);

/// The time that one test may take on a candidate, given the longest that one took on the reference.
pub(crate) fn patience_after(longest_wait: Duration) -> Duration {
    Duration::from_secs(2) + longest_wait * 5
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Baseline {
    /// Normal tests that fail or flake on the reference. No candidate is held to them.
    pub set_aside: Vec<SetAside>,
    pub(super) target: Target,
    /// The exceptional tests, then the normal ones that count.
    pub(super) stages: [Vec<String>; 2],
    pub(super) patience: Duration,
    /// How many cases each test that passed has.
    runs: HashMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SetAside {
    pub test: String,
    pub reason: String,
}

impl Baseline {
    pub(super) fn measure(
        verifier: &Verifier,
        target: Target,
        task: &Task,
        normal_tests: &[String],
    ) -> Result<Self, Error> {
        let mut names = task.exceptional_tests.iter().chain(normal_tests);
        if let Some(name) = names.find(|name| !name.contains('#') || name.contains(char::is_whitespace)) {
            return Err(Error::Input(format!("`{name}` is no test name; write it as CLASS#METHOD")));
        }
        let normal = normal_tests.iter().filter(|test| !task.exceptional_tests.contains(test));
        let mut baseline = Self {
            set_aside: Vec::new(),
            target,
            stages: [task.exceptional_tests.clone(), normal.cloned().collect()],
            patience: Duration::MAX,
            runs: HashMap::new(),
        };
        let mut clean_runs = 0;
        while clean_runs < CLEAN_RUNS {
            let (set_aside_before, start) = (baseline.set_aside.len(), Instant::now());
            let report = baseline.target.run_reference(verifier, baseline.stages.to_vec())?;
            // The quickest run, since the first may have been in a cold JVM.
            baseline.patience = baseline.patience.min(patience_after(report.longest_wait));
            report.results.into_iter().try_for_each(|result| baseline.record(task, result))?;
            clean_runs = if baseline.set_aside.len() == set_aside_before { clean_runs + 1 } else { 0 };
            if clean_runs > 0 && start.elapsed() > LONGEST_REPEATED_RUN {
                break;
            }
        }
        Ok(baseline)
    }

    fn record(&mut self, task: &Task, result: TestResult) -> Result<(), Error> {
        let passed_before = self.runs.contains_key(&result.name);
        if result.passed() {
            let runs = self.runs.entry(result.name).or_insert(result.runs);
            *runs = result.runs.min(*runs);
        } else if !task.exceptional_tests.contains(&result.name) {
            self.stages[1].retain(|test| *test != result.name);
            let reason = if passed_before { format!("flaky: {}", result.message) } else { result.message };
            self.set_aside.push(SetAside { test: result.name, reason });
        } else if task.reference != task.stripped {
            let TestResult { name, message, .. } = result;
            return Err(Error::Input(format!("the reference does not pass {name}: {message}")));
        }
        Ok(())
    }

    /// A candidate can starve a parameterized test of its cases, which is no pass.
    pub(super) fn is_met_by(&self, result: &TestResult) -> bool {
        result.passed() && self.runs.get(&result.name).is_none_or(|runs| result.runs >= *runs)
    }
}
