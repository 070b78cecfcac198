//! Finds the locals whose initial zero can be seen, so that calls need not clear the others.

use crate::air::{BlockId, Body, Cfg};
use crate::base::IdVec;
use crate::catalog::Role;

/// Only this many locals are analysed, which keeps the walk linear.
pub const TRACKED: usize = u128::BITS as usize;

/// A bit for each tracked local that some path may read before it assigns to it.
pub fn read_before_set(body: &Body, cfg: &Cfg, on_entry: &mut IdVec<BlockId, Option<u128>>) -> u128 {
    // For each block, the locals that it takes to be assigned: those that every earlier predecessor has.
    on_entry.reset(cfg.len(), None);
    let mut exposed = 0;
    for block in cfg.blocks().filter(|&block| cfg.entry_depth(block).is_some()) {
        let mut assigned = *on_entry[block].get_or_insert(0);
        for inst in &body.code[cfg.range(block)] {
            let Some((local, role)) = inst.local() else { continue };
            let bit = 1u128.checked_shl(local.0).unwrap_or(0);
            if role == Role::Get { exposed |= bit & !assigned } else { assigned |= bit }
        }
        for &(_, target) in cfg.successors(block) {
            let assumed = on_entry[target].get_or_insert(assigned);
            if target > block {
                *assumed &= assigned;
            } else {
                // Only a jump into the middle of a loop can break what its head has assumed.
                exposed |= *assumed & !assigned;
            }
        }
    }
    exposed
}
