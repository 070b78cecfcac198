//! SSA form: blocks with parameters, and operations that their descriptors explain.

mod dot;
mod edit;
mod from_air;
mod function;
mod graph;
pub(crate) mod opt;
pub(crate) mod range;
mod text;
mod to_air;
mod vectorize;
mod verify;
mod write;

use std::fmt;
use std::sync::Arc;

pub use edit::Editor;
pub(crate) use from_air::FromAir;
pub(crate) use function::{Block, Edge, Function, Node, Value};
pub use graph::{BasicBlock, Graph, Operation, ValueId};
pub use opt::NO_DEAD_CODE;
pub use text::parse;
pub(crate) use text::parse_within;
use to_air::ToAir;
pub(crate) use vectorize::VectorLoop;
pub(crate) use verify::Verifier;

use crate::air::{self, Declarations, FunctionId, Verified};
use crate::base::{Id, IdVec, parallel_map};
use crate::catalog::{Capabilities, Opcode, SsaOp};
use crate::diag::{Code, Diagnostic, Diagnostics};
use crate::route::Artifact;

/// Declarations, and the SSA of the functions among them. It is always valid, and prints as SSA text.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) decls: Arc<Declarations>,
    /// Imports have no blocks.
    pub(crate) functions: IdVec<FunctionId, Function>,
}

impl Artifact for Module {
    const KIND: &str = "SSA";

    fn text(&self) -> Option<String> {
        Some(self.to_string())
    }
}

impl Module {
    /// Converts verified AIR, promoting its locals and stack to values, and verifies the result.
    pub fn from_air(air: &Verified) -> Result<Module, Diagnostics> {
        let module = Module::convert(air, 1);
        module.verify().map(|()| module)
    }

    /// Verifies the module, converts it to AIR, and verifies that.
    pub fn to_air(&self) -> Result<Verified, Diagnostics> {
        self.verify().and_then(|()| self.convert_back(true, 1))
    }

    /// Checks every function against the descriptors of its operations, and reports the first fault of each.
    pub(crate) fn verify(&self) -> Result<(), Diagnostics> {
        self.verify_with(1)
    }

    /// What the module declares.
    pub fn declarations(&self) -> &Declarations {
        &self.decls
    }

    /// The types and operations that it holds, reachable or not, as AIR has them. Constants, jumps and
    /// branches do not count.
    pub fn used(&self) -> Capabilities {
        let mut used = Capabilities::default();
        for node in self.operations() {
            if let Some(intrinsic) = node.intrinsic() {
                used.set(intrinsic, true);
            }
            if let Some(opcode) = needed_opcode(node) {
                used.set_opcode(opcode, true);
            }
        }
        let nodes = self.functions.iter().flat_map(|function| function.nodes.iter());
        nodes.filter_map(|node| node.ty).for_each(|ty| used.set_type(ty, true));
        air::note_declared_types(&self.decls, &mut used);
        used
    }

    /// The first of those operations that is not in the set.
    pub(crate) fn first_outside(&self, set: &Capabilities) -> Option<&Node> {
        self.operations().find(|node| {
            node.intrinsic().is_some_and(|intrinsic| !set.has(intrinsic))
                || node.ty.is_some_and(|ty| !set.has_type(ty))
                || needed_opcode(node).is_some_and(|opcode| !set.has_opcode(opcode))
        })
    }

    fn operations(&self) -> impl Iterator<Item = &Node> {
        self.functions.iter().flat_map(|function| {
            let values = function.blocks.ids().flat_map(|block| function.operations(block));
            values.map(|value| &function.nodes[value])
        })
    }

    /// The control-flow graphs of its functions, in Graphviz's DOT language.
    pub fn dot(&self) -> impl fmt::Display {
        fmt::from_fn(|out| dot::write(out, self))
    }

    pub(crate) fn convert(air: &Verified, jobs: usize) -> Module {
        let decls = air.module.decls.clone();
        let functions = map_defined(&decls, jobs, |converter: &mut FromAir, id| {
            let mut function = Function::default();
            converter.convert(air, id, &mut function);
            function
        });
        Module { functions, decls }
    }

    /// Requires a verified module.
    pub(crate) fn convert_back(&self, may_tee: bool, jobs: usize) -> Result<Verified, Diagnostics> {
        let bodies = map_defined(&self.decls, jobs, |converter: &mut ToAir, id| {
            converter.convert(&self.functions[id], &self.decls, id, may_tee)
        });
        air::Module { decls: self.decls.clone(), bodies }.verify_with(None, jobs).map_err(|errors| {
            let own = |error: &Diagnostic| {
                let message = format!("the AIR made from SSA is invalid: {}", error.message);
                Diagnostic::new(Code::Internal, message).at(error.span)
            };
            Vec::from_iter(errors.iter().map(own)).into()
        })
    }

    pub(crate) fn verify_with(&self, jobs: usize) -> Result<(), Diagnostics> {
        air::check_declarations(&self.decls, None)?;
        let faults = map_defined(&self.decls, jobs, |verifier: &mut Verifier, id| {
            verifier.check(&self.functions[id], &self.decls, id).err()
        });
        let faults = Vec::from_iter(faults.iter().flatten().cloned());
        if faults.is_empty() { Ok(()) } else { Err(faults.into()) }
    }
}

/// The opcode that a backend or dialect must have for the operation.
fn needed_opcode(node: &Node) -> Option<Opcode> {
    match node.op {
        SsaOp::Switch => Some(Opcode::Switch),
        _ if node.catches() => Some(Opcode::Catch),
        op => to_air::opcode(op),
    }
}

/// Maps the functions that have code on `jobs` threads. An import gets the default.
fn map_defined<Scratch: Default, Out: Default + Send>(
    decls: &Declarations,
    jobs: usize,
    work: impl Fn(&mut Scratch, FunctionId) -> Out + Sync,
) -> IdVec<FunctionId, Out> {
    let ids = (0..decls.functions.len()).map(FunctionId::new);
    let work =
        |scratch: &mut Scratch, id| if decls.is_import(id) { Out::default() } else { work(scratch, id) };
    parallel_map(jobs, ids, work).into_iter().collect()
}
