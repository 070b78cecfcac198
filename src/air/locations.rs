//! The places in a language's own source that positions stand for.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diag::{Location, Pos};

#[derive(Clone, Debug, Default)]
pub(crate) struct Locations {
    files: FxHashSet<Arc<str>>,
    by_position: FxHashMap<Pos, Location>,
}

impl Locations {
    pub fn get(&self, pos: Pos) -> Option<&Location> {
        self.by_position.get(&pos)
    }

    /// All locations of one file share its name.
    pub fn location(&mut self, file: &str, line: u32, column: u32) -> Location {
        let file = self.files.get(file).cloned().unwrap_or_else(|| file.into());
        self.files.insert(file.clone());
        Location { file, line, column }
    }

    /// Has a position of AIR text stand for a location too.
    pub fn set(&mut self, pos: Pos, location: Location) {
        self.by_position.insert(pos, location);
    }

    /// A position that stands for nothing but this location.
    pub fn add(&mut self, location: Location) -> Pos {
        let pos = Pos::new(Pos::FIRST_OUTSIDE + self.by_position.len() as u32);
        self.set(pos, location);
        pos
    }
}
