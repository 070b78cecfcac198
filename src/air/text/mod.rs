//! The text form of AIR. SSA text shares its tokens, declarations and operands.

mod code;
mod data;
pub(crate) mod declarations;
pub(crate) mod lexer;
pub(crate) mod names;
pub(crate) mod print;
mod signature;

use super::Module;
use crate::Limits;
use crate::diag::{Diagnostics, Source};

/// Reads AIR text under the default [`Limits`]. The module is not yet verified.
pub fn parse(source: &Source) -> Result<Module, Diagnostics> {
    parse_within(source, &Limits::default())
}

pub(crate) fn parse_within(source: &Source, limits: &Limits) -> Result<Module, Diagnostics> {
    limits.check_source(source.text().len())?;
    let parsed = declarations::Parser::new(source.text(), limits).and_then(|mut parser| {
        for body in parser.declarations() {
            code::body(&mut parser, body);
        }
        if parser.errors.is_empty() { Ok(parser.module) } else { Err(parser.errors) }
    });
    parsed.map_err(|errors| Diagnostics::from(errors).in_source(source))
}
