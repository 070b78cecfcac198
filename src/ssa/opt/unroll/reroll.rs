//! Recognizes a body that is several copies of a smaller one, each for the next element. Compilers to WebAssembly leave
//! such.

use rustc_hash::{FxHashMap, FxHashSet};

use super::counted::{Counted, Form, Motion, Touch};
use crate::ssa::{Function, Value};

/// The operations of the first copy, if the others do the same in the same order. `streams` are those of all.
pub(super) fn first_copy(
    function: &Function,
    counted: &Counted,
    streams: &[Touch],
    copies: usize,
) -> Option<Vec<Value>> {
    if counted.carried().next().is_some() || !streams.len().is_multiple_of(copies) {
        return None;
    }
    let mut accesses = streams.chunks(streams.len() / copies);
    // `twins` has, for a value of the first copy, the one that does the same in the copy at hand.
    let (first, mut twins) = (accesses.next()?, FxHashMap::default());
    let mut covered = FxHashSet::default();
    for (number, copy) in (1..).zip(accesses) {
        twins.clear();
        for (a, b) in first.iter().zip(copy) {
            let [start, later] = [*a, *b].map(|touch| counted.place(function, touch));
            let is_next = function.nodes[a.value].intrinsic == function.nodes[b.value].intrinsic
                && later == Form { offset: start.offset + number * i64::from(a.access.bytes), ..start };
            let mut stored = function.args(a.value).iter().zip(function.args(b.value)).skip(1);
            if !is_next || !stored.all(|(&a, &b)| are_twins(function, counted, [a, b], &mut twins)) {
                return None;
            }
            twins.insert(a.value, b.value);
        }
        covered.extend(twins.iter().flat_map(|(&a, &b)| [a, b]));
    }
    let is_all_covered = counted.varying(function).all(|value| covered.contains(&value));
    is_all_covered.then(|| counted.varying(function).filter(|value| twins.contains_key(value)).collect())
}

/// Whether the second is to its copy what the first is to the first. The size of a loop bounds the depth.
fn are_twins(
    function: &Function,
    counted: &Counted,
    [a, b]: [Value; 2],
    twins: &mut FxHashMap<Value, Value>,
) -> bool {
    if [a, b].iter().any(|&it| counted.motion(it) != Motion::Varies) {
        return a == b && counted.motion(a) == Motion::Still;
    } else if let Some(&twin) = twins.get(&a) {
        return twin == b;
    }
    let [own, other] = [a, b].map(|it| &function.nodes[it]);
    let mut operands = function.args(a).iter().zip(function.args(b));
    // A load has been paired already, if it belongs to these copies.
    let are_alike = own.effects.is_pure()
        && (own.intrinsic, own.imm) == (other.intrinsic, other.imm)
        && operands.all(|(&a, &b)| are_twins(function, counted, [a, b], twins));
    if are_alike {
        twins.insert(a, b);
    }
    are_alike
}
