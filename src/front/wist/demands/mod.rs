//! What a text asks of its inputs before their types are known: the paths that it reads, which of those it lets be
//! missing, and what its literals suggest for the type of each. The checker has the last word on all of it.

mod walk;

use std::collections::BTreeMap;

use super::{Environment, parse_flawless};
use crate::base::{IdVec, Partition, ids};
use crate::catalog::Type;
use crate::diag::{Diagnostics, Source, Span};

/// Paths that share what is within them may stand for at most so many places in all.
const MOST_PLACES: usize = 1 << 16;

ids! {
    pub(crate) struct PathId;
    /// Values that must have one type.
    pub(crate) struct ClassId;
}

/// A place in the data, such as `order.items[].price`.
#[derive(Clone, Default)]
pub(crate) struct Path {
    pub members: BTreeMap<String, PathId>,
    pub element: Option<PathId>,
    /// Its first mention.
    pub span: Option<Span>,
    /// Whether `??` or `has` is applied to it.
    pub is_guarded: bool,
    /// Whether it, or something within it, is used with no such guard.
    pub is_required: bool,
    /// Whether its value matters, and not only whether it is there.
    pub is_read: bool,
    pub class: ClassId,
    parent: Option<PathId>,
    depth: usize,
}

impl Path {
    /// Its members and its element.
    pub fn inner(&self) -> impl Iterator<Item = PathId> {
        self.members.values().copied().chain(self.element)
    }
}

#[derive(Clone)]
pub(crate) struct Demands {
    /// The first has the inputs as its members.
    pub paths: IdVec<PathId, Path>,
    joined: Partition<ClassId>,
    /// For each class, the type that the text suggests.
    suggestions: IdVec<ClassId, Option<Type>>,
}

impl Demands {
    pub const ROOT: PathId = PathId(0);

    fn new() -> Demands {
        let mut demands =
            Demands { paths: IdVec::default(), joined: Partition::default(), suggestions: IdVec::default() };
        let class = demands.class(None);
        demands.paths.add(Path { class, ..Path::default() });
        demands
    }

    /// Those of a text for other inputs than the environment's, down to `most_depth`.
    pub fn of(source: &Source, environment: &Environment, most_depth: usize) -> Result<Demands, Diagnostics> {
        let ast = parse_flawless(source, environment)?;
        let (separate, twins) = walk::walk(source.text(), &ast, environment.inputs, most_depth);
        let shared = separate.clone().sharing(&twins);
        let mut demands = if shared.is_within_limits(most_depth) { shared } else { separate };
        for path in demands.paths.iter_mut() {
            path.class = demands.joined.root(path.class);
        }
        Ok(demands)
    }

    /// The type that the text suggests for a path's class.
    pub fn suggested(&self, class: ClassId) -> Option<Type> {
        self.suggestions[class]
    }

    /// Makes the two paths of each pair share their members and their element, so that they get one type.
    fn sharing(mut self, twins: &[(PathId, PathId)]) -> Demands {
        // For each path: the one that keeps its members and element, and the one that takes its place.
        let mut keepers = Partition::default();
        keepers.reset(self.paths.len());
        let mut places = keepers.clone();
        let mut pending = twins.to_vec();
        while let Some((a, b)) = pending.pop() {
            let (a, b) = (keepers.root(a), keepers.root(b));
            if a == b {
                continue;
            }
            keepers.attach(b, a);
            let (members, element) = (std::mem::take(&mut self.paths[b].members), self.paths[b].element);
            let keeper = &mut self.paths[a];
            let mut pairs = Vec::from_iter(element.map(|it| (*keeper.element.get_or_insert(it), it)));
            pairs.extend(
                members.into_iter().map(|(name, it)| (*keeper.members.entry(name).or_insert(it), it)),
            );
            for &(kept, other) in &pairs {
                let (kept, other) = (places.root(kept), places.root(other));
                places.attach(other, kept);
                self.absorb(kept, other);
            }
            pending.extend(pairs);
        }
        for id in self.paths.ids() {
            let Path { mut members, element, .. } = self.paths[keepers.root(id)].clone();
            for member in members.values_mut() {
                *member = places.root(*member);
            }
            self.paths[id].members = members;
            self.paths[id].element = element.map(|element| places.root(element));
        }
        self
    }

    /// Asks of `kept` all that is asked of `other`.
    fn absorb(&mut self, kept: PathId, other: PathId) {
        let Path { is_guarded, is_required, is_read, class, .. } = self.paths[other];
        let kept = &mut self.paths[kept];
        kept.is_guarded |= is_guarded;
        kept.is_required |= is_required;
        kept.is_read |= is_read;
        let own = kept.class;
        self.join(own, class);
    }

    /// Sharing can make a path lead back to itself, as in `a.next ?? a`, or double the places at each level.
    fn is_within_limits(&self, most_depth: usize) -> bool {
        let (mut pending, mut places) = (vec![(Demands::ROOT, 0)], 0);
        while let Some((id, depth)) = pending.pop() {
            places += 1;
            if depth > most_depth || places + pending.len() > MOST_PLACES {
                return false;
            }
            pending.extend(self.paths[id].inner().map(|inner| (inner, depth + 1)));
        }
        true
    }

    fn class(&mut self, ty: Option<Type>) -> ClassId {
        self.suggestions.push(ty);
        self.joined.add()
    }

    /// Makes one class of two. If both suggest a type, that of `a` stays.
    fn join(&mut self, a: ClassId, b: ClassId) {
        let (a, b) = (self.joined.root(a), self.joined.root(b));
        self.joined.attach(b, a);
        self.suggestions[a] = self.suggestions[a].or(self.suggestions[b]);
    }
}
