//! Which language a program is in.

use std::path::Path;

use airloom::diag::{Code, Diagnostics, Source};
use airloom::{Engine, air, ssa};
use clap::ValueEnum;

/// Each is spelled as its files' extension.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Air,
    Ssa,
    Wasm,
    Wat,
    Wist,
}

impl Language {
    /// The one that a file's extension names.
    pub fn of_path(path: &Path) -> Option<Language> {
        Language::from_str(path.extension()?.to_str()?, true).ok()
    }
}

/// The language that the text is in, or else the one in which its first mistake comes latest.
pub fn guess(source: &Source) -> Language {
    // The line and column. A module that the default dialect lacks is no mistake, since another may have it.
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
    // Where both fail on one line, Wist gets further by taking a mistyped instruction for a name. So it wins only if
    // the line has an operator.
    let has_operator =
        source.text().lines().nth(in_air.0 - 1).is_some_and(|line| line.contains(['+', '*', '/', '=', '(']));
    match as_wist() {
        _ if ssa::parse(source).is_ok() => Language::Ssa,
        Some(in_wist) if in_wist <= in_air || in_wist.0 == in_air.0 && !has_operator => Language::Air,
        _ => Language::Wist,
    }
}
