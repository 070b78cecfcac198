//! One walk in flow order that folds, rewrites and numbers every operation, and prunes decided branches.
//!
//! Requires the exact flow. Leaves the links of the edges that can still be taken, and unused operations for `dead`.
//!
//! A node is replaced before any use of it is visited. Only edges that can still be taken count at a join, so constants
//! pass through it.

use smallvec::SmallVec;

use super::alias::Place;
use super::copies::Fields;
use super::links::Links;
use super::numbering::{Numbering, Versions, find_loop_writes};
use super::replacements::Replacements;
use super::tested::{Knowledge, Tested};
use super::{Env, rules};
use crate::air::{BlockId, Imm};
use crate::base::{Flow, IdVec};
use crate::catalog::{Constant, Intrinsic, Regions, Role, SsaOp, Type, pack};
use crate::ssa::{Function, Node, Value};

/// How deep the results of rules are themselves rewritten. This bounds the work and the stack that a node takes.
const MOST_NESTED_REWRITES: u32 = 6;
/// How many stores to other places a load looks past.
const MOST_PASSED_STORES: usize = 12;
/// How many operations back a store looks for one that it makes needless.
const MOST_PASSED_OPERATIONS: usize = 16;

/// A store to a known place.
#[derive(Clone, Copy)]
struct Store {
    place: Place,
    /// The version of its memory before it.
    before: u32,
}

#[derive(Default)]
pub(super) struct Simplify {
    replacements: Replacements,
    tested: Tested,
    /// For each version, the store that has made it, if one has.
    stores: Vec<Option<Store>>,
    /// Found when a copy first needs them.
    pub fields: Option<Fields>,
    numbering: Numbering,
    /// The versions at the end of each visited block.
    exits: IdVec<BlockId, Option<Versions>>,
    loop_writes: Vec<Regions>,
    body: Vec<Value>,
    /// What replaces the `result`s of an operation that has just been replaced, last first.
    further: Vec<Value>,
    #[cfg(test)]
    pub trial: rules::Trial,
}

/// The walk's state; rules see it as their matcher.
pub(super) struct Walk<'a> {
    pub state: &'a mut Simplify,
    pub function: &'a mut Function,
    pub env: &'a Env<'a>,
    pub flow: &'a Flow,
    /// The edges met so far that can be taken.
    taken: &'a mut Links,
    block: BlockId,
    versions: Versions,
    depth: u32,
}

impl Simplify {
    /// Returns whether it removed an edge.
    pub fn run(&mut self, function: &mut Function, flow: &Flow, taken: &mut Links, env: &Env) -> bool {
        self.replacements.reset(function);
        self.tested.clear();
        self.stores.clear();
        self.stores.push(None);
        self.fields = None;
        self.numbering.reset(function.nodes.len());
        taken.reset(function);
        self.exits.reset(function.blocks.len(), None);
        find_loop_writes(function, flow, &mut self.loop_writes);
        let (block, versions) = (BlockId::ENTRY, Versions::default());
        let mut walk = Walk { state: self, function, env, flow, taken, block, versions, depth: 0 };
        let mut is_pruned = false;
        for &block in &flow.order {
            if walk.enter(block) {
                walk.visit_body();
                is_pruned |= walk.leave();
            }
        }
        is_pruned
    }
}

