//! Proofs that an integer is small, which let its last operations join an address.

use crate::catalog::{Access, Role, SsaOp};
use crate::ssa::{Function, Value};

/// How many operations deep a proof looks.
const PROOF_DEPTH: u32 = 3;

const ANY: u64 = u32::MAX as u64;

/// A number that the i32, taken as unsigned, cannot exceed.
#[inline]
pub(super) fn upper_bound(ssa: &Function, value: Value) -> u64 {
    bound_within(ssa, value, PROOF_DEPTH)
}

fn bound_within(ssa: &Function, value: Value, depth: u32) -> u64 {
    let (node, args) = (&ssa.nodes[value], ssa.args(value));
    if node.op != SsaOp::Intrinsic || depth == 0 {
        return ssa.bits(value).unwrap_or(ANY);
    }
    let bound = |index: usize| bound_within(ssa, args[index], depth - 1);
    let count = || ssa.bits(args[1]).map(|count| count % u64::from(u32::BITS));
    let found = match node.intrinsic.info().role {
        Role::And => bound(0).min(bound(1)),
        Role::Or | Role::Xor | Role::Add => bound(0) + bound(1),
        Role::Multiply => bound(0) * bound(1),
        Role::ShiftLeft => count().map_or(ANY, |count| bound(0) << count),
        Role::ShiftRight => bound(0) >> count().unwrap_or(0),
        Role::Load(Access { bytes, signed: false, .. }) => (1 << (8 * bytes)) - 1,
        _ => ANY,
    };
    found.min(ANY)
}
