//! Text to tokens, one at a time.

use unicode_ident::{is_xid_continue, is_xid_start};

use super::ast::Literal;
use super::error;
use super::language::Language;
use super::rows::{DECIMALS, Keyword, NUMBERS, OPERATORS, Operator, Role};
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic, Span, describe_char};
use crate::dialect::LanguageModule;

#[derive(Clone, Copy)]
pub enum Kind {
    Number(Literal),
    /// An index into [`Lexer::strings`].
    String(u32),
    Name,
    /// Any name between backticks.
    Quoted,
    /// `@name`.
    Label,
    Keyword(Keyword),
    /// `-` is always the infix one here; see [`Operator::as_prefix`].
    Operator(&'static Operator),
    /// One of `( ) [ ] , ; : . =`.
    Mark(u8),
    /// `->`.
    Arrow,
    /// `=>`.
    Gives,
    /// Text that has been reported already.
    Invalid,
    End,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    pub starts_line: bool,
}

impl Token {
    pub fn is(&self, mark: u8) -> bool {
        matches!(self.kind, Kind::Mark(own) if own == mark)
    }

    /// Whether no space stands between it and the token after it.
    pub fn touches(&self, next: &Token) -> bool {
        self.span.end == next.span.start
    }

    pub fn is_keyword(&self, keyword: Keyword) -> bool {
        matches!(self.kind, Kind::Keyword(own) if own == keyword)
    }
}

pub struct Lexer<'a> {
    pub text: &'a str,
    pub language: Language<'a>,
    at: usize,
    pub ends_in_comment: bool,
    pub strings: Vec<String>,
    pub errors: Vec<Diagnostic>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, language: Language<'a>) -> Lexer<'a> {
        Lexer { text, language, at: 0, ends_in_comment: false, strings: Vec::new(), errors: Vec::new() }
    }

    /// Reports the text at `span` if the dialect leaves `module` out; see [`Language::refuse`].
    #[inline]
    pub fn require(&mut self, module: LanguageModule, what: Option<&str>, span: Span) {
        if !self.language.has(module) {
            self.language.refuse(module, what, self.text, span, &mut self.errors);
        }
    }

    /// The byte that is `ahead` bytes on, or 0.
    #[inline]
    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// How many bytes come before the first of `stops`, or else before the end.
    fn distance_to<const N: usize>(&self, stops: [char; N]) -> usize {
        self.rest().find(stops).unwrap_or(self.rest().len())
    }

    fn since(&self, start: usize) -> Span {
        (start..self.at).into()
    }

    pub fn next(&mut self) -> Token {
        let starts_line = self.skip_space();
        let start = self.at;
        let kind = self.kind(start).unwrap_or_else(|mistake| {
            self.errors.push(mistake);
            Kind::Invalid
        });
        Token { kind, span: self.since(start), starts_line }
    }

    /// Skips white space and comments, and tells whether a line ended.
    fn skip_space(&mut self) -> bool {
        let mut line_ended = false;
        loop {
            let start = self.at;
            let (length, module, what) = match (self.byte(0), self.byte(1)) {
                (byte @ (b' ' | b'\t' | b'\n' | b'\x0c'), _) => {
                    line_ended |= byte == b'\n';
                    (1, LanguageModule::Whitespaces, "white space")
                }
                (b'/', b'/') => (self.distance_to(['\n']), LanguageModule::Comments, "a comment"),
                (b'/', b'*') => {
                    let length = self.block_comment_length();
                    line_ended |= self.rest()[..length].contains('\n');
                    (length, LanguageModule::Comments, "a comment")
                }
                _ => return line_ended,
            };
            self.at += length;
            self.require(module, Some(what), self.since(start));
        }
    }

    fn block_comment_length(&mut self) -> usize {
        if let Some(inside) = self.rest()["/*".len()..].find("*/") {
            return inside + "/**/".len();
        }
        self.ends_in_comment = true;
        let open = (self.at..self.at + "/*".len()).into();
        self.errors.push(error(Code::Syntax, "this comment is never closed", open, "end it with `*/`"));
        self.rest().len()
    }

