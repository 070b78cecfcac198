//! Reading programs and dialects.

use std::fs;
use std::io::Read;
use std::path::Path;

use airloom::diag::{Code, Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::Input;
use airloom::runtime::streams;
use airloom::{Engine, Limits, air, ssa};
use clap::ValueEnum;

use crate::arguments::Language;
use crate::bindings::{self, Assignment};
use crate::output::Failure;

pub const DIALECT_EXTENSION: &str = "wistdialect";

/// A file's bytes, and what messages call it.
pub struct Contents {
    pub name: String,
    pub bytes: Vec<u8>,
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

/// Reads all of one, but no further than the limit.
pub fn read(path: &Path, limits: &Limits) -> Result<Contents, Failure> {
    let failed = |error| Failure::io("read", if path == "-" { Path::new("stdin") } else { path }, &error);
    let (name, reader) = open(path)?;
    if !is_stdin(path) {
        limits.check_source(fs::metadata(path).map_err(failed)?.len().try_into().unwrap_or(usize::MAX))?;
    }
    let mut bytes = Vec::new();
    reader.take(limits.source_bytes as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    limits.check_source(bytes.len())?;
    Ok(Contents { name, bytes })
}

impl Contents {
    pub fn text(&self) -> Result<Source, Failure> {
        Source::decode(&self.name, &self.bytes).map_err(|error| {
            Failure::File([error.message].into_iter().chain(error.hint).collect::<Vec<_>>().join("; "))
        })
    }

    /// Its text, unless its extension or `asked` says that it is not Wist.
    pub fn into_wist(self, asked: Option<Language>) -> Result<Source, Failure> {
        match asked.or_else(|| Language::from_str(Path::new(&self.name).extension()?.to_str()?, true).ok()) {
            None | Some(Language::Wist) => self.text(),
            Some(_) => Err(Failure::Usage("only Wist takes its inputs from JSON".to_owned())),
        }
    }

    /// The program that the file holds, in the language asked for or else the one that it seems to be in.
    pub fn into_input(
        self,
        asked: Option<Language>,
        set: &[Assignment],
        dialect: &Dialect,
    ) -> Result<Input, Failure> {
        let extension = Path::new(&self.name).extension().and_then(|extension| extension.to_str());
        if asked.is_none() && extension == Some(DIALECT_EXTENSION) {
            return Err(Failure::Usage(format!("{} is a dialect; pass it as --dialect", self.name)));
        }
        let language = asked.or_else(|| Language::from_str(extension?, true).ok());
        if language == Some(Language::Wasm) || asked.is_none() && self.bytes.starts_with(b"\0asm") {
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

/// The language that the text is in, or else the one in which its first mistake comes latest.
fn guess(source: &Source) -> Language {
    // A module that this dialect lacks is no mistake under another.
    let first_mistake = |errors: Option<Diagnostics>| {
        let errors = errors?;
        let mistakes = errors.iter().filter(|error| error.code != Code::MissingModule);
        mistakes.map(|error| source.line_and_column(error.span.map_or(0, |span| span.start))).min()
    };
    let as_wist = || first_mistake(Engine::default().free_variables(source.clone()).err());
    // A line that starts with `;;` is a comment in both AIR and WebAssembly, and no AIR starts with a parenthesis.
    let first = source.text().lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(";;"));
    if let Some(rest) = first.and_then(|line| line.strip_prefix('(')) {
        let word = rest.trim_start().split([' ', '\t', '(', ')']).next();
        let is_wist = !matches!(word, Some("module" | "func")) && as_wist().is_none();
        return if is_wist { Language::Wist } else { Language::Wat };
    }
    let Some(in_air) = first_mistake(air::parse(source).err()) else { return Language::Air };
    // On the same line, a mistyped instruction would read further as a name.
    let has_operator =
        source.text().lines().nth(in_air.0 - 1).is_some_and(|line| line.contains(['+', '*', '/', '=', '(']));
    match as_wist() {
        _ if ssa::parse(source).is_ok() => Language::Ssa,
        Some(in_wist) if in_wist <= in_air || in_wist.0 == in_air.0 && !has_operator => Language::Air,
        _ => Language::Wist,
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
