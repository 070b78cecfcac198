//! JSON text as a flat list of its values. jiter reads the tokens; this keeps each number's digits, and refuses duplicates.

use bumpalo::Bump;
use jiter::{Jiter, JiterError, Peek};

use super::view::{Content, Json};
use super::{DataError, MOST_DEPTH};
use crate::catalog::decimal;

/// A message quotes at most so many characters of a number.
const MOST_QUOTED: usize = 40;

/// Room is reserved for an entry per so many bytes of text, up to `MOST_RESERVED` entries.
const USUAL_ENTRY_BYTES: usize = 8;
const MOST_RESERVED: usize = 512;

pub(super) struct Document<'a> {
    text: &'a str,
    /// Each comes before its members or elements.
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    /// Empty unless it is a member.
    name: &'a str,
    content: Content<'a>,
    offset: usize,
    /// How many members or elements it has, and how many entries those take.
    count: usize,
    size: usize,
}

impl<'a> Document<'a> {
    /// `arena` takes the strings that have escapes.
    pub fn parse(text: &'a str, arena: &'a Bump) -> Result<Document<'a>, DataError> {
        let text = text.trim_start_matches('\u{feff}');
        let expected = (text.len() / USUAL_ENTRY_BYTES).min(MOST_RESERVED);
        let document = Document { text, entries: Vec::with_capacity(expected) };
        let mut reader = Reader { tokens: Jiter::new(text.as_bytes()), document, arena, names: Vec::new() };
        let first = reader.tokens.peek().map_err(|error| reader.document.malformed(error))?;
        reader.value("", first, 0)?;
        reader.tokens.finish().map_err(|error| reader.document.malformed(error))?;
        Ok(reader.document)
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }

    fn error(&self, offset: usize, message: String) -> DataError {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        DataError { message, position: Some((before.matches('\n').count() + 1, line.chars().count() + 1)) }
    }

    #[cold]
    fn malformed(&self, error: JiterError) -> DataError {
        self.error(error.index, format!("this is not JSON: {}", error.error_type))
    }
}

struct Reader<'a> {
    tokens: Jiter<'a>,
    document: Document<'a>,
    arena: &'a Bump,
    /// The names of one object, each with the offset of its value.
    names: Vec<(&'a str, usize)>,
}

/// Makes a string outlive jiter's next token. It is either a part of the text, or had escapes and is copied to the arena.
fn kept<'a>(string: &str, text: &'a str, arena: &'a Bump) -> &'a str {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    text.get(start..start.saturating_add(string.len())).unwrap_or_else(|| arena.alloc_str(string))
}

impl<'a> Reader<'a> {
    fn value(&mut self, name: &'a str, first: Peek, depth: usize) -> Result<(), DataError> {
        let (index, offset) = (self.document.entries.len(), self.tokens.current_index());
        let content = self.content(first).map_err(|error| self.document.malformed(error))?;
        self.document.entries.push(Entry { name, content, offset, count: 0, size: 0 });
        let count = match content {
            Content::Number(None) => return Err(self.unfit_number(name, offset)),
            Content::List | Content::Object if depth == MOST_DEPTH => {
                let message = format!("the nesting is past the limit of {MOST_DEPTH}");
                return Err(self.document.error(offset, message));
            }
            Content::List => self.elements(depth + 1)?,
            Content::Object => self.members(depth + 1)?,
            _ => return Ok(()),
        };
        let size = self.document.entries.len() - index - 1;
        (self.document.entries[index].count, self.document.entries[index].size) = (count, size);
        if content == Content::Object { self.check_names(index) } else { Ok(()) }
    }

    /// Reads a scalar, and leaves a list or object unread.
    fn content(&mut self, first: Peek) -> Result<Content<'a>, JiterError> {
        Ok(match first {
            Peek::Null => self.tokens.known_null().map(|()| Content::Null)?,
            Peek::True | Peek::False => Content::Bool(self.tokens.known_bool(first)?),
            Peek::String => Content::Text(kept(self.tokens.known_str()?, self.document.text, self.arena)),
            Peek::Array => Content::List,
            Peek::Object => Content::Object,
            _ => {
                let start = self.tokens.current_index();
                let length = self.tokens.known_number_bytes(first)?.len();
                Content::Number(decimal::parse(&self.document.text[start..start + length]))
            }
        })
    }

    fn elements(&mut self, depth: usize) -> Result<usize, DataError> {
        let (mut next, mut count) = (self.tokens.known_array(), 0);
        while let Some(first) = next.map_err(|error| self.document.malformed(error))? {
            self.value("", first, depth)?;
            (next, count) = (self.tokens.array_step(), count + 1);
        }
        Ok(count)
    }

    fn members(&mut self, depth: usize) -> Result<usize, DataError> {
        let mut count = 0;
        loop {
            let name = if count == 0 { self.tokens.known_object() } else { self.tokens.next_key() };
            let Some(name) = name.map_err(|error| self.document.malformed(error))? else { return Ok(count) };
            let name = kept(name, self.document.text, self.arena);
            let first = self.tokens.peek().map_err(|error| self.document.malformed(error))?;
            self.value(name, first, depth)?;
            count += 1;
        }
    }

    fn check_names(&mut self, object: usize) -> Result<(), DataError> {
        let entries = &self.document.entries;
        self.names.clear();
        self.names
            .extend(children(entries, object).map(|index| (entries[index].name, entries[index].offset)));
        // Most names differ in length, which is quicker to compare.
        self.names.sort_unstable_by_key(|&(name, offset)| (name.len(), name, offset));
        for &[(earlier, _), (name, offset)] in self.names.array_windows() {
            if earlier == name {
                return Err(self.document.error(offset, format!("duplicate member `{name}`")));
            }
        }
        Ok(())
    }

    #[cold]
    fn unfit_number(&self, name: &str, offset: usize) -> DataError {
        let digits = &self.document.text[offset..self.tokens.current_index()];
        let (shown, rest) = digits.split_at(digits.len().min(MOST_QUOTED));
        let more = if rest.is_empty() { "" } else { "…" };
        let owner = if name.is_empty() { String::new() } else { format!(" of `{name}`") };
        let limits = "one has 28 or 29 digits, and at most 28 places";
        self.document.error(offset, format!("no decimal holds the number {shown}{more}{owner}: {limits}"))
    }
}

fn children(entries: &[Entry], parent: usize) -> impl ExactSizeIterator<Item = usize> {
    let mut next = parent + 1;
    (0..entries[parent].count).map(move |_| {
        let child = next;
        next += 1 + entries[child].size;
        child
    })
}

/// One value of a document.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry<'a> {
        &self.document.entries[self.index]
    }
}

impl<'a> Json<'a> for Node<'a> {
    fn content(self) -> Content<'a> {
        self.entry().content
    }

    fn float(self) -> Option<f64> {
        if let Content::Number(bits) = self.content() { decimal::to_float(bits?).ok() } else { None }
    }

    fn member(self, name: &str) -> Option<Self> {
        self.elements().find(|member| member.entry().name == name)
    }

    fn names(self) -> impl Iterator<Item = &'a str> {
        self.elements().map(|member| member.entry().name)
    }

    fn elements(self) -> impl ExactSizeIterator<Item = Self> {
        children(&self.document.entries, self.index).map(move |index| Node { index, ..self })
    }

    fn error(self, message: String) -> DataError {
        self.document.error(self.entry().offset, message)
    }
}
