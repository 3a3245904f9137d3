//! One version of the library, installed into the cache.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::error::{Error, at};
use crate::{Language, Options, Project, Upgrade, process, tail};

const INSTALL_LIMIT: Duration = Duration::from_secs(900);
const SHOWN_BYTES: usize = 600;

pub(crate) struct Environment {
    language: Language,
    /// The folder that holds the packages.
    pub packages: PathBuf,
    /// The library's own files and folders in it.
    pub library: Vec<PathBuf>,
}

impl Environment {
    pub fn install(
        project: &Project,
        upgrade: &Upgrade,
        version: &str,
        options: &Options,
    ) -> Result<Self, Error> {
        let (language, name) = (project.language, &upgrade.library);
        let is_plain = |text: &str, signs: &str| {
            text.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '@')
                && text.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
                && !text.contains("..")
        };
        if !is_plain(name, "@/._-") || !is_plain(version, ".+!-") {
            return Err(Error::Input(format!(
                "`{name}` `{version}` is no package and version; give them as in lodash 4.17.21"
            )));
        }
        let mut command = match language {
            Language::Python => pip(name, version, options)?,
            Language::JavaScript => npm(project, name, version, options)?,
        };
        command.extend(upgrade.with.iter().cloned());
        // Built wheels fit one interpreter, and whether a package came from the registry makes no difference.
        let tool =
            process::run(process::shell(&format!("{} --version", runtime(language))), None, INSTALL_LIMIT);
        let wanted = (
            tool.map_err(at(Path::new("sh")))?.output,
            name,
            version,
            &upgrade.with,
            dependencies(project, name),
        );
        let home = options
            .cache
            .join("upgrades")
            .join(&blake3::hash(format!("{wanted:?}").as_bytes()).to_hex()[..32]);
        let lock =
            fs::create_dir_all(&home).and_then(|()| File::create(home.join("lock"))).map_err(at(&home))?;
        lock.lock().map_err(at(&home))?;

        let (folder, done) = (home.join("installed"), home.join("done"));
        if !done.exists() {
            fs::remove_dir_all(&folder).ok();
            fs::create_dir_all(&folder).map_err(at(&folder))?;
            let quoted = command.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''")));
            let mut shell = process::shell(&Vec::from_iter(quoted).join(" "));
            shell.current_dir(&folder);
            let ended = process::run(shell, None, INSTALL_LIMIT).map_err(at(&folder))?;
            if ended.succeeded != Some(true) {
                let cure = match options.offline || options.packages.is_some() {
                    true => "put it and its dependencies in a folder, and give that as --packages",
                    false => "check that this version exists",
                };
                let (tool, output) = (&command[0], tail(&ended.output, SHOWN_BYTES));
                return Err(Error::Input(format!(
                    "{name} {version} cannot be installed; {cure}. {tool} said:\n{output}"
                )));
            }
            File::create(&done).map_err(at(&done))?;
        }
        let folder = folder.canonicalize().map_err(at(&folder))?;
        let packages = if language == Language::Python { folder } else { folder.join("node_modules") };
        let library =
            if language == Language::Python { owned_by(name, &packages) } else { vec![packages.join(name)] };
        Ok(Self { language, packages, library })
    }

    /// Makes the library, and then the project's own packages, what a command in `copy` finds.
    pub fn attach(
        &self,
        command: &mut Command,
        project: &Project,
        copy: &Path,
        recorder: Option<&Path>,
    ) -> Result<(), Error> {
        let joined = |name: &str, first: Vec<PathBuf>| {
            let old = std::env::var_os(name).filter(|it| !it.is_empty());
            let all = first.into_iter().chain(old.iter().flat_map(std::env::split_paths));
            std::env::join_paths(all)
                .map_err(|error| Error::Input(format!("{error}; set THROWBACK_CACHE to another folder")))
        };
        if self.language == Language::Python {
            let own = [self.packages.clone(), copy.to_owned(), copy.join("src")];
            command.env(
                "PYTHONPATH",
                joined("PYTHONPATH", recorder.map(Path::to_owned).into_iter().chain(own).collect())?,
            );
            command.env("PATH", joined("PATH", vec![self.packages.join("bin")])?);
            command.envs([("PYTHONHASHSEED", "0"), ("PYTHONDONTWRITEBYTECODE", "1")]);
            return Ok(());
        }
        let (modules, own) = (copy.join("node_modules"), project.folder.join("node_modules").canonicalize());
        let found = [own.as_deref().ok(), Some(&self.packages)].into_iter().flatten();
        let library = self
            .library
            .iter()
            .map(|path| (path.strip_prefix(&self.packages).unwrap_or(path).to_owned(), path.clone()));
        for (name, target) in library.chain(found.flat_map(node_packages)) {
            let link = modules.join(name);
            if !link.is_symlink() {
                fs::create_dir_all(link.parent().unwrap_or(copy))
                    .and_then(|()| symlink(target, &link))
                    .map_err(at(&link))?;
            }
        }
        command
            .env("PATH", joined("PATH", vec![modules.join(".bin")])?)
            .env("npm_config_update_notifier", "false");
        if let Some(recorder) = recorder {
            let old = std::env::var("NODE_OPTIONS").unwrap_or_default();
            command.env("NODE_OPTIONS", format!("--require {:?} {old}", recorder.join("recorder.cjs")));
        }
        Ok(())
    }
}

