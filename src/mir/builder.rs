//! Building one function of MIR from Rust. Each instruction is checked as it is added, and the whole at the end.

use super::abi::AbiId;
use super::named::{self, MOST_OFFSET, is_whole_area};
use super::{Arg, Block, Class, Edge, Function, Inst, Kind, Reg, Row, Setting, Target, Verified, Virtual};
use crate::air::{BlockId, SlotId, StackSlot, check_slots};
use crate::base::{Flow, IdVec};
use crate::catalog::{Constant, Type};
use crate::diag::{Code, Diagnostic, Pos};

/// A way out of a block: where it leads, and the values of that block's parameters.
pub type Successor<'a> = (BlockId, &'a [Reg]);

/// Makes a function. It starts in the entry block. After an error it is as it was before.
pub struct Builder {
    target: &'static Target,
    function: Function,
    /// The instructions of each block; they move into the function once the order of the blocks is known.
    code: IdVec<BlockId, Vec<Inst>>,
    block: BlockId,
    pos: Pos,
}

crate::base::opaque_debug!(Builder);

impl Builder {
    /// A function that is called by `abi`, and receives `argument_bytes` on the stack.
    pub fn new(target: &'static Target, abi: AbiId, argument_bytes: u32) -> Builder {
        let setting = Setting { platform: abi, ..Setting::default() };
        let function = Function { abi, setting, incoming_bytes: argument_bytes, ..Function::default() };
        let mut builder =
            Builder { target, function, code: IdVec::default(), block: BlockId::ENTRY, pos: Pos::NONE };
        builder.block(&[]);
        builder
    }

    /// A virtual register, to be defined once. It holds 64 bits.
    pub fn value(&mut self, class: Class) -> Reg {
        self.function.virtuals.add(Virtual::new(class))
    }

    /// One that holds all of a value of this type, which may be wider than 64 bits.
    pub fn value_of(&mut self, ty: Type) -> Reg {
        let whole = Virtual::of(ty);
        self.function.virtuals.add(if whole.words() > 1 { whole } else { Virtual::new(whole.class) })
    }

    /// A general one that stack maps list.
    pub fn reference(&mut self) -> Reg {
        self.function.virtuals.add(Virtual { is_reference: true, ..Virtual::new(Class::General) })
    }

    /// One that needs no definition, and holds these bits wherever it is used.
    pub fn constant(&mut self, class: Class, bits: u64) -> Reg {
        self.function.virtuals.add(Virtual::constant(class, bits))
    }

    /// The same for a constant of any type. One that is wider than 64 bits lies in memory after the code.
    pub fn constant_of(&mut self, constant: Constant) -> Reg {
        let constant = if constant.ty.is_wide() {
            self.function.pooled(constant.ty, constant.wide_bits())
        } else {
            Virtual::constant(constant.ty.class(), constant.bits())
        };
        self.function.virtuals.add(constant)
    }

    /// Memory in the frame. For more alignment than the stack has, ask for more bytes and round the address up.
    pub fn slot(&mut self, size: u32, align: u32) -> Result<SlotId, Diagnostic> {
        let most = self.target.abi(self.function.abi).stack_alignment;
        if !align.is_power_of_two() || align > most {
            let message = format!("a slot's alignment must be a power of two up to {most}, not {align}");
            return Err(Diagnostic::new(Code::BadDeclaration, message).at(self.pos));
        }
        Ok(self.function.slots.add(StackSlot { name: String::new(), size, align }))
    }

    /// A new block, which defines `params`. One that the entry cannot reach is left out.
    pub fn block(&mut self, params: &[Reg]) -> BlockId {
        self.code.push(Vec::new());
        let params = self.function.regs.add(params.iter().copied());
        self.function.blocks.add(Block { params, ..Block::default() })
    }

    /// Sends the instructions that follow to the end of `block`.
    pub fn switch_to(&mut self, block: BlockId) -> &mut Self {
        self.block = block;
        self
    }

    /// Gives the instructions that follow a source position.
    pub fn at(&mut self, pos: impl Into<Pos>) -> &mut Self {
        self.pos = pos.into();
        self
    }

    /// Adds an instruction with no successor. A call has the function's own convention, and no stack argument.
    pub fn emit(&mut self, row: Row, args: &[Arg]) -> Result<&mut Self, Diagnostic> {
        self.call(row, self.function.abi, 0, args)
    }

