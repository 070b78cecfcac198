//! Landings: where a function goes on when a call throws.
//!
//! An exception leaves a function by its epilogue, which then jumps to `Symbol::Unwind` in place of a return. That looks
//! up the return address, and returns to its landing instead. So a landing finds the registers and the stack as if the call had
//! returned, with the exception in a register, and code that throws nothing does nothing for all this.

use smallvec::SmallVec;

use super::{Emission, Encode, Label};
use crate::air::BlockId;
use crate::base::List;
use crate::codegen::unwind::Change;
use crate::diag::Pos;
use crate::mir::abi::WORD;
use crate::mir::{Inst, Kind, Known, Operand, Symbol};

#[derive(Default)]
pub(super) struct Landings {
    /// What the table gives for the calls so far, if there have been any.
    current: Option<Option<Label>>,
    /// The landings that pass an exception on, each for callees that pop so many bytes.
    passing: SmallVec<[(u32, Label); 2]>,
    catching: Vec<Catching>,
}

struct Catching {
    landing: Label,
    popped: u32,
    next: Next,
}

enum Next {
    /// The code after the call, which tests for an exception.
    Test(Label),
    /// The rest of the block from the `first` instruction on, and then its `thrown` edge.
    Rest { block: BlockId, first: usize, thrown: u8 },
}

impl<Asm: Encode> Emission<'_, Asm> {
    /// Finishes the call at `index`, in a module that has exceptions. Returns whether it has finished the block too.
    pub(super) fn after_throwing_call(&mut self, block: BlockId, index: usize, popped: u32) -> bool {
        let (function, register) = (self.function, Asm::TARGET.exception_register());
        let operands = &function.operands[function.insts.items[index].operands];
        if !operands.iter().any(|operand| matches!(*operand, Operand::Out(_, reg) if reg == register)) {
            let landing = (function.abi == Asm::TARGET.program_abi).then(|| self.passing(popped));
            self.land_at(landing);
            self.after_call(popped);
            return false;
        }
        let landing = self.emitter.asm.label();
        self.land_at(Some(landing));
        self.after_call(popped);
        let is_plain = |inst: &Inst| Asm::TARGET.row(inst.row).kind == Kind::Plain;
        let between = &function.insts.items[index + 1..function.range(block).end - 1];
        let thrown_edge = function.blocks[block].thrown_edge.filter(|_| between.iter().all(is_plain));
        let next = match thrown_edge {
            Some(thrown) => {
                self.rest_of_block(block, index + 1, 1 - thrown);
                Next::Rest { block, first: index + 1, thrown }
            }
            None => {
                let test = self.emitter.asm.label();
                self.emitter.asm.constant(register, Known::Bits(0), WORD as u8, || false);
                self.emitter.asm.bind(test);
                Next::Test(test)
            }
        };
        self.landings.catching.push(Catching { landing, popped, next });
        thrown_edge.is_some()
    }

    /// The instructions from `first` on but for the test and the branch that end the block, and then one of its edges.
    fn rest_of_block(&mut self, block: BlockId, first: usize, edge: u8) {
        let end = self.function.range(block).end;
        self.edit = self.allocation.first_move_from(first);
        for index in first..end {
            self.moves_before(index, end);
            if index + 2 < end {
                self.instruction(block, index);
            }
        }
        self.follow(self.function.first_edge(block) + usize::from(edge));
    }

    /// Gives the call that ends here a landing.
    fn land_at(&mut self, landing: Option<Label>) {
        if self.landings.current.replace(landing) != Some(landing) {
            let here = self.emitter.asm.here();
            self.emitter.asm.ledger().landings.push((here, landing));
        }
    }

    /// The landing that passes an exception on, after a callee has popped so many bytes.
    pub(super) fn passing(&mut self, popped: u32) -> Label {
        if let Some(&(_, label)) = self.landings.passing.iter().find(|&&(bytes, _)| bytes == popped) {
            return label;
        }
        let label = self.emitter.asm.label();
        self.landings.passing.push((popped, label));
        label
    }

    /// The callee has popped its arguments, as on a return.
    fn begin_landing(&mut self, landing: Label, popped: u32) {
        if popped > 0 {
            self.emitter.asm.note(Change::Grow(-(popped as i32)));
        }
        self.emitter.asm.before_landing();
        self.emitter.asm.bind(landing);
        self.emitter.asm.after_call(&self.framed, popped);
    }

    pub(super) fn emit_landings(&mut self) {
        for Catching { landing, popped, next } in std::mem::take(&mut self.landings.catching) {
            self.begin_landing(landing, popped);
            match next {
                Next::Test(test) => self.emitter.asm.jump(None, test),
                Next::Rest { block, first, thrown } => {
                    self.emitter.asm.locate(self.function.insts.items[first - 1].pos);
                    self.rest_of_block(block, first, thrown);
                }
            }
        }
        let row = Asm::TARGET.control.tail_call;
        let jump =
            Inst { row, abi: self.function.abi, stack_bytes: 0, operands: List::default(), pos: Pos::NONE };
        for (popped, landing) in std::mem::take(&mut self.landings.passing) {
            self.begin_landing(landing, popped);
            self.emitter.asm.tail_call(&self.framed, &jump, &[Operand::Symbol(Symbol::Unwind)]);
            self.emitter.asm.note(Change::Resume);
        }
    }
}
