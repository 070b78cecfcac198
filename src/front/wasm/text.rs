//! The text format.

use wasmparser::{Parser, Payload};
use wast::Wat;
use wast::core::{Func, FuncKind, Module, ModuleField, ModuleKind};
use wast::lexer::LexError;
use wast::parser;

use super::{WasmModule, encode, sections, tokens};
use crate::Limits;
use crate::diag::{Code, Diagnostic, Pos, Source, describe_char, printable};

/// Turns a module's text into its binary form, for [`lower`](super::lower), which validates it.
pub fn assemble(source: &Source, limits: &Limits) -> Result<Vec<u8>, Diagnostic> {
    limits.check_source(source.text().len())?;
    encode(&mut parser::parse(&tokens(source)?)?)
}

/// As [`lower`](super::lower), from text. An error in a function's code points at its instruction.
pub fn lower_text(source: &Source, limits: &Limits, jobs: usize) -> Result<WasmModule, Diagnostic> {
    let bytes = assemble(source, limits)?;
    sections::lower(&bytes, limits, jobs).map_err(|error| {
        let written = error.span.and_then(|span| written_at(source, &bytes, span.start.into()));
        error.at(written.map_or(Pos::NONE, |span| Pos::new(span.offset() as u32)))
    })
}

/// Where the text has the instruction that covers `offset` in its binary, or else the function that does.
fn written_at(source: &Source, bytes: &[u8], offset: u64) -> Option<wast::token::Span> {
    let bodies = Parser::new(0).parse_all(bytes).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::CodeSectionEntry(body) => Some(body),
        _ => None,
    });
    let (index, body) = bodies.enumerate().find(|(_, body)| body.range().contains(&offset))?;
    let (mut operators, mut started) = (body.get_operators_reader().ok()?, 0usize);
    while operators.original_position() <= offset {
        started += 1;
        if operators.read().is_err() {
            break;
        }
    }

    let mut tokens = tokens(source).ok()?;
    tokens.track_instr_spans(true);
    let Wat::Module(Module { kind: ModuleKind::Text(fields), .. }) = parser::parse(&tokens).ok()? else {
        return None;
    };
    let mut functions = fields.iter().filter_map(|field| match field {
        ModuleField::Func(Func { span, kind: FuncKind::Inline { expression, .. }, .. }) => {
            Some((span, expression))
        }
        _ => None,
    });
    let (function, code) = functions.nth(index)?;
    let instruction = started.checked_sub(1).and_then(|index| code.instr_spans.as_ref()?.get(index));
    Some(*instruction.unwrap_or(function))
}

// For `?` in this front end. The version of wast is no part of the API.
#[doc(hidden)]
impl From<wast::Error> for Diagnostic {
    fn from(error: wast::Error) -> Diagnostic {
        let pos = Pos::new(error.span().offset() as u32);
        if error.message().starts_with("support for parsing components") {
            return super::error::unsupported("component-model", "this is a component").at(pos);
        }
        let (message, hint) = match error.lex_error() {
            Some(&LexError::Unexpected(c)) => {
                let (name, hint) = describe_char(c);
                (format!("unexpected {name}"), hint)
            }
            _ => (printable(&error.message()).into_owned(), None),
        };
        Diagnostic::new(Code::Syntax, message).hint(hint).at(pos)
    }
}
