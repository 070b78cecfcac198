//! The text format.

use wast::Wat;
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

use crate::Limits;
use crate::diag::{Code, Diagnostic, Pos, Source, printable};

/// Turns a module's text into its binary form, for [`lower`](super::lower), which validates it.
pub fn assemble(source: &Source, limits: &Limits) -> Result<Vec<u8>, Diagnostic> {
    limits.check_source(source.text().len())?;
    Ok(parser::parse::<Wat>(&tokens(source)?)?.encode()?)
}

pub(crate) fn tokens(source: &Source) -> Result<ParseBuffer<'_>, wast::Error> {
    let mut lexer = Lexer::new(source.text());
    // The specification allows any character in a string or comment.
    lexer.allow_confusing_unicode(true);
    ParseBuffer::new_with_lexer(lexer)
}

impl From<wast::Error> for Diagnostic {
    fn from(error: wast::Error) -> Diagnostic {
        Diagnostic::new(Code::Syntax, printable(&error.message())).at(Pos::new(error.span().offset() as u32))
    }
}
