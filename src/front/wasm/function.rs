//! Lowering one function: structured control flow becomes labels and jumps; the table has the plain operators.
//!
//! Wasm's operand stack is AIR's, value for value. Every method here sees an operator that has been validated.

use rustc_hash::FxHashMap;
use wasmparser::{
    BlockType, BrTable, FuncToValidate, FuncValidator, FuncValidatorAllocations, FunctionBody, HeapType,
    Ieee32, Ieee64, MemArg, V128, ValType, ValidatorResources,
};

use super::environment::{Environment, reference_type, value_type};
use super::exceptions::Try;
use super::visitor::is_operator;
use crate::Limits;
use crate::air::{Body, Callee, FunctionId, Imm, Inst, Label, LocalId, Operand};
use crate::catalog::{Constant, Intrinsic, Opcode, OperandKind, TrapKind, Type};
use crate::diag::{Allowance, Diagnostic, Pos};

include!(concat!(env!("OUT_DIR"), "/wasm.rs"));

/// An operator's immediate that is an operand of its intrinsic.
pub(super) trait Immediate {
    fn operand(self) -> Operand;
}

impl Immediate for u32 {
    fn operand(self) -> Operand {
        self.into()
    }
}

impl Immediate for u8 {
    fn operand(self) -> Operand {
        u32::from(self).into()
    }
}

impl Immediate for MemArg {
    fn operand(self) -> Operand {
        (self.offset as u32).into()
    }
}

/// A `block`, `loop` or `if` that has not ended, or the function itself.
#[derive(Default)]
pub(super) struct Frame {
    /// The height of the stack below its parameters.
    pub base: u32,
    /// How many values a branch to it carries.
    pub arity: u32,
    /// Where a branch goes; made by the first.
    label: Option<Label>,
    /// For a loop, the index of the `nop` that its label replaces.
    head: Option<usize>,
    /// For an `if` before its `else`, where a false condition goes.
    otherwise: Option<Label>,
    /// While a `br_table` is lowered: the code that discards values, and then branches to this frame.
    detour: Option<Label>,
}

/// Buffers that one thread reuses for all its functions.
#[derive(Default)]
pub(super) struct Scratch {
    validator: FuncValidatorAllocations,
    code: Vec<Inst>,
    frames: Vec<Frame>,
}

pub(super) struct Lowering<'a> {
    pub validator: FuncValidator<ValidatorResources>,
    /// Where the current operator starts.
    pub offset: u64,
    /// The height of the stack before it.
    pub height: u32,
    /// That of the last operator that can trap. The others share it, which keeps the code's table of positions short.
    pos: Pos,
    pub environment: &'a Environment,
    pub wide: &'a Allowance,
    body: Body,
    pub frames: Vec<Frame>,
    /// Whether the current operator can be reached. If not, nothing is emitted.
    pub is_live: bool,
    /// Whether some loop that nothing branches to has left its `nop` in the code.
    has_nops: bool,
    pub tries: Vec<Try>,
    pub uses_exception_local: bool,
}

