//! Files with one JSON record on each line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

const MAX_LINE_BYTES: u64 = 16 << 20;

/// Yields each record with its line number. After an [`Error::Line`] it goes on with the next line.
pub struct Reader<T> {
    path: PathBuf,
    /// `None` once it has failed or ended.
    input: Option<BufReader<DecodeReaderBytes<File, Vec<u8>>>>,
    line: usize,
    bytes: Vec<u8>,
    needs_objects: bool,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Reader<T> {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::io(path))?;
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let input = Some(BufReader::new(decoded));
        Ok(Self {
            path: path.to_owned(),
            input,
            line: 0,
            bytes: Vec::new(),
            needs_objects: true,
            record: PhantomData,
        })
    }

    /// Reads up to the next line that is not blank, and tells whether there is one.
    fn advance(&mut self) -> Result<bool, Error> {
        let Some(mut input) = self.input.take() else { return Ok(false) };
        self.bytes.clear();
        while self.bytes.trim_ascii().is_empty() {
            self.bytes.clear();
            self.line += 1;
            let mut limited = input.by_ref().take(MAX_LINE_BYTES + 1);
            let length = limited.read_until(b'\n', &mut self.bytes).map_err(Error::io(&self.path))?;
            if length == 0 {
                return Ok(false);
            }
            if length as u64 > MAX_LINE_BYTES {
                input.skip_until(b'\n').map_err(Error::io(&self.path))?;
                self.input = Some(input);
                let limit = MAX_LINE_BYTES >> 20;
                return Err(
                    self.error(format!("the line is over the limit of {limit} MiB; shorten or remove it"))
                );
            }
        }
        self.input = Some(input);
        Ok(true)
    }

    fn parse(&self) -> Result<T, Error> {
        let text = std::str::from_utf8(&self.bytes)
            .map_err(|_| self.error("the line is not UTF-8; save the file as UTF-8".to_owned()))?;
        if self.needs_objects && !text.trim_start().starts_with('{') {
            return Err(
                self.error("the line is not a JSON object; put one whole {...} on each line".to_owned())
            );
        }
        serde_json::from_str(text.trim_end()).map_err(|error| {
            let message = error.to_string().replace("expected u32", "expected a whole number");
            let what = message.rsplit_once(" at line ").map_or(&*message, |(what, _)| what);
            let column = error.column();
            self.error(match error.is_data() {
                true => format!("{what}, at column {column}; correct the field or remove the line"),
                false if text.contains("}\r{") => {
                    "its lines end in a bare CR; save the file with LF or CRLF".to_owned()
                }
                false => {
                    format!("broken JSON: {what}, at column {column}; put one whole {{...}} on each line")
                }
            })
        })
    }

    fn error(&self, problem: String) -> Error {
        Error::line(&self.path, self.line, problem)
    }

    /// Whether the line just read is a record whose writing was cut short.
    fn is_torn(&self) -> bool {
        let is_whole = serde_json::from_slice::<serde::de::IgnoredAny>(&self.bytes).is_ok();
        self.bytes.starts_with(b"{") && !self.bytes.ends_with(b"\n") && !is_whole
    }

    /// Hands over all records, and gives the length of the torn line after them.
    fn finished(mut self, mut take: impl FnMut(T)) -> Result<usize, Error> {
        while let Some(next) = self.next() {
            match next {
                Ok((_, record)) => take(record),
                Err(Error::Line { .. }) if self.is_torn() => return Ok(self.bytes.len()),
                Err(error) => return Err(error),
            }
        }
        Ok(0)
    }
}

impl<T: DeserializeOwned> Iterator for Reader<T> {
    type Item = Result<(usize, T), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.advance() {
            Ok(true) => Some(self.parse().map(|record| (self.line, record))),
            Ok(false) => None,
            Err(error) => Some(Err(error)),
        }
    }
}

/// Every record, or the first error.
pub fn read_all<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, Error> {
    Reader::open(path)?.map(|next| next.map(|(_, record)| record)).collect()
}

/// The whole records of a file that an [`Appender`] may still be writing, or was killed in.
pub(crate) fn read_finished<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, Error> {
    let mut records = Vec::new();
    for_each_finished(path, |record| records.push(record)).map(|()| records)
}

pub(crate) fn for_each_finished<T: DeserializeOwned>(path: &Path, take: impl FnMut(T)) -> Result<(), Error> {
    Reader::open(path)?.finished(take).map(drop)
}

/// As [`read_all`], where a line may be any JSON value.
pub(crate) fn read_values<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, Error> {
    Reader { needs_objects: false, ..Reader::open(path)? }.map(|next| next.map(|(_, value)| value)).collect()
}

