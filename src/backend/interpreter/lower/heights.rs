//! Counts a function's locals and stack in slots, where it has values that take more than one.

use crate::air::{BlockId, Body, Cfg, Declarations, EdgeKind, Inst};
use crate::base::{IdVec, Stack, Stacks};
use crate::catalog::{Definition, Opcode, Type};

pub struct Heights {
    /// The first slot of each local, and then the end of the last.
    pub locals: Vec<u32>,
    /// The most slots that the stack takes.
    pub most: u32,
    /// Each value on a stack is the number of slots that it and those below it take.
    stacks: Stacks<u32>,
    entries: IdVec<BlockId, Option<Stack>>,
    /// The stack that each reachable instruction finds.
    before: Vec<Stack>,
}

impl Heights {
    /// Requires verified code, so that any one path to a block shows its stack.
    pub fn of(decls: &Declarations, body: &Body, cfg: &Cfg) -> Heights {
        let ends = body.locals.iter().scan(0, |end, ty| {
            *end += ty.words() as u32;
            Some(*end)
        });
        let mut heights = Heights {
            locals: [0].into_iter().chain(ends).collect(),
            most: 0,
            stacks: Stacks::default(),
            entries: cfg.blocks().map(|_| None).collect(),
            before: vec![Stack::default(); body.code.len()],
        };
        let mut pending = vec![(BlockId::ENTRY, Stack::default())];
        while let Some((block, mut stack)) = pending.pop() {
            if heights.entries[block].is_some() {
                continue;
            }
            heights.entries[block] = Some(stack);
            for index in cfg.range(block) {
                heights.before[index] = stack;
                stack = heights.after(decls, &body.code[index], index);
                heights.most = heights.most.max(heights.height(stack));
            }
            for &(kind, target) in cfg.successors(block) {
                let mut stack = stack;
                if kind == EdgeKind::Catch {
                    heights.stacks.truncate(&mut stack, body.code[cfg.range(block).end - 1].kept());
                    stack = heights.stacks.push(stack, heights.height(stack) + Type::Exn.words() as u32);
                    heights.most = heights.most.max(heights.height(stack));
                }
                pending.push((target, stack));
            }
        }
        heights
    }

    /// The slots that the stack takes when a block is entered, if it ever is.
    pub fn at_entry(&self, block: BlockId) -> Option<u32> {
        self.entries[block].map(|stack| self.height(stack))
    }

    /// The slots that the top `count` values take before the instruction at `index`.
    pub fn of_top(&self, index: usize, count: u32) -> u32 {
        let stack = self.before[index];
        self.height(stack) - self.height(self.without(stack, count))
    }

    /// The slots that each of those values takes, deepest first.
    pub fn widths(&self, index: usize, count: u32) -> Vec<u32> {
        let mut stack = self.before[index];
        let mut widths = Vec::from_iter((0..count).map_while(|_| {
            let height = self.stacks.pop(&mut stack)?;
            Some(height - self.height(stack))
        }));
        widths.reverse();
        widths
    }

    fn height(&self, mut stack: Stack) -> u32 {
        self.stacks.pop(&mut stack).unwrap_or(0)
    }

    fn without(&self, mut stack: Stack, count: u32) -> Stack {
        let depth = stack.depth - count;
        self.stacks.truncate(&mut stack, depth);
        stack
    }

    /// The stack that the instruction at `index` leaves.
    fn after(&mut self, decls: &Declarations, inst: &Inst, index: usize) -> Stack {
        let width = |ty: Type| ty.words() as u32;
        let (pops, pushes): (usize, Vec<u32>) = match (inst.opcode, inst.opcode.info().definition) {
            (Opcode::Intrinsic, _) => {
                let info = inst.intrinsic.info();
                (info.params.len(), info.results.iter().map(|spec| width(spec.or(inst.ty))).collect())
            }
            (Opcode::Push, _) => (0, vec![width(inst.ty)]),
            (Opcode::Addr, _) => (0, vec![width(Type::Ptr)]),
            (Opcode::Slide, _) => {
                let (keep, discard) = (inst.imm.part(0), inst.imm.part(1));
                if discard == 0 {
                    (0, Vec::new())
                } else {
                    ((keep + discard) as usize, self.widths(index, keep))
                }
            }
            (_, Definition::Shuffle { pops, pushes }) => {
                let popped = self.widths(index, pops as u32);
                (pops, pushes.iter().map(|&from| popped[from as usize]).collect())
            }
            (_, Definition::Primitive { pops, .. }) => match inst.signature(decls) {
                Some(callee) => {
                    (pops.len() + callee.params.len(), callee.results.iter().copied().map(width).collect())
                }
                None => (pops.len(), Vec::new()),
            },
            (_, Definition::Expansion { .. }) => unreachable!("verified code holds no expansion"),
        };
        let rest = self.without(self.before[index], pops as u32);
        pushes.into_iter().fold(rest, |stack, width| self.stacks.push(stack, self.height(stack) + width))
    }
}
