//! What the optimizer knows of a function between passes.

use crate::route::Property;

/// No unused operation or block parameter is left.
pub const NO_DEAD_CODE: Property = Property::Fact("no-dead-code");

/// A set of facts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Facts(u8);

/// The `Flow` is of this graph, or of one from which edges have since been removed or shortened.
pub(super) const ORDER: Facts = Facts(1 << 0);
/// The `Flow` is of this very graph.
pub(super) const FLOW: Facts = Facts(1 << 1);
/// The `Links` are those of the edges that can be reached.
pub(super) const LINKS: Facts = Facts(1 << 2);
/// As [`NO_DEAD_CODE`].
pub(super) const SWEPT: Facts = Facts(1 << 3);
/// Running `simplify` again is unlikely to find more. Routes do not see this fact.
pub(super) const SIMPLE: Facts = Facts(1 << 4);

const PROPERTIES: [(Facts, Property); 4] = [
    (ORDER, Property::Analysis("order")),
    (FLOW, Property::Analysis("flow")),
    (LINKS, Property::Analysis("links")),
    (SWEPT, NO_DEAD_CODE),
];

impl Facts {
    pub const NONE: Facts = Facts(0);
    pub const ALL: Facts = ORDER.with(FLOW).with(LINKS).with(SWEPT).with(SIMPLE);

    pub const fn with(self, other: Facts) -> Facts {
        Facts(self.0 | other.0)
    }

    pub const fn without(self, other: Facts) -> Facts {
        Facts(self.0 & !other.0)
    }

    pub const fn overlaps(self, other: Facts) -> bool {
        self.0 & other.0 != 0
    }

    /// The same, as a route knows them.
    pub fn properties(self) -> impl Iterator<Item = Property> {
        PROPERTIES.into_iter().filter(move |&(fact, _)| self.overlaps(fact)).map(|(_, property)| property)
    }
}

/// The most that one run of a pass changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Nothing,
    Operations,
    /// Edges, but only past blocks that did nothing.
    Shortcuts,
    Graph,
}

impl Change {
    pub fn graph_if(is_reshaped: bool) -> Change {
        if is_reshaped { Change::Graph } else { Change::Nothing }
    }

    /// The facts that it cannot have broken, whichever pass made it.
    pub fn spares(self) -> Facts {
        match self {
            Change::Nothing => Facts::ALL,
            Change::Operations => ORDER.with(FLOW).with(LINKS),
            Change::Shortcuts => SIMPLE,
            Change::Graph => Facts::NONE,
        }
    }
}
