//! Writes the new loop. Each value that steps becomes a variable of its own, and those that lie a known distance apart
//! share one.

use rustc_hash::FxHashMap;

use super::Plan;
use super::counted::{Core, Counted, MOST_DISTANCE, Motion, Touch};
use super::lanes::{self, Lanes};
use super::rounds::Before;
use crate::air::{BlockId, Imm};
use crate::catalog::{Constant, Intrinsic, Role, SsaOp, Type};
use crate::ssa::{Function, Node, Value};

/// A variable that steps.
#[derive(Clone, Copy)]
struct Induction {
    param: Value,
    step: i64,
    /// The offset in the form of the value that it stands for.
    offset: i64,
    /// Whether that value is an address within the memory.
    is_inside: bool,
}

struct Writer<'a> {
    function: &'a mut Function,
    counted: &'a Counted,
    before: Before,
    body: BlockId,
    /// What each parameter of the body starts with.
    starts: Vec<Value>,
    inductions: FxHashMap<Core, Induction>,
    /// What the values that vary are in the copy at hand.
    copied: FxHashMap<Value, Value>,
    /// How many lanes that copy comes after the first, and how many one round has.
    later: i64,
    per_round: i64,
}

pub(super) fn write(function: &mut Function, plan: &Plan, before: Before) {
    let (counted, [body, after]) = (&plan.counted, [(); 2].map(|()| function.add_block()));
    let (starts, inductions, copied) = Default::default();
    let (per_copy, per_round) = plan.lane_counts();
    let mut out = Writer { function, counted, before, body, starts, inductions, copied, later: 0, per_round };
    let left = out.variable(out.before.rounds);
    let carried = Vec::from_iter(counted.carried());
    let mut values = Vec::from_iter(carried.iter().map(|variable| match &plan.lanes {
        Some(lanes) => {
            let start = out.function.nodes[variable.next].identity().expect("only such variables have lanes");
            let start = out.function.constant(start);
            let start = out.splat(lanes, out.before.block, start);
            out.variable(start)
        }
        None => out.variable(variable.start),
    }));
    // The lowest address comes first, so that the others are displacements from it.
    let mut touches = counted.touches.clone();
    touches.retain(|touch| matches!(counted.motion(touch.address), Motion::Steps(_)));
    touches.sort_by_key(|touch| counted.form(out.function, touch.address).offset);
    for touch in touches {
        out.induction(touch.address, true);
    }

    let operations = match &plan.lanes {
        Some(lanes) => lanes.operations.clone(),
        None => counted.varying(out.function).collect(),
    };
    for _ in 0..plan.copies {
        out.copied = carried.iter().map(|variable| variable.param).zip(values).collect();
        for &value in &operations {
            let copy = match &plan.lanes {
                Some(lanes) => out.on_lanes(lanes, value),
                None => out.on_scalars(value),
            };
            out.copied.insert(value, copy);
        }
        values = carried.iter().map(|variable| out.scalar(variable.next)).collect();
        out.later += per_copy;
    }

    let left = out.advanced(body, left, -plan.stride());
    let mut inductions = Vec::from_iter(out.inductions.values().copied());
    inductions.sort_by_key(|induction| induction.param);
    let stepped = inductions.iter().map(|it| out.advanced(body, it.param, it.step * plan.stride()));
    let nexts = Vec::from_iter([left].into_iter().chain(values.iter().copied()).chain(stepped));
    let is_done = out.function.apply(body, Intrinsic::I64_EQZ, &[left]);
    out.function.end(body, SsaOp::Branch, &[is_done], &[(after, &[]), (body, &nexts)]);
    out.function.end(out.before.block, SsaOp::Jump, &[], &[(body, &out.starts)]);
    out.hand_over(plan, after, values);
}

