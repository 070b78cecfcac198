//! Counts the values that wide operators move, before wasmparser's validator spends time and memory on each.
//!
//! It does so in dead code too. Nothing here has been validated, so an index may name nothing.

use wasmparser::{BlockType, BrTable, TryTable};

use super::exceptions::Clause;
use super::function::Lowering;
use super::visitor::Visited;
use crate::diag::{NARROW, Pos, carrying};

impl Lowering<'_> {
    /// This stands for the block's `else` and `end` as well.
    #[inline]
    pub fn count_block(&self, ty: BlockType) -> Visited {
        if let BlockType::FuncType(index) = ty { self.count_type(index) } else { Ok(()) }
    }

    #[inline]
    pub fn count_type(&self, ty: u32) -> Visited {
        self.count(self.environment.width(ty), 1)
    }

    #[inline]
    pub fn count_call(&self, function: u32) -> Visited {
        self.count(self.environment.function_widths.get(function as usize).copied().unwrap_or(0), 1)
    }

    #[inline]
    pub fn count_return(&self) -> Visited {
        self.count(self.frames.first().map_or(0, |frame| frame.arity as usize), 1)
    }

    #[inline]
    pub fn count_branch(&self, depth: u32) -> Visited {
        self.count(self.branch_width(depth), 1)
    }

    pub fn count_tag(&self, tag: u32) -> Visited {
        self.count(self.environment.tag_widths.get(tag as usize).copied().unwrap_or(0), 1)
    }

    pub fn count_try(&self, table: &TryTable) -> Visited {
        self.count_block(table.ty)?;
        let mut tags = table.catches.iter().filter_map(|&catch| Clause::from(catch).tag);
        tags.try_for_each(|tag| self.count_tag(tag))
    }

    /// The validator stops at a target that differs in width from the default.
    pub fn count_table(&self, table: &BrTable) -> Visited {
        self.count(self.branch_width(table.default()), table.len() as usize + 1)
    }

    #[inline]
    fn branch_width(&self, depth: u32) -> usize {
        self.frames.iter().nth_back(depth as usize).map_or(0, |frame| carrying(frame.arity))
    }

    #[inline]
    fn count(&self, width: usize, times: usize) -> Visited {
        if width > NARROW { self.spend(width.saturating_mul(times)) } else { Ok(()) }
    }

    #[cold]
    fn spend(&self, count: usize) -> Visited {
        Ok(self.wide.spend(count).map_err(|error| error.at(Pos::new(self.offset as u32)))?)
    }
}
