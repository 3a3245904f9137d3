use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::{EncoderResult, Encoding};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::files::relative;
use super::tools::level_number;
use crate::error::{At, Error, Result};

/// One module of a built project. Its paths are absolute, and lie in our copy or in the build tool's repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    /// The copy of the whole project.
    pub(crate) tree: PathBuf,
    pub(crate) folder: PathBuf,
    pub(crate) target: PathBuf,
    pub(crate) encoding: String,
    pub(crate) main: Half,
    pub(crate) test: Half,
    /// As `group:artifact:version`.
    pub(crate) processors: Vec<String>,
    pub(crate) jvm_arguments: Vec<String>,
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) includes: Vec<String>,
    pub(crate) excludes: Vec<String>,
}

/// The main or the test half of a module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Half {
    pub roots: Vec<PathBuf>,
    pub classes: PathBuf,
    /// Dependencies only.
    pub classpath: Vec<PathBuf>,
    pub options: Vec<String>,
}

impl Module {
    #[doc(hidden)]
    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    /// The main source files that are not generated, relative to the project, in a fixed order.
    pub fn main_sources(&self) -> Vec<String> {
        let mut files: Vec<_> = (self.roots(&self.main).filter(|root| !root.starts_with(&self.target)))
            .flat_map(|root| WalkDir::new(root).into_iter().flatten())
            .filter(|entry| {
                entry.file_type().is_file() && entry.path().extension().is_some_and(|it| it == "java")
            })
            .filter_map(|entry| Some(relative(entry.path(), &self.tree).to_str()?.to_owned()))
            .collect();
        files.sort();
        files.dedup();
        files
    }

    /// Where the source of a new top-level test class would lie, relative to the project.
    pub fn test_source_for(&self, class: &str) -> String {
        let root = self.roots(&self.test).next().unwrap_or_default();
        relative(&root, &self.tree).join(class.replace('.', "/") + ".java").display().to_string()
    }

    /// The qualified name of the annotation that makes a method a test here.
    pub fn test_annotation(&self) -> &'static str {
        if self.library("junit-jupiter-engine").is_some() {
            "org.junit.jupiter.api.Test"
        } else {
            "org.junit.Test"
        }
    }

    /// Whether it has JUnit 4 or 5.
    #[doc(hidden)]
    pub fn has_annotated_tests(&self) -> bool {
        self.library("junit-jupiter-engine").is_some()
            || self.library("junit").is_some_and(|(_, it)| !it.starts_with('3'))
    }

    /// The qualified names of its top-level classes, going by their paths.
    #[doc(hidden)]
    pub fn main_classes(&self) -> Vec<String> {
        let name = |file: String| {
            let path = self.tree.join(file).with_extension("");
            let below =
                self.roots(&self.main).find_map(|root| Some(path.strip_prefix(root).ok()?.to_owned()))?;
            Some(below.to_str()?.replace('/', "."))
        };
        self.main_sources().into_iter().filter_map(name).collect()
    }

    pub(crate) fn roots<'a>(&'a self, half: &'a Half) -> impl Iterator<Item = PathBuf> + 'a {
        half.roots.iter().map(|root| self.folder.join(root))
    }

    pub(super) fn has_source(&self, file: &str) -> bool {
        let path = self.tree.join(file);
        self.roots(&self.main).chain(self.roots(&self.test)).any(|root| path.starts_with(root))
            && path.is_file()
    }

    /// The test library with this artifact id, and its version.
    pub(crate) fn library(&self, artifact: &str) -> Option<(&Path, &str)> {
        self.test.classpath.iter().find_map(|jar| {
            let version = jar.file_stem()?.to_str()?.strip_prefix(artifact)?.strip_prefix('-')?;
            version.starts_with(|first: char| first.is_ascii_digit()).then_some((jar.as_path(), version))
        })
    }

    /// `module-info.java`, if the main sources are compiled with it. Some builds add it in a step of its own.
    pub(crate) fn descriptor(&self) -> Option<PathBuf> {
        let mut options =
            self.main.options.iter().skip_while(|it| !matches!(it.as_str(), "--release" | "-source"));
        let has_modules =
            options.nth(1).and_then(|level| level_number(level)).is_some_and(|level| level >= 9);
        self.roots(&self.main)
            .map(|root| root.join("module-info.java"))
            .find(|file| has_modules && file.is_file())
    }

    fn codec(&self) -> Result<&'static Encoding> {
        // Java also spells ISO-8859-1 as ISO8859_1.
        Encoding::for_label(self.encoding.as_bytes())
            .or_else(|| Encoding::for_label(self.encoding.replace('_', "-").as_bytes()))
            .filter(|codec| codec.output_encoding() == *codec)
            .ok_or_else(|| Error::UnknownEncoding(self.encoding.clone()))
    }

    fn is_latin1(&self) -> bool {
        let name = self.encoding.to_uppercase().replace(['-', '_'], "");
        name == "ISO88591" || name == "LATIN1"
    }

    pub(super) fn read_source(&self, file: &str) -> Result<String> {
        let bytes = fs::read(self.tree.join(file)).at(Path::new(file))?;
        if self.is_latin1() {
            return Ok(encoding_rs::mem::decode_latin1(&bytes).into_owned());
        }
        let text = self.codec()?.decode_without_bom_handling_and_without_replacement(&bytes);
        text.map(String::from)
            .ok_or_else(|| Error::WrongEncoding { file: file.to_owned(), encoding: self.encoding.clone() })
    }

    pub(super) fn encode_source(&self, text: &str) -> Result<Vec<u8>> {
        let mut encoder = self.codec()?.new_encoder();
        // Enough for every character as a Unicode escape.
        let mut bytes = Vec::with_capacity(text.len() * 6 + 16);
        // To the library, ASCII and Latin-1 are windows-1252, which has letters that javac would not read in them.
        let name = self.encoding.to_uppercase();
        let is_foreign = |letter: char| match letter {
            '\u{80}'.. if name.contains("ASCII") => true,
            '\u{100}'.. => self.is_latin1(),
            _ => false,
        };
        let escaped = |letter: char| match is_foreign(letter) {
            true => escape(letter),
            false => letter.to_string(),
        };
        let text = String::from_iter(text.chars().map(escaped));
        if self.is_latin1() {
            return Ok(encoding_rs::mem::encode_latin1_lossy(&text).into_owned());
        }
        let mut rest = &*text;
        loop {
            let (result, read) = encoder.encode_from_utf8_to_vec_without_replacement(rest, &mut bytes, true);
            let EncoderResult::Unmappable(foreign) = result else { return Ok(bytes) };
            bytes.extend(escape(foreign).bytes());
            rest = &rest[read..];
        }
    }
}

fn escape(letter: char) -> String {
    letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}
