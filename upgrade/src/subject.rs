//! A project whose break is confirmed: its evidence, and the verdict on edits to it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use throwback_sandbox::Sandbox;

use crate::calls::{self, Trace};
use crate::environment::Environment;
use crate::error::{Error, at};
use crate::evidence::{self, DIFF_BYTES, failure_in};
use crate::process::{self, Ended};
use crate::{Evidence, Options, Project, Recording, Upgrade, counts, library_diff};

const RECORDERS: [(&str, &str); 3] = [
    ("sitecustomize.py", include_str!("../recorders/sitecustomize.py")),
    ("recorder.cjs", include_str!("../recorders/recorder.cjs")),
    ("hooks.mjs", include_str!("../recorders/hooks.mjs")),
];
const RECORDER_SLOWDOWN: u32 = 5;
/// node's runner counts a file that ends early as one test that passed.
const EXITS: [&str; 3] = ["process.exit", "os._exit", "sys.exit"];

pub struct Subject {
    pub project: Project,
    upgrade: Upgrade,
    options: Options,
    versions: [Environment; 2],
    /// Under the old version.
    passed: Option<usize>,
    patience: Duration,
    failure: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    /// It touches what it may not.
    Forbidden(String),
    Fails {
        passed: usize,
        output: String,
    },
    TooFewTests {
        passed: usize,
        wanted: usize,
    },
    Hangs,
}

struct Run {
    ended: Ended,
    trace: Trace,
    tampered: Option<String>,
}

impl Subject {
    /// Installs both versions, and checks that the tests pass with the old one and fail with the new.
    pub fn confirm(
        project: Project,
        upgrade: &Upgrade,
        options: &Options,
        on_step: &dyn Fn(&str),
    ) -> Result<Self, Error> {
        let Upgrade { library, from, to, test, .. } = upgrade;
        let install = |version| {
            on_step(&format!("Installing {library} {version}"));
            Environment::install(&project, upgrade, version, options)
        };
        let versions = [install(from)?, install(to)?];
        let (upgrade, options, patience) = (upgrade.clone(), options.clone(), options.timeout);
        let mut subject =
            Self { project, upgrade, options, versions, passed: None, patience, failure: String::new() };

        on_step("Running the tests with each");
        let plain = |version: usize| {
            let ended = subject.run(version, &[], false, patience)?.ended;
            let (seconds, version) = (patience.as_secs(), [from, to][version]);
            let hang = format!(
                "`{test}` does not end within {seconds} s with {library} {version}; mend the hang, or raise --timeout"
            );
            ended.succeeded.map(|_| ended).ok_or(Error::Input(hang))
        };
        let old = plain(0)?;
        let passed = counts::passed(&old.output);
        if old.succeeded == Some(false) {
            return Err(Error::Input(format!(
                "the tests already fail with {library} {from}, so the upgrade is not the cause; mend them first, or add what they lack \
                 with --with:\n{}",
                failure_in(&old.output)
            )));
        }
        if passed == Some(0) {
            return Err(Error::Input(format!("`{test}` runs no test; check the command")));
        }
        let new = plain(1)?;
        if new.succeeded == Some(true) {
            return Err(Error::Input(format!(
                "the tests pass with {library} {to} too, so there is nothing to repair"
            )));
        }
        (subject.passed, subject.failure) = (passed, new.output);
        subject.patience = Duration::from_secs(5) + old.time * 5;
        Ok(subject)
    }

    pub fn evidence(&self) -> Result<Evidence, Error> {
        let (start, limit) = (Instant::now(), self.options.timeout * RECORDER_SLOWDOWN);
        let runs =
            [self.run(0, &[], true, limit)?, self.run(0, &[], true, limit)?, self.run(1, &[], true, limit)?];
        let traces @ [old, _, new] = runs.each_ref().map(|run| &run.trace);
        let recording = match runs.each_ref().map(|run| run.ended.succeeded) {
            _ if !(old.is_attached && new.is_attached) => Recording::NotAttached,
            [Some(true), Some(true), Some(false)] if old.len() == 0 => Recording::NoCalls,
            [Some(true), Some(true), Some(false)] => Recording::Complete,
            _ => Recording::Disturbs,
        };
        let mut differences = calls::differences(traces, &self.project, &self.failure);
        differences.retain(|_| recording == Recording::Complete);
        let root_api = differences.first().map(|it| it.api.clone());
        let library_diff = root_api.as_ref().map(|api| {
            let definitions = [old, new].map(|trace| trace.definition(api).unwrap_or_default());
            library_diff::slice(calls::last_name(api), definitions, self.versions.each_ref(), DIFF_BYTES)
        });
        let modules =
            self.versions[1].library.iter().filter_map(|path| Some(path.file_stem()?.display().to_string()));
        let sites = BTreeSet::from_iter(old.sites());
        Ok(Evidence {
            root_api,
            recording,
            calls: old.len(),
            differences,
            error: failure_in(&self.failure),
            library_diff: library_diff.unwrap_or_default(),
            excerpts: evidence::excerpts(&self.project, &Vec::from_iter(modules), &sites, &self.failure),
            seconds: start
                .elapsed()
                .saturating_sub(runs.iter().map(|run| run.ended.time).sum())
                .as_secs_f64(),
        })
    }

