//! Small operations on files.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;

/// The folder that holds `file`, which is `.` for a bare name.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a file so that a reader, or a kill, meets either all of the old content or all of the new.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if path.metadata().is_ok_and(|old| !old.is_file()) {
        // A device or a pipe must be written to, not replaced.
        return std::fs::write(path, bytes).map_err(Error::io(path));
    }
    Staged::new(path, bytes)?.commit()
}

/// The new content of a file, safely on the disk beside it.
pub(crate) struct Staged {
    file: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let write = || {
            let old = path.metadata().ok();
            let target = if old.is_some() { path.canonicalize()? } else { path.to_owned() };
            let readable = std::fs::Permissions::from_mode(0o666);
            let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder_of(&target))?;
            if let Some(old) = old {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            Ok(Self { file, target })
        };
        write().map_err(Error::io(path))
    }

    pub fn commit(self) -> Result<(), Error> {
        self.file.persist(&self.target).map(drop).map_err(|failure| Error::io(&self.target)(failure.error))
    }
}
