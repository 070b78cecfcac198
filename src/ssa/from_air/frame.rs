//! The conversion of a function that would need too many block parameters.
//!
//! Some functions have no small SSA: a switch with a local for each case passes cases times locals arguments. There
//! the locals stay what they are, and the values that a block leaves on the stack get locals too.

use rustc_hash::FxHashMap;

use super::Walk;
use crate::air::{BlockId, Imm, LocalId};
use crate::base::{IdVec, Stack, Stacks};
use crate::catalog::{Constant, Intrinsic, Type};
use crate::ssa::{Node, Value};

#[derive(Default)]
pub(super) struct Frame {
    /// The local for a value of some type at some depth of the stack.
    homes: FxHashMap<(u32, Type), LocalId>,
    stacks: Stacks<LocalId>,
    /// The homes of the hidden values.
    pub hidden: Stack,
    /// The same at the entry of each block that an edge has reached.
    pub entries: IdVec<BlockId, Stack>,
}

impl Frame {
    pub fn truncate(&mut self, depth: u32) {
        self.stacks.truncate(&mut self.hidden, depth);
    }
}

impl Walk<'_> {
    /// Gives each local its first value.
    pub(super) fn open_frame(&mut self) {
        self.out.locals.clone_from(&self.body.locals);
        let params = self.out.blocks[BlockId::ENTRY].params.len() as u32;
        for (local, &ty) in self.body.locals.entries() {
            let value = if local.0 < params { Value(local.0) } else { self.out.constant(Constant::zero(ty)) };
            self.access(local, Some(value));
        }
    }

    /// Assigns to a local, or without a value reads it.
    pub(super) fn access(&mut self, local: LocalId, stored: Option<Value>) -> Value {
        let intrinsic = if stored.is_some() { Intrinsic::LOCAL_SET } else { Intrinsic::LOCAL_GET };
        let node = Node::apply(intrinsic, self.out.locals[local], self.out.values.add(stored), self.block);
        let value = self.out.nodes.add(Node { imm: Imm(local.0.into()), ..node });
        self.out.code.items.push(value);
        value
    }

    /// Reads the top `count` hidden values, lowest first.
    #[cold]
    pub(super) fn reveal(&mut self, count: u32) {
        let pop = |walk: &mut Self| walk.frame.as_mut().and_then(|it| it.stacks.pop(&mut it.hidden));
        let values: Vec<Value> =
            (0..count).filter_map(|_| pop(self).map(|home| self.access(home, None))).collect();
        self.state.stack.splice(0..0, values.into_iter().rev());
    }

    /// Puts the values on the stack in their homes.
    #[cold]
    pub(super) fn hide(&mut self) {
        for value in std::mem::take(&mut self.state.stack) {
            let (Some(frame), ty) = (&mut self.frame, self.out.ty(value)) else { return };
            let home =
                *frame.homes.entry((frame.hidden.depth, ty)).or_insert_with(|| self.out.locals.add(ty));
            frame.hidden = frame.stacks.push(frame.hidden, home);
            self.access(home, Some(value));
        }
    }
}
