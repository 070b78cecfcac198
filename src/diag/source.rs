//! Source texts, and positions in them.

use std::sync::Arc;

/// A range of bytes in a [`Source`]. An empty one stands for the word that starts there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Span {
    /// Its bytes, as an index into the text.
    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<std::ops::Range<usize>> for Span {
    fn from(range: std::ops::Range<usize>) -> Span {
        Span { start: range.start as u32, end: range.end as u32 }
    }
}

/// Where an instruction came from: a byte offset in a [`Source`], or nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Pos(pub(crate) u32);

impl Pos {
    /// No position.
    pub const NONE: Pos = Pos(u32::MAX);

    /// From here up, a position stands for a [`Location`] alone, and for no place in a text.
    pub(crate) const FIRST_OUTSIDE: u32 = 3 << 30;

    /// The position at a byte offset.
    pub fn new(offset: u32) -> Pos {
        Pos(offset)
    }

    /// The byte offset.
    pub fn offset(self) -> Option<u32> {
        (self != Pos::NONE).then_some(self.0)
    }
}

impl Default for Pos {
    fn default() -> Pos {
        Pos::NONE
    }
}

impl From<Span> for Pos {
    fn from(span: Span) -> Pos {
        Pos(span.start)
    }
}

impl From<Pos> for Option<Span> {
    fn from(pos: Pos) -> Option<Span> {
        pos.offset().filter(|&start| start < Pos::FIRST_OUTSIDE).map(|start| Span { start, end: start })
    }
}

/// A place in the source of the language that was compiled to AIR, as `loc` gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file's path.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    /// From 1, or 0 for the whole line.
    pub column: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&super::printable(&self.file))?;
        for number in [self.line, self.column] {
            if number > 0 {
                write!(f, ":{number}")?;
            }
        }
        Ok(())
    }
}

/// A named text. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Source(Arc<Named>);

#[derive(Debug)]
struct Named {
    name: String,
    text: String,
}

impl Source {
    /// A text that messages call `name`. A byte order mark is dropped, and every line ending becomes `\n`.
    pub fn new(name: &str, text: &str) -> Source {
        let text = text.trim_start_matches('\u{feff}');
        let text = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n")
        } else {
            text.to_owned()
        };
        Source(Arc::new(Named { name: name.to_owned(), text }))
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The line and column of a byte offset, both from 1; columns count characters.
    pub fn line_and_column(&self, offset: u32) -> (usize, usize) {
        let before = &self.text()[..self.text().floor_char_boundary(offset as usize)];
        let line = before.rsplit('\n').next().unwrap_or("");
        (before.bytes().filter(|&byte| byte == b'\n').count() + 1, line.chars().count() + 1)
    }
}

/// A text that messages call `<text>`.
impl<Text: AsRef<str> + ?Sized> From<&Text> for Source {
    fn from(text: &Text) -> Source {
        Source::new("<text>", text.as_ref())
    }
}

/// A text that messages call `<text>`.
impl From<String> for Source {
    fn from(text: String) -> Source {
        Source::from(&text)
    }
}
