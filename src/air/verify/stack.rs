//! Typed stack analysis: every reachable instruction finds the types that it needs, on every path.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::trie::TypeStack;
use crate::air::*;
use crate::base::{Stack, Stacks};
use crate::catalog::{Control, Definition, Opcode, OperandKind, Role};
use crate::diag::{Code, Diagnostic};

/// The analysis, with buffers to reuse.
#[derive(Default)]
pub(super) struct Analysis {
    stack: TypeStack,
    entries: IdVec<BlockId, Option<Stack>>,
    /// Lowest first, so that a mismatch is blamed on the later path.
    pending: BinaryHeap<Reverse<BlockId>>,
    /// For the program, once an exit has been seen: what it yields there.
    pub program_result: Option<ProgramResult>,
    pub warnings: Vec<Diagnostic>,
}

/// The type on top of the stack at the end of the program, or `None` if the stack is empty.
pub(super) type ProgramResult = Option<Type>;

type Checked = Result<(), Diagnostic>;

impl Analysis {
    /// Records entry depths in `cfg` and the meaning of `any` in each instruction, and turns a `drop` of
    /// nothing into a `nop`. `observe` sees the stack before each instruction that is reached, and at the function's end.
    pub fn run(
        &mut self,
        decls: &Declarations,
        function: FunctionId,
        body: &mut Body,
        cfg: &mut Cfg,
        mut observe: impl FnMut(usize, &mut TypeStack),
    ) -> Checked {
        self.program_result = None;
        self.pending.clear();
        self.entries.reset(cfg.len(), None);
        self.entries[BlockId::ENTRY] = Some(Stack::default());
        self.pending.push(Reverse(BlockId::ENTRY));
        while let Some(Reverse(block)) = self.pending.pop() {
            self.stack.restore(self.entries[block].unwrap_or_default());
            cfg.set_entry_depth(block, self.stack.depth() as u32);
            cfg.max_depth = cfg.max_depth.max(self.stack.depth() as u32);
            let range = cfg.range(block);
            for (index, inst) in body.code[range.clone()].iter_mut().enumerate() {
                observe(range.start + index, &mut self.stack);
                self.step(decls, function, &body.locals, inst).map_err(|error| error.at(inst.pos))?;
                cfg.max_depth = cfg.max_depth.max(self.stack.depth() as u32);
            }
            let last = body.code[cfg.range(block)].last();
            if cfg.successors(block).is_empty()
                && last.is_none_or(|inst| inst.opcode.control() != Control::Exit)
            {
                observe(body.code.len(), &mut self.stack);
                let pos = body.code.last().map_or(decls.functions[function].pos, |inst| inst.pos);
                self.leave(decls, function, "the function's end").map_err(|error| error.at(pos))?;
            }
            self.pass_on(decls, body, cfg, block)?;
        }
        Ok(())
    }

