//! One worker JVM: the requests that it serves, and the watch kept on it meanwhile.

use std::path::{Path, PathBuf};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use throwback_sandbox::Sandbox;

use super::job::{Interruption, Job, Report, Status, TestMethod, TestResult};
use super::launch;
use super::process::Process;
use super::scratch::Scratch;
use super::symbols::{self, ResolvedType};
use crate::error::{At, CompileError, Error, Result};
use crate::options::Options;
use crate::project::Builder;
use crate::project::module::Module;

/// For starting, compiling and listing tests.
const SET_UP_PATIENCE: Duration = Duration::from_secs(300);
/// Added for a JVM's first job, which loads the test framework and the libraries.
const COLD_ALLOWANCE: Duration = Duration::from_secs(5);
/// Bounds what slow leaks, in libraries and in the JDK, can add up to.
const MAX_JOBS: usize = 500;

pub(super) struct Jvm {
    pub module_folder: PathBuf,
    // Before `scratch`, so that it has stopped writing when its folders are removed.
    process: Process,
    scratch: Scratch,
    jobs_done: usize,
    is_clean: bool,
}

impl Jvm {
    pub fn start(builder: &Builder, options: &Options, module: &Module, classes: &Path) -> Result<Self> {
        let scratch = Scratch::new(&builder.cache, &module.folder)?;
        let writable = [scratch.temp.as_path(), &scratch.module];
        let sandbox = options.sandbox.then(|| Sandbox::new(&writable, options.allow_network)).transpose()?;
        let command = launch::command(builder, module, classes, &scratch);
        let mut process = Process::spawn(command, sandbox).at(&builder.jdk.tool("java"))?;
        for (key, values) in launch::settings(module, classes, &scratch) {
            process.send(["set".to_owned(), key].into_iter().chain(values));
        }
        let mut jvm =
            Self { module_folder: module.folder.clone(), process, scratch, jobs_done: 0, is_clean: true };
        jvm.set_up(&["open"], |_| None)?;
        Ok(jvm)
    }

    /// Makes it ready for another job, if it can be.
    pub fn recycle(mut self) -> Option<Self> {
        (self.is_clean && self.jobs_done < MAX_JOBS && self.scratch.reset().is_ok()).then_some(self)
    }

    pub fn tests(&mut self) -> Result<Vec<TestMethod>> {
        let mut tests = Vec::new();
        self.set_up(&["list"], |reply| {
            let ["test", name, class, file] = *reply else { return None };
            let method = name.split_once('#')?.1.to_owned();
            tests.push(TestMethod { name: name.into(), file: file.into(), class: class.into(), method });
            Some(())
        })?;
        Ok(tests)
    }

    pub fn resolve(&mut self, file: &str, marked_text: &str) -> Result<Vec<ResolvedType>> {
        let mut types = Vec::new();
        self.set_up(&["resolve", file, marked_text], |reply| symbols::read_reply(reply, &mut types))?;
        if types.is_empty() {
            return Err(Error::Worker(format!("the compiler could not read the declarations in {file}")));
        }
        Ok(types)
    }

    pub fn run(&mut self, job: &Job) -> Result<Report> {
        let mut report = Report::default();
        for (file, text) in &job.edits {
            self.process.send(["edit", file, text]);
        }
        self.process.send(["compile", &job.probed_methods.to_string()]);
        report.interruption = self.listen(SET_UP_PATIENCE, |reply| {
            let ["error", file, line, message] = *reply else { return None };
            report.errors.push(CompileError {
                file: file.into(),
                line: line.parse().ok()?,
                message: message.into(),
            });
            Some(())
        })?;
        report.compiled = report.interruption.is_none() && report.errors.is_empty();
        if report.compiled {
            self.run_tests(job, &mut report)?;
        }
        Ok(report)
    }

    fn run_tests(&mut self, job: &Job, report: &mut Report) -> Result<()> {
        let stages = job.stages.iter().filter(|stage| !stage.is_empty()).map(|stage| stage.join(" "));
        self.process.send(["run".to_owned(), job.stop_at_failure.to_string()].into_iter().chain(stages));
        let patience = job.patience + if self.jobs_done == 0 { COLD_ALLOWANCE } else { Duration::ZERO };
        self.jobs_done += 1;
        let (mut during, mut last_heard) = (None, Instant::now());
        let interruption = self.listen(patience, |reply| {
            report.longest_wait = report.longest_wait.max(last_heard.elapsed());
            last_heard = Instant::now();
            match *reply {
                ["class" | "start", name] => during = Some(name.to_owned()),
                ["result", name, status, runs, message] => report.results.push(TestResult {
                    name: name.into(),
                    status: parse_status(status)?,
                    runs: runs.parse().ok()?,
                    message: message.into(),
                }),
                [event @ ("entered" | "called"), test, method, moment] => {
                    let (trace, method) =
                        (report.traces.entry(test.into()).or_default(), method.parse().ok()?);
                    trace.entered.insert(method);
                    if event == "called" {
                        trace.called.insert(method);
                        trace.last_called.insert(method, moment.parse().ok()?);
                    }
                }
                ["thrown", test, method, lineage] => {
                    let thrown = (method.parse().ok()?, lineage.split(' ').map(String::from).collect());
                    report.traces.entry(test.into()).or_default().thrown.push(thrown);
                }
                _ => return None,
            }
            Some(())
        })?;
        report.interruption = interruption.map(|interruption| Interruption { during, ..interruption });
        self.is_clean &= !report.is_doubtful();
        Ok(())
    }

    /// A request that runs no candidate, so that any trouble with it is ours or the project's.
    fn set_up(&mut self, request: &[&str], on_reply: impl FnMut(&[&str]) -> Option<()>) -> Result<()> {
        self.process.send(request);
        self.listen(SET_UP_PATIENCE, on_reply)?.map_or(Ok(()), |trouble| Err(Error::Worker(trouble.message)))
    }

    /// Hands replies to `on_reply`, which returns `None` for one that makes no sense, until the request is done.
    fn listen(
        &mut self,
        patience: Duration,
        mut on_reply: impl FnMut(&[&str]) -> Option<()>,
    ) -> Result<Option<Interruption>> {
        let was_clean = std::mem::replace(&mut self.is_clean, false);
        let (is_timeout, message) = loop {
            let reply = match self.process.receive(patience) {
                Ok(reply) => reply,
                Err(RecvTimeoutError::Timeout) => {
                    break (true, format!("no progress in {:.1} s", patience.as_secs_f64()));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break (false, format!("the JVM ended {}", self.process.post_mortem()));
                }
            };
            match reply.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
                ["done", dirt] => {
                    self.is_clean = was_clean && dirt.is_empty();
                    return Ok(None);
                }
                ["crash", cause] => break (false, format!("the JVM could not go on: {cause}")),
                ["fault", trace] => return Err(Error::Worker(trace.to_string())),
                reply => {
                    on_reply(reply).ok_or_else(|| Error::Worker(format!("unexpected reply {reply:?}")))?
                }
            }
        };
        Ok(Some(Interruption { is_timeout, during: None, message }))
    }
}

fn parse_status(word: &str) -> Option<Status> {
    match word {
        "passed" => Some(Status::Passed),
        "failed" => Some(Status::Failed),
        "exhausted" => Some(Status::Exhausted),
        "skipped" => Some(Status::Skipped),
        "missing" => Some(Status::Missing),
        _ => None,
    }
}