    /// Adds a call or a tail call by `abi`, which passes `argument_bytes` on the stack.
    pub fn call(
        &mut self,
        row: Row,
        abi: AbiId,
        argument_bytes: u32,
        args: &[Arg],
    ) -> Result<&mut Self, Diagnostic> {
        self.append(row, (abi, argument_bytes), args, &[], &[])
    }

    /// Ends the block with a jump, or with a branch, which takes its first successor if its condition holds.
    pub fn branch(
        &mut self,
        row: Row,
        args: &[Arg],
        successors: &[Successor],
    ) -> Result<&mut Self, Diagnostic> {
        self.switch(row, args, successors, &[])
    }

    /// Ends the block with a switch on a zero-extended 32-bit index. Each case names a successor by its place in the
    /// list; past the cases, the first is taken.
    pub fn switch(
        &mut self,
        row: Row,
        args: &[Arg],
        successors: &[Successor],
        cases: &[u32],
    ) -> Result<&mut Self, Diagnostic> {
        self.append(row, (self.function.abi, 0), args, successors, cases)
    }

    fn append(
        &mut self,
        row: Row,
        (abi, stack_bytes): (AbiId, u32),
        args: &[Arg],
        successors: &[Successor],
        cases: &[u32],
    ) -> Result<&mut Self, Diagnostic> {
        let operands = self.function.operands.add(args.iter().map(|arg| arg.0));
        let (inst, info) = (Inst { row, abi, stack_bytes, operands, pos: self.pos }, self.target.row(row));
        if let Err(cause) = self.check(&inst, successors, cases) {
            self.function.operands.items.truncate(operands.range().start);
            return Err(
                Diagnostic::new(Code::BadInstruction, format!("`{}`: {cause}", info.name)).at(self.pos)
            );
        }
        let function = &mut self.function;
        if info.kind.is_terminator() {
            let edges = successors
                .iter()
                .map(|&(target, args)| Edge { target, args: function.regs.add(args.iter().copied()) });
            function.blocks[self.block].edges = function.edges.add(edges);
            function.blocks[self.block].cases = function.cases.add(cases.iter().copied());
        }
        self.code[self.block].push(inst);
        Ok(self)
    }

    fn check(&self, inst: &Inst, successors: &[Successor], cases: &[u32]) -> Result<(), &'static str> {
        let kind = self.target.row(inst.row).kind;
        let code = self.code.get(self.block).ok_or("its block is another function's")?;
        if code.last().is_some_and(|last| self.target.row(last.row).kind.is_terminator()) {
            return Err("its block has ended");
        } else if successors.iter().any(|successor| self.code.get(successor.0).is_none()) {
            return Err("a successor is another function's");
        } else if !kind.fits_edges(successors.len(), cases) {
            return Err("its row does not take these successors and cases");
        }
        super::verify::check_operands(self.target, &self.function, inst)?;
        named::check_instruction(self.target, &self.function, inst)
    }

    /// Checks the function, in linear time: each block ends, each edge fits its target, and each value is defined once,
    /// where that dominates its uses.
    pub fn finish(self) -> Result<Verified, Diagnostic> {
        let (Builder { target, mut function, code, .. }, mut flow) = (self, Flow::default());
        check_slots(&function.slots, None)?;
        for block in function.blocks.iter() {
            flow.graph.add(function.edges[block.edges].iter().map(|edge| edge.target));
        }
        flow.analyze();
        for &block in &flow.order {
            function.blocks[block].insts = function.insts.add(code[block].iter().copied());
        }
        let refuse = |cause: String| Diagnostic::new(Code::BadMachineFunction, cause);
        if function.incoming_bytes > MOST_OFFSET
            || !is_whole_area(target, function.abi, function.incoming_bytes)
        {
            return Err(refuse(format!(
                "its convention cannot pass {} bytes of arguments",
                function.incoming_bytes
            )));
        }
        super::verify(target, &function, &flow).map_err(refuse)?;
        named::reserve(target, &mut function, &flow).map_err(|cause| refuse(cause.to_owned()))?;
        for inst in &function.insts.items {
            let facts = target.abi(inst.abi);
            let needed = match target.row(inst.row).kind {
                Kind::Call => inst.stack_bytes.max(facts.shadow_space),
                _ => inst.stack_bytes,
            };
            function.outgoing_bytes =
                function.outgoing_bytes.max(needed).max(named::outgoing_end(target, &function, inst));
        }
        Ok(Verified { target, function, flow })
    }
}
