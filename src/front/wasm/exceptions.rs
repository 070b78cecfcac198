//! `try_table`, `throw` and `throw_ref`.
//!
//! Each call or throw within a `try_table` gets a `catch` that names its *dispatch*. That is code after the block's
//! end, which tries the clauses in order, and throws again what none of them takes.

use wasmparser::{Catch, TryTable};

use super::function::{Frame, Lowering};
use crate::air::Label;
use crate::catalog::{Intrinsic, Opcode};

pub(super) struct Clause {
    /// Without one, it takes any exception.
    pub tag: Option<u32>,
    passes_exception: bool,
    /// The depth of the block that it branches to, counted from outside the `try_table`.
    depth: u32,
}

impl From<Catch> for Clause {
    fn from(catch: Catch) -> Clause {
        let (tag, passes_exception, depth) = match catch {
            Catch::One { tag, label } => (Some(tag), false, label),
            Catch::OneRef { tag, label } => (Some(tag), true, label),
            Catch::All { label } => (None, false, label),
            Catch::AllRef { label } => (None, true, label),
        };
        Clause { tag, passes_exception, depth }
    }
}

/// A `try_table` that has not ended.
pub(super) struct Try {
    /// The number of frames around it.
    level: usize,
    /// The height of the stack below its parameters.
    base: u32,
    clauses: Vec<Catch>,
    /// Made by the first instruction that may throw.
    dispatch: Option<Label>,
}

impl Lowering<'_> {
    pub fn visit_try_table(&mut self, TryTable { ty, catches }: TryTable) {
        let level = self.frames.len();
        self.open(ty, 0, Frame::default());
        if !catches.is_empty() {
            self.tries.push(Try { level, base: self.frames[level].base, clauses: catches, dispatch: None });
        }
    }

    /// Follows an instruction that may throw.
    #[inline]
    pub fn catch(&mut self) {
        if self.is_live
            && let Some(&Try { base, dispatch, .. }) = self.tries.last()
        {
            let label = dispatch.unwrap_or_else(|| self.new_label());
            let innermost = self.tries.len() - 1;
            self.tries[innermost].dispatch = Some(label);
            self.emit(Opcode::Catch, &[label.into(), base.into()]);
        }
    }

    pub fn visit_throw(&mut self, tag: u32) {
        self.locate();
        self.emit(Opcode::ExnNew, &[tag.into()]);
        self.rethrow();
    }

    pub fn visit_throw_ref(&mut self) {
        self.locate();
        self.rethrow();
    }

    fn rethrow(&mut self) {
        self.emit(Opcode::Rethrow, &[]);
        self.catch();
        self.is_live = false;
    }

    /// If the block that has just ended is a `try_table`, writes its dispatch.
    #[inline]
    pub fn end_try(&mut self) {
        let level = self.frames.len();
        if let Some(Try { base, clauses, dispatch: Some(dispatch), .. }) =
            self.tries.pop_if(|last| last.level == level)
        {
            let after = self.is_live.then(|| self.new_label());
            if let Some(label) = after {
                self.leave(Opcode::Jmp, &[label.into()]);
            }
            self.place(Some(dispatch));
            for catch in clauses {
                self.clause(catch.into(), base);
            }
            self.rethrow();
            self.place(after);
        }
    }

    /// The exception is on top of `base` values, and stays there if the clause does not take it.
    fn clause(&mut self, Clause { tag, passes_exception, depth }: Clause, base: u32) {
        let otherwise = tag.filter(|_| self.is_live).map(|_| self.new_label());
        self.height = base + u32::from(passes_exception);
        if let Some((tag, otherwise)) = tag.zip(otherwise) {
            self.height += self.environment.tag_widths[tag as usize] as u32;
            self.emit(Opcode::Dup, &[]);
            self.emit(Intrinsic::EXN_IS, &[tag.into()]);
            self.emit(Opcode::JmpIfNot, &[otherwise.into()]);
            if passes_exception {
                self.emit(Intrinsic::LOCAL_TEE, &[self.exception_local().into()]);
            }
            self.emit(Opcode::ExnValues, &[tag.into()]);
            if passes_exception {
                self.emit(Intrinsic::LOCAL_GET, &[self.exception_local().into()]);
            }
        } else if !passes_exception {
            self.emit(Opcode::Drop, &[]);
        }
        self.uses_exception_local |= passes_exception && otherwise.is_some();
        self.visit_br(depth);
        self.place(otherwise);
    }

    /// A local after the function's own, which holds an exception while its values are pushed.
    fn exception_local(&self) -> u32 {
        self.validator.len_locals()
    }
}
