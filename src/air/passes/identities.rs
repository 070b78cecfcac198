//! Removes operations that give one of their operands, such as `x * 1`, by the rules of `tables/rewrites`.
//!
//! A walk through each block notes which instruction made each value near the top of the stack. That finds a literal
//! on either side, however long the code of the other operand is. Anything but a `push` or an intrinsic with one result
//! makes the walk forget the stack, so nothing has touched a literal that it removes.

use smallvec::SmallVec;

use crate::air::{Body, Cfg, ConstantPool, Inst};
use crate::catalog::{Capabilities, Intrinsic, Opcode, Role};

include!(concat!(env!("OUT_DIR"), "/identities.rs"));

/// A rule for an intrinsic whose operands are `other` and `literal`, in that order unless it is commutative.
struct Identity {
    other: Shape,
    literal: u128,
    /// Whether the result is the literal, as of `x * 0`, and not the other operand.
    gives_literal: bool,
}

/// What a rule asks of a value.
enum Shape {
    Any,
    Literal(u128),
    ResultOf(Intrinsic, &'static [Shape]),
}

/// The index of the step that made a value, if that is known.
type Origin = Option<usize>;

struct Step {
    inst: Inst,
    operands: SmallVec<[Origin; 2]>,
    is_removed: bool,
}

struct Walk<'a> {
    constants: &'a ConstantPool,
    steps: Vec<Step>,
    /// The origins of the values at the top of the stack.
    stack: Vec<usize>,
}

pub(super) fn simplify(body: &mut Body, cfg: &Cfg, operations: &Capabilities) -> bool {
    let mut walk = Walk { constants: &body.constants, steps: Vec::new(), stack: Vec::new() };
    let mut changed = false;
    for block in cfg.blocks() {
        // Nothing has checked the types in an unreachable block.
        let is_reachable = cfg.entry_depth(block).is_some();
        walk.stack.clear();
        for &inst in &body.code[cfg.range(block)] {
            match inst.intrinsic().filter(|it| is_reachable && it.info().results.len() == 1) {
                Some(intrinsic) => changed |= walk.apply(inst, intrinsic, operations),
                None if inst.opcode == Opcode::Push => walk.produce(inst, SmallVec::new()),
                None => {
                    walk.emit(inst, SmallVec::new());
                    walk.stack.clear();
                }
            }
        }
    }
    body.code = walk.steps.iter().filter(|step| !step.is_removed).map(|step| step.inst).collect();
    changed
}

impl Walk<'_> {
    fn emit(&mut self, inst: Inst, operands: SmallVec<[Origin; 2]>) {
        self.steps.push(Step { inst, operands, is_removed: false });
    }

    /// Emits an instruction that pushes one value.
    fn produce(&mut self, inst: Inst, operands: SmallVec<[Origin; 2]>) {
        self.stack.push(self.steps.len());
        self.emit(inst, operands);
    }

    /// Emits an intrinsic unless an identity makes it needless, and says whether one did.
    fn apply(&mut self, inst: Inst, intrinsic: Intrinsic, operations: &Capabilities) -> bool {
        let mut operands: SmallVec<[Origin; 2]> =
            intrinsic.info().params.iter().map(|_| self.stack.pop()).collect();
        operands.reverse();
        match self.find_identity(intrinsic, &operands) {
            Some((identity, other, literal)) if !identity.gives_literal => {
                self.steps[literal].is_removed = true;
                self.stack.extend(other);
            }
            Some((_, other, literal)) if operations.has_opcode(Opcode::Drop) => {
                self.steps[literal].is_removed = true;
                self.discard(other, inst);
                self.produce(self.steps[literal].inst, SmallVec::new());
            }
            _ => {
                self.produce(inst, operands);
                return false;
            }
        }
        true
    }

    /// Takes the top value, which `user` would have consumed, off the stack. Code that may trap or have effects stays.
    fn discard(&mut self, value: Origin, user: Inst) {
        let only_reads = |inst: Inst| inst.intrinsic().is_none_or(|it| it.info().role == Role::Get);
        match value.filter(|&step| only_reads(self.steps[step].inst)) {
            Some(step) => self.steps[step].is_removed = true,
            None => self.emit(Inst { pos: user.pos, ..Opcode::Drop.into() }, SmallVec::new()),
        }
    }

    /// The first identity that fits, with the origins of its other operand and of its literal.
    fn find_identity(
        &self,
        intrinsic: Intrinsic,
        operands: &[Origin],
    ) -> Option<(&'static Identity, Origin, usize)> {
        let &[left, right] = operands else { return None };
        let exchanged = intrinsic.info().commutative.then_some((right, left));
        [(left, right)].into_iter().chain(exchanged).find_map(|(other, literal)| {
            let fits =
                |it: &&Identity| self.has(literal, &Shape::Literal(it.literal)) && self.has(other, &it.other);
            Some((identities(intrinsic).iter().find(fits)?, other, literal?))
        })
    }

    /// Whether a value has the shape. The recursion is as deep as the rule.
    fn has(&self, value: Origin, shape: &Shape) -> bool {
        match (shape, value.map(|step| &self.steps[step])) {
            (Shape::Any, _) => true,
            (_, None) => false,
            (Shape::Literal(bits), Some(step)) => {
                self.constants.pushed_by(&step.inst).is_some_and(|it| it.wide_bits() == *bits)
            }
            (Shape::ResultOf(intrinsic, shapes), Some(Step { inst, operands, .. })) => {
                let fits = |(&operand, shape)| self.has(operand, shape);
                inst.intrinsic() == Some(*intrinsic)
                    && (operands.iter().zip(*shapes).all(fits)
                        || intrinsic.info().commutative && operands.iter().rev().zip(*shapes).all(fits))
            }
        }
    }
}