    fn kind(&mut self, start: usize) -> Result<Kind, Diagnostic> {
        let Some(first) = self.rest().chars().next() else { return Ok(Kind::End) };
        let (kind, length) = match (first, self.byte(1)) {
            ('0'..='9', _) | ('.', b'0'..=b'9') => return self.number(start),
            ('"', _) => return self.string(start),
            ('`', _) => return self.quoted(start),
            ('@', _) => return self.label(start),
            ('=', b'>') => (Kind::Gives, 2),
            ('-', b'>') => (Kind::Arrow, 2),
            ('(' | ')' | '[' | ']' | ',' | ';' | ':' | '.', _) => (Kind::Mark(first as u8), 1),
            _ if first == '_' || is_xid_start(first) => return Ok(self.name_or_keyword()),
            _ => match self.operator() {
                Some(operator) => (Kind::Operator(operator), operator.symbol.len()),
                None if first == '=' => (Kind::Mark(b'='), 1),
                None => {
                    self.at += first.len_utf8();
                    return Err(unexpected(first).at(self.since(start)));
                }
            },
        };
        self.at += length;
        Ok(kind)
    }

    /// The operator that the rest starts with. Most differ in their first byte, which is quicker to compare.
    fn operator(&self) -> Option<&'static Operator> {
        let (rest, first) = (self.rest(), self.byte(0));
        OPERATORS.iter().find(|it| it.symbol.as_bytes()[0] == first && rest.starts_with(it.symbol))
    }

    fn name_or_keyword(&mut self) -> Kind {
        let word = self.word();
        match Keyword::from_name(word) {
            Some(keyword) => Kind::Keyword(keyword),
            None => reserved_operator(word).map_or(Kind::Name, Kind::Operator),
        }
    }

    fn label(&mut self, start: usize) -> Result<Kind, Diagnostic> {
        self.at += 1;
        if self.word().is_empty() {
            let hint = "a label looks like `@done`";
            return Err(error(Code::Syntax, "`@` needs a name", self.since(start), hint));
        }
        Ok(Kind::Label)
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !is_xid_continue(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn quoted(&mut self, start: usize) -> Result<Kind, Diagnostic> {
        self.at += 1;
        self.at += self.distance_to(['`', '\n']);
        if self.byte(0) != b'`' {
            let hint = "end it with a backtick on the same line";
            return Err(error(Code::Syntax, "this name is never closed", self.since(start), hint));
        }
        self.at += 1;
        Ok(Kind::Quoted)
    }

    /// Skips digits, and the underscores between them.
    fn digits(&mut self) {
        while self.byte(0).is_ascii_digit() {
            self.at += 1;
            let gap = self.rest().bytes().take_while(|&byte| byte == b'_').count();
            self.at += if self.byte(gap).is_ascii_digit() { gap } else { 0 };
        }
    }

    fn number(&mut self, start: usize) -> Result<Kind, Diagnostic> {
        self.digits();
        let whole_end = self.at;
        if let (b'.', b'0'..=b'9') = (self.byte(0), self.byte(1)) {
            self.at += 1;
            self.digits();
        }
        let exponent = 1 + usize::from(matches!(self.byte(1), b'+' | b'-'));
        if matches!(self.byte(0), b'e' | b'E') && self.byte(exponent).is_ascii_digit() {
            self.at += exponent;
            self.digits();
        }
        let (digits, is_whole) = (self.since(start), self.at == whole_end);
        let literal = Literal { digits, is_whole, is_negative: false, suffix: None };
        let ending = self.word();
        let suffixed =
            NUMBERS.iter().find(|it| it.suffix.is_some_and(|suffix| suffix.eq_ignore_ascii_case(ending)));
        let hint = match suffixed {
            _ if self.byte(0) == b'.' => {
                self.at += self.rest().bytes().take_while(|byte| matches!(byte, b'.' | b'0'..=b'9')).count();
                "a number has at most one point, with digits after it; `_` separates thousands, and a date is written `date(\"2026-12-24\")`"
            }
            None if ending.is_empty() => return Ok(Kind::Number(literal)),
            Some(number) if literal.is_whole || number.ty.is_float() => {
                return Ok(Kind::Number(Literal { suffix: Some(number.ty), ..literal }));
            }
            Some(_) => "an integer has no point or exponent",
            None if ending.eq_ignore_ascii_case(DECIMALS.suffix) => {
                return Ok(Kind::Number(Literal { suffix: Some(Type::Dec), ..literal }));
            }
            None if ending.starts_with('_') => "`_` stands only between digits",
            None => "numbers are written in decimal, and a product needs its `*`",
        };
        let message = format!("`{}` is not a number", &self.text[start..self.at]);
        let hint = look_alike(ending).unwrap_or(hint.to_owned());
        Err(error(Code::BadLiteral, message, self.since(start), hint))
    }

    fn string(&mut self, start: usize) -> Result<Kind, Diagnostic> {
        let mut value = String::new();
        self.at += 1;
        loop {
            let plain = self.distance_to(['"', '\\', '\n']);
            value += &self.rest()[..plain];
            self.at += plain;
            match self.byte(0) {
                b'"' => break,
                b'\\' => value.extend(self.escape()),
                _ => {
                    let hint = look_alike(&value).unwrap_or("end it with `\"` on the same line".to_owned());
                    return Err(error(Code::Syntax, "this string is never closed", self.since(start), hint));
                }
            }
        }
        self.at += 1;
        self.strings.push(value);
        Ok(Kind::String(self.strings.len() as u32 - 1))
    }

    fn escape(&mut self) -> Option<char> {
        let start = self.at;
        let hex = self.rest().bytes().skip(3).take_while(u8::is_ascii_hexdigit).count();
        let (length, value) = match (self.byte(1), self.byte(2)) {
            (b'n', _) => (2, Some('\n')),
            (b'r', _) => (2, Some('\r')),
            (b't', _) => (2, Some('\t')),
            (byte @ (b'"' | b'\\'), _) => (2, Some(byte.into())),
            (b'u', b'{') if self.byte(3 + hex) == b'}' => {
                (hex + 4, u32::from_str_radix(&self.rest()[3..3 + hex], 16).ok().and_then(char::from_u32))
            }
            _ => (1, None),
        };
        self.at += length;
        if value.is_none() && self.errors.len() < super::MOST_ERRORS {
            let hint = r#"the escapes are `\n`, `\r`, `\t`, `\"`, `\\` and `\u{…}`"#;
            self.errors.push(error(Code::BadLiteral, "unknown escape in a string", self.since(start), hint));
        }
        value
    }
}

#[cold]
fn unexpected(c: char) -> Diagnostic {
    let hint = match c {
        '^' => Some("a power is written `**`"),
        '&' | '|' => Some("conditions are joined with `and` and `or`"),
        '\'' => Some("strings stand between `\"`"),
        '{' | '}' => Some("statements and expressions are grouped with `(` and `)`"),
        '#' => Some("a comment starts with `//`"),
        '?' => Some("a choice is written `if c then a else b`"),
        _ => None,
    };
    let (name, instead) = describe_char(c);
    Diagnostic::new(Code::Syntax, format!("unexpected {name}")).hint(hint.map(str::to_owned).or(instead))
}

/// `in` is left out, since a variable may have that name.
fn reserved_operator(word: &str) -> Option<&'static Operator> {
    OPERATORS.iter().find(|operator| operator.symbol == word && operator.role != Role::Among)
}

/// Whether `text` starts as no number of its own would, as the second parts of `1,000` and `1,05` do.
pub fn has_leading_zero(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// A hint about the first character of `text` that only looks like one that Wist knows.
pub fn look_alike(text: &str) -> Option<String> {
    let described = text.chars().filter(|c| !c.is_ascii()).map(describe_char);
    described.filter_map(|(name, instead)| Some(format!("it holds a {name}; {}", instead?))).next()
}

/// A hint if `name` would be a keyword or an operator in lower case.
pub fn miscased(name: &str) -> Option<String> {
    let word = name.to_ascii_lowercase();
    let example = match Keyword::from_name(&word) {
        Some(Keyword::If) => "if c then a else b",
        Some(_) => &word,
        None => reserved_operator(&word)?.symbol,
    };
    Some(format!("keywords are in lower case: write `{example}`"))
}
