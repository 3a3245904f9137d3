//! The GGUF files that we make ourselves.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{self, Value};

use crate::error::without_backtrace;
use crate::{Error, Result};

pub fn path(key: &str) -> Result<PathBuf> {
    let name = format!("{key}.gguf");
    let cache = (std::env::var_os("THROWBACK_CACHE").map(PathBuf::from))
        .or_else(|| Some(dirs::cache_dir()?.join("throwback")))
        .ok_or_else(|| {
            Error::file(name.as_ref(), "there is no cache folder to write it in; set THROWBACK_CACHE")
        })?;
    Ok(cache.join("models").join(name))
}

/// The file appears whole or not at all, so an interrupted run or a second process leaves no bad cache entry.
pub fn write<'a>(
    path: &Path,
    metadata: &[(String, Value)],
    tensors: impl Iterator<Item = (&'a str, &'a QTensor)>,
) -> Result<()> {
    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let write = || -> candle_core::Result<()> {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        let mut writer = BufWriter::new(file.as_file());
        gguf_file::write(&mut writer, &metadata, &tensors.collect::<Vec<_>>())?;
        writer.flush()?;
        drop(writer);
        file.persist(path).map_err(|error| error.error)?;
        Ok(())
    };
    write().map_err(|error| {
        let cause = without_backtrace(error);
        Error::file(path, format!("cannot write it ({cause}); free some space, or set THROWBACK_CACHE"))
    })
}