impl Writer<'_> {
    /// Gives the new loop a parameter that starts so.
    fn variable(&mut self, start: Value) -> Value {
        self.starts.push(start);
        self.function.add_param(self.body, self.function.ty(start))
    }

    /// The variable for a value that steps, which the first value with its core makes.
    fn induction(&mut self, value: Value, is_inside: bool) -> Induction {
        let Motion::Steps(step) = self.counted.motion(value) else {
            unreachable!("only a value that steps has a variable")
        };
        let form = self.counted.form(self.function, value);
        if !self.inductions.contains_key(&form.core) {
            let param = self.variable(self.before.first(value));
            self.inductions.insert(form.core, Induction { param, step, offset: form.offset, is_inside });
        }
        self.inductions[&form.core]
    }

    /// The variable for a value that steps, and the value's distance from that in the copy at hand.
    fn distance(&mut self, value: Value) -> (Induction, i64) {
        let own = self.induction(value, false);
        let in_first_copy = self.counted.form(self.function, value).offset - own.offset;
        (own, in_first_copy + self.later * own.step / self.per_round)
    }

    /// Adds an i64 to an integer or an address.
    fn sum(&mut self, block: BlockId, value: Value, mut addend: Value) -> Value {
        let add = match self.function.ty(value) {
            Type::I32 => {
                addend = self.function.apply(block, Intrinsic::I32_WRAP_I64, &[addend]);
                Intrinsic::I32_ADD
            }
            Type::Ptr => Intrinsic::PTR_ADD,
            _ => Intrinsic::I64_ADD,
        };
        self.function.apply(block, add, &[value, addend])
    }

    fn advanced(&mut self, block: BlockId, value: Value, by: i64) -> Value {
        let by = self.function.constant(by.into());
        self.sum(block, value, by)
    }

    /// What one of the old loop's values is in the copy at hand. If it does not vary, this is for the first lane.
    fn scalar(&mut self, value: Value) -> Value {
        match self.counted.motion(value) {
            Motion::Still => self.before.first(value),
            Motion::Steps(_) => {
                let (own, distance) = self.distance(value);
                self.advanced(self.body, own.param, distance)
            }
            Motion::Varies => self.copied[&value],
        }
    }

    /// Copies an operation as it is.
    fn on_scalars(&mut self, value: Value) -> Value {
        let (node, operands) = (self.function.nodes[value], self.function.args(value).to_vec());
        if let Some(touch) = self.counted.touch(value) {
            let stored = operands.get(1).map(|&it| self.scalar(it));
            return self.access(touch, node.intrinsic, stored);
        }
        let operands = Vec::from_iter(operands.into_iter().map(|it| self.scalar(it)));
        let args = self.function.values.add(operands);
        self.function.push(self.body, Node { args, ..node })
    }

    fn access(&mut self, touch: Touch, intrinsic: Intrinsic, stored: Option<Value>) -> Value {
        let Node { mut imm, pos, .. } = self.function.nodes[touch.value];
        let (motion, is_sandboxed) = (self.counted.motion(touch.address), touch.access.sandboxed);
        let address = if is_sandboxed
            && matches!(motion, Motion::Steps(_))
            && let (own, distance @ 0..=MOST_DISTANCE) = self.distance(touch.address)
            && own.is_inside
            && imm.0 <= i32::MAX as u64
        {
            // Adding the distance to an address that is inside cannot wrap, so it can be part of the offset.
            imm = Imm(imm.0 + distance.cast_unsigned());
            own.param
        } else {
            self.scalar(touch.address)
        };
        let operands = Vec::from_iter([address].into_iter().chain(stored));
        let node = self.function.application(self.body, intrinsic, &operands);
        let copy = self.function.push(self.body, Node { imm, pos, ..node });
        if is_sandboxed && motion != Motion::Varies {
            self.function.proven_inside.push(copy);
        }
        copy
    }

    fn splat(&mut self, lanes: &Lanes, block: BlockId, scalar: Value) -> Value {
        let splat = lanes.splat(self.function.ty(scalar)).expect("each operand has been found to fit a lane");
        self.function.apply(block, splat, &[scalar])
    }

    /// What one of the old loop's values is in each lane of the copy at hand.
    fn vector(&mut self, lanes: &Lanes, value: Value) -> Value {
        let scalar = self.scalar(value);
        match self.counted.motion(value) {
            Motion::Still => self.splat(lanes, self.before.block, scalar),
            Motion::Steps(step) => {
                let bits = u8::BITS * lanes.bytes;
                let lane = |index: i64| ((index * step) as u128 & ((1 << bits) - 1)) << (index as u32 * bits);
                let rises =
                    self.function.constant(Constant::wide(Type::V128, (0..lanes.count()).map(lane).sum()));
                let level = self.splat(lanes, self.body, scalar);
                self.function.apply(self.body, lanes.add(), &[level, rises])
            }
            Motion::Varies => scalar,
        }
    }

    /// Copies an operation as its twin on vectors.
    fn on_lanes(&mut self, lanes: &Lanes, value: Value) -> Value {
        let (node, operands) = (self.function.nodes[value], self.function.args(value).to_vec());
        if let Some(touch) = self.counted.touch(value) {
            let whole = lanes::whole(touch).expect("a v128 can lie in either memory");
            let stored = operands.get(1).map(|&it| self.vector(lanes, it));
            return self.access(touch, whole, stored);
        }
        let info = node.intrinsic.info();
        if let Some(shift) = info.by_one_count.filter(|_| self.counted.motion(operands[1]) == Motion::Still) {
            let (shifted, mut count) = (self.vector(lanes, operands[0]), self.scalar(operands[1]));
            if self.function.ty(count) == Type::I64 {
                count = self.function.apply(self.before.block, Intrinsic::I32_WRAP_I64, &[count]);
            }
            return self.function.apply(self.body, shift, &[shifted, count]);
        }
        let operands = Vec::from_iter(operands.into_iter().map(|it| self.vector(lanes, it)));
        match info.lanewise.filter(|_| info.role != Role::Select) {
            Some(twin) => self.function.apply_term(self.body, &twin.value, &operands),
            None => self.function.apply(self.body, Intrinsic::V128_BITSELECT, &operands),
        }
    }

    /// Ends `after` by a jump to the old loop. `carried` has the last values of the variables that vary.
    fn hand_over(&mut self, plan: &Plan, after: BlockId, carried: Vec<Value>) {
        let mut carried = carried.into_iter();
        let arguments = Vec::from_iter(self.counted.variables.iter().map(|variable| {
            if let Motion::Steps(step) = self.counted.motion(variable.param) {
                let step = self.function.constant(step.into());
                let distance = self.function.apply(after, Intrinsic::I64_MUL, &[self.before.rounds, step]);
                return self.sum(after, variable.start, distance);
            }
            let last = carried.next().expect("each has one");
            let Some(lanes) = &plan.lanes else { return last };
            (0..lanes.count()).fold(variable.start, |so_far, index| {
                let node = self.function.application(after, lanes.extract(), &[last]);
                let lane = self.function.push(after, Node { imm: Imm(index.cast_unsigned()), ..node });
                self.function.apply(after, self.function.nodes[variable.next].intrinsic, &[so_far, lane])
            })
        }));
        self.function.end(after, SsaOp::Jump, &[], &[(self.counted.header, &arguments)]);
    }
}
