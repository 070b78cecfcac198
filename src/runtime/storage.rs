//! Memories and tables: growable storage that tells the contexts using it when it changes.

use std::io;

use super::context::View;
use super::os::Region;
use crate::Limits;
use crate::air::{MOST_PAGES, PAGE_BYTES, Size};
use crate::catalog::Type;

/// A memory, measured in pages, or a table, measured in elements.
pub(crate) struct Storage {
    /// A table's element type; `None` for a memory.
    pub element: Option<Type>,
    /// `min` is the current size.
    pub size: Size,
    pub has_guard_pages: bool,
    /// The declared maximum, or the embedder's limit if that is lower.
    most: u32,
    bytes: Bytes,
    views: Vec<*mut View>,
}

enum Bytes {
    Pages(Region),
    Elements(Vec<u64>),
}

/// Any 32-bit address, plus any 32-bit offset, plus the size of an access.
pub(super) const GUARDED_BYTES: u64 = (2 << 32) + PAGE_BYTES;

impl Storage {
    pub fn memory(size: Size, limits: &Limits, has_guard_pages: bool) -> io::Result<Storage> {
        let most = size.max.unwrap_or(u32::MAX).min(limits.memory_pages).min(MOST_PAGES);
        let region =
            Region::reserve(if has_guard_pages { GUARDED_BYTES } else { u64::from(most) * PAGE_BYTES })?;
        Storage { element: None, size, has_guard_pages, most, bytes: Bytes::Pages(region), views: Vec::new() }
            .filled()
    }

    pub fn table(element: Type, size: Size, limits: &Limits) -> io::Result<Storage> {
        let (most, bytes) =
            (size.max.unwrap_or(u32::MAX).min(limits.table_elements), Bytes::Elements(Vec::new()));
        Storage { element: Some(element), size, has_guard_pages: false, most, bytes, views: Vec::new() }
            .filled()
    }

    fn filled(mut self) -> io::Result<Storage> {
        let wanted = std::mem::take(&mut self.size.min);
        self.grow(wanted, 0).map(|_| self).ok_or(io::ErrorKind::OutOfMemory.into())
    }

    pub fn view(&mut self) -> View {
        match &mut self.bytes {
            Bytes::Pages(region) => {
                View { base: region.base(), len: self.size.min as usize * PAGE_BYTES as usize }
            }
            Bytes::Elements(elements) => View { base: elements.as_mut_ptr().cast(), len: elements.len() },
        }
    }

    /// Keeps `view` current from now on.
    ///
    /// # Safety
    /// `view` must stay writable for as long as this storage can grow.
    pub unsafe fn watch(&mut self, view: *mut View) {
        self.views.push(view);
        // SAFETY: the caller's promise.
        unsafe { view.write(self.view()) };
    }

    /// Returns the old size, or `None` if it cannot grow that far. New elements are `fill`.
    pub fn grow(&mut self, by: u32, fill: u64) -> Option<u32> {
        let size = self.size.min.checked_add(by).filter(|&size| by == 0 || size <= self.most)?;
        match &mut self.bytes {
            Bytes::Pages(region) => region.commit(u64::from(size) * PAGE_BYTES).ok()?,
            Bytes::Elements(elements) => {
                elements.try_reserve(by as usize).ok()?;
                elements.resize(size as usize, fill);
            }
        }
        let (old, view) = (std::mem::replace(&mut self.size.min, size), self.view());
        // SAFETY: promised to `watch`.
        self.views.iter().for_each(|watcher| unsafe { watcher.write(view) });
        Some(old)
    }

    /// Whether it can be imported as something of this element type and size.
    pub fn satisfies(&self, element: Option<Type>, wanted: Size) -> bool {
        let is_bounded = wanted.max.is_none_or(|wanted| self.size.max.is_some_and(|max| max <= wanted));
        self.element == element && self.size.min >= wanted.min && is_bounded
    }
}
