//! The `upgrade` kind: given tests that a new version of a library breaks, mend the project.

mod repair;
mod task;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use repair::{Repair, Repaired};
use task::Task;
use throwback_engine::{Message, Prompt};
use throwback_prompts::{Template, kinds};
pub use throwback_upgrade::{Evidence, Upgrade};
use throwback_upgrade::{Options, Project, Subject, Verdict, merge};

use crate::kind::{Benchmark, Kind};
use crate::memo::Memo;
use crate::records::{Judgement, Outcome, Tier};
use crate::run::folder::MethodRecord;
use crate::throws::JudgeOptions;
use crate::{Error, OnProgress, Progress};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TOKENS: usize = 400;

/// A confirmed break, and its evidence.
type Case = Arc<(Subject, Evidence)>;

pub(crate) struct Upgrades {
    options: Options,
    cases: Memo<String, Case>,
}

impl Upgrades {
    fn new(options: &JudgeOptions, packages: Option<PathBuf>, timeout: Duration) -> Result<Self, Error> {
        let &JudgeOptions { offline, sandbox, allow_network, .. } = options;
        let options =
            Options { cache: options.cache_folder()?, offline, packages, sandbox, allow_network, timeout };
        Ok(Self { options, cases: Memo::default() })
    }

    fn case(&self, task: &Task, progress: OnProgress<'_>) -> Result<Case, Error> {
        self.cases.get(task.id.clone(), || {
            let project = Project::open(&task.project, &task.upgrade.test)?;
            let subject = Subject::confirm(project, &task.upgrade, &self.options, &|step| {
                progress(Progress::Note(step.to_owned()))
            })?;
            progress(Progress::Note("Recording the calls into each".to_owned()));
            let evidence = subject.evidence()?;
            Ok(Arc::new((subject, evidence)))
        })
    }

    fn known(&self, task: &Task) -> Result<Case, Error> {
        self.case(task, &|_| {}).map_err(|error| Error::Input(format!("{}: {error}", task.id)))
    }
}

impl Kind for Upgrades {
    type Task = Task;
    /// New texts, by file.
    type Candidate = Vec<(String, String)>;

    fn id(task: &Task) -> &str {
        &task.id
    }

    fn prompt(&self, task: &Task, template: &Template) -> Result<Prompt, Error> {
        let (subject, evidence) = &*self.known(task)?;
        let Upgrade { library, from, to, .. } = &task.upgrade;
        let facts = serde_json::json!({
            "library": library, "from": from, "to": to,
            "language": subject.project.language.name(),
            "error": evidence.error,
            "calls": evidence.calls_in_words(),
            "diff": evidence.library_diff,
            "files": evidence.excerpts,
        });
        Ok(Prompt::Chat(vec![Message::new("user", template.render_any(facts)?)]))
    }

    fn max_tokens(&self, _: &Task) -> usize {
        MAX_TOKENS
    }

    /// A block is for the file that is named just before it or in its first line, and else for the first shown file that
    /// it has a definition of.
    fn candidate(&self, task: &Task, answer: &str) -> Result<Self::Candidate, String> {
        let (Subject { project, .. }, evidence) = &*self.known(task).map_err(|error| error.to_string())?;
        let mut edits = std::collections::BTreeMap::<&str, String>::new();
        for (heading, code) in kinds::closed_blocks(answer) {
            let comment =
                code.first().filter(|line| line.starts_with(['#', '/'])).copied().unwrap_or_default();
            let named = project
                .sources()
                .filter(|file| heading.contains(file) || comment.contains(file))
                .max_by_key(|it| it.len());
            let shown = evidence.excerpts.iter().map(|excerpt| &*excerpt.name);
            let merged = |file| {
                Some((file, merge(edits.get(file).map(String::as_str).or(project.text(file))?, &code)?))
            };
            let edit = named.into_iter().chain(shown).find_map(merged);
            edits.extend(edit);
        }
        let is_found = !edits.is_empty();
        let edits = edits.into_iter().filter(|(file, text)| project.text(file) != Some(text));
        let edits = edits.map(|(file, text)| (file.to_owned(), text)).collect();
        is_found
            .then_some(edits)
            .ok_or_else(|| "the answer has no code block with a function of the project".to_owned())
    }

    fn check(&self, task: &Task) -> Result<(), Error> {
        let (subject, evidence) = &*self.known(task)?;
        if evidence.excerpts.is_empty() {
            let library = &task.upgrade.library;
            return Err(Error::Input(format!(
                "outside its tests, no UTF-8 file of the project uses {library}, so there is nothing to edit"
            )));
        }
        Ok(subject.tests().map(drop)?)
    }

    fn judge(&self, task: &Task, edits: &Self::Candidate) -> Judgement {
        match self.known(task).and_then(|case| Ok(case.0.judge(edits)?)) {
            Ok(Verdict::Pass) => Judgement::new(Outcome::Pass, Tier::User, ""),
            Ok(Verdict::Forbidden(why)) => Judgement::failure(Tier::None, "forbidden_edit", why),
            Ok(Verdict::Hangs) => Judgement::new(Outcome::Timeout, Tier::Compiled, "the tests do not end"),
            Ok(Verdict::Fails { passed, output }) => Judgement::failure(
                if passed > 0 { Tier::Exceptional } else { Tier::Compiled },
                "fails",
                output,
            ),
            Ok(Verdict::TooFewTests { passed, wanted }) => Judgement::failure(
                Tier::Compiled,
                "too_few_tests",
                format!("only {passed} of {wanted} tests ran and passed"),
            ),
            Err(error) => Judgement::new(Outcome::HarnessError, Tier::None, error.to_string()),
        }
    }

    fn feedback(&self, _: &Task, _: &str, judgement: &Judgement) -> Result<String, Error> {
        let detail = &judgement.detail;
        Ok(format!(
            "That does not work:\n```\n{detail}\n```\nCorrect it, and answer with only the functions that change, in a code block."
        ))
    }
}

impl Benchmark for Upgrades {
    fn open(options: &JudgeOptions) -> Result<Self, Error> {
        Self::new(options, None, DEFAULT_TIMEOUT)
    }

    fn template(name: Option<&str>) -> Result<Template, Error> {
        Ok(Template::among(&kinds::UPGRADE, name)?)
    }

    fn check_projects(tasks: &[Task]) -> Result<(), Error> {
        for Task { id, project, project_hash, upgrade, .. } in tasks {
            let hash = Project::open(project, &upgrade.test)?.hash();
            if project_hash.as_ref().is_some_and(|wanted| *wanted != hash) {
                let project = project.display();
                return Err(Error::Input(format!(
                    "{project}, the project of `{id}`, has changed, and its hash is {hash}; restore it"
                )));
            }
        }
        Ok(())
    }

    fn prepare(&self, _: &[&Task], _: OnProgress<'_>) -> Result<(), Error> {
        Ok(())
    }

    fn record(task: &Task) -> MethodRecord {
        MethodRecord { id: task.id.clone(), name: task.upgrade.library.clone(), ..MethodRecord::default() }
    }
}
