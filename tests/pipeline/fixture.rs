use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;
use throwback_engine::{Backend, Error, Event, FinishReason, Metrics, ModelInfo, Request, Sample};
use throwback_eval::throws::{Judge, JudgeOptions, Task, mine, write_tasks};

pub const ACCOUNT: &str = "src/main/java/example/bank/Account.java";
pub const ACCOUNT_TEST: &str = "src/test/java/example/bank/AccountTest.java";
pub const GUARD: &str = "if (amount < 0) throw new IllegalArgumentException();";
pub const DEPOSIT: &str = "example.bank.Account#deposit(long)";
pub const WITHDRAW: &str = "example.bank.Account#withdraw(long)";

/// Shared by all tests and kept between runs, so that Maven builds each variant of the project once.
fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

pub fn options() -> JudgeOptions {
    let mut options = JudgeOptions::default();
    options.cache = Some(cache());
    options
}

/// A scratch folder with a copy of the example project.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn example() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        for file in ["pom.xml", ACCOUNT, ACCOUNT_TEST] {
            let to = workspace.project().join(file);
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/bank").join(file), to).unwrap();
        }
        workspace
    }

    /// The example with its missing guard.
    pub fn solved() -> Self {
        let workspace = Self::example();
        workspace.edit(ACCOUNT, "balance += amount;", &format!("{GUARD}\n        balance += amount;"));
        workspace
    }

    /// The solved example and its `tasks.jsonl`, which has [`DEPOSIT`] and [`WITHDRAW`].
    pub fn mined() -> Self {
        static TASKS: LazyLock<Vec<Task>> = LazyLock::new(|| {
            mine(&Judge::new(&options()).unwrap(), &Workspace::solved().project(), &|_| {}).unwrap().tasks
        });
        let workspace = Self::solved();
        let mut tasks = TASKS.clone();
        assert_eq!(tasks.iter().map(|task| &task.id).collect::<Vec<_>>(), [DEPOSIT, WITHDRAW]);
        tasks.iter_mut().for_each(|task| task.project = workspace.project());
        write_tasks(&workspace.path("tasks.jsonl"), &tasks).unwrap();
        workspace
    }

    pub fn project(&self) -> PathBuf {
        self.path("my bank")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.project().join(file)).unwrap();
        assert!(text.contains(from), "{file} has no {from}");
        fs::write(self.project().join(file), text.replace(from, to)).unwrap();
    }

    pub fn records(&self, name: &str) -> Vec<Value> {
        throwback_eval::jsonl::read_all(&self.path(name)).unwrap()
    }

    /// Runs the real binary in this folder, and gives its exit code, stdout and stderr.
    pub fn throwback(&self, arguments: &[&str]) -> (i32, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_throwback"));
        let output =
            command.args(arguments).current_dir(&self.0).env("THROWBACK_CACHE", cache()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    pub fn assert_refused(&self, arguments: &[&str], message: &str) {
        let (code, stdout, stderr) = self.throwback(arguments);
        assert_eq!((code, &*stdout), (2, ""), "{stderr}");
        assert!(stderr.contains(message), "{stderr}");
    }
}

/// An answer that has `code` at the top of `deposit`.
pub fn deposit(code: &str) -> String {
    format!("```java\npublic void deposit(long amount) {{\n    {code}\n    balance += amount;\n}}\n```")
}

pub fn right_withdraw() -> String {
    "public void withdraw(long amount) { if (amount > balance) throw new IllegalStateException(); balance -= amount; }"
        .to_owned()
}

/// A model whose answer to each task and sample is known. `None` refuses the prompt.
pub struct Scripted {
    answer: fn(&str, u32) -> Option<String>,
    pub requests: Vec<Request>,
}

impl Scripted {
    pub fn new(answer: fn(&str, u32) -> Option<String>) -> Self {
        Self { answer, requests: Vec::new() }
    }

    pub fn asked(&self) -> Vec<(&str, &[u32])> {
        self.requests.iter().map(|request| (&*request.id, &*request.samples)).collect()
    }
}

impl Backend for Scripted {
    fn model(&self) -> ModelInfo {
        let mut model = ModelInfo::default();
        model.name = "scripted".to_owned();
        model
    }

    fn generate(
        &mut self,
        requests: &mut dyn Iterator<Item = Request>,
        on_event: &mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Metrics, Error> {
        let mut metrics = Metrics::default();
        for request in requests {
            self.requests.push(request.clone());
            let Request { id, samples, .. } = request;
            let sample = |index| {
                Some(Sample::new(id.clone(), index, (self.answer)(&id, index)?, FinishReason::Stop, 1))
            };
            let events = match samples.into_iter().map(sample).collect::<Option<Vec<_>>>() {
                Some(samples) => samples.into_iter().map(Event::Sample).collect(),
                None => vec![Event::Refused { id, reason: "too long".to_owned() }],
            };
            metrics.prompts += 1;
            if events.into_iter().try_for_each(&mut *on_event).is_break() {
                break;
            }
        }
        Ok(metrics)
    }
}
