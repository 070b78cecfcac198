//! The file, line and column that a position in code stands for.

use std::sync::Arc;

use crate::air::Declarations;
use crate::diag::{Location, Pos, Source};

#[derive(Default)]
pub(super) struct SourceMap {
    /// The program's text, with the offset at which each line starts.
    text: Option<(Source, Vec<u32>)>,
    /// What has the places that `loc` gave.
    decls: Arc<Declarations>,
}

/// Lines and columns count from 1. A column of 0 is the whole line.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
}

impl SourceMap {
    pub fn new(source: Option<&Source>, decls: &Arc<Declarations>) -> SourceMap {
        let line_starts = |source: &Source| {
            let breaks = source.text().match_indices('\n').map(|(offset, _)| offset as u32 + 1);
            [0].into_iter().chain(breaks).collect()
        };
        SourceMap { text: source.map(|it| (it.clone(), line_starts(it))), decls: decls.clone() }
    }

    /// The place in the language's own source.
    pub fn located(&self, pos: Pos) -> Option<Place<'_>> {
        self.decls.location(pos).map(|&Location { ref file, line, column }| Place { file, line, column })
    }

    /// The place in the program's text. Its column counts bytes.
    pub fn in_text(&self, pos: Pos) -> Option<Place<'_>> {
        let (source, starts) = self.text.as_ref()?;
        let offset = pos.offset().filter(|&offset| offset as usize <= source.text().len())?;
        let line = starts.partition_point(|&start| start <= offset);
        Some(Place { file: source.name(), line: line as u32, column: offset - starts[line - 1] + 1 })
    }
}
