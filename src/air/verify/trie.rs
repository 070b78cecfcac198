//! A stack of types that is cheap to save.
//!
//! A saved stack is a node of a trie of types, so saving, comparing and restoring one costs only what a block touches,
//! however deep it is.

use rustc_hash::FxHashMap;

use crate::air::type_list;
use crate::base::{Stack, Stacks};
use crate::catalog::Type;

#[derive(Default)]
pub(super) struct TypeStack {
    /// The top of the stack, as far as the block has needed it.
    pub types: Vec<Type>,
    /// The rest.
    hidden: Stack,
    pub stacks: Stacks<Type>,
    /// Makes equal stacks the same `Stack`.
    children: FxHashMap<(Stack, Type), Stack>,
}

impl TypeStack {
    #[inline]
    pub fn depth(&self) -> usize {
        self.hidden.depth as usize + self.types.len()
    }

    /// Brings the top `count` values into `types`, or all if there are fewer, and gives them.
    #[inline]
    pub fn top(&mut self, count: usize) -> &[Type] {
        if self.types.len() < count {
            self.reveal(count - self.types.len());
        }
        &self.types[self.types.len().saturating_sub(count)..]
    }

    #[cold]
    fn reveal(&mut self, count: usize) {
        let shown = self.types.len();
        self.types.extend(std::iter::from_fn(|| self.stacks.pop(&mut self.hidden)).take(count));
        self.types[shown..].reverse();
        self.types.rotate_left(shown);
    }

    /// The whole stack, as a node of the trie.
    pub fn save(&mut self) -> Stack {
        for ty in self.types.drain(..) {
            let below = self.hidden;
            self.hidden = *self.children.entry((below, ty)).or_insert_with(|| self.stacks.push(below, ty));
        }
        self.hidden
    }

    pub fn restore(&mut self, stack: Stack) {
        self.types.clear();
        self.hidden = stack;
    }

    /// Removes `count` values from below the top `keep`. The stack must hold that many.
    pub fn slide(&mut self, keep: usize, count: usize) {
        self.top(keep);
        let (base, left_below) = (self.types.len() - keep, self.depth() - keep - count);
        self.types.drain(base.saturating_sub(count)..base);
        self.stacks.truncate(&mut self.hidden, left_below as u32);
    }

    pub fn describe(&mut self) -> String {
        const SHOWN: usize = 8;
        let hidden = self.depth().saturating_sub(SHOWN);
        let start = if hidden > 0 { format!("{hidden} more, ") } else { String::new() };
        format!("[{start}{}]", type_list(self.top(SHOWN)))
    }
}
