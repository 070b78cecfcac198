//! Finds the large integers whose last digits nothing depends on, so that they may be floats and need not trap.
//!
//! In `f *= i; sum += x / f`, every value of `f` ends in float arithmetic. On the way there it may pass through other
//! variables, results of functions, and operations that do not magnify a rounding: products, and sums without negatives.

use smallvec::{SmallVec, smallvec};

use super::nature::Integer;
use super::*;
use crate::front::wist::rows::Bounds;

/// Something whose type is inferred from the numbers that it holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// `function` is `None` at the top level.
    Variable {
        function: Option<u32>,
        local: u32,
    },
    ResultOf(u32),
}

/// Where the integers of one body go.
#[derive(Default)]
pub(super) struct Uses {
    /// By node, the reads and calls that count as exact until they are seen to go elsewhere.
    exact: FxHashMap<usize, Place>,
    /// By node, the operands that may be rounded if the node may.
    operands: FxHashMap<usize, SmallVec<[usize; 2]>>,
    /// A place, and one that it takes values from.
    sources: Vec<(Place, Place)>,
    /// The places whose integers can pass 2^53, and whether they can pass an i64 too.
    large: Vec<(Place, bool)>,
}

impl Uses {
    pub fn read(&mut self, node: usize, place: Place) {
        self.exact.insert(node, place);
    }

    /// Notes that `node` gives the value of one of these.
    pub fn pass_on(&mut self, node: usize, operands: impl Iterator<Item = usize>) {
        let is_followed = |it: &usize| self.exact.contains_key(it) || self.operands.contains_key(it);
        let followed: SmallVec<_> = operands.filter(is_followed).collect();
        if !followed.is_empty() {
            self.operands.insert(node, followed);
        }
    }

    /// Notes an operation on `integers`, which the nodes `operands` give.
    pub fn operate(
        &mut self,
        node: usize,
        bounds: Bounds,
        operands: impl Iterator<Item = usize>,
        integers: &[Integer],
    ) {
        match bounds {
            Bounds::Product | Bounds::Negative | Bounds::Magnitude => self.pass_on(node, operands),
            Bounds::Sum if integers.iter().all(|it| it.low >= 0) => self.pass_on(node, operands),
            Bounds::Power => self.pass_on(node, operands.take(1)),
            _ => {}
        }
    }

    /// Notes that the value of `node` goes to a place, or with `None` into float arithmetic.
    pub fn deliver(&mut self, node: usize, to: Option<Place>) {
        let mut nodes: SmallVec<[usize; 4]> = smallvec![node];
        while let Some(node) = nodes.pop() {
            let source = self.exact.remove(&node);
            if let (Some(to), Some(source)) = (to, source) {
                self.sources.push((to, source));
            }
            nodes.extend(self.operands.remove(&node).into_iter().flatten());
        }
    }

    /// Notes all that a place can hold.
    pub fn holds(&mut self, place: Place, nature: Nature) {
        if let Some(integer) = nature.integer().filter(|it| !it.is_small()) {
            self.large.push((place, !integer.fits(Type::I64)));
        }
    }
}

/// The places to hold as floats. There are none unless that spares one of them a trap.
pub(super) fn tolerant_places<'a>(bodies: impl Iterator<Item = &'a Uses> + Clone) -> FxHashSet<Place> {
    let large = bodies.clone().flat_map(|uses| &uses.large);
    let can_trap = |places: &FxHashSet<Place>| {
        large.clone().any(|(place, is_unbounded)| *is_unbounded && places.contains(place))
    };
    let mut tolerant: FxHashSet<Place> = large.clone().map(|it| it.0).collect();
    if !can_trap(&tolerant) {
        return FxHashSet::default();
    }
    let mut exact: Vec<Place> = bodies.clone().flat_map(|uses| uses.exact.values().copied()).collect();
    let mut sources: FxHashMap<Place, Vec<Place>> = FxHashMap::default();
    for &(place, source) in bodies.flat_map(|uses| &uses.sources) {
        if tolerant.contains(&place) {
            sources.entry(place).or_default().push(source);
        } else {
            exact.push(source);
        }
    }
    while let Some(place) = exact.pop() {
        tolerant.remove(&place);
        exact.extend(sources.remove(&place).into_iter().flatten());
    }
    if can_trap(&tolerant) { tolerant } else { FxHashSet::default() }
}
