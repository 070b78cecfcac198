//! What a target's rules ask of the selector: what may join a tile, and the best shape for each operand.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{LONGEST_CHAIN, Selector, own};
use crate::catalog::{Access, Intrinsic, Regions, Role, SsaOp, Type};
use crate::codegen::Features;
use crate::mir::{Class, Cond, Operand, OperandRule, Reg, Virtual};
use crate::ssa::Value;

/// The code that is generated from a target's `select.toml`. Each function tries the rules for an intrinsic in order.
pub(crate) struct Rules {
    /// Emits the instructions for its results or its effect.
    pub value: fn(&mut Selector, Value) -> Option<()>,
    /// Gives the operand that has the very bits of its result.
    pub alias: fn(&mut Selector, Value) -> Option<Value>,
    /// Sets the flags, and gives the condition under which it is true.
    pub condition: fn(&mut Selector, Value) -> Option<Cond>,
    /// Emits the instructions for several results, and gives the condition under which the last is true.
    pub flagged: fn(&mut Selector, Value) -> Option<Cond>,
    pub all: &'static [Rule],
    /// Which have fired while `Environment::logs_rules` was set, so that tests can find a dead one.
    pub fired: &'static [AtomicBool],
}

impl Rules {
    /// The intrinsics that have a rule for any operands under these features, some of them several times.
    pub fn with(&self, features: Features) -> impl Iterator<Item = Intrinsic> {
        self.all
            .iter()
            .filter(move |rule| rule.takes_any_operands && features.include(rule.needs))
            .map(|rule| rule.root)
    }
}

pub(crate) struct Rule {
    /// Where it stands, and its text.
    pub name: &'static str,
    pub root: Intrinsic,
    /// Whether it matches whatever the operands are, so that no optimization decides that.
    pub takes_any_operands: bool,
    pub needs: Features,
}

/// Constant bits as an immediate.
#[inline]
pub(crate) fn signed(ty: Type, bits: u64) -> i64 {
    if ty.bytes() == 4 { (bits as i32).into() } else { bits as i64 }
}

