//! Executable memory.
//!
//! Code lives in read-execute mappings of one anonymous file and is written through that file, so no page is
//! ever writable and executable, and many small programs share a page while others run from it.
//!
//! After `fork`, parent and child would see the same file, so it is closed before: existing programs keep working,
//! new ones go to a new file, and the old file's space is freed when its last program is.
//!
//! Where the process may open or write no such file, a program takes whole pages of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use memmap2::{Mmap, MmapOptions};

use super::{check_file_size, check_mapping, processor};
use crate::base::{lock, without_fork};

const CHUNK_BYTES: usize = 1 << 20;
const LARGEST_PAGE: usize = 64 << 10;
/// Keeps the alignment that generated code counts on, and a short function within one cache line.
const GRANULE: usize = 64;

/// The arena that takes new code. It and every arena are locked only while no thread forks, or by the one that does.
static CURRENT: Mutex<Option<Arc<Mutex<Arena>>>> = Mutex::new(None);

/// One mapping of the file.
struct Chunk {
    map: Mmap,
    file_offset: u64,
}

/// One anonymous file, and which parts of it are free.
struct Arena {
    /// `None` once it is retired.
    file: Option<File>,
    file_len: u64,
    /// By address.
    chunks: BTreeMap<usize, Chunk>,
    /// The length of each free range by its address, and the same by length.
    free: BTreeMap<usize, usize>,
    by_length: BTreeSet<(usize, usize)>,
}

/// Machine code, freed on drop.
pub(crate) struct Code {
    home: Home,
    pub address: usize,
    pub len: usize,
}

enum Home {
    Arena(Arc<Mutex<Arena>>),
    /// Pages of its own, which are unmapped with this.
    Pages {
        _map: Mmap,
    },
    /// Pages of its own, whose addresses stay reserved once it is freed.
    Reserved,
}

/// Leaves the current file as it is for good. Called before a fork.
pub(crate) fn retire_code_file() {
    if let Some(arena) = lock(&CURRENT).take() {
        lock(&arena).file = None;
    }
}

/// Adapts code to the address that it is about to have. It may be called more than once.
type Relocate<'a> = &'a dyn Fn(&mut [u8], usize);

impl Code {
    pub fn new(bytes: &mut [u8], relocate: Relocate) -> io::Result<Code> {
        without_fork(|| Code::in_arena(bytes, relocate)).or_else(|_| {
            let map = own_pages(bytes, relocate)?;
            Ok(Code { address: map.as_ptr() as usize, len: map.len(), home: Home::Pages { _map: map } })
        })
    }

    /// Code in pages that belong to no file. Their addresses are never used again, so a profile cannot confuse them.
    pub fn anonymous(bytes: &mut [u8], relocate: Relocate) -> io::Result<Code> {
        let map = ManuallyDrop::new(own_pages(bytes, relocate)?);
        Ok(Code { home: Home::Reserved, address: map.as_ptr() as usize, len: map.len() })
    }

    fn in_arena(bytes: &mut [u8], relocate: Relocate) -> io::Result<Code> {
        let arena = match &mut *lock(&CURRENT) {
            Some(arena) => arena.clone(),
            none => none.insert(Arc::new(Mutex::new(Arena::new()?))).clone(),
        };
        let len = bytes.len().max(1).next_multiple_of(GRANULE);
        let address = lock(&arena).take(len)?;
        relocate(bytes, address);
        let written = lock(&arena).write(address, bytes);
        let code = Code { home: Home::Arena(arena), address, len };
        written?;
        processor::clean_caches(address..address + bytes.len());
        processor::restart_fetching().map(|()| code)
    }
}

/// Executable pages that hold nothing but this code.
fn own_pages(bytes: &mut [u8], relocate: Relocate) -> io::Result<Mmap> {
    let mut pages = MmapOptions::new().len(bytes.len().max(1)).map_anon()?;
    let address = pages.as_ptr() as usize;
    relocate(bytes, address);
    pages[..bytes.len()].copy_from_slice(bytes);
    processor::clean_caches(address..address + bytes.len());
    pages.make_exec()
}

impl Drop for Code {
    fn drop(&mut self) {
        match &self.home {
            Home::Arena(arena) => without_fork(|| lock(arena).give_back(self.address, self.len)),
            Home::Pages { .. } => {}
            Home::Reserved => {
                let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
                // SAFETY: the pages are our own, and nothing runs them any more. This leaves empty address space.
                unsafe { libc::mmap(self.address as *mut _, self.len, libc::PROT_NONE, flags, -1, 0) };
            }
        }
    }
}

