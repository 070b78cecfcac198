//! SSA form: blocks with parameters, and operations that their descriptors explain.

mod dot;
mod from_air;
mod function;
mod text;
mod verify;

use std::fmt;
use std::sync::Arc;

pub(crate) use from_air::FromAir;
pub(crate) use function::{Block, Edge, Function, Node, Value};
pub use text::parse;
pub(crate) use verify::Verifier;

use crate::air::{self, Declarations, FunctionId, Verified};
use crate::base::IdVec;
use crate::diag::Diagnostics;

/// Declarations, and the SSA of the functions among them. It prints as SSA text.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) decls: Arc<Declarations>,
    /// Imports have no blocks.
    pub(crate) functions: IdVec<FunctionId, Function>,
}

impl Module {
    /// Converts verified AIR, promoting its locals and stack to values.
    pub fn from_air(air: &Verified) -> Module {
        let (decls, mut converter) = (air.module.decls.clone(), FromAir::default());
        let convert = |id| {
            let mut function = Function::default();
            if !decls.is_import(id) {
                converter.convert(air, id, &mut function);
            }
            function
        };
        Module { functions: decls.functions.ids().map(convert).collect(), decls }
    }

    /// Checks every function against the descriptors of its operations, and reports the first fault of each.
    pub fn verify(&self) -> Result<(), Diagnostics> {
        air::check_declarations(&self.decls, None)?;
        let mut verifier = Verifier::default();
        let defined = self.functions.entries().filter(|&(id, _)| !self.decls.is_import(id));
        let errors = Vec::from_iter(
            defined.filter_map(|(id, function)| verifier.check(function, &self.decls, id).err()),
        );
        if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
    }

    /// The control-flow graphs of its functions, in Graphviz's DOT language.
    pub fn dot(&self) -> impl fmt::Display {
        fmt::from_fn(|out| dot::write(out, self))
    }
}