impl Selector<'_> {
    /// Asks for the value in a register.
    #[inline]
    pub fn reg(&mut self, mut value: Value) -> Reg {
        for _ in 0..LONGEST_CHAIN {
            let Some(same) = (self.rules.alias)(self, value) else { break };
            // A collector changes a reference, and leaves an address as it is, so the two cannot share a register.
            if self.env.has_stack_maps && (self.type_is(value, Type::Ref) || self.type_is(same, Type::Ref)) {
                break;
            }
            value = same;
        }
        self.usage[value].is_demanded = true;
        own(value)
    }

    /// A rule's temporary, which is all of its register.
    #[inline(never)]
    pub fn whole_temporary(&mut self, class: Class) -> Reg {
        self.out.virtuals.add(Virtual { bytes: self.target.width(class), ..Virtual::new(class) })
    }

    /// The value in the best shape that the rule takes.
    #[inline]
    pub fn operand(&mut self, value: Value, rule: &OperandRule, may_fold: bool) -> Operand {
        if rule.immediate.is_some()
            && let Some(bits) = self.ssa.bits(value)
            && let immediate = signed(self.ssa.ty(value), bits)
            && rule.takes(immediate)
        {
            return Operand::Imm(immediate);
        }
        if may_fold && self.is_foldable_load(value, rule) {
            self.absorb(value);
            return self.at(self.ssa.args(value)[0]);
        }
        Operand::Reg(self.reg(value))
    }

    /// A rule's constant as an immediate if it fits, and otherwise in a register.
    pub fn literal(&mut self, ty: Type, bits: u64, rule: &OperandRule) -> Operand {
        if rule.takes(signed(ty, bits)) {
            return Operand::Imm(signed(ty, bits));
        }
        Operand::Reg(self.constant(rule.class.unwrap_or(Class::General), bits))
    }

    /// A rule's constant that is wider than a word, and so never an immediate.
    pub fn wide_literal(&mut self, ty: Type, bits: u128) -> Operand {
        let reg = self.wide_literals.entry(bits).or_insert_with(|| {
            let pooled = self.out.pooled(ty, bits);
            self.out.virtuals.add(Virtual { bytes: self.target.width(ty.class()), ..pooled })
        });
        Operand::Reg(*reg)
    }

    pub fn constant(&mut self, class: Class, bits: u64) -> Reg {
        *self
            .literals
            .entry((class, bits))
            .or_insert_with(|| self.out.virtuals.add(Virtual::constant(class, bits)))
    }

    /// Puts last the source that could be an immediate or in memory.
    #[inline]
    pub fn commute(&self, left: Value, right: Value, last: &OperandRule) -> (Value, Value) {
        let is_flexible =
            |value| self.ssa.nodes[value].op == SsaOp::Const || self.is_foldable_load(value, last);
        if is_flexible(left) && !is_flexible(right) { (right, left) } else { (left, right) }
    }

    #[inline]
    pub(super) fn is_only_used_here(&self, value: Value) -> bool {
        self.usage[value].count == 1 && self.ssa.nodes[value].block == self.ssa.nodes[self.root].block
    }

    /// Whether the operation can be done as part of the root's instructions instead of on its own.
    #[inline]
    fn can_absorb(&self, value: Value) -> bool {
        let (node, root) = (&self.ssa.nodes[value], &self.ssa.nodes[self.root]);
        // A later condition or address may have looked through its one user, and asked for it in a register.
        if !self.is_only_used_here(value) || self.usage[value].is_demanded {
            return false;
        } else if node.effects.is_pure() {
            return true;
        }
        // An explicit check would destroy the flags in the middle of a rule.
        let is_unchecked = !node.effects.traps || self.env.placement.has_guard_pages;
        let is_read =
            node.effects.writes == Regions::NONE && self.usage[value].epoch == self.usage[self.root].epoch;
        self.is_exclusive
            && is_read
            && is_unchecked
            && (root.effects.writes == Regions::NONE || root.imm == node.imm)
    }

    /// Whether the value is a load that the root can do itself, as an operand of this rule.
    #[inline]
    fn is_foldable_load(&self, value: Value, rule: &OperandRule) -> bool {
        let Some(bytes) = rule.memory.filter(|_| !rule.needs_alignment) else { return false };
        let node = &self.ssa.nodes[value];
        let is_whole =
            |access: Access| access.bytes == bytes && node.ty.map(Type::bytes) == Some(bytes.into());
        node.effects.reads != Regions::NONE
            && node.op == SsaOp::Intrinsic
            && bytes > 1
            && matches!(node.intrinsic.info().role, Role::Load(access) if is_whole(access))
            && self.can_absorb(value)
    }

    #[inline]
    pub fn intrinsic(&self, value: Value) -> Intrinsic {
        self.ssa.nodes[value].intrinsic
    }

    #[inline]
    pub fn operands<const N: usize>(&self, value: Value) -> [Value; N] {
        self.ssa.operands(value)
    }

    #[inline]
    pub fn applies<const N: usize>(&self, value: Value, intrinsic: Intrinsic) -> Option<[Value; N]> {
        self.ssa.applies(value, intrinsic).filter(|_| self.can_absorb(value))
    }

    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        self.ssa.bits(value)
    }

    pub fn wide_bits(&self, value: Value) -> Option<u128> {
        self.ssa.wide_bits(value)
    }

    #[inline]
    pub fn immediate(&self, value: Value, index: usize) -> u64 {
        self.ssa.nodes[value].imm.part(index).into()
    }

    pub fn type_is(&self, value: Value, ty: Type) -> bool {
        self.ssa.type_is(value, ty)
    }

    pub fn has_features(&self, needed: Features) -> bool {
        self.env.features.include(needed)
    }

    #[inline]
    pub fn absorb(&mut self, value: Value) {
        if !self.ssa.nodes[value].effects.is_pure() {
            (self.usage[value].is_absorbed, self.access) = (true, value);
        }
    }

    #[inline]
    pub fn fired(&self, rule: &AtomicBool) {
        if self.env.logs_rules {
            rule.store(true, Ordering::Relaxed);
        }
    }
}