impl Arena {
    fn new() -> io::Result<Arena> {
        // SAFETY: the name is a C string, and the descriptor that comes back is owned by nothing else.
        let file = unsafe {
            let descriptor = libc::memfd_create(c"airloom-code".as_ptr(), libc::MFD_CLOEXEC);
            super::check(descriptor.min(0)).map(|()| File::from_raw_fd(descriptor))?
        };
        Ok(Arena {
            file: Some(file),
            file_len: 0,
            chunks: BTreeMap::new(),
            free: BTreeMap::new(),
            by_length: BTreeSet::new(),
        })
    }

    /// The file, if it may be written up to `end`.
    fn file_up_to(&self, end: u64) -> io::Result<&File> {
        check_file_size(end)?;
        Ok(self.file.as_ref().expect("new code goes only to the current arena"))
    }

    /// The chunk that holds an address, and its start.
    fn chunk_at(&self, address: usize) -> (usize, &Chunk) {
        let (&start, chunk) = self.chunks.range(..=address).next_back().expect("the address is in a chunk");
        (start, chunk)
    }

    fn add_free(&mut self, address: usize, len: usize) {
        if len > 0 {
            self.free.insert(address, len);
            self.by_length.insert((len, address));
        }
    }

    /// The length of the free range that started here, or 0 if none did.
    fn remove_free(&mut self, address: usize) -> usize {
        let Some(len) = self.free.remove(&address) else { return 0 };
        self.by_length.remove(&(len, address));
        len
    }

    /// Takes the smallest free range that will do, or maps another chunk.
    fn take(&mut self, len: usize) -> io::Result<usize> {
        let (address, available) = match self.by_length.range((len, 0)..).next() {
            Some(&(_, address)) => (address, self.remove_free(address)),
            None => {
                let (size, file_offset) = (len.next_multiple_of(CHUNK_BYTES), self.file_len);
                let file = self.file_up_to(file_offset + size as u64)?;
                file.set_len(file_offset + size as u64)?;
                // SAFETY: the file is private to this arena, which never shortens it. No reference into the map is made.
                let map = unsafe { MmapOptions::new().offset(file_offset).len(size).map_exec(file) }?;
                let address = map.as_ptr() as usize;
                self.file_len += size as u64;
                self.chunks.insert(address, Chunk { map, file_offset });
                (address, size)
            }
        };
        self.add_free(address + len, available - len);
        Ok(address)
    }

    fn write(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        let (start, chunk) = self.chunk_at(address);
        let offset = chunk.file_offset + (address - start) as u64;
        self.file_up_to(offset + bytes.len() as u64)?.write_all_at(bytes, offset)?;
        if cfg!(target_arch = "aarch64") { self.map_again(address..address + bytes.len()) } else { Ok(()) }
    }

    /// An emulator such as qemu 7 ignores the cleaning of caches, and forgets old code only when its pages are mapped anew.
    fn map_again(&self, code: Range<usize>) -> io::Result<()> {
        let (start, chunk) = self.chunk_at(code.start);
        let skipped = (code.start - start) / LARGEST_PAGE * LARGEST_PAGE;
        let (first, offset) = (start + skipped, chunk.file_offset + skipped as u64);
        let descriptor = self.file_up_to(offset)?.as_raw_fd();
        let (access, flags) = (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: in one step, this replaces pages of our own by the same part of the same file, so what runs there goes on.
        let mapped = unsafe {
            libc::mmap(first as *mut _, code.end - first, access, flags, descriptor, offset as i64)
        };
        check_mapping(mapped).map(drop)
    }

    /// Frees a range, and joins it with its free neighbours. A retired arena reuses nothing.
    fn give_back(&mut self, mut address: usize, mut len: usize) {
        let Some(descriptor) = self.file.as_ref().map(File::as_raw_fd) else { return };
        let (start, chunk) = self.chunk_at(address);
        let (size, file_offset) = (chunk.map.len(), chunk.file_offset);
        if address + len < start + size {
            len += self.remove_free(address + len);
        }
        if let Some((&before, &its_len)) = self.free.range(start..address).next_back()
            && before + its_len == address
        {
            (address, len) = (before, len + self.remove_free(before));
        }
        // One empty chunk is kept, so that compiling and dropping in turn maps nothing.
        let is_the_spare =
            || size == CHUNK_BYTES && self.by_length.range((CHUNK_BYTES, 0)..).next().is_none();
        if len < size || is_the_spare() {
            return self.add_free(address, len);
        }
        self.chunks.remove(&start);
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: this only releases a part of our own file that nothing maps any more.
        unsafe { libc::fallocate(descriptor, mode, file_offset as i64, size as i64) };
    }
}
