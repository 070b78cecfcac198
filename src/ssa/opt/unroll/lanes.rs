//! Whether a counted loop can do several rounds at once, one in each lane of its vectors.

use super::counted::{Counted, Motion, Touch, Variable};
use super::reroll::first_copy;
use crate::catalog::{Access, Intrinsic, Role, Term, Type};
use crate::ssa::opt::recursion::identity;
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

    /// What adds lanes of integers, and what takes one out.
    pub fn on_integers(&self) -> [Intrinsic; 2] {
        match self.bytes == Type::I32.bytes() {
            true => [Intrinsic::I32X4_ADD, Intrinsic::I32X4_EXTRACT_LANE],
            false => [Intrinsic::I64X2_ADD, Intrinsic::I64X2_EXTRACT_LANE],
        }
    }

    /// `is_usable` tells the intrinsics that the vectors may take.
    pub fn of(
        function: &Function,
        counted: &Counted,
        is_usable: impl Fn(Intrinsic) -> bool,
    ) -> Option<Lanes> {
        let streams = counted.streams();
        let (bytes, Motion::Steps(step @ 1..)) =
            (streams.first()?.access.bytes, counted.motion(streams[0].address))
        else {
            return None;
        };
        let per_round = Some(step / i64::from(bytes))
            .filter(|&count| count * i64::from(bytes) == step && count.count_ones() == 1)?;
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
        let is_fit = lanes
            .operations
            .iter()
            .all(|&value| lanes.list_needs(function, counted, value, &mut needed).is_some())
            && counted
                .variables
                .iter()
                .all(|&variable| lanes.carries(function, counted, variable, &mut needed));
        (is_fit && needed.into_iter().all(is_usable)).then_some(lanes)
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
            (Role::Load(access), _) => {
                needed.push(Intrinsic::load(Type::V128, whole(access))?);
                return self.splat(node.ty?).map(drop);
            }
            (Role::Store(access), _) => {
                needed.push(Intrinsic::store(Type::V128, whole(access))?);
                operands = &operands[1..];
            }
            _ if self.bytes < Type::I32.bytes() => return None,
            (Role::Select, _) => needed.push(Intrinsic::V128_BITSELECT),
            (_, Some(shift)) if counted.motion(operands[1]) == Motion::Still => needed.push(shift),
            _ => list_intrinsics(&info.lanewise.filter(|twin| twin.except.is_none())?.value, needed),
        }
        node.ty.filter(|&ty| ty != Type::Bool).map_or(Some(()), |ty| self.splat(ty).map(drop))?;
        for &operand in operands {
            match (function.ty(operand), counted.motion(operand)) {
                (Type::Bool, Motion::Varies) => {}
                (ty, Motion::Steps(_)) => needed
                    .extend([self.splat(ty).filter(|_| ty.bytes() == self.bytes)?, self.on_integers()[0]]),
                (ty, _) => needed.push(self.splat(ty)?),
            }
        }
        Some(())
    }

    /// Whether a variable steps, or only gathers integers by an operation that takes them in any order.
    fn carries(
        &self,
        function: &Function,
        counted: &Counted,
        variable: Variable,
        needed: &mut Vec<Intrinsic>,
    ) -> bool {
        if counted.motion(variable.param) != Motion::Varies {
            return true;
        }
        let (last, mut link) = (&function.nodes[variable.next], variable.param);
        needed.push(self.on_integers()[1]);
        loop {
            let mut users = counted.varying(function).flat_map(|user| {
                function.args(user).iter().filter(move |&&it| it == link).map(move |_| user)
            });
            let passings = counted.variables.iter().filter(|other| other.next == link).count();
            match (users.next(), users.next(), passings) {
                (None, _, 1) => {
                    return link == variable.next && link != variable.param && identity(last).is_some();
                }
                (Some(user), None, 0) if function.nodes[user].intrinsic == last.intrinsic => link = user,
                _ => return false,
            }
        }
    }
}

/// The access of a whole vector in the same memory.
pub(super) fn whole(access: Access) -> Access {
    Access { bytes: Type::V128.bytes() as u8, ..access }
}

fn list_intrinsics(term: &Term, listed: &mut Vec<Intrinsic>) {
    if let Term::Apply(intrinsic, operands) = *term {
        listed.push(intrinsic);
        operands.iter().for_each(|operand| list_intrinsics(operand, listed));
    }
}
