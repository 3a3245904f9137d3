//! The only places where a worker may write: a temporary folder, and its own copy of the module.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::{At, Result};
use crate::project::files::{copy_file, relative};

pub(super) struct Scratch {
    pub temp: PathBuf,
    pub module: PathBuf,
    original: PathBuf,
    /// Everything in the two folders when they are clean.
    clean: BTreeMap<PathBuf, Stamp>,
    _root: TempDir,
    /// Locked, to keep [`sweep`] away.
    _in_use: File,
}

/// Differs once a file has been changed in any way, or a folder replaced. Code cannot set a change time.
#[derive(PartialEq)]
enum Stamp {
    Folder { mode: u32 },
    File { inode: u64, length: u64, changed: (i64, i64) },
}

impl Stamp {
    fn of(found: &Metadata) -> Self {
        if found.is_dir() {
            return Self::Folder { mode: found.mode() };
        }
        Self::File { inode: found.ino(), length: found.len(), changed: (found.ctime(), found.ctime_nsec()) }
    }
}

impl Scratch {
    pub fn new(cache: &Path, original: &Path) -> Result<Self> {
        let parent = cache.join("scratch");
        let root = fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent)).at(&parent)?;
        let in_use = File::open(&root).at(root.path())?;
        in_use.lock().at(root.path())?;
        let (temp, module) = (root.path().join("temp"), root.path().join("module"));
        let mut scratch = Self {
            temp,
            module,
            original: original.to_owned(),
            clean: BTreeMap::new(),
            _root: root,
            _in_use: in_use,
        };
        scratch.restore(scratch.temp.clone(), true)?;
        for entry in WalkDir::new(original) {
            let entry = entry.at(original)?;
            scratch.restore(scratch.module.join(relative(entry.path(), original)), entry.path().is_dir())?;
        }
        Ok(scratch)
    }

    /// Where a path into the module lies in the copy. Other paths stay as they are.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.module.join(relative(path, &self.original))
    }

    /// Undoes whatever has been written. Mostly that is nothing, and costs one look at each file.
    pub fn reset(&mut self) -> Result<()> {
        for top in [&self.temp, &self.module] {
            let mut entries = WalkDir::new(top).into_iter();
            while let Some(entry) = entries.next() {
                let path = entry.at(top)?.into_path();
                let found = fs::symlink_metadata(&path).at(&path)?;
                if self.clean.get(&path) == Some(&Stamp::of(&found)) {
                    continue;
                } else if path == *top {
                    // The sandbox's rule is tied to this very folder, so the worker must go with it.
                    return Err(std::io::Error::other("its permissions were changed")).at(top);
                } else if found.is_dir() {
                    entries.skip_current_dir();
                    fs::remove_dir_all(&path).at(&path)?;
                } else {
                    fs::remove_file(&path).at(&path)?;
                }
            }
        }
        let gone = self.clean.iter().filter(|(path, _)| !path.exists());
        let gone: Vec<_> =
            gone.map(|(path, stamp)| (path.clone(), matches!(stamp, Stamp::Folder { .. }))).collect();
        gone.into_iter().try_for_each(|(path, is_folder)| self.restore(path, is_folder))
    }

    fn restore(&mut self, path: PathBuf, is_folder: bool) -> Result<()> {
        if is_folder {
            fs::create_dir_all(&path).at(&path)?;
        } else {
            copy_file(&self.original.join(relative(&path, &self.module)), &path)?;
        }
        let stamp = Stamp::of(&fs::symlink_metadata(&path).at(&path)?);
        self.clean.insert(path, stamp);
        Ok(())
    }
}

/// Removes, as far as it can, the scratch folders of processes that were killed.
pub(super) fn sweep(cache: &Path) {
    for entry in fs::read_dir(cache.join("scratch")).into_iter().flatten().flatten() {
        // A new folder may be about to get its lock.
        let age =
            entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_old = age.is_some_and(|age| age > Duration::from_secs(60));
        if is_old && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
