//! Tokens, and a cursor over them.

use std::borrow::Cow;

use crate::catalog::{Constant, Keyword, Type};
use crate::diag::{Code, Diagnostic, Span, describe_char, did_you_mean};

/// How much of an unexpected token a message shows.
const MOST_QUOTED_CHARS: usize = 40;

pub(crate) type Parsed<T> = Result<T, Diagnostic>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A name, keyword or literal.
    Word,
    Quoted,
    Punctuation,
    Newline,
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub kind: Kind,
    pub span: Span,
}

pub(crate) fn is_word_char(c: char) -> bool {
    matches!(c, '.' | '-' | '+' | '$' | '%') || unicode_ident::is_xid_continue(c)
}

/// The kind and length of the token that `rest` starts with. White space and comments have no kind.
fn token(rest: &str) -> Parsed<(Option<Kind>, usize)> {
    let first = rest.chars().next().unwrap_or('\n');
    Ok(match first {
        '\n' => (Some(Kind::Newline), 1),
        ';' => (None, rest.find('\n').unwrap_or(rest.len())),
        '(' | ')' | '{' | '}' | '[' | ']' | ',' | ':' | '=' => (Some(Kind::Punctuation), 1),
        '-' if rest.starts_with("->") => (Some(Kind::Punctuation), 2),
        '"' => (Some(Kind::Quoted), quoted_len(rest)?),
        _ if first.is_whitespace() => (None, first.len_utf8()),
        _ if is_word_char(first) => {
            // The colon of `nan:0x1` is part of the word.
            let is_payload = |at: usize| rest[..at].ends_with("nan") && rest[at..].starts_with(":0x");
            let ends = |&(at, c): &(usize, char)| {
                !(is_word_char(c) || is_payload(at)) || rest[at..].starts_with("->")
            };
            (Some(Kind::Word), rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at))
        }
        _ => {
            let (name, hint) = describe_char(first);
            let hint =
                hint.or_else(|| matches!(first, '#' | '/').then(|| "comments start with `;`".to_owned()));
            return Err(Diagnostic::new(Code::Syntax, format!("unexpected {name}")).hint(hint));
        }
    })
}

/// The length of the string that `rest` starts with, quotes included.
fn quoted_len(rest: &str) -> Parsed<usize> {
    let mut bytes = rest.bytes().enumerate().skip(1).take_while(|&(_, byte)| byte != b'\n');
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => return Ok(at + 1),
            b'\\' => drop(bytes.next()),
            _ => {}
        }
    }
    let is_curly_quote = |c: &char| ('\u{201c}'..='\u{201f}').contains(c);
    let lookalike = rest.lines().next().and_then(|line| line.chars().find(is_curly_quote));
    let hint = lookalike.map(|c| format!("a {} does not close it", describe_char(c).0));
    Err(Diagnostic::new(Code::Syntax, "this string is not closed on its line").hint(hint))
}

/// The bytes that the inside of a quoted string stands for.
fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let hex = |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
        rest = escape.get(1..)?;
        match escape.as_bytes()[0] {
            b'n' => bytes.push(b'\n'),
            b'r' => bytes.push(b'\r'),
            b't' => bytes.push(b'\t'),
            b'0' => bytes.push(0),
            byte @ (b'\\' | b'"') => bytes.push(byte),
            b'x' => {
                bytes.push(hex(rest.get(..2)?)? as u8);
                rest = &rest[2..];
            }
            b'u' => {
                let (digits, after) = rest.strip_prefix('{')?.split_once('}')?;
                bytes.extend(char::from_u32(hex(digits)?)?.to_string().bytes());
                rest = after;
            }
            _ => return None,
        }
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

