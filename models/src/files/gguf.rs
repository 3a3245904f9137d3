//! Checked access to the metadata and tensors of a GGUF file, whole or split.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::fs::File;
use std::io::Cursor;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use candle_core::Device;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use rayon::prelude::*;

use crate::error::without_backtrace;
use crate::{Error, Result};

/// A large tensor is read in pieces of this size, on all threads.
const PIECE_BYTES: usize = 4 << 20;

pub(crate) struct Gguf {
    parts: Vec<(PathBuf, File)>,
    metadata: HashMap<String, Value>,
    unread: BTreeMap<String, Placement>,
    hasher: blake3::Hasher,
}

struct Placement {
    part: usize,
    offset: u64,
    len: u64,
    dtype: GgmlDType,
    dims: Vec<usize>,
}

/// A matrix as the file stores it: `rows` outputs, each a run of quantized blocks over `columns` inputs.
pub(crate) struct RawMatrix {
    pub dtype: GgmlDType,
    pub rows: usize,
    pub columns: usize,
    pub bytes: Vec<u8>,
}

impl RawMatrix {
    pub fn to_qtensor(&self, device: &Device) -> candle_core::Result<QTensor> {
        ggml_file::qtensor_from_ggml(self.dtype, &self.bytes, vec![self.rows, self.columns], device)
    }
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let mut gguf = Self {
            parts: Vec::new(),
            metadata: HashMap::new(),
            unread: BTreeMap::new(),
            hasher: blake3::Hasher::new(),
        };
        parts(path).into_iter().try_for_each(|part| gguf.add_part(part))?;
        Ok(gguf)
    }

    fn add_part(&mut self, path: PathBuf) -> Result<()> {
        let fail = |problem: String| Error::file(&path, problem);
        let file = File::open(&path).map_err(|error| fail(error.to_string()))?;
        // SAFETY: the map is only read, and only within this function; a file that is cut while it is being
        // opened is beyond what any reader can survive.
        let bytes = unsafe { memmap2::Mmap::map(&file) }.map_err(|error| fail(error.to_string()))?;
        if !bytes.starts_with(b"GGUF") {
            return Err(fail(
                "this is not a GGUF file; give one, or a folder with config.json and safetensors".into(),
            ));
        }
        let content =
            Content::read(&mut Cursor::new(&bytes[..])).map_err(|error| match without_backtrace(error) {
                cause if cause.contains("unknown dtype") => fail(format!(
                    "a quantization type is not supported ({cause}); use Q8_0 or a K type such as Q4_K_M"
                )),
                cause => {
                    fail(format!("the header is truncated or damaged ({cause}); download the file again"))
                }
            })?;

        // A file with no tensors, such as a vocabulary, may end without the padding that precedes them.
        let mut end = 0;
        for (name, info) in content.tensor_infos {
            let (dtype, dims) = (info.ggml_dtype, info.shape.dims().to_vec());
            if !dims.last().is_some_and(|columns| columns.is_multiple_of(dtype.block_size())) {
                return Err(fail(format!("the tensor {name} is damaged; download the file again")));
            }
            let count = dims.iter().fold(1u64, |count, &dim| count.saturating_mul(dim as u64));
            let len = (count / dtype.block_size() as u64).saturating_mul(dtype.type_size() as u64);
            let offset = content.tensor_data_offset.saturating_add(info.offset);
            end = end.max(offset.saturating_add(len));
            self.unread.insert(name, Placement { part: self.parts.len(), offset, len, dtype, dims });
        }
        if end > bytes.len() as u64 {
            return Err(fail(format!(
                "the file is truncated: it has {} of {end} bytes; download it again",
                bytes.len()
            )));
        }
        self.hasher.update(&bytes[..bytes.len().min(content.tensor_data_offset as usize)]);
        if self.parts.is_empty() {
            self.metadata = content.metadata;
        }
        self.parts.push((path, file));
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.parts[0].0
    }

    pub fn error(&self, problem: impl Display) -> Error {
        Error::file(self.path(), problem)
    }

    /// Covers the headers and the tensors read so far.
    pub fn hash(&self) -> String {
        self.hasher.finalize().to_hex().to_string()
    }

    pub fn required<'a, T>(&'a self, key: &str, get: impl FnOnce(&'a Self, &str) -> Option<T>) -> Result<T> {
        get(self, key)
            .ok_or_else(|| self.error(format!("`{key}` is missing or invalid; convert the model again")))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.to_string().ok().map(String::as_str)
    }

    pub fn count(&self, key: &str) -> Option<usize> {
        self.metadata
            .get(key)?
            .to_u64()
            .ok()
            .and_then(|count| u32::try_from(count).ok())
            .map(|count| count as usize)
    }

    pub fn number(&self, key: &str) -> Option<f32> {
        self.metadata.get(key)?.to_f32().ok()
    }

    pub fn list(&self, key: &str) -> Option<&[Value]> {
        self.metadata.get(key)?.to_vec().ok().map(Vec::as_slice)
    }

    pub fn texts(&self, key: &str) -> Option<Vec<&str>> {
        self.list(key)?.iter().map(|value| value.to_string().ok().map(String::as_str)).collect()
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.unread.contains_key(name)
    }

    pub fn tensor_bytes(&self) -> u64 {
        self.unread.values().map(|placement| placement.len).sum()
    }

    /// The name, type, rows and columns of each matrix not yet read.
    pub fn matrices(&self) -> impl Iterator<Item = (&str, GgmlDType, usize, usize)> {
        self.unread.iter().filter_map(|(name, placement)| match placement.dims[..] {
            [rows, columns] => Some((name.as_str(), placement.dtype, rows, columns)),
            _ => None,
        })
    }

    pub fn bytes_of(&self, name: &str) -> u64 {
        self.unread.get(name).map_or(0, |placement| placement.len)
    }

    pub fn tensor_rows(&self, name: &str) -> Result<usize> {
        self.required(name, |gguf, name| {
            gguf.unread.get(name).map(|placement| placement.dims[0]).filter(|&rows| rows > 0)
        })
    }

    pub fn optional<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.has_tensor(name).then(|| read(self, name)).transpose()
    }

    pub fn matrix(&mut self, name: &str, rows: usize, columns: usize) -> Result<RawMatrix> {
        let (dtype, bytes) = self.read(name, &[rows, columns])?;
        Ok(RawMatrix { dtype, rows, columns, bytes })
    }

    /// Reads one tensor that holds several matrices, one above the other.
    pub fn stacked<const N: usize>(
        &mut self,
        name: &str,
        rows: [usize; N],
        columns: usize,
    ) -> Result<[RawMatrix; N]> {
        let whole = self.matrix(name, rows.iter().sum(), columns)?;
        let row_len = whole.bytes.len() / whole.rows;
        let mut rest = whole.bytes.as_slice();
        Ok(rows.map(|rows| {
            let (bytes, later) = rest.split_at(rows * row_len);
            rest = later;
            RawMatrix { dtype: whole.dtype, rows, columns, bytes: bytes.to_vec() }
        }))
    }

    pub fn vector(&mut self, name: &str, len: usize) -> Result<Vec<f32>> {
        let (dtype, bytes) = self.read(name, &[len])?;
        let row = RawMatrix { dtype, rows: 1, columns: len, bytes };
        Ok(row.to_qtensor(&Device::Cpu)?.dequantize(&Device::Cpu)?.flatten_all()?.to_vec1()?)
    }

    /// A tensor that the decoder ignored would make every answer silently wrong.
    pub fn check_all_read(&self) -> Result<()> {
        self.unread.keys().next().map_or(Ok(()), |name| {
            Err(self.error(format!(
                "the tensor {name} belongs to a variant that is not supported; use another model"
            )))
        })
    }

    fn read(&mut self, name: &str, dims: &[usize]) -> Result<(GgmlDType, Vec<u8>)> {
        let placement = self.unread.remove(name);
        let placement = self.required(name, |_, _| placement)?;
        if placement.dims != dims {
            let found = placement.dims;
            return Err(
                self.error(format!("{name} has the shape {found:?}, not {dims:?}; convert the model again"))
            );
        }
        let (path, file) = &self.parts[placement.part];
        let mut bytes = vec![0; placement.len as usize];
        (bytes.par_chunks_mut(PIECE_BYTES).enumerate())
            .try_for_each(|(index, piece)| {
                file.read_exact_at(piece, placement.offset + (index * PIECE_BYTES) as u64)
            })
            .map_err(|error| Error::file(path, format!("cannot read {name}: {error}")))?;
        self.hasher.update_rayon(&bytes);
        Ok((placement.dtype, bytes))
    }
}

/// The stem and the number of parts in a name such as `model-00001-of-00003.gguf`.
pub(super) fn split_name(name: &str) -> Option<(&str, usize)> {
    let (rest, count) = name.strip_suffix(".gguf")?.rsplit_once("-of-")?;
    let (stem, index) = rest.rsplit_once('-')?;
    index.parse::<usize>().ok().filter(|_| index.len() == 5 && count.len() == 5)?;
    Some((stem, count.parse().ok().filter(|&count| count > 0)?))
}

/// Every file of the model that `path` is a part of, in order.
pub(super) fn parts(path: &Path) -> Vec<PathBuf> {
    match path.file_name().and_then(|name| split_name(name.to_str()?)) {
        Some((stem, count)) => (1..=count)
            .map(|part| path.with_file_name(format!("{stem}-{part:05}-of-{count:05}.gguf")))
            .collect(),
        None => vec![path.to_owned()],
    }
}