pub(super) fn lower(
    scratch: &mut Scratch,
    environment: &Environment,
    limits: &Limits,
    wide: &Allowance,
    function: FuncToValidate<ValidatorResources>,
    source: &FunctionBody,
) -> Result<Body, Diagnostic> {
    let Scratch { validator, code, mut frames } = std::mem::take(scratch);
    let (params, results) = environment.arity(function.ty);
    let (mut validator, mut reader) = (function.into_validator(validator), source.get_binary_reader());
    validator.read_locals(&mut reader)?;
    let locals = validator.len_locals();
    limits.check_locals(locals as usize)?;
    frames.push(Frame { arity: results, ..Frame::default() });
    let body = Body { code, ..Body::default() };
    let mut lowering = Lowering {
        validator,
        offset: 0,
        height: 0,
        pos: Pos::new(source.range().start as u32),
        environment,
        wide,
        body,
        frames,
        is_live: true,
        has_nops: false,
        tries: Vec::new(),
        uses_exception_local: false,
    };
    lowering.read_operators(&mut reader)?;

    let Lowering { validator, mut body, frames, has_nops, uses_exception_local, .. } = lowering;
    let mut code = std::mem::take(&mut body.code);
    if has_nops {
        code.retain(|inst| inst.opcode != Opcode::Nop);
    }
    // The one local that the validator does not know is that for exceptions.
    let local_type = |local| validator.get_local_type(local).map_or(Type::Exn, value_type);
    if (locals - params) as usize <= source.as_bytes().len() {
        body.locals = (0..locals + u32::from(uses_exception_local)).map(local_type).collect();
    } else {
        body.locals = (0..params).chain(renumber_locals(&mut code, params)).map(local_type).collect();
    }
    body.code = code.to_vec();
    code.clear();
    *scratch = Scratch { validator: validator.into_allocations(), code, frames };
    Ok(body)
}

/// Numbers the locals that `code` uses from `params` on, and returns their old numbers. A few bytes can declare
/// thousands of locals, and keeping them all would make a small module take gigabytes.
fn renumber_locals(code: &mut [Inst], params: u32) -> Vec<u32> {
    let (mut old, mut new) = (Vec::new(), FxHashMap::default());
    for inst in code.iter_mut().filter(|inst| inst.operand_kinds() == [OperandKind::Local]) {
        let LocalId(local) = inst.imm.id();
        if local >= params {
            let number = new.entry(local).or_insert_with(|| {
                old.push(local);
                params + old.len() as u32 - 1
            });
            inst.imm = Imm::pair(*number, 0);
        }
    }
    old
}