fn runtime(language: Language) -> &'static str {
    if language == Language::Python { "python3" } else { "node" }
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

fn local_packages(options: &Options) -> Result<Option<PathBuf>, Error> {
    options.packages.as_ref().map(|folder| folder.canonicalize().map_err(at(folder))).transpose()
}

fn pip(name: &str, version: &str, options: &Options) -> Result<Vec<String>, Error> {
    let mut command =
        words("python3 -m pip install --quiet --disable-pip-version-check --no-input --target .");
    command.extend((options.offline || options.packages.is_some()).then(|| "--no-index".to_owned()));
    command.extend(local_packages(options)?.map(|folder| format!("--find-links={}", folder.display())));
    Ok([command, vec!["--".to_owned(), format!("{name}=={version}")]].concat())
}

fn npm(project: &Project, name: &str, version: &str, options: &Options) -> Result<Vec<String>, Error> {
    let mut command = words(
        "npm install --prefix . --ignore-scripts --no-audit --no-fund --legacy-peer-deps --loglevel=error",
    );
    command.extend((options.offline || options.packages.is_some()).then(|| "--offline".to_owned()));
    command.push("--".to_owned());
    let Some(folder) = local_packages(options)? else {
        return Ok([command, vec![format!("{name}@{version}")], dependencies(project, name)].concat());
    };
    // As `npm pack` names them. All but the library's other versions are taken to be its dependencies.
    let stem = |name: &str| format!("{}-", name.trim_start_matches('@').replace('/', "-"));
    let is_packed = |name: &str, file: &str| {
        file.strip_prefix(&stem(name)).is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
    };
    let files =
        fs::read_dir(&folder).map_err(at(&folder))?.flatten().map(|it| it.file_name().display().to_string());
    let others: Vec<_> = files.filter(|file| file.ends_with(".tgz") && !is_packed(name, file)).collect();
    let is_missing = |wanted: &String| {
        let (package, _) = wanted.rsplit_once('@').unwrap_or_default();
        !others.iter().any(|file| is_packed(package, file))
    };
    command.extend(dependencies(project, name).into_iter().filter(is_missing));
    command.extend(
        [format!("{}{version}.tgz", stem(name))]
            .into_iter()
            .chain(others)
            .map(|it| folder.join(it).display().to_string()),
    );
    Ok(command)
}

/// What `package.json` asks for beside the library, unless the project has installed it itself.
fn dependencies(project: &Project, library: &str) -> Vec<String> {
    let text = project.text("package.json").filter(|_| !project.folder.join("node_modules").is_dir());
    let manifest: serde_json::Value = text
        .and_then(|text| serde_json::from_str(text.trim_start_matches('\u{feff}')).ok())
        .unwrap_or_default();
    let listed =
        ["dependencies", "devDependencies"].into_iter().filter_map(|key| manifest[key].as_object()).flatten();
    listed
        .filter(|(name, _)| *name != library)
        .filter_map(|(name, range)| Some(format!("{name}@{}", range.as_str()?)))
        .collect()
}

/// Each with its path below `modules`. Those of a scope, and the programs, are listed one by one.
fn node_packages(modules: &Path) -> Vec<(PathBuf, PathBuf)> {
    let inside =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_shelf = |path: &Path| {
        path.file_name().is_some_and(|it| it == ".bin" || it.as_encoded_bytes().starts_with(b"@"))
    };
    let all =
        inside(modules).flat_map(|path| if is_shelf(&path) { inside(&path).collect() } else { vec![path] });
    all.filter_map(|path| Some((path.strip_prefix(modules).ok()?.to_owned(), path))).collect()
}

/// By pip's record, since a distribution's modules can have any names.
fn owned_by(name: &str, packages: &Path) -> Vec<PathBuf> {
    let normal = |text: &str| text.to_lowercase().replace(['-', '.'], "_");
    let is_record = |path: &PathBuf| {
        let folder =
            path.file_name().and_then(|it| it.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-'));
        folder.is_some_and(|(distribution, _)| normal(distribution) == normal(name))
    };
    let record =
        fs::read_dir(packages).into_iter().flatten().flatten().map(|entry| entry.path()).find(is_record);
    let listed = record.and_then(|folder| fs::read_to_string(folder.join("RECORD")).ok()).unwrap_or_default();
    let tops = listed.lines().filter_map(|line| line.split([',', '/']).next());
    let mut paths: Vec<_> =
        tops.filter(|top| !["", "..", "__pycache__"].contains(top)).map(|top| packages.join(top)).collect();
    paths.sort();
    paths.dedup();
    paths
}
