//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use throwback_engine::Sampling;
use throwback_eval::Settings;
use throwback_eval::throws::JudgeOptions;

const MAX_SAMPLES: i64 = 10_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingFlags {
    /// Samples per prompt
    #[arg(short, default_value_t = Settings::default().n, value_parser = clap::value_parser!(u32).range(1..=MAX_SAMPLES))]
    pub n: u32,
    /// 0 always takes the likeliest token
    #[arg(long, value_name = "T", default_value_t = Sampling::default().temperature, value_parser = non_negative)]
    temperature: f64,
    /// Draw among the K likeliest tokens; 0 keeps all
    #[arg(long, value_name = "K", default_value_t = Sampling::default().top_k)]
    top_k: usize,
    /// Draw among the likeliest tokens that add up to this probability
    #[arg(long, value_name = "P", default_value_t = Sampling::default().top_p, value_parser = fraction)]
    top_p: f64,
    /// Drop tokens below this fraction of the likeliest one's probability
    #[arg(long, value_name = "P", default_value_t = Sampling::default().min_p, value_parser = fraction)]
    min_p: f64,
    /// The same seed gives the same samples
    #[arg(long, default_value_t = Sampling::default().seed)]
    seed: u64,
    /// The most tokens in one answer [default: a cap that fits the task]
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroUsize>,
    /// End an answer before this text; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    stop: Vec<String>,
}

impl SamplingFlags {
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.n = self.n;
        settings.sampling.temperature = self.temperature;
        settings.sampling.top_k = self.top_k;
        settings.sampling.top_p = self.top_p;
        settings.sampling.min_p = self.min_p;
        settings.sampling.seed = self.seed;
        settings.max_tokens = self.max_tokens.map(usize::from);
        settings.stop.clone_from(&self.stop);
        settings
    }
}

fn non_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number)).ok_or("give a number from 0 up")
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1.0).contains(number)).ok_or("give a number from 0 to 1")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Verifier")]
pub struct VerifierFlags {
    /// JVMs that run at once [default: up to 8; a quarter of the cores beside a model, else all]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Start a new JVM for every candidate
    #[arg(long)]
    fresh_jvm: bool,
    /// Run model-written code with your own rights
    #[arg(long)]
    no_sandbox: bool,
    /// Let sandboxed tests open sockets
    #[arg(long)]
    allow_network: bool,
    /// The JDK to use [default: JAVA_HOME, else the one on the PATH]
    #[arg(long, value_name = "FOLDER")]
    java_home: Option<PathBuf>,
    #[command(flatten)]
    pub offline: OfflineFlag,
}

#[derive(clap::Args)]
pub struct OfflineFlag {
    /// Open no connection, for a model or a dependency; HF_HUB_OFFLINE=1 does the same
    #[arg(long)]
    offline: bool,
}

impl OfflineFlag {
    pub fn is_set(&self) -> bool {
        self.offline || throwback_models::is_hub_offline()
    }
}

impl VerifierFlags {
    /// For a command in which the JVMs have the machine to themselves.
    pub fn options(&self) -> JudgeOptions {
        self.with_share(1)
    }

    /// Sampling takes far longer than judging, so the model gets most of the cores.
    pub fn options_beside_model(&self) -> JudgeOptions {
        self.with_share(4)
    }

    fn with_share(&self, cores_per_job: usize) -> JudgeOptions {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut options = JudgeOptions::default();
        options.jobs = self.jobs.map_or((cores / cores_per_job).clamp(1, 8), usize::from);
        options.fresh_jvm = self.fresh_jvm;
        options.sandbox = !self.no_sandbox;
        options.allow_network = self.allow_network;
        options.java_home.clone_from(&self.java_home);
        options.offline = self.offline.is_set();
        options
    }
}
