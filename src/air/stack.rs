//! Typed stack analysis: every reachable instruction finds the types that it needs, on every path.
//!
//! The stack at a block's entry is kept as a node of a trie of types, so saving, comparing and restoring one
//! costs only what changed, however deep it is.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::*;
use crate::catalog::{Control, Definition, Opcode, OperandKind, Role, Slot};
use crate::diag::{Code, Diagnostic};

/// A node of the trie; 0 is the empty stack.
type Shape = u32;

#[derive(Default)]
struct TypeStack {
    types: Vec<Type>,
    /// The shapes of the stack's first one, two, … values, as far as they have been needed.
    shapes: Vec<Shape>,
    /// For each shape but the empty one: its parent, top type and depth.
    nodes: Vec<(Shape, Type, u32)>,
    children: FxHashMap<(Shape, Type), Shape>,
}

impl TypeStack {
    #[inline]
    fn truncate(&mut self, depth: usize) {
        self.types.truncate(depth);
        self.shapes.truncate(depth);
    }

    fn save(&mut self) -> Shape {
        let mut shape = self.shapes.last().copied().unwrap_or(0);
        for &ty in &self.types[self.shapes.len()..] {
            shape = *self.children.entry((shape, ty)).or_insert_with(|| {
                self.nodes.push((shape, ty, self.shapes.len() as u32 + 1));
                self.nodes.len() as Shape
            });
            self.shapes.push(shape);
        }
        shape
    }

    fn restore(&mut self, mut shape: Shape) {
        let mut depth = shape.checked_sub(1).map_or(0, |node| self.nodes[node as usize].2) as usize;
        self.types.resize(depth, Type::Bool);
        self.shapes.resize(depth, 0);
        while depth > 0 && self.shapes[depth - 1] != shape {
            depth -= 1;
            self.shapes[depth] = shape;
            (shape, self.types[depth], _) = self.nodes[shape as usize - 1];
        }
    }

    fn describe(&self) -> String {
        const SHOWN: usize = 8;
        let hidden = self.types.len().saturating_sub(SHOWN);
        let start = if hidden > 0 { format!("{hidden} more, ") } else { String::new() };
        format!("[{start}{}]", type_list(&self.types[hidden..]))
    }
}

/// The analysis, with buffers to reuse.
#[derive(Default)]
pub(super) struct Analysis {
    stack: TypeStack,
    entries: IdVec<BlockId, Option<Shape>>,
    /// Lowest first, so that a mismatch is blamed on the later path.
    pending: BinaryHeap<Reverse<BlockId>>,
    /// For the program: the type on top at the exits seen so far.
    pub program_result: Option<Option<Type>>,
    pub warnings: Vec<Diagnostic>,
}

type Checked = Result<(), Diagnostic>;

