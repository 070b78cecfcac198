//! Writes the code before the loops, which finds how many rounds the new one may do.
//!
//! Every condition has one form: a value that steps must keep on one side of a limit. It is tested for the first round, and its
//! distance from the limit bounds the others. Conditions come in the order of the round, so that a load is made early only if
//! the first round would surely make it.

use rustc_hash::FxHashMap;

use super::Plan;
use super::counted::{Counted, Item, MOST_DISTANCE, Motion, Touch, role};
use crate::air::{BlockId, PAGE_BYTES};
use crate::catalog::{Intrinsic, Orders, Relation, Role, SsaOp, Type};
use crate::ssa::range::Range;
use crate::ssa::{Function, Node, Value};

/// Addresses count as inside only up to here, so that adding a distance to one cannot wrap.
const MOST_PAGES: i64 = ((1 << u32::BITS) - 4 * MOST_DISTANCE) / PAGE_BYTES as i64;

const AT_MOST: Relation = Relation { orders: Orders::LESS.with(Orders::EQUAL), is_signed: false };
const AT_LEAST: Relation = Relation { orders: Orders::GREATER.with(Orders::EQUAL), is_signed: false };

/// What is known where the new loop starts.
pub(super) struct Before {
    /// It has no terminator yet.
    pub block: BlockId,
    /// An i64: a multiple of the stride, and not zero.
    pub rounds: Value,
    /// What the loop's values are in the first round, unless they vary.
    first: FxHashMap<Value, Value>,
}

impl Before {
    pub fn first(&self, value: Value) -> Value {
        self.first.get(&value).copied().unwrap_or(value)
    }
}

struct Counter<'a> {
    function: &'a mut Function,
    plan: &'a Plan,
    counted: &'a Counted,
    before: Before,
    /// Where an unusual loop goes, to be left to the old code.
    declined: BlockId,
    /// The bytes of the memory that count as inside, once they are needed.
    size: Option<Value>,
}

pub(super) fn count(function: &mut Function, plan: &Plan) -> Before {
    let counted = &plan.counted;
    let [block, declined] = [(); 2].map(|()| function.add_block());
    let entry = &mut function.edges.items[counted.entry];
    (entry.target, entry.args) = (block, Default::default());
    function.end(declined, SsaOp::Jump, &[], &[(counted.header, &starts(counted))]);
    function.rare.push(declined);
    let first = counted.variables.iter().map(|it| (it.param, it.start)).collect();
    let before = Before { block, rounds: Value::NONE, first };
    let mut counter = Counter { function, plan, counted, before, declined, size: None };
    for &item in &counted.items {
        match item {
            Item::Operation(value) => counter.operation(value),
            Item::Stay(condition, holds) => counter.stay(condition, holds),
        }
    }
    counter.require_stride(false);
    counter.before.rounds = counter.apply_with(Intrinsic::I64_AND, counter.before.rounds, -plan.stride());
    counter.before
}

fn starts(counted: &Counted) -> Vec<Value> {
    counted.variables.iter().map(|variable| variable.start).collect()
}

