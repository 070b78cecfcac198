//! Reading programs and dialects.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use airloom::Limits;
use airloom::diag::Source;
use airloom::dialect::Dialect;
use airloom::engine::Input;
use airloom::runtime::streams;
use clap::Args;

use crate::assignment::Assignment;
use crate::bindings;
use crate::language::{Language, guess};
use crate::output::{Failure, usage};

#[derive(Args)]
pub struct File {
    /// The program, or - for stdin
    #[arg(value_name = "FILE")]
    pub path: PathBuf,
    /// Its language [default: by its extension, or else by its text]
    #[arg(long)]
    pub language: Option<Language>,
}

/// Where a program that is to be run comes from.
pub enum Origin {
    File(File),
    /// The argument of `eval`.
    Text(OsString),
}

impl Origin {
    const TEXT_NAME: &str = "<eval>";

    pub fn path(&self) -> Option<&Path> {
        match self {
            Origin::File(file) => Some(&file.path),
            Origin::Text(_) => None,
        }
    }

    /// What the program gets as its own name.
    pub fn name(&self) -> OsString {
        self.path().unwrap_or(Origin::TEXT_NAME.as_ref()).into()
    }

    pub fn read(self, limits: &Limits) -> Result<Contents, Failure> {
        match self {
            Origin::File(file) => file.read(limits),
            Origin::Text(text) => {
                let (name, bytes) = (Origin::TEXT_NAME.to_owned(), text.into_encoded_bytes());
                Ok(Contents { name, bytes, asked: Some(Language::Wist) })
            }
        }
    }
}

impl File {
    pub fn read(&self, limits: &Limits) -> Result<Contents, Failure> {
        Ok(Contents { asked: self.language, ..read(&self.path, limits)? })
    }
}

/// A file's bytes, and what messages call it.
pub struct Contents {
    pub name: String,
    pub bytes: Vec<u8>,
    /// The language that the command line says they are in.
    asked: Option<Language>,
}

pub fn is_dialect(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "wistdialect")
}

pub fn is_stdin(path: &Path) -> bool {
    path == "-" || path == "/dev/stdin"
}

/// Opens a file, or stdin for `-`, and gives what messages call it.
pub fn open(path: &Path) -> Result<(String, Box<dyn Read>), Failure> {
    if is_stdin(path) {
        return Ok(("<stdin>".to_owned(), Box::new(streams::stdin())));
    }
    let file = fs::File::open(path).map_err(|error| Failure::io("read", path, &error))?;
    Ok((path.display().to_string(), Box::new(file)))
}

/// Reads all of a file or of stdin, but no further than the limit.
pub fn read(path: &Path, limits: &Limits) -> Result<Contents, Failure> {
    let failed = |error| Failure::io("read", if path == "-" { Path::new("stdin") } else { path }, &error);
    let (name, reader) = open(path)?;
    if !is_stdin(path) {
        limits.check_source(fs::metadata(path).map_err(failed)?.len().try_into().unwrap_or(usize::MAX))?;
    }
    let mut bytes = Vec::new();
    reader.take(limits.source_bytes as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    limits.check_source(bytes.len())?;
    Ok(Contents { name, bytes, asked: None })
}

impl Contents {
    pub fn text(&self) -> Result<Source, Failure> {
        Source::decode(&self.name, &self.bytes).map_err(|error| match error.hint {
            Some(hint) => Failure::File(format!("{}; {hint}", error.message)),
            None => Failure::File(error.message),
        })
    }

    /// The language that is asked for, or else the one that its extension names.
    fn language(&self) -> Option<Language> {
        self.asked.or_else(|| Language::of_path(self.name.as_ref()))
    }

    /// Its text, unless it is known not to be Wist.
    pub fn wist(&self) -> Result<Source, Failure> {
        match self.language() {
            None | Some(Language::Wist) => self.text(),
            Some(_) => Err(usage("only Wist takes its inputs from JSON")),
        }
    }

    /// The program that the file holds. If its language is not known, that is guessed.
    pub fn into_input(self, set: &[Assignment], dialect: &Dialect) -> Result<Input, Failure> {
        if self.asked.is_none() && is_dialect(self.name.as_ref()) {
            return Err(usage(format!("{} is a dialect; pass it as --dialect", self.name)));
        }
        let language = self.language();
        if language == Some(Language::Wasm) || self.asked.is_none() && self.bytes.starts_with(b"\0asm") {
            return Ok(Input::wasm(self.bytes));
        }
        let source = self.text()?;
        Ok(match language.unwrap_or_else(|| guess(&source)) {
            Language::Air => Input::air(source),
            Language::Wist => Input::wist(source, bindings::inputs(set, dialect)?),
            Language::Ssa => Input::ssa(source),
            Language::Wasm | Language::Wat => Input::wat(source),
        })
    }
}

/// The preset of this name, or else the file.
pub fn dialect(choice: &Path) -> Result<Dialect, Failure> {
    let is_bare = choice.extension().is_none() && choice.components().count() == 1 && choice != "-";
    match choice.to_str() {
        Some(name) if Dialect::presets().any(|preset| preset == name) || is_bare && !choice.exists() => {
            Ok(Dialect::preset(name)?)
        }
        _ => Ok(Dialect::parse(&read(choice, &Limits::default())?.text()?)?),
    }
}
