//! Writes the code before the loops, which finds how many rounds the new one may do.
//!
//! Every condition has one form: a value that steps must keep on one side of a limit. It is tested for the first round,
//! and its distance from the limit bounds the others. Conditions come in the order of the round, so that a load is made
//! early only if the first round would surely make it.

use rustc_hash::FxHashMap;

use super::Plan;
use super::counted::{Counted, MOST_DISTANCE, Motion, Test, Touch};
use super::path::{Exit, Item};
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

/// How often a condition is expected to fail.
#[derive(Clone, Copy)]
enum Fails {
    /// As where a loop is simply short.
    Often,
    Rarely,
}

struct Counter<'a> {
    function: &'a mut Function,
    plan: &'a Plan,
    counted: &'a Counted,
    before: Before,
    /// The way to the old loop for what rarely fails.
    declined: BlockId,
    /// The bytes of the memory that count as inside, once they are needed.
    size: Option<Value>,
}

/// Leads the edge that enters the loop to the new code. Wherever a condition fails, that goes on to the old loop.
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
            Item::Exit(exit) => counter.stay(exit),
        }
    }
    counter.require_stride(Fails::Rarely);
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

    /// Goes on only if the condition has the value `wanted`.
    fn require(&mut self, condition: Value, wanted: bool, fails: Fails) {
        let (next, starts) = (self.function.add_block(), starts(self.counted));
        let otherwise = match fails {
            Fails::Often => (self.counted.header, &starts[..]),
            Fails::Rarely => (self.declined, &[][..]),
        };
        let mut edges = [(next, &[][..]), otherwise];
        if !wanted {
            edges.reverse();
        }
        self.function.end(self.before.block, SsaOp::Branch, &[condition], &edges);
        self.before.block = next;
    }

    /// Goes on only if the rounds that are allowed so far fill a stride.
    fn require_stride(&mut self, fails: Fails) {
        let is_enough = self.apply_with(Intrinsic::I64_GE_U, self.before.rounds, self.plan.stride());
        self.require(is_enough, true, fails);
    }

    /// Allows only rounds that do not take this exit.
    fn stay(&mut self, exit: Exit) {
        let Some(Test { counter, relation, limit }) = self.counted.test(self.function, exit) else {
            return self.require(self.before.first(exit.condition), exit.stays_if, Fails::Often);
        };
        let limit =
            limit.map_or(self.function.integer(self.function.ty(counter), 0), |it| self.before.first(it));
        self.keep(self.before.first(counter), self.step(counter), relation, limit);
        self.require_stride(Fails::Often);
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
            let tests_relation = |it: &Intrinsic| {
                it.info().relation == Some(relation) && it.info().params[0].or(ty) == Type::I64
            };
            let comparison = Intrinsic::built_in().find(tests_relation).expect("i64 has every order");
            let holds = self.apply(comparison, &[first, limit]);
            self.require(holds, true, Fails::Rarely);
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
        let own = self.apply_with(Intrinsic::I64_DIV_U, distance, step.abs());
        let others = self.before.rounds;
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
        let first = self.widened(self.before.first(value), is_signed);
        let end = self.end_of(ty, step, is_signed);
        self.keep_before(first, step, end, Type::I64);
    }

    /// Computes what an operation gives in the first round, unless it varies. Allows only rounds in which it moves as
    /// foreseen.
    fn operation(&mut self, value: Value) {
        if let Some(index) = self.counted.touches.iter().position(|touch| touch.value == value) {
            self.touch(self.counted.touches[index], &self.counted.touches[..index]);
        }
        if self.counted.motion(value) == Motion::Varies {
            return;
        }
        let (node, operands) = (self.function.nodes[value], self.function.args(value).to_vec());
        let first_operands = Vec::from_iter(operands.iter().map(|&operand| self.before.first(operand)));
        if let Some(wrapping) = node.unchecked() {
            self.require_no_overflow(wrapping, &first_operands);
            let first = self.apply(wrapping, &first_operands);
            self.before.first.insert(value, first);
            for &checked in operands.iter().chain([&value]) {
                self.keep_unwrapped(checked, true);
            }
            return;
        }
        let args = self.function.values.add(first_operands);
        let first = self.function.push(self.before.block, Node { args, ..node });
        self.before.first.insert(value, first);
        match node.role() {
            Role::Load(access) if access.sandboxed => self.function.proven_inside.push(first),
            Role::ExtendSigned => self.keep_unwrapped(operands[0], true),
            Role::ExtendUnsigned => self.keep_unwrapped(operands[0], false),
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
        let overflows = self.function.push_result(result, 1, Type::Bool);
        self.require(overflows, false, Fails::Rarely);
    }

    /// Where an access starts in the first round, plus `addend`, as an i64.
    fn position(&mut self, touch: Touch, addend: i64) -> Value {
        let address = self.widened(self.before.first(touch.address), false);
        let offset = self.function.nodes[touch.value].imm.0.cast_signed();
        self.apply_with(Intrinsic::I64_ADD, address, offset + addend)
    }

    /// Allows only rounds in which an access lies within the memory, and may be reordered against the `earlier` ones.
    fn touch(&mut self, touch: Touch, earlier: &[Touch]) {
        if self.counted.motion(touch.address) == Motion::Varies {
            return;
        }
        if touch.access.sandboxed && earlier.iter().all(|other| other.address != touch.address) {
            self.keep_inside(touch);
        }
        let is_on_lanes =
            self.plan.lanes.as_ref().is_some_and(|lanes| lanes.operations.contains(&touch.value));
        for &other in earlier {
            if other.access.sandboxed != touch.access.sandboxed || !other.is_store && !touch.is_store {
                continue;
            }
            if self.counted.motion(other.value) == Motion::Still {
                self.keep_clear_of(touch, other);
            } else if self.counted.motion(touch.value) == Motion::Still {
                self.keep_clear_of(other, touch);
            } else if is_on_lanes {
                self.require_order(other, touch);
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

    /// On vectors, `first` is done for all lanes before `second` is for any. That changes their order where `second` lies
    /// ahead of `first` by less than a vector, so this goes on only if it does not.
    fn require_order(&mut self, first: Touch, second: Touch) {
        let [from, to] = [first, second].map(|touch| self.counted.place(self.function, touch));
        if from.core == to.core
            && !(1..Type::V128.bytes().into()).contains(&(to.offset - from.offset))
            && from.offset.abs_diff(to.offset) <= MOST_DISTANCE as u64
        {
            return;
        }
        // This is one less than the lead, so that a lead of 0 wraps to a great number as a negative one does.
        let (from, to) = (self.position(first, 1), self.position(second, 0));
        let lead = self.apply(Intrinsic::I64_SUB, &[to, from]);
        let is_safe = self.apply_with(Intrinsic::I64_GE_U, lead, i64::from(Type::V128.bytes()) - 1);
        self.require(is_safe, true, Fails::Rarely);
    }
}
