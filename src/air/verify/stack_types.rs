//! The types on the stack at each instruction, for a backend whose target is a typed stack machine.

use super::Verified;
use super::stack::Analysis;
use crate::air::FunctionId;
use crate::base::{Stack, Stacks};
use crate::catalog::Type;

/// What the stack holds before each instruction of one function. Its size does not depend on the stack's depth.
pub struct StackTypes {
    stacks: Stacks<Type>,
    /// For each instruction, and then for the function's end.
    before: Vec<Option<Stack>>,
}

crate::base::opaque_debug!(StackTypes);

impl Verified {
    /// The types on the stack throughout one of the module's functions. Each call works them out anew.
    pub fn stack_types(&self, function: FunctionId) -> StackTypes {
        let (module, mut analysis) = (&self.module, Analysis::default());
        let mut before = vec![None; module.code(function).len() + 1];
        if module.bodies.get(function).is_some() && !module.decls.is_import(function) {
            let (mut body, mut cfg) = (module.bodies[function].clone(), self.cfgs[function].clone());
            analysis
                .run(&module.decls, function, &mut body, &mut cfg, |index, stack| {
                    before[index] = Some(stack.save())
                })
                .expect("the function has passed this analysis before");
        }
        StackTypes { stacks: analysis.into_stacks(), before }
    }
}

impl StackTypes {
    /// The types before the instruction at `index`, from the top down, or `None` if no path leads there. The index
    /// after the last instruction stands for the function's end.
    pub fn before(&self, index: usize) -> Option<impl ExactSizeIterator<Item = Type>> {
        let mut stack = (*self.before.get(index)?)?;
        Some((0..stack.depth).map(move |_| self.stacks.pop(&mut stack).expect("a stack holds `depth` types")))
    }
}
