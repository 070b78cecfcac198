//! Mistakes in tables, and where they stand.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

/// A line of a table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Location {
    pub file: Rc<str>,
    pub line: usize,
    /// A sign or space on the line that is not ASCII. It may look like one that is, and so be the unseen cause.
    pub stray: Option<char>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Location {
    pub fn error(&self, message: impl fmt::Display) -> Error {
        let note =
            self.stray.map(|c| format!(" (the line holds `{c}`, U+{:04X}, which is not ASCII)", c as u32));
        Error(format!("{self}: {message}{}", note.unwrap_or_default()))
    }
}

/// A mistake in a table. It prints as `file:line: cause`.
#[derive(Debug)]
pub struct Error(pub(crate) String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A result whose error has no location yet.
pub(crate) type Checked<T> = std::result::Result<T, String>;

/// Returns a mistake that has no location yet, from the arguments of `format!`.
macro_rules! refuse {
    ($($message:tt)*) => { return Err(format!($($message)*)) };
}

/// Returns a mistake at a [`Location`].
macro_rules! refuse_at {
    ($location:expr, $($message:tt)*) => { return Err($location.error(format!($($message)*))) };
}
pub(crate) use {refuse, refuse_at};

/// Gives a location to the error of a [`Checked`].
pub(crate) trait Locate<T> {
    fn at(self, location: &Location) -> Result<T>;
}

impl<T> Locate<T> for Checked<T> {
    fn at(self, location: &Location) -> Result<T> {
        self.map_err(|message| location.error(message))
    }
}

/// The index of `name` among `known`; the error suggests the nearest one.
pub(crate) fn lookup<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str, IntoIter: Clone>,
) -> Checked<usize> {
    const MOST_TO_LIST: usize = 20;
    let known = known.into_iter();
    known.clone().position(|candidate| candidate == name).ok_or_else(|| {
        let names: Vec<&str> = known.collect();
        match names.iter().min_by_key(|candidate| strsim::osa_distance(candidate, name)) {
            Some(near) if names.len() > MOST_TO_LIST => {
                format!("unknown {what} `{name}`; did you mean `{near}`?")
            }
            Some(_) => format!("unknown {what} `{name}`; expected one of: {}", names.join(", ")),
            None => format!("unknown {what} `{name}`"),
        }
    })
}

/// The one of `words` that equals `name`.
pub(crate) fn word(what: &str, name: &str, words: &[&'static str]) -> Checked<&'static str> {
    Ok(words[lookup(what, name, words.iter().copied())?])
}

/// Refuses a second row under the same key.
pub(crate) fn unique(
    what: &str,
    rows: impl Iterator<Item = (impl fmt::Display, impl Borrow<Location>)>,
) -> Result<()> {
    let mut seen = HashMap::new();
    for (key, location) in rows {
        let location: &Location = location.borrow();
        if let Some(first) = seen.insert(key.to_string(), location.clone()) {
            refuse_at!(location, "duplicate {what} `{key}`; it is also defined at {first}");
        }
    }
    Ok(())
}
