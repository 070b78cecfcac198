//! Memories and tables: growable storage that tells the contexts using it when it changes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::context::View;
use super::os::Region;
use crate::Limits;
use crate::air::{PAGE_BYTES, Size};
use crate::base::MOST_PAGES;
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic};

/// A memory, measured in pages, or a table, measured in elements.
pub(crate) struct Storage {
    /// A table's element type; `None` for a memory.
    pub element: Option<Type>,
    /// `min` is the current size.
    pub size: Size,
    /// The declared maximum, or for a memory the embedder's limit if that is lower.
    most: u32,
    bytes: Bytes,
    views: Vec<*mut View>,
}

enum Bytes {
    Pages(Region),
    Elements(Vec<u64>, TableRoom),
}

/// How many more elements the tables of one instance may take together.
#[derive(Clone)]
pub(super) struct TableRoom(Arc<AtomicU32>);

impl TableRoom {
    pub fn new(limits: &Limits) -> TableRoom {
        TableRoom(Arc::new(limits.table_elements.into()))
    }
}

pub(super) fn no_memory(what: &str, error: io::Error) -> Diagnostic {
    Diagnostic::new(Code::Resources, format!("cannot allocate {what}: {error}"))
}

impl Storage {
    pub fn memory(size: Size, limits: &Limits) -> Result<Storage, Diagnostic> {
        limits.check_memory(size.min)?;
        let most = size.max.unwrap_or(u32::MAX).min(limits.memory_pages).min(MOST_PAGES);
        let bytes =
            Bytes::Pages(Region::new().map_err(|error| no_memory("address space for the memory", error))?);
        Storage { element: None, size, most, bytes, views: Vec::new() }.filled("the memory")
    }

    pub(super) fn table(
        element: Type,
        size: Size,
        limits: &Limits,
        room: &TableRoom,
    ) -> Result<Storage, Diagnostic> {
        limits.check_tables(u64::from(limits.table_elements - room.0.load(Relaxed)) + u64::from(size.min))?;
        let (most, bytes) = (size.max.unwrap_or(u32::MAX), Bytes::Elements(Vec::new(), room.clone()));
        Storage { element: Some(element), size, most, bytes, views: Vec::new() }.filled("a table")
    }

    /// Grows new storage from nothing to its minimum size.
    fn filled(mut self, what: &str) -> Result<Storage, Diagnostic> {
        let wanted = std::mem::take(&mut self.size.min);
        if wanted > self.most {
            return Err(Diagnostic::new(
                Code::Argument,
                format!("the maximum size of {what} is below its minimum"),
            ));
        }
        match self.grow(wanted, 0, None) {
            Some(_) => Ok(self),
            None => Err(no_memory(what, io::ErrorKind::OutOfMemory.into())),
        }
    }

    pub fn has_guard_pages(&self) -> bool {
        matches!(&self.bytes, Bytes::Pages(region) if region.has_guard_pages())
    }

    pub fn view(&mut self) -> View {
        match &mut self.bytes {
            Bytes::Pages(region) => {
                View { base: region.base(), len: self.size.min as usize * PAGE_BYTES as usize }
            }
            Bytes::Elements(elements, _) => View { base: elements.as_mut_ptr().cast(), len: elements.len() },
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
    /// A caller that has borrowed one of the views must pass it, since no other pointer may then write to it.
    pub fn grow(&mut self, by: u32, fill: u64, mut borrowed: Option<&mut View>) -> Option<u32> {
        let size = self.size.min.checked_add(by).filter(|&size| by == 0 || size <= self.most)?;
        match &mut self.bytes {
            Bytes::Pages(region) => region.commit(u64::from(size) * PAGE_BYTES).ok()?,
            Bytes::Elements(elements, TableRoom(room)) => {
                let left = room.load(Relaxed).checked_sub(by)?;
                elements.try_reserve(by as usize).ok()?;
                room.store(left, Relaxed);
                elements.resize(size as usize, fill);
            }
        }
        let (old, view) = (std::mem::replace(&mut self.size.min, size), self.view());
        for &watcher in &self.views {
            match &mut borrowed {
                Some(own) if std::ptr::eq(*own, watcher) => **own = view,
                // SAFETY: promised to `watch`.
                _ => unsafe { watcher.write(view) },
            }
        }
        Some(old)
    }

    /// Whether it can be imported as something of this element type and size.
    pub fn satisfies(&self, element: Option<Type>, wanted: Size) -> bool {
        let is_bounded = wanted.max.is_none_or(|wanted| self.size.max.is_some_and(|max| max <= wanted));
        self.element == element && self.size.min >= wanted.min && is_bounded
    }
}