    /// Gives the stack that a block leaves to its successors. One that has been reached before must get the same again.
    #[inline]
    fn pass_on(&mut self, decls: &Declarations, body: &Body, cfg: &Cfg, block: BlockId) -> Checked {
        let (left, range) = (self.stack.save(), cfg.range(block));
        for &(kind, target) in cfg.successors(block) {
            let given = match kind {
                EdgeKind::Catch => self.at_handler(decls, &body.code[range.clone()], left)?,
                _ => left,
            };
            match self.entries[target].replace(given) {
                None => self.pending.push(Reverse(target)),
                Some(earlier) if earlier != given => {
                    let label = &body.code[cfg.range(target).start];
                    let blamed =
                        if kind == EdgeKind::FallThrough { label } else { &body.code[range.end - 1] };
                    return Err(self
                        .merge_error(given, earlier, &body.describe(label.imm.id()))
                        .at(blamed.pos));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// The stack that a handler gets from `code`, which ends in its `catch` and leaves the stack `left`.
    #[cold]
    fn at_handler(
        &mut self,
        decls: &Declarations,
        code: &[Inst],
        mut left: Stack,
    ) -> Result<Stack, Diagnostic> {
        let [.., thrower, catch] = code else { unreachable!("a `catch` follows what may throw") };
        let below =
            left.depth - thrower.call_signature(decls).map_or(0, |callee| callee.results.len() as u32);
        if catch.kept() > below {
            return Err(underflow("`catch`", catch.kept() as usize, below as usize).at(catch.pos));
        }
        self.stack.stacks.truncate(&mut left, catch.kept());
        self.stack.restore(left);
        self.stack.types.push(Type::Exn);
        Ok(self.stack.save())
    }

    /// Where the stacks that were saved lie.
    pub fn into_stacks(self) -> Stacks<Type> {
        self.stack.stacks
    }

    #[cold]
    fn merge_error(&mut self, here: Stack, earlier: Stack, label: &str) -> Diagnostic {
        let [here, earlier] = [here, earlier].map(|stack| {
            self.stack.restore(stack);
            self.stack.describe()
        });
        let message = format!("{label} is reached with the stack {here} here, but with {earlier} elsewhere");
        Diagnostic::new(Code::IncompatibleMerge, message)
    }

    #[inline]
    fn step(
        &mut self,
        decls: &Declarations,
        function: FunctionId,
        locals: &IdVec<LocalId, Type>,
        inst: &mut Inst,
    ) -> Checked {
        let pops = match inst.opcode.info().definition {
            _ if inst.opcode == Opcode::Intrinsic => return self.intrinsic(decls, locals, inst),
            Definition::Primitive { pops, .. } => pops,
            Definition::Shuffle { pops, pushes } => return self.shuffle(inst, pops, pushes),
            Definition::Expansion { .. } => unreachable!("expansions are replaced before the analysis"),
        };
        let name = inst.opcode.name();
        if inst.is_conditional()
            && let &[found] = self.stack.top(1)
        {
            condition(name, found)?;
        }
        self.pop(name, pops)?;
        if let Some(signature) = inst.signature(decls) {
            self.pop(name, &signature.params)?;
            self.stack.types.extend(&signature.results);
            let is_tail_call = inst.opcode.control() == Control::Exit;
            return if is_tail_call { tail_call(decls, function, signature) } else { Ok(()) };
        }
        match inst.opcode {
            Opcode::Push => self.stack.types.push(inst.ty),
            Opcode::Addr => self.stack.types.push(Type::Ptr),
            Opcode::Ret => self.leave(decls, function, "`ret`")?,
            Opcode::Slide => {
                let (keep, discard) = (inst.imm.part(0) as usize, inst.imm.part(1) as usize);
                let (wanted, depth) = (keep.saturating_add(discard), self.stack.depth());
                if depth < wanted {
                    return Err(underflow(&format!("`{name}`"), wanted, depth));
                }
                self.stack.slide(keep, discard);
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn intrinsic(&mut self, decls: &Declarations, locals: &IdVec<LocalId, Type>, inst: &mut Inst) -> Checked {
        let info = inst.intrinsic.info();
        // A third of all instructions read a local.
        if let (Role::Get, [OperandKind::Local]) = (info.role, info.operands) {
            inst.ty = locals[inst.imm.id()];
            self.stack.types.push(inst.ty);
            return Ok(());
        }
        let base = self.below(info.name, info.params.len())?;
        let found = &self.stack.types[base..];
        inst.ty = match info.operands.first() {
            Some(OperandKind::Local) => locals[inst.imm.id()],
            kind => kind
                .and_then(|&kind| decls.type_of(kind, inst.imm))
                .or(found.first().copied())
                .unwrap_or(Type::Bool),
        };
        if !info.params.iter().zip(found).all(|(param, &found)| param.or(inst.ty) == found) {
            if let (Role::Select, [.., last]) = (info.role, found) {
                condition(info.name, *last)?;
            }
            let wanted: Vec<Type> = info.params.iter().map(|param| param.or(inst.ty)).collect();
            return Err(mismatch(&format!("`{}`", info.name), &wanted, found));
        }
        self.stack.types.truncate(base);
        for result in info.results {
            self.stack.types.push(result.or(inst.ty));
        }
        Ok(())
    }

    fn shuffle(&mut self, inst: &mut Inst, pops: usize, pushes: &[u8]) -> Checked {
        if inst.opcode == Opcode::Drop && self.stack.depth() == 0 {
            inst.opcode = Opcode::Nop;
            let warning =
                Diagnostic::new(Code::DropOnEmptyStack, "`drop` finds the stack empty, and does nothing");
            self.warnings.push(warning.at(inst.pos));
            return Ok(());
        }
        let base = self.below(inst.opcode.name(), pops)?;
        for &index in pushes {
            self.stack.types.push(self.stack.types[base + index as usize]);
        }
        self.stack.types.drain(base..base + pops);
        Ok(())
    }

    /// Checks the results at an exit, which messages call `what`.
    fn leave(&mut self, decls: &Declarations, function: FunctionId, what: &str) -> Checked {
        if decls.main != Some(function) {
            let wanted = &decls.signature_of(function).results;
            return match self.stack.top(wanted.len()) {
                found if found == wanted => Ok(()),
                found if found.len() < wanted.len() => Err(underflow(what, wanted.len(), found.len())),
                found => Err(mismatch(what, wanted, found)),
            };
        }
        let here = self.stack.top(1).first().copied();
        match self.program_result.replace(here) {
            Some(earlier) if earlier != here => {
                let [here, earlier] = [here, earlier].map(|ty| ty.map_or("no value", Type::name));
                let message = format!("the program ends with {here} here, but with {earlier} elsewhere");
                Err(Diagnostic::new(Code::IncompatibleMerge, message))
            }
            _ => Ok(()),
        }
    }

    /// The index in `types` of the lowest of the top `count` values.
    #[inline]
    fn below(&mut self, name: &str, count: usize) -> Result<usize, Diagnostic> {
        self.stack.top(count);
        let depth = self.stack.types.len();
        depth.checked_sub(count).ok_or_else(|| underflow(&format!("`{name}`"), count, depth))
    }

    #[inline]
    fn pop(&mut self, name: &str, wanted: &[Type]) -> Checked {
        let base = self.below(name, wanted.len())?;
        if !self.stack.types[base..].iter().eq(wanted) {
            return Err(mismatch(&format!("`{name}`"), wanted, &self.stack.types[base..]));
        }
        self.stack.types.truncate(base);
        Ok(())
    }
}

fn tail_call(decls: &Declarations, function: FunctionId, callee: &Signature) -> Checked {
    let own = &decls.signature_of(function).results;
    let message = if decls.main == Some(function) {
        "a tail call needs a function to replace; use `call` here".to_owned()
    } else if callee.results != *own {
        let (given, own) = (type_list(&callee.results), type_list(own));
        format!("the callee returns ({given}), but this function returns ({own})")
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(Code::OperandType, message))
}

fn condition(name: &str, found: Type) -> Checked {
    if found == Type::Bool {
        return Ok(());
    }
    let hint =
        matches!(found, Type::I32 | Type::I64).then(|| format!("`{found}.eqz` tests a number for zero"));
    let message = format!("the condition of `{name}` must be bool, not {found}");
    Err(Diagnostic::new(Code::NonBoolCondition, message).hint(hint))
}

#[cold]
fn mismatch(what: &str, wanted: &[Type], found: &[Type]) -> Diagnostic {
    let (wanted, found) = (type_list(wanted), type_list(found));
    Diagnostic::new(Code::OperandType, format!("{what} needs ({wanted}), but finds ({found})"))
}

#[cold]
fn underflow(what: &str, wanted: usize, found: usize) -> Diagnostic {
    let values = if wanted == 1 { "value" } else { "values" };
    let message = format!("{what} needs {wanted} {values}, but the stack holds {found}");
    Diagnostic::new(Code::StackUnderflow, message)
}
