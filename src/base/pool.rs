//! Many short lists in one allocation.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

/// A list whose items live in a [`Pool`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct List<T> {
    start: u32,
    len: u32,
    item: PhantomData<T>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        List::new(0, 0)
    }
}

impl<T> List<T> {
    #[inline]
    pub const fn new(start: u32, len: u32) -> Self {
        List { start, len, item: PhantomData }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its items' places in the pool.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len as u32);
    }
}

/// Storage for lists. Space is given back only by [`Pool::clear`].
#[derive(Clone, Debug)]
pub(crate) struct Pool<T> {
    pub items: Vec<T>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Pool { items: Vec::new() }
    }
}

impl<T: Copy> Pool<T> {
    pub fn clear(&mut self) {
        self.items.clear();
    }

    #[inline]
    pub fn add(&mut self, items: impl IntoIterator<Item = T>) -> List<T> {
        let start = self.items.len();
        self.items.extend(items);
        self.since(start)
    }

    /// The list of the items added since the pool held `start` of them.
    #[inline]
    pub fn since(&self, start: usize) -> List<T> {
        List::new(start as u32, (self.items.len() - start) as u32)
    }

    /// Keeps the items whose index passes `keep`.
    #[inline]
    pub fn retain(&mut self, list: &mut List<T>, mut keep: impl FnMut(usize, T) -> bool) {
        let (items, mut kept) = (&mut self.items[list.range()], 0);
        for index in 0..items.len() {
            if keep(index, items[index]) {
                items[kept] = items[index];
                kept += 1;
            }
        }
        list.truncate(kept);
    }
}

impl<T> Index<List<T>> for Pool<T> {
    type Output = [T];

    #[inline]
    fn index(&self, list: List<T>) -> &[T] {
        &self.items[list.range()]
    }
}

impl<T> IndexMut<List<T>> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, list: List<T>) -> &mut [T] {
        &mut self.items[list.range()]
    }
}