impl Analysis {
    /// Records entry depths in `cfg` and the meaning of `any` in each instruction, and turns a `drop` of
    /// nothing into a `nop`.
    pub fn run(
        &mut self,
        decls: &Declarations,
        function: FunctionId,
        body: &mut Body,
        cfg: &mut Cfg,
    ) -> Checked {
        self.program_result = None;
        self.pending.clear();
        self.entries.reset(cfg.len(), None);
        self.entries[BlockId::ENTRY] = Some(0);
        self.pending.push(Reverse(BlockId::ENTRY));
        while let Some(Reverse(block)) = self.pending.pop() {
            self.stack.restore(self.entries[block].unwrap_or(0));
            cfg.set_entry_depth(block, self.stack.types.len() as u32);
            for inst in &mut body.code[cfg.range(block)] {
                self.step(decls, function, &body.locals, inst).map_err(|error| error.at(inst.pos))?;
                cfg.max_depth = cfg.max_depth.max(self.stack.types.len() as u32);
            }
            let last = body.code[cfg.range(block)].last();
            if cfg.successors(block).is_empty()
                && last.is_none_or(|inst| inst.opcode.control() != Control::Exit)
            {
                let pos = body.code.last().map_or(decls.functions[function].pos, |inst| inst.pos);
                self.leave(decls, function, "the function's end").map_err(|error| error.at(pos))?;
            }
            let shape = self.stack.save();
            for &(kind, target) in cfg.successors(block) {
                match self.entries[target].replace(shape) {
                    None => self.pending.push(Reverse(target)),
                    Some(earlier) if earlier != shape => {
                        let label = &body.code[cfg.range(target).start];
                        let blamed = last.filter(|_| kind != EdgeKind::FallThrough).unwrap_or(label);
                        return Err(self.merge_error(earlier, &body.describe(label.imm.id())).at(blamed.pos));
                    }
                    Some(_) => {}
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn merge_error(&mut self, earlier: Shape, label: &str) -> Diagnostic {
        let here = self.stack.describe();
        self.stack.restore(earlier);
        let message = format!(
            "{label} is reached with the stack {here} here, but with {} elsewhere",
            self.stack.describe()
        );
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
        if let (Control::Branch, Some(&found)) = (inst.opcode.control(), self.stack.types.last()) {
            condition(name, found)?;
        }
        self.pop(name, pops)?;
        let signature = match inst.opcode {
            Opcode::Call | Opcode::TailCall => inst.imm.callee().signature(decls),
            Opcode::CallIndirect | Opcode::TailCallIndirect | Opcode::CallPtr => {
                &decls.signatures[inst.imm.id()]
            }
            Opcode::Ret => return self.leave(decls, function, "`ret`"),
            Opcode::Slide => {
                let (keep, discard) = (inst.imm.part(0) as usize, inst.imm.part(1) as usize);
                let base = self.below(name, keep.saturating_add(discard))?;
                self.stack.shapes.truncate(base);
                self.stack.types.drain(base..base + discard);
                return Ok(());
            }
            Opcode::Push | Opcode::Addr => {
                self.stack.types.push(if inst.opcode == Opcode::Push { inst.ty } else { Type::Ptr });
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.pop(name, &signature.params)?;
        self.stack.types.extend(&signature.results);
        match inst.opcode.control() {
            Control::Exit => tail_call(decls, function, signature),
            _ => Ok(()),
        }
    }

    #[inline]
    fn intrinsic(&mut self, decls: &Declarations, locals: &IdVec<LocalId, Type>, inst: &mut Inst) -> Checked {
        let info = inst.intrinsic.info();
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
        self.stack.truncate(base);
        self.stack.types.extend(info.result.map(|result: Slot| result.or(inst.ty)));
        Ok(())
    }

    fn shuffle(&mut self, inst: &mut Inst, pops: usize, pushes: &[u8]) -> Checked {
        if inst.opcode == Opcode::Drop && self.stack.types.is_empty() {
            inst.opcode = Opcode::Nop;
            let warning =
                Diagnostic::new(Code::DropOnEmptyStack, "`drop` finds the stack empty, and does nothing");
            self.warnings.push(warning.at(inst.pos));
            return Ok(());
        }
        let base = self.below(inst.opcode.name(), pops)?;
        self.stack.shapes.truncate(base);
        pushes.iter().for_each(|&index| self.stack.types.push(self.stack.types[base + index as usize]));
        self.stack.types.drain(base..base + pops);
        Ok(())
    }

    fn leave(&mut self, decls: &Declarations, function: FunctionId, what: &str) -> Checked {
        let types = &self.stack.types;
        if decls.main != Some(function) {
            let wanted = &decls.signature_of(function).results;
            return match types.len().checked_sub(wanted.len()) {
                Some(base) if types[base..] == **wanted => Ok(()),
                Some(base) => Err(mismatch(what, wanted, &types[base..])),
                None => Err(underflow(what, wanted.len(), types.len())),
            };
        }
        let here = types.last().copied();
        match self.program_result.replace(here) {
            Some(earlier) if earlier != here => {
                let [here, earlier] = [here, earlier].map(|ty| ty.map_or("no value", Type::name));
                let message = format!("the program ends with {here} here, but with {earlier} elsewhere");
                Err(Diagnostic::new(Code::IncompatibleMerge, message))
            }
            _ => Ok(()),
        }
    }

    /// The depth below the top `count` values.
    #[inline]
    fn below(&self, name: &str, count: usize) -> Result<usize, Diagnostic> {
        let depth = self.stack.types.len();
        depth.checked_sub(count).ok_or_else(|| underflow(&format!("`{name}`"), count, depth))
    }

    #[inline]
    fn pop(&mut self, name: &str, wanted: &[Type]) -> Checked {
        let base = self.below(name, wanted.len())?;
        if !self.stack.types[base..].iter().eq(wanted) {
            return Err(mismatch(&format!("`{name}`"), wanted, &self.stack.types[base..]));
        }
        self.stack.truncate(base);
        Ok(())
    }
}

fn tail_call(decls: &Declarations, function: FunctionId, callee: &Signature) -> Checked {
    let own = &decls.signature_of(function).results;
    let message = match () {
        _ if decls.main == Some(function) => {
            "a tail call needs a function to replace; use `call` here".to_owned()
        }
        _ if callee.results == *own => return Ok(()),
        _ => format!(
            "the callee returns ({}), but this function returns ({})",
            type_list(&callee.results),
            type_list(own)
        ),
    };
    Err(Diagnostic::new(Code::OperandType, message))
}

fn condition(name: &str, found: Type) -> Checked {
    if found == Type::Bool {
        return Ok(());
    }
    let hint =
        matches!(found, Type::I32 | Type::I64).then(|| format!("`{found}.eqz` tests a number for zero"));
    Err(Diagnostic::new(
        Code::NonBoolCondition,
        format!("the condition of `{name}` must be bool, not {found}"),
    )
    .hint(hint))
}

#[cold]
fn mismatch(what: &str, wanted: &[Type], found: &[Type]) -> Diagnostic {
    Diagnostic::new(
        Code::OperandType,
        format!("{what} needs ({}), but finds ({})", type_list(wanted), type_list(found)),
    )
}

#[cold]
fn underflow(what: &str, wanted: usize, found: usize) -> Diagnostic {
    let values = if wanted == 1 { "value" } else { "values" };
    Diagnostic::new(
        Code::StackUnderflow,
        format!("{what} needs {wanted} {values}, but the stack holds {found}"),
    )
}

impl Declarations {
    /// What `any` stands for in an intrinsic whose first operand is of this kind.
    #[inline]
    pub(crate) fn type_of(&self, kind: OperandKind, imm: Imm) -> Option<Type> {
        match kind {
            OperandKind::Binding => Some(self.bindings[imm.id()].ty),
            OperandKind::Global => Some(self.globals[imm.id()].initial.ty),
            OperandKind::Table => Some(self.tables[imm.id()].ty),
            _ => None,
        }
    }
}