    /// How many tests a repair must pass.
    pub fn tests(&self) -> Result<usize, Error> {
        self.passed.ok_or_else(|| {
            Error::Input(format!(
                "`{}` prints no summary of pytest, unittest, node's runner or mocha, so a run without tests would look like a \
                 pass; let it print one, or use --evidence-only",
                self.upgrade.test
            ))
        })
    }

    /// `edits` are new texts, by file.
    pub fn judge(&self, edits: &[(String, String)]) -> Result<Verdict, Error> {
        let wanted = self.tests()?;
        for (file, text) in edits {
            if !self.project.may_edit(file) {
                return Ok(Verdict::Forbidden(format!(
                    "{file} is a test, a setting or a library, and may not change"
                )));
            }
            let old = self.project.text(file).unwrap_or_default();
            if let Some(exit) =
                EXITS.iter().find(|exit| text.matches(*exit).count() > old.matches(*exit).count())
            {
                return Ok(Verdict::Forbidden(format!(
                    "it adds `{exit}`, which can end the tests before they fail"
                )));
            }
        }
        // The first limit is tight, and a busy machine may be to blame.
        let mut run = self.run(1, edits, false, self.patience)?;
        if run.ended.succeeded.is_none() {
            run = self.run(1, edits, false, self.patience * 2)?;
        }
        let passed = counts::passed(&run.ended.output).unwrap_or(0);
        Ok(match (run.tampered, run.ended.succeeded) {
            (Some(file), _) => Verdict::Forbidden(format!("it changes {file} as it runs")),
            (_, None) => Verdict::Hangs,
            (_, Some(false)) => Verdict::Fails { passed, output: failure_in(&run.ended.output) },
            _ if passed < wanted => Verdict::TooFewTests { passed, wanted },
            _ => Verdict::Pass,
        })
    }

    /// On a copy, which with a temporary folder is all that it may write to.
    fn run(
        &self,
        version: usize,
        edits: &[(String, String)],
        records: bool,
        limit: Duration,
    ) -> Result<Run, Error> {
        let scratch = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
        let root = scratch.path().canonicalize().map_err(at(scratch.path()))?;
        let [copy, temp, log, recorder] = ["project", "temp", "log", "recorder"].map(|name| root.join(name));
        [&copy, &temp, &log, &recorder]
            .into_iter()
            .try_for_each(|folder| fs::create_dir(folder).map_err(at(folder)))?;
        self.project.copy_to(&copy, edits)?;
        let (environment, mut command) = (&self.versions[version], process::shell(&self.upgrade.test));
        command.current_dir(&copy).env("TMPDIR", &temp).env("NO_COLOR", "1").env_remove("FORCE_COLOR");
        // What a model's code prints ends up in prompts and run folders.
        command.env_remove("OPENAI_API_KEY").env_remove("HF_TOKEN");
        environment.attach(&mut command, &self.project, &copy, records.then_some(&recorder))?;
        if records {
            RECORDERS
                .iter()
                .try_for_each(|(name, text)| fs::write(recorder.join(name), text))
                .map_err(at(&recorder))?;
            // With the separator, or `yaml` would take in `yamllint`.
            let tops = environment
                .library
                .iter()
                .map(|it| format!("{}{}", it.display(), if it.is_dir() { "/" } else { "" }));
            let settings = serde_json::json!({
                "name": self.upgrade.library,
                "library": Vec::from_iter(tops),
                "project": copy.to_string_lossy(),
                "log": log.to_string_lossy(),
            });
            command.env("THROWBACK_RECORDER", settings.to_string());
        }
        let writable: [&Path; 3] = [&copy, &temp, &log];
        let sandbox =
            self.options.sandbox.then(|| Sandbox::new(&writable, self.options.allow_network)).transpose()?;
        let mut ended = process::run(command, sandbox, limit).map_err(at(Path::new("sh")))?;
        for place in [&copy, &environment.packages] {
            let place = format!("{}/", place.display());
            ended.output = ended.output.replace(&format!("file://{place}"), "").replace(&place, "");
        }
        let trace = Trace::read(&log, &[&root, &environment.packages]);
        Ok(Run { ended, trace, tampered: self.project.tampered_in(&copy).map(String::from) })
    }
}