pub(crate) struct Cursor<'a> {
    source: &'a str,
    tokens: Vec<Token>,
    /// The index of the next token.
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str) -> Parsed<Cursor<'a>> {
        let (mut tokens, mut start) = (Vec::new(), 0);
        while start < source.len() {
            let (kind, len) = token(&source[start..]).map_err(|error| error.at(Span::from(start..start)))?;
            tokens.extend(kind.map(|kind| Token { kind, span: (start..start + len).into() }));
            start += len;
        }
        tokens.push(Token { kind: Kind::End, span: (start..start).into() });
        Ok(Cursor { source, tokens, at: 0 })
    }

    fn token(&self, index: usize) -> Token {
        self.tokens[index.min(self.tokens.len() - 1)]
    }

    pub fn kind(&self) -> Kind {
        self.token(self.at).kind
    }

    pub fn span(&self) -> Span {
        // A line's end is a point, so that an excerpt does not run on to the next line.
        let Token { kind, span } = self.token(self.at);
        if kind == Kind::Newline { Span { end: span.start, ..span } } else { span }
    }

    /// The text of the token `ahead` places after the next.
    pub fn peek(&self, ahead: usize) -> &'a str {
        let span = self.token(self.at + ahead).span;
        &self.source[span.range()]
    }

    /// Consumes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let matches = self.peek(0) == text;
        self.at += usize::from(matches);
        matches
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// Consumes `text`, for a chain that reads what follows it.
    pub fn after(&mut self, text: &str) -> Parsed<&mut Self> {
        self.expect(text)?;
        Ok(self)
    }

    /// The error for a next token that is not what is `wanted`.
    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = match self.kind() {
            Kind::Newline => "the end of the line".to_owned(),
            Kind::End => "the end of the file".to_owned(),
            _ => format!("`{}`", self.peek(0).chars().take(MOST_QUOTED_CHARS).collect::<String>()),
        };
        Diagnostic::new(Code::Syntax, format!("expected {wanted}, found {found}")).at(self.span())
    }

    /// Whether the line, or the braces around it, end here.
    pub fn at_line_end(&self) -> bool {
        matches!(self.kind(), Kind::Newline | Kind::End) || self.peek(0) == "}"
    }

    pub fn end_line(&self) -> Parsed<()> {
        if self.at_line_end() { Ok(()) } else { Err(self.unexpected("the end of the line")) }
    }

    pub fn skip_line(&mut self) {
        while !self.at_line_end() {
            self.at += 1;
        }
    }

    pub fn skip_newlines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn word(&mut self, wanted: &str) -> Parsed<&'a str> {
        if self.kind() != Kind::Word {
            return Err(self.unexpected(wanted));
        }
        let word = self.peek(0);
        self.at += 1;
        Ok(word)
    }

    /// A word, or any text in quotes.
    pub fn name(&mut self) -> Parsed<Cow<'a, str>> {
        if self.kind() == Kind::Quoted {
            self.string().map(Cow::Owned)
        } else {
            self.word("a name").map(Cow::Borrowed)
        }
    }

    pub fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if self.kind() != Kind::Quoted {
            return Err(self.unexpected("a string in quotes"));
        }
        let (text, span) = (self.peek(0), self.span());
        self.at += 1;
        unescape(&text[1..text.len() - 1]).ok_or_else(|| {
            let hint = r#"the escapes are \n \r \t \0 \\ \" \xHH and \u{H…}"#.to_owned();
            Diagnostic::new(Code::BadLiteral, "this string holds an unknown escape").at(span).hint(hint)
        })
    }

    pub fn string(&mut self) -> Parsed<String> {
        let span = self.span();
        String::from_utf8(self.bytes()?)
            .map_err(|_| Diagnostic::new(Code::BadLiteral, "this string is not UTF-8").at(span))
    }

    /// The keyword that comes next, unless it is the name of a label, or in SSA of a value.
    pub fn keyword(&self) -> Option<Keyword> {
        Keyword::from_name(self.peek(0)).filter(|_| !matches!(self.peek(1), ":" | "=" | "," | "("))
    }

    /// One of `all`, by its name.
    pub fn choice<T: Copy>(&mut self, what: &str, all: &[T], name: fn(T) -> &'static str) -> Parsed<T> {
        let (span, word) = (self.span(), self.word(&format!("a {what}"))?);
        all.iter().copied().find(|&item| name(item) == word).ok_or_else(|| {
            let names = || all.iter().copied().map(name);
            let listed = || Some(format!("the choices are {}", names().collect::<Vec<_>>().join(", ")));
            let hint = did_you_mean(word, names()).or_else(listed);
            Diagnostic::new(Code::UnknownName, format!("unknown {what} `{word}`")).at(span).hint(hint)
        })
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.choice("type", Type::ALL, Type::name)
    }

    pub fn literal(&mut self, ty: Type) -> Parsed<Constant> {
        let (span, word) = (self.span(), self.word("a literal")?);
        if ty.is_float() && self.is_decimal_comma(span) {
            let hint = format!("write `{word}.{}`", self.peek(1));
            return Err(Diagnostic::new(Code::BadLiteral, "a decimal comma is not a decimal point")
                .at(self.span())
                .hint(hint));
        }
        let misfit =
            || Diagnostic::new(Code::BadLiteral, format!("`{word}` is not a value of type {ty}")).at(span);
        Constant::parse(ty, word).ok_or_else(misfit)
    }

    /// Whether a comma and digits come right after the word at `before`, with no space, as in `1,5`.
    fn is_decimal_comma(&self, before: Span) -> bool {
        let (comma, next) = (self.span(), self.token(self.at + 1).span);
        self.peek(0) == ","
            && comma.start == before.end
            && next.start == comma.end
            && self.peek(1).starts_with(|c: char| c.is_ascii_digit())
    }

    /// A type and a literal of it.
    pub fn constant(&mut self) -> Parsed<Constant> {
        let ty = self.ty()?;
        self.literal(ty)
    }

    pub fn number(&mut self) -> Parsed<u32> {
        let (span, word) = (self.span(), self.word("a number")?);
        let number = Constant::parse(Type::I32, word).filter(|_| !word.starts_with('-'));
        let misfit =
            || Diagnostic::new(Code::BadLiteral, format!("`{word}` is not a number from 0 to {}", u32::MAX));
        number.map(|number| number.bits() as u32).ok_or_else(|| misfit().at(span))
    }

    /// Items between `open` and `close`, with commas between them, on any number of lines.
    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        self.expect(open)?;
        loop {
            self.skip_newlines();
            if self.eat(close) {
                return Ok(items);
            }
            items.push(item(self)?);
            self.skip_newlines();
            if self.peek(0) != close && !self.eat(",") {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
    }
}
