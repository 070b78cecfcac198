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

    /// Forgets the homes of the values that are no longer hidden.
    pub(super) fn truncate_frame(&mut self) {
        if let Some(frame) = &mut self.frame {
            frame.stacks.truncate(&mut frame.hidden, self.state.hidden);
        }
    }

    /// Reads the top `count` hidden values, lowest first.
    #[cold]
    pub(super) fn reveal(&mut self, count: u32) {
        let Some(frame) = &mut self.frame else { return };
        let homes = Vec::from_iter((0..count).filter_map(|_| frame.stacks.pop(&mut frame.hidden)));
        let values = Vec::from_iter(homes.into_iter().map(|home| self.access(home, None)));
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
