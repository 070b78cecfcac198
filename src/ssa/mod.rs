//! SSA form: blocks with parameters, and operations that their descriptors explain.

mod from_air;
mod function;

use std::sync::Arc;

pub(crate) use from_air::FromAir;
pub(crate) use function::{Block, Edge, Function, Node, Value};

use crate::air::{Declarations, FunctionId, Verified};
use crate::base::IdVec;

/// Declarations, and the SSA of the functions among them.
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
}
