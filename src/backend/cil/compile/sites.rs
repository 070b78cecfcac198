//! The positions at which a program may trap. Its code knows each by a number, and `TrapException` looks up the rest.

use rustc_hash::FxHashMap;

use crate::backend::Build;
use crate::backend::cil::assembly::Assembly;
use crate::backend::cil::il::{Op, TextId};
use crate::diag::{Pos, printable};

/// The number of a position.
#[derive(Clone, Copy)]
pub struct Site(i32);

impl Site {
    pub const NOWHERE: Site = Site(0);

    /// The instruction that loads it.
    pub const fn op(self) -> Op {
        Op::I32(self.0)
    }
}

#[derive(Default)]
pub struct Sites {
    /// Those of the sites after [`Site::NOWHERE`].
    positions: Vec<Pos>,
    numbers: FxHashMap<Pos, Site>,
}

impl Sites {
    pub fn at(&mut self, pos: Pos) -> Site {
        if pos == Pos::NONE {
            return Site::NOWHERE;
        }
        *self.numbers.entry(pos).or_insert_with(|| {
            self.positions.push(pos);
            Site(self.positions.len() as i32)
        })
    }

    /// Fills in the strings that `TrapException.Place` reads. Without a build, a site has only its offset.
    pub fn describe(&self, assembly: &mut Assembly, build: Option<&Build>) {
        let locations = build.map_or(Vec::new(), |build| build.locate(&self.positions));
        // The first file has no name, and belongs to the sites that have no line.
        let (mut files, mut file_numbers) = (String::new(), FxHashMap::default());
        let mut rows = vec![[0; 4]];
        for (index, pos) in self.positions.iter().enumerate() {
            let after = pos.offset().map_or(0, |offset| offset + 1);
            let Some(Some(location)) = locations.get(index) else {
                rows.push([after, 0, 0, 0]);
                continue;
            };
            let fresh = file_numbers.len() as u32 + 1;
            let file = *file_numbers.entry(&location.file).or_insert_with(|| {
                files += &format!("\n{}", printable(&location.file));
                fresh
            });
            rows.push([after, location.line, location.column, file]);
        }
        // With 15 bits, no character is half of a surrogate pair.
        let pieces = rows.into_iter().flatten().flat_map(|number| [number >> 30, number >> 15, number]);
        let places: String = pieces.filter_map(|piece| char::from_u32(piece & 0x7fff)).collect();
        assembly.texts[TextId::PLACES.index()] = places.into();
        assembly.texts[TextId::FILE.index()] = files.into();
    }
}