/// Replaces the file in one step.
pub fn write_all<T: Serialize>(path: &Path, records: impl IntoIterator<Item = T>) -> Result<(), Error> {
    let lines: Result<Vec<_>, _> = records.into_iter().map(|record| to_line(&record)).collect();
    crate::files::replace(path, &lines.map_err(Error::io(path))?.concat())
}

/// Hands each record to the system as it comes, so that a kill loses at most the one being written.
#[derive(Debug)]
pub struct Appender {
    path: PathBuf,
    file: File,
    length: u64,
}

impl Appender {
    /// Opens or creates the file, drops a torn last line, and returns the records that are there.
    pub fn resume<T: DeserializeOwned>(path: &Path) -> Result<(Self, Vec<T>), Error> {
        use std::os::unix::fs::FileExt;

        let io = Error::io(path);
        let file = File::options().read(true).append(true).create(true).open(path).map_err(&io)?;
        let mut records = Vec::new();
        let torn = Reader::open(path)?.finished(|record| records.push(record))?;
        let length = file.metadata().map_err(&io)?.len().saturating_sub(torn as u64);
        file.set_len(length).map_err(&io)?;
        let mut last = *b"\n";
        if length > 0 {
            file.read_exact_at(&mut last, length - 1).map_err(&io)?;
        }
        let mut appender = Self { path: path.to_owned(), file, length };
        if last != *b"\n" {
            appender.write(b"\n")?;
        }
        Ok((appender, records))
    }

    pub fn append(&mut self, record: &impl Serialize) -> Result<(), Error> {
        let line = to_line(record).map_err(Error::io(&self.path))?;
        self.write(&line)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if let Err(cause) = self.file.write_all(bytes) {
            // On a full disk, half a record must not end up in the middle of the file. If this fails as well,
            // the half is most likely the last line, which `resume` drops.
            self.file.set_len(self.length).ok();
            return Err(Error::io(&self.path)(cause));
        }
        self.length += bytes.len() as u64;
        Ok(())
    }
}

fn to_line(record: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(record)?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::records::SampleRecord;

    fn file(bytes: &[u8]) -> tempfile::NamedTempFile {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        file
    }

    #[test]
    fn a_bom_crlf_and_blank_lines_change_nothing() {
        let text = "\u{feff}{\"a\":\"é\"}\r\n\r\n \t\n{\"a\":2}";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let read: Vec<_> =
                Reader::<Value>::open(file(bytes).path()).unwrap().map(Result::unwrap).collect();
            assert_eq!(read, [(1, json!({"a": "é"})), (4, json!({"a": 2}))]);
        }
    }

    #[test]
    fn each_bad_line_is_named_and_reading_goes_on() {
        let long = format!("{{\"id\":\"{}\"}}\n", "x".repeat(MAX_LINE_BYTES as usize));
        let good = b"{\"id\":\"a\",\"sample\":0,\"text\":\"\"}";
        let file =
            file(&[b"{\"id\":\n{\"id\":\"a\"}\n[1]\n{\"id\":\"\xe9\"}\n", long.as_bytes(), good].concat());
        let mut reader = Reader::<SampleRecord>::open(file.path()).unwrap();
        let problems = [
            "1: broken JSON",
            "2: missing field `sample`",
            "3: the line is not a JSON",
            "4: the line is not UTF-8",
            "5: the line is over",
        ];
        for problem in problems {
            let error = reader.next().unwrap().unwrap_err().to_string();
            assert!(error.starts_with(&format!("{}:{problem}", file.path().display())), "{error}");
        }
        assert_eq!(reader.next().unwrap().unwrap().0, 6);
    }

    #[test]
    fn a_file_cut_at_any_byte_resumes_with_every_whole_record() {
        let whole = "{\"a\":\"é\"}\n{\"b\":[1]}\n".as_bytes();
        for cut in 0..=whole.len() {
            let file = file(&whole[..cut]);
            let (mut appender, mut records) = Appender::resume::<Value>(file.path()).unwrap();
            assert_eq!(records.len(), whole[..cut].iter().filter(|byte| **byte == b'}').count());
            records.push(json!({"c": 3}));
            appender.append(&json!({"c": 3})).unwrap();
            assert_eq!(read_all::<Value>(file.path()).unwrap(), records);
        }
    }

    #[test]
    fn a_file_of_something_else_is_not_cut() {
        let file = file(b"my notes");
        assert!(Appender::resume::<Value>(file.path()).is_err());
        assert_eq!(std::fs::read(file.path()).unwrap(), b"my notes");
    }
}
