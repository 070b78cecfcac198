//! The references that are live across each call, exactly: a collector must see every one, and no stale slot.

use std::convert::Infallible;

use rustc_hash::FxHashSet;

use crate::base::{BlockId, Flow, IdVec};
use crate::diag::{Allowance, Diagnostic, NARROW};
use crate::mir::{Function, Kind, Reg, Role, Target};

/// For each call, in order: its index, and the references that are needed after it.
type Calls = Vec<(u32, Vec<Reg>)>;

pub(super) fn across_calls(target: &Target, function: &Function, flow: &Flow) -> Calls {
    let Ok(calls) = follow(target, function, flow, |_| Ok::<(), Infallible>(()));
    calls
}

/// Counts what the function's stack maps would cost: references times the calls and blocks that they live through.
pub(crate) fn count_references(
    target: &Target,
    function: &Function,
    flow: &Flow,
    allowance: &Allowance,
) -> Result<(), Diagnostic> {
    let references = function.virtuals.iter().filter(|it| it.is_reference);
    if function.setting.has_stack_maps && references.count() + function.slot_references.len() > NARROW {
        follow(target, function, flow, |count| allowance.spend(count))?;
    }
    Ok(())
}

/// Tells `spend` of the references at each call and at the end of each block, past the first few there.
fn follow<E>(
    target: &Target,
    function: &Function,
    flow: &Flow,
    spend: impl Fn(usize) -> Result<(), E>,
) -> Result<Calls, E> {
    let is_reference = |reg: Reg| function.virtuals.get(reg).is_some_and(|found| found.is_reference);
    let mut homes: IdVec<Reg, BlockId> = function.virtuals.iter().map(|_| BlockId::ENTRY).collect();
    let mut uses = Vec::new();
    let passed = |block: BlockId| {
        function.edges[function.blocks[block].edges].iter().flat_map(|edge| &function.regs[edge.args])
    };
    for &block in &flow.order {
        let mut note = |reg: Reg, role: Role| match role {
            _ if !is_reference(reg) => {}
            Role::Use => uses.push((reg, block)),
            _ => homes[reg] = block,
        };
        function.regs[function.blocks[block].params].iter().for_each(|&param| note(param, Role::Def));
        for inst in &function.insts.items[function.range(block)] {
            function.each_reg(inst, target.row(inst.row), |reg, role, _| note(reg, role));
        }
        passed(block).for_each(|&arg| note(arg, Role::Use));
    }

    // Each value is followed back from its uses to its definition.
    uses.sort_unstable();
    uses.dedup();
    let mut live_out: IdVec<BlockId, Vec<Reg>> = function.blocks.iter().map(|_| Vec::new()).collect();
    while let Some((value, block)) = uses.pop() {
        if homes[value] == block {
            continue;
        }
        for &earlier in flow.predecessors(block) {
            if live_out[earlier].last() != Some(&value) {
                spend(usize::from(live_out[earlier].len() >= NARROW))?;
                live_out[earlier].push(value);
                uses.push((value, earlier));
            }
        }
    }

    let mut calls = Vec::new();
    for &block in flow.order.iter().rev() {
        let mut live: FxHashSet<Reg> =
            live_out[block].iter().chain(passed(block)).copied().filter(|&reg| is_reference(reg)).collect();
        for index in function.range(block).rev() {
            let inst = &function.insts.items[index];
            let row = target.row(inst.row);
            function.each_reg(inst, row, |reg, role, _| {
                if role != Role::Use {
                    live.remove(&reg);
                }
            });
            if row.kind == Kind::Call {
                spend((live.len() + function.slot_references.len()).saturating_sub(NARROW))?;
                calls.push((index as u32, live.iter().copied().collect()));
            }
            function.each_reg(inst, row, |reg, role, _| {
                if role == Role::Use && is_reference(reg) {
                    live.insert(reg);
                }
            });
        }
    }
    calls.reverse();
    Ok(calls)
}
