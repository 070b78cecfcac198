//! Stacks that share their lower parts, so that keeping one costs nothing, however deep it is.

/// A stack in [`Stacks`]. The default is the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stack {
    /// The index of its top cell.
    top: u32,
    pub depth: u32,
}

#[derive(Clone, Copy)]
struct Cell<T> {
    item: T,
    below: Stack,
    /// A lower part at a skew-binary distance, which makes cutting logarithmic.
    skip: Stack,
}

pub(crate) struct Stacks<T> {
    cells: Vec<Cell<T>>,
}

impl<T> Default for Stacks<T> {
    fn default() -> Self {
        Stacks { cells: Vec::new() }
    }
}

impl<T: Copy> Stacks<T> {
    fn cell(&self, stack: Stack) -> Option<&Cell<T>> {
        (stack.depth > 0).then(|| &self.cells[stack.top as usize])
    }

    pub fn push(&mut self, below: Stack, item: T) -> Stack {
        let skip = |stack| self.cell(stack).map_or(stack, |cell| cell.skip);
        let (near, far) = (skip(below), skip(skip(below)));
        let skip = if below.depth + far.depth == 2 * near.depth { far } else { below };
        self.cells.push(Cell { item, below, skip });
        Stack { top: self.cells.len() as u32 - 1, depth: below.depth + 1 }
    }

    pub fn pop(&self, stack: &mut Stack) -> Option<T> {
        let Cell { item, below, .. } = *self.cell(*stack)?;
        *stack = below;
        Some(item)
    }

    /// Pops all but `depth` items.
    pub fn truncate(&self, stack: &mut Stack, depth: u32) {
        while stack.depth > depth
            && let Some(cell) = self.cell(*stack)
        {
            *stack = if cell.skip.depth >= depth { cell.skip } else { cell.below };
        }
    }
}
