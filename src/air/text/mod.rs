//! The text form of AIR. SSA text shares its tokens, declarations and operands.

mod code;
pub(crate) mod declarations;
pub(crate) mod lexer;
pub(crate) mod names;
pub(crate) mod print;
mod signature;

use super::Module;
use crate::diag::{Diagnostics, Source};

/// Reads AIR text. The module is not yet verified.
pub fn parse(source: &Source) -> Result<Module, Diagnostics> {
    let parsed = declarations::Parser::new(source.text()).and_then(|mut parser| {
        for body in parser.declarations() {
            code::body(&mut parser, body);
        }
        if parser.errors.is_empty() { Ok(parser.module) } else { Err(parser.errors) }
    });
    parsed.map_err(|errors| Diagnostics::from(errors).in_source(source))
}
