//! Names in text: finding what one stands for, and giving everything a spelling that reads back.

use std::borrow::Cow;
use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{Cursor, Parsed, is_word_char};
use crate::diag::{Code, Diagnostic, Span, did_you_mean, printable};

/// The things of one namespace, by name.
pub(crate) struct Scope<'a, T>(pub FxHashMap<Cow<'a, str>, T>);

impl<T> Default for Scope<'_, T> {
    fn default() -> Self {
        Scope(FxHashMap::default())
    }
}

impl<'a, T: Copy> Scope<'a, T> {
    pub fn declare(&mut self, name: Cow<'a, str>, span: Span, item: T) -> Parsed<()> {
        if self.0.contains_key(&name) {
            return Err(Diagnostic::new(Code::DuplicateName, format!("`{name}` is declared twice")).at(span));
        }
        self.0.insert(name, item);
        Ok(())
    }

    /// Reads a name, which must stand for something that `pick` accepts.
    pub fn find<U>(&self, cursor: &mut Cursor, what: &str, pick: impl Fn(T) -> Option<U>) -> Parsed<U> {
        let (span, name) = (cursor.span(), cursor.name()?);
        self.0.get(&*name).copied().and_then(&pick).ok_or_else(|| {
            let candidates =
                self.0.iter().filter(|(_, item)| pick(**item).is_some()).map(|(name, _)| &**name);
            let error = Diagnostic::new(Code::UnknownName, format!("there is no {what} `{name}`"));
            error.at(span).hint(did_you_mean(&name, candidates))
        })
    }
}

/// Bytes as a string literal.
pub(crate) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\0' => text.push_str("\\0"),
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(c.escape_default()),
                _ if c.is_ascii_control() => _ = write!(text, "\\x{:02x}", c as u8),
                _ => text.push_str(&printable(c.encode_utf8(&mut [0; 4]))),
            }
        }
        for byte in chunk.invalid() {
            _ = write!(text, "\\x{byte:02x}");
        }
    }
    text + "\""
}

/// A name as a word if it can be one, and otherwise in quotes.
pub(crate) fn spelled(name: &str) -> String {
    let is_word =
        name.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) && name.chars().all(is_word_char);
    if is_word && !name.ends_with('-') && name != "null" { name.to_owned() } else { quoted(name.as_bytes()) }
}

/// Hands out spellings that differ from one another.
#[derive(Clone, Default)]
pub(crate) struct Speller {
    taken: FxHashSet<String>,
    suffix: usize,
}

impl Speller {
    /// Keeps `name` from being handed out.
    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(spelled(name));
    }

    /// Lets a spelling be handed out again.
    pub fn release(&mut self, spelling: &str) {
        self.taken.remove(spelling);
    }

    /// `name`, or if that is empty `prefix` and `index`, with a suffix if that is taken.
    pub fn unique(&mut self, name: &str, prefix: &str, index: usize) -> String {
        let base = if name.is_empty() { format!("{prefix}{index}") } else { name.to_owned() };
        let mut spelling = spelled(&base);
        while !self.taken.insert(spelling.clone()) {
            self.suffix += 1;
            spelling = spelled(&format!("{base}.{}", self.suffix));
        }
        spelling
    }
}
