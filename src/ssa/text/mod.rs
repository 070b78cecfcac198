//! The text form of SSA. Tokens, declarations and attributes are those of AIR text.

mod print;
mod read;

pub(super) use print::Listing;

use super::{Function, Module};
use crate::Limits;
use crate::air::text::declarations::Parser;
use crate::base::IdVec;
use crate::diag::{Diagnostics, Source};

/// Reads SSA text under the default [`Limits`], and verifies it.
pub fn parse(source: &Source) -> Result<Module, Diagnostics> {
    parse_within(source, &Limits::default())
}

pub(crate) fn parse_within(source: &Source, limits: &Limits) -> Result<Module, Diagnostics> {
    limits.check_source(source.text().len())?;
    let verified = read_module(source, limits).and_then(|module| module.verify().map(|()| module));
    verified.map_err(|errors| errors.in_source(source))
}

fn read_module(source: &Source, limits: &Limits) -> Result<Module, Diagnostics> {
    let mut parser = Parser::new(source.text(), limits)?;
    let (pending, mut functions) = (parser.declarations(), IdVec::default());
    functions.reset(parser.module.decls.functions.len(), Function::default());
    for code in pending {
        let id = code.function;
        functions[id] = read::function(&mut parser, code);
    }
    match parser.errors.is_empty() {
        true => Ok(Module { decls: parser.module.decls, functions }),
        false => Err(parser.errors.into()),
    }
}