impl Lowering<'_> {
    #[inline]
    pub fn emit(&mut self, op: impl Into<Inst>, operands: &[Operand]) {
        if self.is_live {
            self.body.code.push(Inst { pos: self.pos, ..Inst::new(op, operands) });
        }
    }

    /// Notes that the current operator can trap.
    #[inline]
    pub fn locate(&mut self) {
        self.pos = Pos::new(self.offset as u32);
    }

    /// Emits an instruction that control never passes.
    pub fn leave(&mut self, op: Opcode, operands: &[Operand]) {
        self.emit(op, operands);
        self.is_live = false;
    }

    #[inline]
    fn push(&mut self, constant: impl Into<Constant>) {
        let operand = self.body.constants.operand(constant.into());
        self.emit(Opcode::Push, &[operand]);
    }

    pub fn new_label(&mut self) -> Label {
        self.body.label_count += 1;
        Label(self.body.label_count - 1)
    }

    /// Places a label that something jumps to.
    pub fn place(&mut self, label: Option<Label>) {
        if let Some(label) = label {
            self.is_live = true;
            self.emit(Opcode::Label, &[label.into()]);
        }
    }

    /// Turns the bool on top into Wasm's i32. An operator that wants a condition takes this back.
    #[inline]
    fn widen(&mut self) {
        self.emit(Intrinsic::I32_FROM_BOOL, &[]);
    }

    /// Removes the last instruction if it is `intrinsic`. Labels are instructions, so this never crosses a join.
    fn take_back(&mut self, intrinsic: Intrinsic) -> bool {
        self.is_live && self.body.code.pop_if(|last| last.intrinsic == intrinsic).is_some()
    }

    /// Pops an i32, and jumps if it is other than zero, or with `when` false if it is zero.
    fn jump_on(&mut self, when: bool, target: Label) {
        let is_inverted = if self.take_back(Intrinsic::I32_FROM_BOOL) {
            self.take_back(Intrinsic::BOOL_NOT)
        } else {
            self.emit(Intrinsic::I32_EQZ, &[]);
            true
        };
        self.emit(if when != is_inverted { Opcode::JmpIf } else { Opcode::JmpIfNot }, &[target.into()]);
    }

    /// Opens a frame, for an operator that pops `conditions` values besides its parameters.
    pub fn open(&mut self, ty: BlockType, conditions: u32, frame: Frame) {
        let (params, results) = match ty {
            BlockType::Empty => (0, 0),
            BlockType::Type(_) => (0, 1),
            BlockType::FuncType(index) => self.environment.arity(index),
        };
        // Only dead code can pop more than there is.
        let base = self.height.saturating_sub(params + conditions);
        let arity = if frame.head.is_some() { params } else { results };
        self.frames.push(Frame { base, arity, ..frame });
    }

    fn frame(&mut self, depth: u32) -> &mut Frame {
        let index = self.frames.len() - 1 - depth as usize;
        &mut self.frames[index]
    }

    fn label(&mut self, depth: u32) -> Label {
        let label = self.frame(depth).label.unwrap_or_else(|| self.new_label());
        *self.frame(depth).label.insert(label)
    }

    /// How many values a branch from here discards.
    fn surplus(&mut self, depth: u32) -> u32 {
        let Frame { base, arity, .. } = *self.frame(depth);
        self.height - base - arity
    }

    /// Where a `br_table` goes for one of its targets. It notes those that need a detour.
    fn case(&mut self, depth: u32, detours: &mut Vec<u32>) -> Label {
        if self.surplus(depth) == 0 {
            return self.label(depth);
        }
        let label = self.frame(depth).detour.unwrap_or_else(|| {
            detours.push(depth);
            self.new_label()
        });
        *self.frame(depth).detour.insert(label)
    }

    pub fn visit_block(&mut self, ty: BlockType) {
        self.open(ty, 0, Frame::default());
    }

    pub fn visit_loop(&mut self, ty: BlockType) {
        self.open(ty, 0, Frame { head: Some(self.body.code.len()), ..Frame::default() });
        self.emit(Opcode::Nop, &[]);
    }

    pub fn visit_if(&mut self, ty: BlockType) {
        let otherwise = self.is_live.then(|| self.new_label());
        if let Some(label) = otherwise {
            self.jump_on(false, label);
        }
        self.open(ty, 1, Frame { otherwise, ..Frame::default() });
    }

    pub fn visit_else(&mut self) {
        self.visit_br(0);
        let otherwise = self.frame(0).otherwise.take();
        self.place(otherwise);
    }

    pub fn visit_end(&mut self) {
        let Frame { label, head, otherwise, .. } = self.frames.pop().unwrap_or_default();
        self.end_try();
        match (head, label) {
            (Some(head), Some(label)) => self.body.code[head] = Inst::new(Opcode::Label, &[label.into()]),
            (Some(_), None) => self.has_nops = true,
            (None, _) => {
                self.place(otherwise);
                self.place(label);
            }
        }
        if self.frames.is_empty() {
            self.visit_return();
        }
    }

    pub fn visit_br(&mut self, depth: u32) {
        if !self.is_live || depth as usize == self.frames.len() - 1 {
            return self.visit_return();
        }
        let (keep, discard, label) = (self.frame(depth).arity, self.surplus(depth), self.label(depth));
        if discard > 0 {
            self.emit(Opcode::Slide, &[keep.into(), discard.into()]);
        }
        self.leave(Opcode::Jmp, &[label.into()]);
    }

    pub fn visit_br_if(&mut self, depth: u32) {
        if !self.is_live {
            return;
        }
        self.height -= 1;
        if self.surplus(depth) == 0 {
            let label = self.label(depth);
            return self.jump_on(true, label);
        }
        let stay = self.new_label();
        self.jump_on(false, stay);
        self.visit_br(depth);
        self.place(Some(stay));
    }

    pub fn visit_br_table(&mut self, table: BrTable) {
        if !self.is_live {
            return;
        }
        self.height -= 1;
        let (mut cases, mut detours) = (Vec::with_capacity(table.len() as usize), Vec::new());
        cases.extend(table.targets().flatten().map(|depth| self.case(depth, &mut detours)));
        let (cases, default) = (self.body.label_lists.add(cases), self.case(table.default(), &mut detours));
        self.leave(Opcode::Switch, &[cases.into(), default.into()]);
        for depth in detours {
            let detour = self.frame(depth).detour.take();
            self.place(detour);
            self.visit_br(depth);
        }
    }

    pub fn visit_return(&mut self) {
        self.leave(Opcode::Ret, &[]);
    }

    pub fn visit_unreachable(&mut self) {
        self.locate();
        self.leave(Opcode::Trap, &[TrapKind::Unreachable.into()]);
    }

    pub fn visit_call(&mut self, function: u32) {
        self.locate();
        self.emit(Opcode::Call, &[Callee::from(FunctionId(function)).into()]);
        self.catch();
    }

    pub fn visit_call_indirect(&mut self, ty: u32, table: u32) {
        self.visit_table_get(table);
        self.emit(Opcode::CallIndirect, &[self.environment.signature(ty).into()]);
        self.catch();
    }

    pub fn visit_return_call(&mut self, function: u32) {
        self.locate();
        self.leave(Opcode::TailCall, &[Callee::from(FunctionId(function)).into()]);
    }

    pub fn visit_return_call_indirect(&mut self, ty: u32, table: u32) {
        self.visit_table_get(table);
        self.leave(Opcode::TailCallIndirect, &[self.environment.signature(ty).into()]);
    }

    pub fn visit_nop(&mut self) {}

    pub fn visit_drop(&mut self) {
        self.emit(Opcode::Drop, &[]);
    }

    pub fn visit_select(&mut self) {
        if !self.take_back(Intrinsic::I32_FROM_BOOL) {
            self.push(0);
            self.emit(Intrinsic::I32_NE, &[]);
        }
        self.emit(Intrinsic::SELECT, &[]);
    }

    pub fn visit_typed_select(&mut self, _: ValType) {
        self.visit_select();
    }

    /// No version allows this, so the validator has refused it.
    pub fn visit_typed_select_multi(&mut self, _: Vec<ValType>) {}

    pub fn visit_i32_eqz(&mut self) {
        let is_bool = self.take_back(Intrinsic::I32_FROM_BOOL);
        self.emit(if is_bool { Intrinsic::BOOL_NOT } else { Intrinsic::I32_EQZ }, &[]);
        self.widen();
    }

    pub fn visit_global_get(&mut self, global: u32) {
        match self.environment.constants[global as usize] {
            Some(constant) => self.push(constant),
            None => self.emit(Intrinsic::GLOBAL_GET, &[global.into()]),
        }
    }

    #[inline]
    pub fn visit_i32_const(&mut self, value: i32) {
        self.push(value);
    }

    pub fn visit_i64_const(&mut self, value: i64) {
        self.push(value);
    }

    pub fn visit_f32_const(&mut self, value: Ieee32) {
        self.push(f32::from(value));
    }

    pub fn visit_f64_const(&mut self, value: Ieee64) {
        self.push(f64::from(value));
    }

    pub fn visit_v128_const(&mut self, value: V128) {
        self.push(Constant::wide(Type::V128, value.into()));
    }

    pub fn visit_i8x16_shuffle(&mut self, indices: [u8; 16]) {
        self.push(Constant::wide(Type::V128, u128::from_le_bytes(indices)));
        self.emit(Intrinsic::I8X16_SHUFFLE, &[]);
    }

    pub fn visit_ref_null(&mut self, ty: HeapType) {
        self.push(Constant::zero(reference_type(ty)));
    }

    pub fn visit_ref_is_null(&mut self, operand: Option<ValType>) {
        let is_null = match operand.map(value_type) {
            Some(Type::Func) => Intrinsic::FUNC_IS_NULL,
            Some(Type::Exn) => Intrinsic::EXN_IS_NULL,
            _ => Intrinsic::REF_IS_NULL,
        };
        self.emit(is_null, &[]);
        self.widen();
    }
}
