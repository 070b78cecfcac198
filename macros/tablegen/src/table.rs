//! Table files: opening and parsing them, and blaming a mistake on the line of its text.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use serde::de::DeserializeOwned;

use crate::error::{Checked, Error, Locate, Location, Result, unique, word};
use crate::schema::{Spanned, Text};

/// The text of one TOML file.
pub(crate) struct Table {
    name: Rc<str>,
    text: String,
    line_starts: Vec<usize>,
    is_used: Cell<bool>,
}

impl Table {
    /// Reads `path`, which messages will call `name`.
    pub fn open(path: &Path, name: &str) -> Result<Table> {
        let bytes = fs::read(path).map_err(|error| Error(format!("{name}: {error}")))?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            Error(format!("{name}:{line}: this is not UTF-8; save the table as UTF-8"))
        })?;
        Ok(Table::new(name, &text))
    }

    pub fn new(name: &str, text: &str) -> Table {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        Table { name: name.into(), text, line_starts, is_used: false.into() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.is_used.set(true);
        toml::from_str(&self.text).map_err(|error| {
            let (at, message) = (error.span().map_or(0, |span| span.start), error.message());
            let has_no_header = message.starts_with("unknown field") && !self.text[..at].contains("[[");
            let mut message = message.to_owned();
            if has_no_header || message.contains("map, expected a sequence") {
                message += "; each row starts with its kind in two brackets, as in `[[intrinsic]]`";
            }
            self.location(at).error(message)
        })
    }

    pub fn stem(&self) -> &str {
        stem(&self.name)
    }

    /// The line on which `value` stands.
    pub fn at<T>(&self, value: &Spanned<T>) -> Location {
        self.location(value.offset())
    }

    /// Where a mistake of the whole table is reported.
    pub fn start(&self) -> Location {
        self.location(0)
    }

    /// What `parse` makes of `text`. A mistake is blamed on the text's line.
    pub fn read<'t, T>(&self, text: &'t Text, parse: impl FnOnce(&'t str) -> Checked<T>) -> Result<T> {
        parse(text).at(&self.at(text))
    }

    /// As [`Table::read`], for a key that may be left out.
    pub fn read_optional<T>(
        &self,
        text: &Option<Text>,
        parse: impl FnOnce(&str) -> Checked<T>,
    ) -> Result<Option<T>> {
        text.as_ref().map(|text| self.read(text, parse)).transpose()
    }

    /// As [`Table::read`], for each of a list.
    pub fn read_all<T>(&self, texts: &[Text], mut parse: impl FnMut(&str) -> Checked<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for text in texts {
            all.push(self.read(text, &mut parse)?);
        }
        Ok(all)
    }

    /// The one of `words` that a key holds, unless it is left out.
    pub fn choice(
        &self,
        what: &str,
        text: &Option<Text>,
        words: &[&'static str],
    ) -> Result<Option<&'static str>> {
        self.read_optional(text, |name| word(what, name, words))
    }

    /// Refuses a name that stands twice.
    pub fn distinct<'t>(&self, what: &str, names: impl IntoIterator<Item = &'t Text>) -> Result<()> {
        unique(what, names.into_iter().map(|name| (name, self.at(name))))
    }

    fn location(&self, offset: usize) -> Location {
        let mut rest = self.text[offset..].chars().take_while(|&c| c != '\n');
        Location {
            file: self.name.clone(),
            line: self.line_starts.partition_point(|&start| start <= offset) + 1,
            stray: rest.find(|c| !c.is_ascii() && !c.is_alphanumeric()),
        }
    }
}

/// A table's name, without its folder and ending.
pub(crate) fn stem(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or("").trim_end_matches(".toml")
}

/// Every table of a directory tree, sorted by path.
pub(crate) struct Tables(Vec<Table>);

impl Tables {
    pub fn open(directory: &Path) -> Result<Tables> {
        let mut tables = Tables(Vec::new());
        tables.add(directory, "tables")?;
        tables.0.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tables)
    }

    fn add(&mut self, directory: &Path, name: &str) -> Result<()> {
        let unreadable = |error| Error(format!("{name}: {error}"));
        for entry in fs::read_dir(directory).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (path, file) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            // Editors keep lock and backup files under names that start with a dot.
            if file.starts_with('.') {
                continue;
            } else if path.is_dir() {
                self.add(&path, &format!("{name}/{file}"))?;
            } else if file.ends_with(".toml") {
                self.0.push(Table::open(&path, &format!("{name}/{file}"))?);
            } else if [".toml", ".txt", ".tom", ".tml"].iter().any(|end| file.to_lowercase().ends_with(end))
                || !file.contains('.')
            {
                return Err(Error(format!("{name}/{file}: the name of a table must end in `.toml`")));
            }
        }
        Ok(())
    }

    /// Refuses a table that was never parsed. The rows of a misplaced table would otherwise be lost in silence.
    pub fn check_all_used(&self) -> Result<()> {
        let Some(unused) = self.0.iter().find(|table| !table.is_used.get()) else { return Ok(()) };
        Err(unused.start().error("nothing reads a table in this place; docs/tables.md says where rows go"))
    }

    pub fn file(&self, name: &str) -> Result<&Table> {
        let name = format!("tables/{name}");
        self.0
            .iter()
            .find(|table| *table.name == name)
            .ok_or_else(|| Error(format!("{name}: the table is missing")))
    }

    pub fn folder(&self, name: &str) -> impl Iterator<Item = &Table> {
        let prefix = format!("tables/{name}/");
        self.0.iter().filter(move |table| table.name.starts_with(&prefix))
    }
}
