//! Turns the fields of stack slots into values, where a slot's address goes only into loads and stores at constant offsets.
//!
//! Each join gets a parameter for every field, and `dead` then removes those that it does not need.

use std::collections::BTreeMap;

use super::links::Links;
use crate::air::{BlockId, SlotId, Symbol};
use crate::base::{Flow, IdVec};
use crate::catalog::{Constant, Intrinsic, Role, SsaOp, Type};
use crate::ssa::{Block, Function, Node, Value};

/// The fields, times the blocks and edges, may be this many times the function's nodes. Further slots stay in memory.
const WORK_PER_NODE: usize = 16;

type Place = (SlotId, i64);

#[derive(Default)]
pub(super) struct Promote {
    /// For each address within a slot.
    places: IdVec<Value, Option<Place>>,
    stays: IdVec<SlotId, bool>,
    /// The type of each field, and later its number.
    fields: BTreeMap<Place, (Type, usize)>,
    /// What stands for a load, or `Value::NONE`.
    forward: IdVec<Value, Value>,
}

impl Promote {
    pub fn run(&mut self, function: &mut Function, flow: &Flow, links: &Links) -> bool {
        self.find_fields(function, flow);
        let types = self.choose_fields(function, flow);
        if self.stays.iter().all(|&stays| stays) {
            return false;
        }
        self.rewrite(function, flow, links, &types);
        if self.stays.iter().any(|&stays| stays) {
            self.stays.entries().filter(|it| !it.1).for_each(|(slot, _)| function.slots[slot].size = 0);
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
        let Some((intrinsic, (slot, offset))) =
            node.intrinsic().zip(args.first().and_then(|&it| self.places[it]))
        else {
            return 0;
        };
        match intrinsic.info().role {
            _ if intrinsic == Intrinsic::PTR_ADD
                && let Some(bits) = function.bits(args[1]) =>
            {
                self.places[value] = Some((slot, offset.wrapping_add(bits.cast_signed())));
            }
            Role::Load(access) | Role::Store(access) => {
                let ty = node.ty.unwrap_or_else(|| function.ty(args[1]));
                let is_inside =
                    (0..=i64::from(function.slots[slot].size) - i64::from(access.bytes)).contains(&offset);
                let is_whole = u32::from(access.bytes) == ty.bytes();
                self.stays[slot] |=
                    !is_inside || !is_whole || self.fields.entry((slot, offset)).or_insert((ty, 0)).0 != ty;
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
        for (&(slot, offset), &(ty, _)) in &self.fields {
            count += usize::from(!self.stays[slot]);
            self.stays[slot] |= last_end > Some((slot, offset)) || count > most_fields;
            last_end = Some((slot, offset + i64::from(ty.bytes())));
        }
        self.fields.retain(|&(slot, _), _| !self.stays[slot]);
        self.fields.values_mut().enumerate().for_each(|(number, field)| field.1 = number);
        self.fields.values().map(|field| field.0).collect()
    }

    fn rewrite(&mut self, function: &mut Function, flow: &Flow, links: &Links, types: &[Type]) {
        self.forward.reset(function.nodes.len(), Value::NONE);
        // The values of the fields at the end of each block, in flow order.
        let mut exits: Vec<Vec<Value>> = Vec::with_capacity(flow.order.len());
        for &block in &flow.order {
            let mut held = match links.count(block) {
                // What a slot holds at first is unspecified.
                0 => types.iter().map(|&ty| function.constant(Constant::zero(ty))).collect(),
                1 => exits[flow.position(flow.predecessors(block)[0]) as usize].clone(),
                _ => add_params(function, block, types),
            };
            let Block { body, terminator, edges, .. } = function.blocks[block];
            let mut body = function.code[body].to_vec();
            body.retain(|&value| !self.absorb(function, value, &mut held));
            function.set_body(block, &body);
            self.resolve(&mut function.values[function.nodes[terminator].args]);
            for edge in &mut function.edges[edges] {
                self.resolve(&mut function.values[edge.args]);
                if links.count(edge.target) > 1 {
                    edge.args = function.values.add([&function.values[edge.args], &held[..]].concat());
                }
            }
            exits.push(held);
        }
    }

    /// Whether the operation works on a slot that goes. If so, it acts on `held` instead.
    fn absorb(&mut self, function: &mut Function, value: Value, held: &mut [Value]) -> bool {
        let goes =
            |value: Value| self.places.get(value).copied().flatten().filter(|&(slot, _)| !self.stays[slot]);
        let (is_address, accessed) =
            (goes(value).is_some(), function.args(value).first().and_then(|&first| goes(first)));
        self.resolve(&mut function.values[function.nodes[value].args]);
        let Some(place) = accessed.filter(|_| !is_address) else { return is_address };
        let field = &mut held[self.fields[&place].1];
        match *function.args(value) {
            [_, stored] => *field = stored,
            _ => self.forward[value] = *field,
        }
        true
    }

    fn resolve(&self, values: &mut [Value]) {
        for value in values {
            *value = self.forward.get(*value).copied().filter(|&to| to != Value::NONE).unwrap_or(*value);
        }
    }
}

fn add_params(function: &mut Function, block: BlockId, types: &[Type]) -> Vec<Value> {
    let added =
        Vec::from_iter(types.iter().map(|&ty| function.nodes.add(Node::new(SsaOp::Param, Some(ty), block))));
    function.blocks[block].params =
        function.values.add([&function.values[function.blocks[block].params], &added[..]].concat());
    added
}
