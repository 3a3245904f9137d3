//! SHA-256, which the hub names its large files by, and which `sha256sum` can check on any machine.

use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// In hexadecimal.
pub fn sha256(path: &Path) -> Result<String> {
    let digest = || -> std::io::Result<_> {
        let (mut file, mut hasher, mut chunk) = (std::fs::File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
        loop {
            match file.read(&mut chunk)? {
                0 => return Ok(hasher.finalize()),
                len => hasher.update(&chunk[..len]),
            }
        }
    };
    Ok(digest().map_err(|error| Error::file(path, error))?.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// `link` is a file in the hub's cache. A damaged one is removed, so that the next try downloads it again.
pub(super) fn verify_download(link: &Path) -> Result<()> {
    let blob = link.canonicalize().map_err(|error| Error::file(link, error))?;
    let name = blob.file_name().unwrap_or_default().to_string_lossy();
    if name.len() != 64 || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) || sha256(&blob)? == name {
        return Ok(());
    }
    [link, &blob]
        .into_iter()
        .try_for_each(std::fs::remove_file)
        .map_err(|error| Error::file(&blob, error))?;
    Err(Error::file(link, "the download does not match its checksum, and was removed; run the command again"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_stays_only_if_it_matches_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let blob = folder.path().join("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        let link = folder.path().join("model.safetensors");
        std::os::unix::fs::symlink(&blob, &link).unwrap();
        std::fs::write(&blob, "abc").unwrap();
        verify_download(&link).unwrap();
        std::fs::write(&blob, "abd").unwrap();
        assert!(verify_download(&link).unwrap_err().to_string().contains("does not match its checksum"));
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
