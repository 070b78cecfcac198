//! Source texts, and positions in them.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Code, Diagnostic};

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
pub struct Source(Arc<(String, String)>);

impl Source {
    /// A text that messages call `name`. A byte order mark is dropped, and every line ending becomes `\n`.
    pub fn new(name: &str, text: &str) -> Source {
        let text = text.trim_start_matches('\u{feff}');
        let text = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n")
        } else {
            text.to_owned()
        };
        Source(Arc::new((name.to_owned(), text)))
    }

    /// Decodes a file's bytes: UTF-8, or UTF-16 with a byte order mark.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Source, Diagnostic> {
        let refuse = |cause: &str| {
            Diagnostic::new(Code::Encoding, format!("{name} {cause}"))
                .hint("save it as UTF-8 text".to_owned())
        };
        let (text, flaw) = match bytes {
            [0xff, 0xfe, rest @ ..] => read_utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => read_utf16(rest, u16::from_be_bytes),
            _ => read_utf8(bytes),
        };
        if text.contains('\0') {
            return Err(refuse("holds NUL bytes: it is binary, UTF-32, or UTF-16 without a byte order mark"));
        } else if let Some(flaw) = flaw {
            return Err(refuse(&flaw));
        }
        Ok(Source::new(name, &text))
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.0.0
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.0.1
    }

    /// The line and column of a byte offset, both from 1; columns count characters.
    pub fn line_and_column(&self, offset: u32) -> (usize, usize) {
        let before = &self.text()[..self.text().floor_char_boundary(offset as usize)];
        let line = before.rsplit('\n').next().unwrap_or("");
        (before.bytes().filter(|&byte| byte == b'\n').count() + 1, line.chars().count() + 1)
    }
}

/// The text, with U+FFFD for what cannot be read, and what is wrong with it.
type Decoded<'a> = (Cow<'a, str>, Option<String>);

fn read_utf8(bytes: &[u8]) -> Decoded<'_> {
    let flaw = str::from_utf8(bytes).err().map(|error| {
        let (valid, rest) = bytes.split_at(error.valid_up_to());
        let line = valid.split(|&byte| byte == b'\n').count();
        format!("is not UTF-8: line {line} holds the byte {:#04x}", rest[0])
    });
    (String::from_utf8_lossy(bytes), flaw)
}

fn read_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Decoded<'_> {
    let (pairs, odd) = bytes.as_chunks();
    let units = Vec::from_iter(pairs.iter().copied().map(unit));
    match String::from_utf16(&units) {
        Ok(text) if odd.is_empty() => (text.into(), None),
        _ => (String::from_utf16_lossy(&units).into(), Some("is not valid UTF-16".to_owned())),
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
