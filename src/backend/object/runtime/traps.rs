//! The tables of `traps.air`.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::air::Inst;
use crate::backend::Build;
use crate::backend::object::places::Place;
use crate::catalog::{Opcode, TrapKind};
use crate::diag::{Location, Pos, printable};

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
    let places = places(build);
    let rows_bytes = size_of::<[u32; 4]>() * places.len() + size_of::<u32>();
    let (mut words, mut names, mut starts) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (offset, Place { file, line, column }) in places {
        let name = *starts.entry(file).or_insert_with(|| {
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

/// A column of the program's text counts characters, as in other messages.
fn places(build: &Build) -> Vec<(u32, Place<'_>)> {
    let code = build.module.module.bodies.iter().flat_map(|body| &body.code);
    let mut offsets: BTreeSet<u32> =
        code.filter(|inst| may_trap(inst)).filter_map(|inst| inst.pos.offset()).collect();
    let mut places = Vec::new();
    offsets.retain(|&offset| {
        let location = build.declarations().location(Pos::new(offset));
        places.extend(
            location.map(|&Location { ref file, line, column }| (offset, Place { file, line, column })),
        );
        location.is_none()
    });
    if let Some(source) = &build.source {
        let (mut line, mut column) = (1, 1);
        for (offset, c) in source.text().char_indices() {
            if offsets.contains(&(offset as u32)) {
                places.push((offset as u32, Place { file: source.name(), line, column }));
            }
            (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
    }
    places
}
