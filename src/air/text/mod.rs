//! The text form of AIR. SSA text shares its tokens, declarations and operands.

mod code;
mod data;
pub(crate) mod declarations;
pub(crate) mod lexer;
pub(crate) mod names;
mod operands;
pub(crate) mod print;
mod signature;

use super::Module;
use crate::Limits;
use crate::diag::{Diagnostic, Diagnostics, Source};

/// Reads AIR text under the default [`Limits`]. The module is not yet verified.
pub fn parse(source: &Source) -> Result<Module, Diagnostics> {
    parse_within(source, &Limits::default())
}

pub(crate) fn parse_within(source: &Source, limits: &Limits) -> Result<Module, Diagnostics> {
    limits.check_source(source.text().len())?;
    read_module(source.text(), limits).map_err(|errors| Diagnostics::from(errors).in_source(source))
}

fn read_module(text: &str, limits: &Limits) -> Result<Module, Vec<Diagnostic>> {
    let mut parser = declarations::Parser::new(text, limits)?;
    for body in parser.declarations() {
        code::body(&mut parser, body);
    }
    if parser.errors.is_empty() { Ok(parser.module) } else { Err(parser.errors) }
}
