//! Whether a counted loop can do several rounds at once, one in each lane of its vectors.

use super::counted::{Counted, Motion, Touch, Variable};
use super::reroll::first_copy;
use crate::catalog::{Access, Intrinsic, Role, Term, Type};
use crate::ssa::{Function, Value};

/// For a scalar of some type, in lanes of some size: what fills a vector with it.
const SPLATS: [(Type, u32, Intrinsic); 6] = [
    (Type::I32, 1, Intrinsic::I8X16_SPLAT),
    (Type::I32, 2, Intrinsic::I16X8_SPLAT),
    (Type::I32, 4, Intrinsic::I32X4_SPLAT),
    (Type::I64, 8, Intrinsic::I64X2_SPLAT),
    (Type::F32, 4, Intrinsic::F32X4_SPLAT),
    (Type::F64, 8, Intrinsic::F64X2_SPLAT),
];

/// Every value that varies has lanes of one size. Those narrower than an i32 are only loaded and stored.
pub(super) struct Lanes {
    pub bytes: u32,
    /// How many lanes one round fills. It is more than one where the front end has unrolled the loop.
    pub per_round: i64,
    /// The operations that vary, as far as they are for the first of those lanes.
    pub operations: Vec<Value>,
}

impl Lanes {
    pub fn count(&self) -> i64 {
        (Type::V128.bytes() / self.bytes).into()
    }

    pub fn splat(&self, ty: Type) -> Option<Intrinsic> {
        SPLATS.iter().find(|it| (it.0, it.1) == (ty, self.bytes)).map(|it| it.2)
    }

    /// What adds lanes of integers.
    pub fn add(&self) -> Intrinsic {
        if self.bytes == Type::I32.bytes() { Intrinsic::I32X4_ADD } else { Intrinsic::I64X2_ADD }
    }

    /// What takes an integer out of a lane.
    pub fn extract(&self) -> Intrinsic {
        if self.bytes == Type::I32.bytes() {
            Intrinsic::I32X4_EXTRACT_LANE
        } else {
            Intrinsic::I64X2_EXTRACT_LANE
        }
    }

    /// `is_usable` tells the intrinsics that the vectors may take.
    pub fn of(
        function: &Function,
        counted: &Counted,
        is_usable: impl Fn(Intrinsic) -> bool,
    ) -> Option<Lanes> {
        let streams = counted.streams();
        let first = streams.first()?;
        let Motion::Steps(step @ 1..) = counted.motion(first.address) else { return None };
        let bytes = first.access.bytes;
        let per_round = step / i64::from(bytes);
        if per_round * i64::from(bytes) != step || per_round.count_ones() != 1 {
            return None;
        }
        let is_dense = |touch: &Touch| {
            counted.motion(touch.address) == Motion::Steps(step) && touch.access.bytes == bytes
        };
        if !streams.iter().all(is_dense) || !counted.are_stores_foreseen() {
            return None;
        }
        let operations = match per_round {
            1 => counted.varying(function).collect(),
            _ => first_copy(function, counted, &streams, per_round as usize)?,
        };
        let (lanes, mut needed) = (Lanes { bytes: bytes.into(), per_round, operations }, Vec::new());
        for &value in &lanes.operations {
            lanes.list_needs(function, counted, value, &mut needed)?;
        }
        for variable in counted.carried() {
            if !only_gathers(function, counted, variable) {
                return None;
            }
            needed.push(lanes.extract());
        }
        needed.into_iter().all(is_usable).then_some(lanes)
    }

    /// Adds what an operation takes on vectors, if it can be done so.
    fn list_needs(
        &self,
        function: &Function,
        counted: &Counted,
        value: Value,
        needed: &mut Vec<Intrinsic>,
    ) -> Option<()> {
        let (node, mut operands) = (&function.nodes[value], function.args(value));
        let info = node.intrinsic()?.info();
        match (info.role, info.by_one_count) {
            (Role::Load(_), _) => {
                needed.push(whole(counted.touch(value)?)?);
                operands = &[];
                self.splat(node.ty?)?;
            }
            (Role::Store(_), _) => {
                needed.push(whole(counted.touch(value)?)?);
                operands = &operands[1..];
            }
            _ if self.bytes < Type::I32.bytes() => return None,
            (Role::Select, _) => needed.push(Intrinsic::V128_BITSELECT),
            (_, Some(shift)) if counted.motion(operands[1]) == Motion::Still => needed.push(shift),
            _ => list_intrinsics(&info.lanewise.filter(|twin| twin.except.is_none())?.value, needed),
        }
        if node.ty.is_some_and(|ty| ty != Type::Bool && self.splat(ty).is_none()) {
            return None;
        }
        for &operand in operands {
            match (function.ty(operand), counted.motion(operand)) {
                (Type::Bool, Motion::Varies) => {}
                (ty, Motion::Steps(_)) if ty.bytes() != self.bytes => return None,
                (ty, Motion::Steps(_)) => needed.extend([self.splat(ty)?, self.add()]),
                (ty, _) => needed.push(self.splat(ty)?),
            }
        }
        Some(())
    }
}

/// Whether a variable only gathers integers, by one operation that takes them in any order. Each lane can then gather its
/// own. That needs a chain of such operations from its parameter to its next value, of which nothing else uses a link.
fn only_gathers(function: &Function, counted: &Counted, variable: Variable) -> bool {
    let (last, mut link) = (&function.nodes[variable.next], variable.param);
    loop {
        let mut users = counted.varying(function).flat_map(|user| {
            function.args(user).iter().filter(move |&&operand| operand == link).map(move |_| user)
        });
        let times_passed = counted.variables.iter().filter(|other| other.next == link).count();
        match (users.next(), users.next(), times_passed) {
            (None, _, 1) => {
                return link == variable.next && link != variable.param && last.identity().is_some();
            }
            (Some(user), None, 0) if function.nodes[user].intrinsic == last.intrinsic => link = user,
            _ => return false,
        }
    }
}

/// What does the same to a whole vector, in the same memory.
pub(super) fn whole(touch: Touch) -> Option<Intrinsic> {
    let access = Access { bytes: Type::V128.bytes() as u8, ..touch.access };
    if touch.is_store { Intrinsic::store(Type::V128, access) } else { Intrinsic::load(Type::V128, access) }
}

fn list_intrinsics(term: &Term, listed: &mut Vec<Intrinsic>) {
    if let Term::Apply(intrinsic, operands) = *term {
        listed.push(intrinsic);
        operands.iter().for_each(|operand| list_intrinsics(operand, listed));
    }
}
