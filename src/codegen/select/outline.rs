//! What a function of MIR has before any instruction is selected: reserved registers, slots, blocks and virtual registers.

use super::{exceptions, locals, own};
use crate::base::Flow;
use crate::catalog::{Intrinsic, SsaOp, Type};
use crate::codegen::environment::State;
use crate::codegen::{Environment, Features};
use crate::mir::{self, Known, Virtual};
use crate::ssa;

pub(super) fn reserve_registers(
    env: &Environment,
    ssa: &ssa::Function,
    is_callback: bool,
    out: &mut mir::Function,
) {
    let target = env.target();
    if env.placement.state == State::Context {
        out.reserved.add(target.context);
        if is_callback {
            // C brings no context, so the thunk sets one.
            out.written.add(target.context);
        } else if env.decls.memory.is_some() {
            out.reserved.add(target.memory_base);
        }
    }
    if env.allocates && ssa.nodes.iter().any(|node| node.intrinsic == Intrinsic::STACK_ALLOC) {
        let anchor = target.anchor_register();
        out.anchor = Some(anchor);
        out.reserved.add(anchor);
        out.written.add(anchor);
    }
}

pub(super) fn add_slots_and_blocks(
    env: &Environment,
    ssa: &ssa::Function,
    flow: &Flow,
    out: &mut mir::Function,
) {
    out.slots.clone_from(&ssa.slots);
    locals::add_slot(ssa, out);
    out.blocks.resize(ssa.blocks.len(), mir::Block::default());
    for &block in &ssa.rare {
        out.blocks[block].is_rare = true;
    }
    if env.has_exceptions {
        exceptions::find_handlers(env, ssa, flow, out);
    }
}

/// Gives each value its [`own`] register.
pub(super) fn add_values(env: &Environment, ssa: &ssa::Function, out: &mut mir::Function) {
    out.virtuals.extend(ssa.nodes.iter().map(|node| {
        let ty = node.ty.unwrap_or(Type::I64);
        Virtual {
            is_reference: ty == Type::Ref && node.op != SsaOp::Const,
            constant: (node.op == SsaOp::Const).then_some(Known::Bits(node.imm.0)),
            ..Virtual::of(ty)
        }
    }));
    // The node of a wide constant has only its place in a pool.
    for (value, constant) in ssa.wide_constants() {
        out.virtuals[own(value)] = out.pooled(constant.ty, constant.wide_bits());
    }
    out.has_doubled_vectors = env.features.include(Features::DOUBLED);
    if out.has_doubled_vectors {
        let bytes = env.target().vector_bytes;
        for (value, _) in ssa.nodes.entries().filter(|(_, node)| node.ty == Some(Type::V128)) {
            out.virtuals[own(value)].bytes = bytes;
        }
    }
}
