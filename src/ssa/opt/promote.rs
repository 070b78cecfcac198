//! Turns the fields of stack slots into values, where a slot's address goes only into loads and stores at constant offsets.
//!
//! Requires the exact flow and the links. Leaves every edge where it was, and at each join a parameter for every field:
//! `dead` then removes those that are not needed. A slot that goes while others stay keeps its id, with a size of 0.

use std::collections::BTreeMap;

use super::links::Links;
use super::replacements::Replacements;
use crate::air::{SlotId, Symbol};
use crate::base::{Flow, IdVec};
use crate::catalog::{Constant, Intrinsic, Role, SsaOp, Type};
use crate::ssa::{Block, Function, Value};

/// The fields, times the blocks and edges, may be this many times the function's nodes. Further slots stay in memory.
const WORK_PER_NODE: usize = 16;

/// A slot, and an offset in it.
type Place = (SlotId, i64);

struct Field {
    ty: Type,
    /// Its index among the fields that become values, once those are chosen.
    number: usize,
}

#[derive(Default)]
pub(super) struct Promote {
    /// For each address within a slot.
    places: IdVec<Value, Option<Place>>,
    /// Whether a slot has to stay in memory.
    stays: IdVec<SlotId, bool>,
    fields: BTreeMap<Place, Field>,
    /// What stands for each load that has gone.
    loaded: Replacements,
}

impl Promote {
    /// Returns whether any slot has gone.
    pub fn run(&mut self, function: &mut Function, flow: &Flow, links: &Links) -> bool {
        self.find_fields(function, flow);
        let types = self.choose_fields(function, flow);
        if self.stays.iter().all(|&stays| stays) {
            return false;
        }
        self.rewrite(function, flow, links, &types);
        if self.stays.iter().any(|&stays| stays) {
            for slot in function.slots.ids().filter(|&slot| !self.stays[slot]) {
                function.slots[slot].size = 0;
            }
        } else {
            function.slots.clear();
        }
        true
    }

    fn find_fields(&mut self, function: &Function, flow: &Flow) {
        self.places.reset(function.nodes.len(), None);
        self.stays.reset(function.slots.len(), false);
        self.fields.clear();
        for &block in &flow.order {
            for value in function.operations(block) {
                let understood = self.follow(function, value);
                self.let_escape(&function.args(value)[understood..]);
            }
            function.blocks[block].edges.range().for_each(|edge| self.let_escape(function.edge_args(edge)));
        }
    }

    fn let_escape(&mut self, operands: &[Value]) {
        for (slot, _) in operands.iter().filter_map(|&operand| self.places[operand]) {
            self.stays[slot] = true;
        }
    }

    /// Notes what an operation does with a slot. Gives the number of its first operands that this accounts for.
    fn follow(&mut self, function: &Function, value: Value) -> usize {
        let (node, args) = (&function.nodes[value], function.args(value));
        if let (SsaOp::Addr, Symbol::Slot(slot)) = (node.op, node.imm.symbol()) {
            self.places[value] = Some((slot, 0));
        }
        let Some((slot, offset)) = args.first().and_then(|&first| self.places[first]) else { return 0 };
        match node.role() {
            _ if node.intrinsic == Intrinsic::PTR_ADD
                && let Some(bits) = function.bits(args[1]) =>
            {
                self.places[value] = Some((slot, offset.wrapping_add(bits.cast_signed())));
            }
            Role::Load(access) | Role::Store(access) => {
                let ty = node.ty.unwrap_or_else(|| function.ty(args[1]));
                let is_inside =
                    (0..=i64::from(function.slots[slot].size) - i64::from(access.bytes)).contains(&offset);
                let is_whole = u32::from(access.bytes) == ty.bytes();
                let is_field = is_inside
                    && is_whole
                    && self.fields.entry((slot, offset)).or_insert(Field { ty, number: 0 }).ty == ty;
                self.stays[slot] |= !is_field;
            }
            _ => return 0,
        }
        1
    }

    /// Numbers the fields of the slots that can go, and gives their types.
    fn choose_fields(&mut self, function: &Function, flow: &Flow) -> Vec<Type> {
        let work_per_field =
            flow.order.iter().map(|&block| 1 + function.blocks[block].edges.len()).sum::<usize>();
        let most_fields = WORK_PER_NODE * function.nodes.len() / work_per_field;
        let (mut last_end, mut count) = (None, 0);
        for (&(slot, offset), field) in &self.fields {
            count += usize::from(!self.stays[slot]);
            let overlaps_last = last_end > Some((slot, offset));
            self.stays[slot] |= overlaps_last || count > most_fields;
            last_end = Some((slot, offset + i64::from(field.ty.bytes())));
        }
        self.fields.retain(|&(slot, _), _| !self.stays[slot]);
        self.fields.values_mut().enumerate().for_each(|(number, field)| field.number = number);
        self.fields.values().map(|field| field.ty).collect()
    }

    fn rewrite(&mut self, function: &mut Function, flow: &Flow, links: &Links, types: &[Type]) {
        self.loaded.reset(function);
        // The values of the fields at the end of each block, in flow order.
        let mut exits: Vec<Vec<Value>> = Vec::with_capacity(flow.order.len());
        for &block in &flow.order {
            let mut held = match links.count(block) {
                // What a slot holds at first is unspecified.
                0 => types.iter().map(|&ty| function.constant(Constant::zero(ty))).collect(),
                1 => exits[flow.position(flow.predecessors(block)[0]) as usize].clone(),
                _ => function.add_params(block, types),
            };
            let Block { body, terminator, edges, .. } = function.blocks[block];
            let mut body = function.code[body].to_vec();
            body.retain(|&value| !self.absorb(function, value, &mut held));
            function.set_body(block, &body);
            self.loaded.apply(&mut function.values[function.nodes[terminator].args]);
            for place in edges.range() {
                let edge = function.edges.items[place];
                self.loaded.apply(&mut function.values[edge.args]);
                if links.count(edge.target) > 1 {
                    function.append_args(place, &held);
                }
            }
            exits.push(held);
        }
    }

    /// Whether the operation works on a slot that goes. If so, it acts on `held` instead.
    fn absorb(&mut self, function: &mut Function, value: Value, held: &mut [Value]) -> bool {
        let goes =
            |value: Value| self.places.get(value).copied().flatten().filter(|&(slot, _)| !self.stays[slot]);
        let is_address = goes(value).is_some();
        let accessed = function.args(value).first().and_then(|&first| goes(first));
        self.loaded.apply(&mut function.values[function.nodes[value].args]);
        if is_address {
            return true;
        }
        let Some(place) = accessed else { return false };
        let field = &mut held[self.fields[&place].number];
        match *function.args(value) {
            [_, stored] => *field = stored,
            _ => self.loaded.set(value, *field),
        }
        true
    }
}
