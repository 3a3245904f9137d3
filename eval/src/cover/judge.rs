//! The verdict on a test for a line, in words that also serve as feedback.

use std::collections::BTreeSet;
use std::time::Duration;

use throwback_java::source::simple_name;
use throwback_java::{Job, Report, Trace};
use throwback_prompts::Candidate;

use super::coverage::{Line, Probes};
use super::explain::demand;
use super::host::{Host, asserts_something};
use super::{Cover, Task};
use crate::Error;
use crate::records::{Judgement, Outcome, Tier};
use crate::throws::patience_after;

/// Without probes, after the run with them.
const REPEATS: usize = 2;
const MAX_ERRORS: usize = 3;
const MAX_SWALLOWED: usize = 2;

impl Cover {
    /// With the lines that the test runs.
    pub(super) fn trace(
        &self,
        task: &Task,
        candidate: &Candidate,
    ) -> Result<(Report, BTreeSet<Line>), Error> {
        let build = self.judge.open(&task.project)?;
        let (module, host) = (build.module_of(&task.file)?, Host::of(&build, task)?);
        let (probes, name) = (self.probes(module, &build)?, host.name_of(task));
        let edits = vec![(host.file.clone(), host.text(&[(task, candidate)]))];
        let report = self
            .judge
            .verifier
            .run(module, &probes.job(edits, vec![name.clone()], patience_after(Duration::ZERO)))?;
        let reached = report.traces.get(&name).map(|trace| probes.reached(trace)).unwrap_or_default();
        Ok((report, reached))
    }

    pub(super) fn try_out(&self, task: &Task, candidate: &Candidate) -> Result<Judgement, Error> {
        let build = self.judge.open(&task.project)?;
        let (module, host) = (build.module_of(&task.file)?, Host::of(&build, task)?);
        let (probes, name, text) =
            (self.probes(module, &build)?, host.name_of(task), host.text(&[(task, candidate)]));
        let (report, reached) = self.trace(task, candidate)?;
        if !report.errors.is_empty() {
            let quoted = report.errors.iter().take(MAX_ERRORS).map(|error| {
                let code = text.lines().nth(error.line.wrapping_sub(1)).unwrap_or_default().trim();
                format!("- In `{code}`: {}", error.message.split_whitespace().collect::<Vec<_>>().join(" "))
            });
            return Ok(Judgement::new(Outcome::CompileError, Tier::None, Vec::from_iter(quoted).join("\n")));
        }
        if let Some(stop) = &report.interruption {
            let outcome = if stop.is_timeout { Outcome::Timeout } else { Outcome::Crash };
            return Ok(Judgement::new(
                outcome,
                if report.compiled { Tier::Compiled } else { Tier::None },
                &stop.message,
            ));
        }

        let result = report
            .result(&name)
            .ok_or_else(|| Error::Input("the worker left out the test's result".to_owned()))?;
        let is_reached = reached.contains(probes.on(&task.file, task.line)?);
        let mut findings =
            Vec::from_iter((!result.passed()).then(|| format!("the test fails: {}", result.message)));
        if !is_reached || !result.passed() {
            let swallowed =
                report.traces.values().flat_map(|trace| probes.swallowed(trace)).take(MAX_SWALLOWED);
            findings.extend(swallowed.map(|((file, line), class)| {
                format!(
                    "{}:{line} caught and hid a {}",
                    file.rsplit('/').next().unwrap_or(file),
                    simple_name(class)
                )
            }));
        }
        if !is_reached {
            findings.push(format!(
                "the marked line did not run, since {}",
                self.departure(task, &probes, report.traces.get(&name).unwrap_or(&Trace::default()))?
            ));
        }
        let (tier, cause) = match (result.passed(), asserts_something(candidate), is_reached) {
            (false, ..) => (Tier::Compiled, "fails"),
            (_, false, _) => {
                findings.insert(0, "the test has no assertion that could fail".to_owned());
                (Tier::Compiled, "no_assertion")
            }
            (_, _, false) => (Tier::Exceptional, "misses_line"),
            _ => {
                let job = Job::new(
                    vec![(host.file, text)],
                    vec![vec![name.clone()]],
                    patience_after(report.longest_wait),
                );
                for _ in 0..REPEATS {
                    if !self.judge.verifier.run(module, &job)?.result(&name).is_some_and(|it| it.passed()) {
                        return Ok(Judgement::failure(
                            Tier::Compiled,
                            "flaky",
                            "the test passes only now and then",
                        ));
                    }
                }
                return Ok(Judgement::new(Outcome::Pass, Tier::User, ""));
            }
        };
        Ok(Judgement::failure(tier, cause, findings.join("; ")))
    }

    /// Where the run left the shortest path to the line.
    fn departure(&self, task: &Task, probes: &Probes, trace: &Trace) -> Result<String, Error> {
        let (reached, entered) =
            (probes.reached(trace), BTreeSet::from_iter(probes.entered(trace).map(|it| &it.0)));
        let explanation = self.explain(&task.project, &task.file, task.line)?;
        let is_missed = |line: usize| {
            Some((task.file.clone(), line)).is_some_and(|it| probes.has(&it) && !reached.contains(&it))
        };
        let Some(path) = explanation.paths.first() else { return Ok("no path leads to it".to_owned()) };
        // From the end, since the run may have come back to the path by another way.
        let Some(last) = path.lines.iter().rfind(|line| entered.contains(&(task.file.clone(), **line)))
        else {
            return Ok(format!("the test never got into `{}`", task.method));
        };
        let mut branches = path.conditions.iter().map(|it| &it.branch);
        Ok(
            match branches
                .find(|branch| branch.line >= *last && is_missed(branch.next_line))
                .filter(|it| it.line == *last)
            {
                Some(branch) => format!("it needs that {}, and that was not so", demand(branch)),
                None => {
                    let source = self.judge.open(&task.project)?.read_source(&task.file)?;
                    format!(
                        "`{}` ended in an exception",
                        source.lines().nth(last - 1).unwrap_or_default().trim()
                    )
                }
            },
        )
    }
}
