//! `run.json`: all that is needed to repeat a run.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use throwback_engine::ModelInfo;

use crate::{Error, Settings, Shard, files};

const FORMAT: u32 = 1;
const FILE: &str = "run.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    #[serde(flatten)]
    pub conditions: Conditions,
    pub arms: Vec<Arm>,
    /// Of the first sitting. `metrics.jsonl` has that of each.
    hardware: Hardware,
    tasks_file: String,
    pub task_ids: Vec<String>,
    /// Those in which a sample can reach the tier `tools`.
    #[serde(default)]
    pub tool_task_ids: Vec<String>,
    /// What a command without a prompt means for this run, if not today's default.
    #[serde(default = "first_default_prompt")]
    pub default_prompt: Option<String>,
}

/// What every result in a run depends on, and so cannot change when it resumes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub command: String,
    #[serde(default = "first_kind")]
    pub kind: String,
    pub throwback: String,
    /// Of the whole file, in a shard too.
    pub tasks_hash: String,
    #[serde(default)]
    pub shard: Option<Shard>,
    /// `None` where the samples came from elsewhere.
    pub settings: Option<Settings>,
    pub jdk: String,
    pub fresh_jvm: bool,
    pub sandbox: bool,
    pub allow_network: bool,
}

fn first_default_prompt() -> Option<String> {
    Some("base".to_owned())
}

fn first_kind() -> String {
    "throws".to_owned()
}

/// One model, prompt and decode mode. Samples from elsewhere have only a name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Arm {
    pub arm: String,
    pub n: Option<u32>,
    /// Rounds of it.
    #[serde(default)]
    pub repair: u32,
    pub model: Option<ModelInfo>,
    pub prompt: Option<String>,
    pub template_hash: Option<String>,
    pub decode: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hardware {
    os: String,
    arch: String,
    cpu: Option<String>,
    cores: Option<usize>,
    memory: Option<String>,
}

impl Hardware {
    pub(crate) fn of_this_machine() -> Self {
        let field = |file: &str, name: &str| {
            let text = std::fs::read_to_string(file).ok()?;
            let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
            Some(value.trim().to_owned())
        };
        Self {
            os: std::env::consts::OS.to_owned(),
            arch: std::env::consts::ARCH.to_owned(),
            cpu: field("/proc/cpuinfo", "model name"),
            cores: std::thread::available_parallelism().ok().map(usize::from),
            memory: field("/proc/meminfo", "MemTotal"),
        }
    }
}

impl Manifest {
    pub(crate) fn new(conditions: Conditions, tasks_file: &Path, task_ids: Vec<String>) -> Self {
        let (hardware, tasks_file) = (Hardware::of_this_machine(), tasks_file.display().to_string());
        Self {
            format: FORMAT,
            conditions,
            arms: Vec::new(),
            hardware,
            tasks_file,
            task_ids,
            tool_task_ids: Vec::new(),
            default_prompt: None,
        }
    }

    pub(crate) fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(None);
        }
        let text = std::fs::read_to_string(&path).map_err(Error::io(&path))?;
        let broken = |error| {
            Error::Input(format!("{} is damaged: {error}; restore it, or use a new folder", path.display()))
        };
        let value: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(broken)?;
        if let Some(format) = value.get("format").filter(|format| **format != FORMAT) {
            let path = path.display();
            return Err(Error::Input(format!("{path} has format {format}, not {FORMAT}; upgrade Throwback")));
        }
        serde_json::from_value(value).map(Some).map_err(broken)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(self).expect("a manifest has only string keys");
        files::replace(&folder.join(FILE), (text + "\n").as_bytes())
    }

    /// Adds an arm, or raises its `n` and its rounds of repair. The error says how it differs from the one of that name.
    pub(crate) fn admit(&mut self, arm: Arm) -> Result<(), String> {
        let Some(old) = self.arms.iter_mut().find(|old| old.arm == arm.arm) else {
            self.arms.push(arm);
            return Ok(());
        };
        old.changes(&arm).map_or(Ok(()), Err)?;
        (old.n, old.repair) = (arm.n, arm.repair);
        Ok(())
    }
}

impl Arm {
    /// Why `new` cannot carry on with its samples, if it cannot.
    pub(crate) fn changes(&self, new: &Self) -> Option<String> {
        let hash = |arm: &Arm| arm.model.as_ref().map(|model| model.hash.clone());
        if hash(self) != hash(new) {
            Some(format!("another model of the same name in the arm `{}`", new.arm))
        } else if self.template_hash != new.template_hash {
            Some(format!("another text of the template in the arm `{}`", new.arm))
        } else if let Some(n) = self.n.filter(|n| Some(*n) > new.n) {
            Some(format!("n = {n}, which can be raised but not lowered"))
        } else {
            (self.repair > new.repair)
                .then(|| format!("repair = {}, which can be raised but not lowered", self.repair))
        }
    }
}

impl Conditions {
    /// Each field in which `new` differs, in words.
    pub(crate) fn changes(&self, new: &Self) -> Vec<String> {
        let fields = |conditions: &Self| {
            let Ok(Value::Object(mut fields)) = serde_json::to_value(conditions) else {
                return Default::default();
            };
            if let Some(Value::Object(settings)) = fields.shift_remove("settings") {
                fields.extend(settings);
            }
            fields
        };
        let new: serde_json::Map<_, _> = fields(new);
        (fields(self).into_iter())
            .filter_map(|(name, old)| match new.get(&name).filter(|new| **new != old)? {
                _ if name == "tasks_hash" => Some("other tasks".to_owned()),
                new => Some(format!("{name} = {old} (now {new})")),
            })
            .collect()
    }
}
