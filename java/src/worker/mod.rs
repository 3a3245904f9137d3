//! A pool of warm, supervised JVMs that compile edits to a project and run its tests.

pub(crate) mod generator;
pub(crate) mod job;
mod jvm;
mod launch;
mod process;
mod scratch;
pub(crate) mod symbols;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, RwLock};

use crate::error::Result;
use crate::options::Options;
use crate::project::module::Module;
use crate::project::release::Release;
use crate::project::{Build, Builder};
use crate::source::{Method, Source};
use generator::Generator;
use job::{Job, Report, TestMethod, TestResult};
use jvm::Jvm;
use symbols::ResolvedType;

/// Builds projects and runs jobs on them. Any number of threads may share it; [`Options::jobs`] of them run at once.
pub struct Verifier {
    builder: Builder,
    options: Options,
    pool: Mutex<Pool>,
    slot_freed: Condvar,
    /// Jobs share it, and one that must run alone takes it whole.
    floor: RwLock<()>,
    compiling_worker: Mutex<()>,
}

#[derive(Default)]
struct Pool {
    /// The least recently used comes first.
    idle: Vec<Jvm>,
    busy: usize,
}

/// The right to run one JVM.
struct Slot<'a>(&'a Verifier);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        lock(&self.0.pool).busy -= 1;
        self.0.slot_freed.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Verifier {
    /// Checks that there is a JDK, and a sandbox if one is asked for. It starts no worker yet.
    pub fn new(options: &Options) -> Result<Self> {
        let builder = Builder::new(options)?;
        if options.sandbox {
            throwback_sandbox::Sandbox::new(&[], options.allow_network)?;
        }
        scratch::sweep(&builder.cache);
        Ok(Self {
            builder,
            options: Options { jobs: options.jobs.max(1), ..options.clone() },
            pool: Mutex::default(),
            slot_freed: Condvar::new(),
            floor: RwLock::default(),
            compiling_worker: Mutex::default(),
        })
    }

    pub fn jdk_version(&self) -> &str {
        &self.builder.jdk.version
    }

    pub fn jobs(&self) -> usize {
        self.options.jobs
    }

    /// Runs the build tool on a copy of the project, unless the cache has seen this content. Compile errors are not an
    /// `Err`; see [`Build::ensure_compiles`].
    pub fn build(&self, project: &Path) -> Result<Build> {
        self.builder.build(project, &[])
    }

    /// Unpacks a published release as a project under `parent`, unless it is there, and gives its folder.
    pub fn fetch(&self, release: &Release, parent: &Path) -> Result<PathBuf> {
        self.builder.fetch(release, parent)
    }

    /// Builds the same project with another text for one file, as one that mends its compile errors.
    pub fn rebuild(&self, build: &Build, file: &str, text: &str) -> Result<Build> {
        self.rebuild_with(build, &[(file.to_owned(), text.to_owned())])
    }

    /// As [`Self::rebuild`], with texts for any number of files.
    pub fn rebuild_with(&self, build: &Build, texts: &[(String, String)]) -> Result<Build> {
        self.builder.rebuild(build, texts)
    }

    /// The tests that the build would run, in the order of their names.
    pub fn tests(&self, module: &Module) -> Result<Vec<TestMethod>> {
        self.with_jvm(module, Jvm::tests)
    }

    /// The types around `method`, and those that `names` would mean in it. `source` is a text for `file`, which is a
    /// main or a test source, and no body in it need compile. A name that means no class is left out.
    pub fn resolve(
        &self,
        module: &Module,
        file: &str,
        source: &Source,
        method: &Method,
        names: &[String],
    ) -> Result<Vec<ResolvedType>> {
        self.with_jvm(module, |jvm| jvm.resolve(file, &source.with_marker(method, names)))
    }

    /// Runs a test generator on the class with this binary name, and gives the folder that it wrote to.
    pub fn generate(&self, generator: &Generator, module: &Module, class: &str) -> Result<tempfile::TempDir> {
        generator.run(&self.builder, &self.options, module, class)
    }

    /// Runs a job. A timeout or a crash stands only if it happens again, alone, in a fresh JVM, with twice the time.
    pub fn run(&self, module: &Module, job: &Job) -> Result<Report> {
        let report = self.with_jvm(module, |jvm| jvm.run(job))?;
        if !(job.confirms && report.is_doubtful()) {
            return Ok(report);
        }
        let _alone = self.floor.write().unwrap_or_else(PoisonError::into_inner);
        self.start(module)?.run(&Job { patience: job.patience * 2, ..job.clone() })
    }

    /// Runs a job until every test has a result, going on past those that hang or end the JVM.
    pub fn run_all(&self, module: &Module, job: &Job) -> Result<Report> {
        let mut rest = Job { stop_at_failure: false, ..job.clone() };
        let mut whole = Report::default();
        loop {
            let part = self.run(module, &rest)?;
            if !part.compiled {
                return Ok(part);
            }
            whole.compiled = true;
            whole.longest_wait = whole.longest_wait.max(part.longest_wait);
            whole.results.extend(part.results);
            whole.traces.extend(part.traces);
            let Some(interruption) = part.interruption else { return Ok(whole) };

            let done: HashSet<_> = whole.results.iter().map(|result| result.name.clone()).collect();
            rest.stages.iter_mut().for_each(|stage| stage.retain(|test| !done.contains(test)));
            let during = interruption.during.as_deref();
            let is_suspect = |test: &str| during == Some(test) || during == test.split('#').next();
            // With no suspect left, nothing says that another try would get further.
            rest.most_interruptions = rest.most_interruptions.saturating_sub(1);
            let goes_on =
                rest.most_interruptions > 0 && rest.stages.iter().flatten().any(|test| is_suspect(test));
            for stage in &mut rest.stages {
                let lost = stage.extract_if(.., |test| !goes_on || is_suspect(test));
                whole.results.extend(lost.map(|test| TestResult::lost(&test, &interruption)));
            }
            if rest.stages.iter().all(Vec::is_empty) {
                return Ok(whole);
            }
        }
    }

    fn with_jvm<T>(&self, module: &Module, work: impl FnOnce(&mut Jvm) -> Result<T>) -> Result<T> {
        let (_slot, warm) = self.take_slot(module);
        let _shared = self.floor.read().unwrap_or_else(PoisonError::into_inner);
        let mut jvm = warm.map_or_else(|| self.start(module), Ok)?;
        let outcome = work(&mut jvm)?;
        if !self.options.fresh_jvm {
            let recycled = jvm.recycle();
            lock(&self.pool).idle.extend(recycled);
        }
        Ok(outcome)
    }

    fn take_slot(&self, module: &Module) -> (Slot<'_>, Option<Jvm>) {
        let waited = self.slot_freed.wait_while(lock(&self.pool), |pool| pool.busy >= self.options.jobs);
        let mut pool = waited.unwrap_or_else(PoisonError::into_inner);
        pool.busy += 1;
        let warm = pool.idle.iter().rposition(|jvm| jvm.module_folder == module.folder);
        let warm = warm.map(|index| pool.idle.remove(index));
        if warm.is_none() && pool.busy + pool.idle.len() > self.options.jobs {
            pool.idle.remove(0);
        }
        (Slot(self), warm)
    }

    fn start(&self, module: &Module) -> Result<Jvm> {
        let classes = {
            let _one_at_a_time = lock(&self.compiling_worker);
            launch::worker_classes(&self.builder, module)?
        };
        Jvm::start(&self.builder, &self.options, module, &classes)
    }
}
