//! The tables of `traps.air`.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::air::Inst;
use crate::backend::Build;
use crate::catalog::{Opcode, TrapKind};
use crate::diag::{Location, Pos, printable};

/// The offset of the message of each kind of trap, and then the messages.
pub(super) fn messages() -> Vec<u8> {
    let (mut offsets, mut texts) = (Vec::new(), Vec::new());
    for kind in TrapKind::ALL {
        offsets.extend(((TrapKind::ALL.len() * size_of::<u32>() + texts.len()) as u32).to_le_bytes());
        texts.extend(kind.message().bytes().chain([0]));
    }
    [offsets, texts].concat()
}

/// A row for each instruction that may trap, an end mark, and the names of the files.
pub(super) fn sites(build: &Build) -> Vec<u8> {
    let code = build.module.module.bodies.iter().flat_map(|body| &body.code);
    let offsets =
        BTreeSet::from_iter(code.filter(|inst| may_trap(inst)).filter_map(|inst| inst.pos.offset()));
    let locations = build.locate(&Vec::from_iter(offsets.iter().copied().map(Pos::new)));
    let sites =
        Vec::from_iter(offsets.into_iter().zip(locations).filter_map(|(offset, it)| Some((offset, it?))));

    let rows_bytes = size_of::<[u32; 4]>() * sites.len() + size_of::<u32>();
    let (mut words, mut names, mut starts) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (offset, Location { file, line, column }) in sites {
        let name = *starts.entry(file).or_insert_with_key(|file| {
            let start = rows_bytes + names.len();
            names.extend(printable(file).bytes().chain([0]));
            start as u32
        });
        words.extend([offset, line, column, name]);
    }
    words.into_iter().chain([u32::MAX]).flat_map(u32::to_le_bytes).chain(names).collect()
}

fn may_trap(inst: &Inst) -> bool {
    match inst.intrinsic() {
        Some(intrinsic) => intrinsic.info().effects.traps,
        None => matches!(
            inst.opcode,
            Opcode::Trap | Opcode::CallIndirect | Opcode::TailCallIndirect | Opcode::Rethrow
        ),
    }
}