impl Walk<'_> {
    fn new_version(&mut self, store: Option<Store>) -> u32 {
        self.state.stores.push(store);
        self.state.stores.len() as u32 - 1
    }

    fn knowledge(&self) -> Knowledge<'_> {
        Knowledge { tested: &self.state.tested, function: self.function, flow: self.flow, block: self.block }
    }

    /// Joins what the block's predecessors know. Returns whether it may still be reached.
    fn enter(&mut self, block: BlockId) -> bool {
        self.block = block;
        if block == BlockId::ENTRY {
            return true;
        }
        let (flow, version) = (self.flow, self.new_version(None));
        let (Simplify { replacements, exits, loop_writes, .. }, taken) = (&mut *self.state, &*self.taken);
        let headed = flow.headed_by(block).map(|index| index as usize);
        if headed.is_some_and(|index| flow.loops[index].irreducible) {
            // Its other entries come later in the order, so nothing is known of them yet.
            self.versions.renew(Regions::ALL, version);
            return exits[flow.idom(block)].is_some();
        }
        let mut arrivals = flow.predecessors(block).iter().filter_map(|&pred| exits[pred].as_ref());
        let Some(&first) = arrivals.next().filter(|_| taken.is_reached(block)) else { return false };
        self.versions = first;
        arrivals.for_each(|other| self.versions.join(other, version));
        if let Some(index) = headed {
            self.versions.renew(loop_writes[index], version);
            return true;
        }
        let function = &*self.function;
        for (index, &param) in function.params(block).iter().enumerate() {
            let mut args = taken.incoming(block).map(|edge| function.edge_args(edge)[index]);
            if let Some(first) = args.next()
                && args.all(|other| other == first)
            {
                replacements.set(param, first);
            }
        }
        true
    }

    fn visit_body(&mut self) {
        self.state.body.clear();
        for place in self.function.blocks[self.block].body.range() {
            let value = self.function.code.items[place];
            self.state.replacements.apply(&mut self.function.values[self.function.nodes[value].args]);
            let simplified = self.visit(value);
            self.state.replacements.set(value, simplified);
        }
        self.function.set_body(self.block, &self.state.body);
    }

    /// Returns what replaces a node whose operands are simplified, or appends it to the body and returns it.
    #[inline]
    fn visit(&mut self, value: Value) -> Value {
        let simpler = match self.function.nodes[value].op {
            SsaOp::Intrinsic => self.reduce(value),
            SsaOp::Result => self.state.further.pop(),
            _ => None,
        };
        if let Some(simpler) = simpler {
            return simpler;
        }
        let (node, block) = (self.function.nodes[value], self.block);
        if node.effects.writes == Regions::NONE {
            // A repeated operation cannot trap where the first did not.
            let version = if node.effects.reads == Regions::NONE { 0 } else { self.version_read_by(value) };
            let key = self.state.numbering.key(&node, &self.function.values[node.args], version);
            if let Some(earlier) = self.state.numbering.find_or_add(key, value, block, self.flow) {
                return earlier;
            }
        } else {
            self.write(value, &node);
        }
        self.state.body.push(value);
        value
    }

    /// The version of the latest write that may bear on an operation.
    fn version_read_by(&self, value: Value) -> u32 {
        let mut version = self.versions.of(self.function.nodes[value].effects.reads);
        if self.state.stores[version as usize].is_some()
            && let Some(read) = Place::of(self.function, value)
        {
            for _ in 0..MOST_PASSED_STORES {
                match self.state.stores[version as usize] {
                    Some(store) if store.place.is_apart(read, self.function) => version = store.before,
                    _ => break,
                }
            }
        }
        version
    }

    /// Gives what an operation writes a new version, in which reading the place back gives the stored value.
    fn write(&mut self, value: Value, node: &Node) {
        let place = Place::of(self.function, value);
        let store = place.map(|place| Store { place, before: self.versions.of(node.effects.writes) });
        let version = self.new_version(store);
        self.versions.renew(node.effects.writes, version);
        if let Some(intrinsic) = node.intrinsic().and_then(|it| it.info().read_back)
            && let [address @ .., stored] = &self.function.values[node.args]
        {
            let key = self.state.numbering.key(&Node { intrinsic, ..*node }, address, version);
            self.state.numbering.find_or_add(key, *stored, self.block, self.flow);
            self.remove_overwritten(value, place);
        }
    }

    /// Removes an earlier write to the very same place, unless a read or a trap on the way lets it be seen. A sandboxed
    /// store stays, since it may trap itself.
    fn remove_overwritten(&mut self, value: Value, place: Option<Place>) {
        let (function, body) = (&*self.function, &mut self.state.body);
        let own = &function.nodes[value];
        for (index, &earlier) in body.iter().enumerate().rev().take(MOST_PASSED_OPERATIONS) {
            let other = &function.nodes[earlier];
            if other.effects.is_pure() {
                continue;
            } else if other.effects.traps {
                return;
            }
            let touched = Place::of(function, earlier);
            if (other.intrinsic, other.imm, touched) == (own.intrinsic, own.imm, place) {
                body.remove(index);
                return;
            }
            let is_apart =
                place.zip(touched).is_some_and(|(place, touched)| place.is_apart(touched, function));
            // What writes without being a plain store may read too, or let another thread do so.
            let is_plain_write = touched.is_some() || other.role() == Role::Set;
            let seen = if is_plain_write {
                other.effects.reads
            } else {
                other.effects.reads.with(other.effects.writes)
            };
            if !is_apart && seen.overlaps(own.effects.writes) {
                return;
            }
        }
    }

    /// Folds or rewrites an application of an intrinsic.
    #[inline]
    fn reduce(&mut self, value: Value) -> Option<Value> {
        let function = &mut *self.function;
        let Node { intrinsic, args, .. } = function.nodes[value];
        let info = intrinsic.info();
        if info.role == Role::Select {
            let [a, b, condition] = function.operands(value);
            if let Some(is_true) = self.knowledge().truth(condition).or((a == b).then_some(true)) {
                return Some(if is_true { a } else { b });
            }
            if let Some(negated) = self.negated(condition) {
                self.function.values[args].copy_from_slice(&[b, a, negated]);
            }
        } else if info.eval.is_some()
            && function.values[args].first().is_none_or(|&a| function.is_constant(a))
        {
            if let Some(results) = function.fold(value, |operand| operand) {
                let constants = intrinsic.constants(&results).map(|constant| function.constant(constant));
                let constants = SmallVec::<[Value; 2]>::from_iter(constants);
                return Some(self.replace_all(&constants));
            }
            // Rules expect a constant on the right.
            if info.commutative {
                function.values[args].swap(0, 1);
            }
        }
        if self.depth == MOST_NESTED_REWRITES {
            return None;
        }
        rules::rewrite(self, intrinsic, value).or_else(|| match info.role {
            Role::Compare => {
                self.knowledge().outcome(value).map(|outcome| self.function.constant(outcome.into()))
            }
            Role::Copy | Role::Fill => self.split_block(value),
            _ => {
                let twin = info.unchecked.filter(|&twin| self.env.scope.allowed.has(twin))?;
                if !self.knowledge().cannot_overflow(value) {
                    return None;
                }
                let operands: [Value; 2] = self.function.operands(value);
                Some(self.build(value, twin, Type::Bool, &[], &operands))
            }
        })
    }

    /// Adds the simplified application of `intrinsic` on behalf of `root`, which a rule is replacing. A store whose
    /// immediates the rule leaves out keeps those of `root`.
    pub fn build(
        &mut self,
        root: Value,
        intrinsic: Intrinsic,
        any: Type,
        immediates: &[u64],
        args: &[Value],
    ) -> Value {
        let Node { pos, imm, .. } = self.function.nodes[root];
        let is_listed = immediates.len() == intrinsic.info().operands.len();
        let imm = if is_listed { Imm(pack(immediates.iter().copied())) } else { imm };
        let args = self.function.values.add(args.iter().copied());
        let value =
            self.function.nodes.add(Node { pos, imm, ..Node::apply(intrinsic, any, args, self.block) });
        self.depth += 1;
        let simplified = self.visit(value);
        self.depth -= 1;
        simplified
    }

    /// As [`Walk::build`], for an intrinsic whose results replace all those of `root`.
    pub fn build_all(
        &mut self,
        root: Value,
        intrinsic: Intrinsic,
        any: Type,
        immediates: &[u64],
        args: &[Value],
    ) -> Value {
        let first = self.build(root, intrinsic, any, immediates, args);
        let mut results = SmallVec::<[Value; 2]>::from_elem(first, 1);
        for (index, ty) in intrinsic.info().results.iter().enumerate().skip(1) {
            let result = Node { block: self.block, ..self.function.result(first, index, ty.or(any)) };
            let result = self.function.nodes.add(result);
            results.push(self.visit(result));
        }
        self.replace_all(&results)
    }

    /// Takes a replacement for each result of the node at hand, and returns the first.
    #[inline]
    pub fn replace_all(&mut self, results: &[Value]) -> Value {
        self.state.further.extend(results[1..].iter().rev());
        results[0]
    }

    pub fn constant(&mut self, ty: Type, bits: impl Into<u128>) -> Value {
        self.function.constant(Constant::wide(ty, bits.into()))
    }

    /// What a condition is the negation of.
    fn negated(&self, condition: Value) -> Option<Value> {
        (self.function.nodes[condition].role() == Role::Not).then(|| self.function.args(condition)[0])
    }

    /// Simplifies the terminator. Returns whether it lost edges.
    fn leave(&mut self) -> bool {
        let block = self.function.blocks[self.block];
        let Node { op, args, .. } = self.function.nodes[block.terminator];
        self.state.replacements.apply(&mut self.function.values[args]);
        let mut decided = None;
        if op == SsaOp::Branch {
            if let Some(negated) = self.negated(self.function.values[args][0]) {
                self.function.values[args][0] = negated;
                self.function.edges[block.edges].swap(0, 1);
            }
            let condition = self.function.values[args][0];
            decided = self.knowledge().truth(condition).map(|is_true| usize::from(!is_true));
            if decided.is_none() {
                self.state.tested.note(self.function, condition, self.block);
            }
        } else if op == SsaOp::Switch {
            let index = self.function.bits(self.function.values[args][0]);
            decided = index.map(|index| self.function.edge_taken(block.terminator, index));
        }
        if let Some(edge) = decided {
            self.function.keep_edge(self.block, edge);
        }
        for index in self.function.blocks[self.block].edges.range() {
            let edge = self.function.edges.items[index];
            self.state.replacements.apply(&mut self.function.values[edge.args]);
            self.taken.add(index, edge.target);
        }
        self.state.exits[self.block] = Some(self.versions);
        decided.is_some()
    }
}
