//! Reading programs and dialects.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use airloom::diag::{Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::Input;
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

/// Reads a file, or stdin for `-`, but no further than the limit.
pub fn read(path: &Path, limits: &Limits) -> Result<Contents, Failure> {
    let failed = |error| Failure::io("read", path, &error);
    let (name, reader): (String, Box<dyn Read>) = if path == "-" {
        ("<stdin>".to_owned(), Box::new(io::stdin()))
    } else {
        let file = fs::File::open(path).map_err(failed)?;
        limits.check_source(file.metadata().map_err(failed)?.len().try_into().unwrap_or(usize::MAX))?;
        (path.display().to_string(), Box::new(file))
    };
    let mut bytes = Vec::new();
    reader.take(limits.source_bytes as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    limits.check_source(bytes.len())?;
    Ok(Contents { name, bytes })
}

impl Contents {
    fn text(&self) -> Result<Source, Failure> {
        Source::decode(&self.name, &self.bytes).map_err(|error| {
            Failure::File([error.message].into_iter().chain(error.hint).collect::<Vec<_>>().join("; "))
        })
    }

    /// The program that the file holds, in the language asked for or else the one that it seems to be in.
    pub fn into_input(self, asked: Option<Language>, set: &[Assignment]) -> Result<Input, Failure> {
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
            Language::Wist => Input::wist(source, bindings::inputs(set)?),
            Language::Ssa => Input::ssa(source),
            Language::Wasm | Language::Wat => Input::wat(source),
        })
    }
}

/// The language that the text is in, or else the one in which its first mistake comes latest.
fn guess(source: &Source) -> Language {
    let reach = |errors: Option<Diagnostics>| {
        errors.map_or(u32::MAX, |errors| {
            errors.iter().filter_map(|it| it.span).map(|it| it.start).min().unwrap_or(0)
        })
    };
    let as_wist = || reach(Engine::default().free_variables(source.clone()).err());
    // A line that starts with `;;` is a comment in both AIR and WebAssembly, and no AIR starts with a parenthesis.
    let first = source.text().lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(";;"));
    if let Some(rest) = first.and_then(|line| line.strip_prefix('(')) {
        let is_wist = !rest.trim_start().starts_with("module") && as_wist() == u32::MAX;
        return if is_wist { Language::Wist } else { Language::Wat };
    }
    match reach(air::parse(source).err()) {
        u32::MAX => Language::Air,
        _ if ssa::parse(source).is_ok() => Language::Ssa,
        as_air if as_air < as_wist() => Language::Wist,
        _ => Language::Air,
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