impl Counter<'_> {
    fn apply(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        self.function.apply(self.before.block, intrinsic, operands)
    }

    /// Applies an intrinsic whose second operand is a constant of the first one's type.
    fn apply_with(&mut self, intrinsic: Intrinsic, value: Value, constant: i64) -> Value {
        let constant = self.function.integer(self.function.ty(value), constant);
        self.apply(intrinsic, &[value, constant])
    }

    /// Goes on only if the condition has this value. Failing `is_usual` where a loop may well be short.
    fn require(&mut self, condition: Value, holds: bool, is_usual: bool) {
        let (next, starts) = (self.function.add_block(), starts(self.counted));
        let mut edges =
            [(next, &[][..]), if is_usual { (self.counted.header, &starts) } else { (self.declined, &[]) }];
        if !holds {
            edges.reverse();
        }
        self.function.end(self.before.block, SsaOp::Branch, &[condition], &edges);
        self.before.block = next;
    }

    fn require_stride(&mut self, is_usual: bool) {
        let is_enough = self.apply_with(Intrinsic::I64_GE_U, self.before.rounds, self.plan.stride());
        self.require(is_enough, true, is_usual);
    }

    fn stay(&mut self, condition: Value, holds: bool) {
        let Some((counter, relation, limit)) = self.counted.test(self.function, condition, holds) else {
            return self.require(self.before.first(condition), holds, true);
        };
        let limit =
            limit.map_or(self.function.integer(self.function.ty(counter), 0), |it| self.before.first(it));
        self.keep(self.before.first(counter), self.step(counter), relation, limit);
        self.require_stride(true);
    }

    fn step(&self, value: Value) -> i64 {
        if let Motion::Steps(step) = self.counted.motion(value) { step } else { 0 }
    }

    /// An integer or address as an i64.
    fn widened(&mut self, value: Value, is_signed: bool) -> Value {
        match self.function.ty(value) {
            Type::I32 if is_signed => self.apply(Intrinsic::I64_EXTEND_I32_S, &[value]),
            Type::I32 => self.apply(Intrinsic::I64_EXTEND_I32_U, &[value]),
            Type::Ptr => self.apply(Intrinsic::I64_FROM_PTR, &[value]),
            _ => value,
        }
    }

    /// Allows only rounds in which a value that starts as `first` has this relation to `limit`.
    fn keep(&mut self, first: Value, step: i64, relation: Relation, limit: Value) {
        let ty = self.function.ty(first);
        let [first, mut limit] = [first, limit].map(|it| self.widened(it, relation.is_signed));
        if !relation.is_equality() {
            let is_it = |it: &Intrinsic| {
                it.info().relation == Some(relation) && it.info().params[0].or(ty) == Type::I64
            };
            let comparison = Intrinsic::built_in().find(is_it).expect("i64 has every order");
            let holds = self.apply(comparison, &[first, limit]);
            self.require(holds, true, false);
            if relation.orders.includes(if step > 0 { Orders::GREATER } else { Orders::LESS }) {
                // It moves away from the limit, until it wraps.
                limit = self.end_of(ty, step, relation.is_signed);
            }
        }
        self.keep_before(first, step, limit, ty);
    }

    /// The last value of the type in the direction of `step`, as an i64.
    fn end_of(&mut self, ty: Type, step: i64, is_signed: bool) -> Value {
        let all = if is_signed { Range::of_type(ty) } else { Range::of_type(ty).unsigned(ty) };
        self.function.integer(Type::I64, if step > 0 { all.high } else { all.low } as i64)
    }

    /// Allows only rounds before a value of type `ty` reaches `limit`. Both have been widened.
    fn keep_before(&mut self, first: Value, step: i64, limit: Value, ty: Type) {
        if step == 0 {
            return;
        }
        let mut distance =
            self.apply(Intrinsic::I64_SUB, &if step > 0 { [limit, first] } else { [first, limit] });
        if ty == Type::I32 {
            distance = self.apply_with(Intrinsic::I64_AND, distance, u32::MAX.into());
        }
        let (own, others) = (self.apply_with(Intrinsic::I64_DIV_U, distance, step.abs()), self.before.rounds);
        self.before.rounds = if others == Value::NONE {
            own
        } else {
            let is_fewer = self.apply(Intrinsic::I64_LT_U, &[own, others]);
            self.apply(Intrinsic::SELECT, &[own, others, is_fewer])
        };
    }

    /// Allows only rounds before one of the loop's values wraps.
    fn keep_unwrapped(&mut self, value: Value, is_signed: bool) {
        let (ty, step) = (self.function.ty(value), self.step(value));
        let (first, end) =
            (self.widened(self.before.first(value), is_signed), self.end_of(ty, step, is_signed));
        self.keep_before(first, step, end, Type::I64);
    }

    fn operation(&mut self, value: Value) {
        if let Some(index) = self.counted.touches.iter().position(|touch| touch.value == value) {
            self.touch(self.counted.touches[index], &self.counted.touches[..index]);
        }
        if self.counted.motion(value) == Motion::Varies {
            return;
        }
        let (node, operands) = (self.function.nodes[value], self.function.args(value).to_vec());
        let first_operands = Vec::from_iter(operands.iter().map(|&operand| self.before.first(operand)));
        if let Some(wrapping) = node.intrinsic().and_then(|it| it.info().unchecked) {
            self.require_no_overflow(wrapping, &first_operands);
            let first = self.apply(wrapping, &first_operands);
            self.before.first.insert(value, first);
            return operands.iter().chain([&value]).for_each(|&it| self.keep_unwrapped(it, true));
        }
        let args = self.function.values.add(first_operands);
        let first = self.function.push(self.before.block, Node { args, ..node });
        self.before.first.insert(value, first);
        match role(&node) {
            Role::Load(access) if access.sandboxed => self.function.proven_inside.push(first),
            role @ (Role::ExtendSigned | Role::ExtendUnsigned) => {
                self.keep_unwrapped(operands[0], role == Role::ExtendSigned)
            }
            _ => {}
        }
    }

    fn require_no_overflow(&mut self, wrapping: Intrinsic, operands: &[Value]) {
        let [narrow, wide] = match wrapping.info().role {
            Role::Add => [Intrinsic::I32_ADD_OVERFLOW, Intrinsic::I64_ADD_OVERFLOW],
            Role::Subtract => [Intrinsic::I32_SUB_OVERFLOW, Intrinsic::I64_SUB_OVERFLOW],
            _ => [Intrinsic::I32_MUL_OVERFLOW, Intrinsic::I64_MUL_OVERFLOW],
        };
        let result =
            self.apply(if self.function.ty(operands[0]) == Type::I32 { narrow } else { wide }, operands);
        let flag = self.function.result(result, 1, Type::Bool);
        let overflows = self.function.push(self.before.block, flag);
        self.require(overflows, false, false);
    }

    /// Where an access starts in the first round, plus `addend`, as an i64.
    fn position(&mut self, touch: Touch, addend: i64) -> Value {
        let address = self.widened(self.before.first(touch.address), false);
        self.apply_with(
            Intrinsic::I64_ADD,
            address,
            self.function.nodes[touch.value].imm.0.cast_signed() + addend,
        )
    }

    fn touch(&mut self, touch: Touch, earlier: &[Touch]) {
        if self.counted.motion(touch.address) == Motion::Varies {
            return;
        }
        if touch.access.sandboxed && earlier.iter().all(|other| other.address != touch.address) {
            self.keep_inside(touch);
        }
        for &other in earlier
            .iter()
            .filter(|it| it.access.sandboxed == touch.access.sandboxed && (it.is_store || touch.is_store))
        {
            match [other, touch].map(|it| self.counted.motion(it.value) == Motion::Still) {
                [true, _] => self.keep_clear_of(touch, other),
                [_, true] => self.keep_clear_of(other, touch),
                _ if self.plan.lanes.as_ref().is_some_and(|it| it.operations.contains(&touch.value)) => {
                    self.require_order(other, touch)
                }
                _ => {}
            }
        }
    }

    fn memory_size(&mut self) -> Value {
        let pages = self.apply(Intrinsic::MEMORY_SIZE, &[]);
        let most = self.function.integer(Type::I32, MOST_PAGES);
        let is_fewer = self.apply(Intrinsic::I32_LT_U, &[pages, most]);
        let pages = self.apply(Intrinsic::SELECT, &[pages, most, is_fewer]);
        let pages = self.widened(pages, false);
        self.apply_with(Intrinsic::I64_MUL, pages, PAGE_BYTES as i64)
    }

    /// Allows only rounds in which every access by this one's address lies within the memory.
    fn keep_inside(&mut self, touch: Touch) {
        let size = self.size.unwrap_or_else(|| self.memory_size());
        self.size = Some(size);
        let alike = self.counted.touches.iter().filter(|other| other.address == touch.address);
        let reach = |other: &&Touch| self.function.nodes[other.value].imm.0 + u64::from(other.access.bytes);
        let touch = *alike.max_by_key(reach).expect("it is among them");
        let (end, step) = (self.position(touch, touch.access.bytes.into()), self.step(touch.address));
        self.keep(end, step.max(0), AT_MOST, size);
        if step < 0 {
            self.keep_unwrapped(touch.address, false);
        }
    }

    /// Allows only rounds in which a store misses a load that is made once, before them.
    fn keep_clear_of(&mut self, store: Touch, load: Touch) {
        let [written, read] = [store, load].map(|it| i64::from(it.access.bytes));
        let (last_read, start) = (self.position(load, read - 1), self.position(store, 0));
        // If the store lies higher, this wraps to a great number.
        let distance = self.apply(Intrinsic::I64_SUB, &[last_read, start]);
        let clear = self.function.integer(Type::I64, read + written - 1);
        self.keep(distance, -self.step(store.address), AT_LEAST, clear);
    }

    /// On vectors, `first` is done for all lanes before `second` is for any. So no later lane of it may meet an earlier of that.
    fn require_order(&mut self, first: Touch, second: Touch) {
        let [from, to] = [first, second].map(|touch| self.counted.place(self.function, touch));
        if from.core == to.core
            && !(1..Type::V128.bytes().into()).contains(&(to.offset - from.offset))
            && from.offset.abs_diff(to.offset) <= MOST_DISTANCE as u64
        {
            return;
        }
        let [from, to] = [(first, 1), (second, 0)].map(|(touch, addend)| self.position(touch, addend));
        let lead = self.apply(Intrinsic::I64_SUB, &[to, from]);
        let is_safe = self.apply_with(Intrinsic::I64_GE_U, lead, i64::from(Type::V128.bytes()) - 1);
        self.require(is_safe, true, false);
    }
}
