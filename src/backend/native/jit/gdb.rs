//! gdb's JIT interface: a list of ELF files in memory, and a function at which gdb stops to read each change.

use std::ptr::null_mut;
use std::sync::Mutex;

use crate::base::{lock, without_fork};

/// gdb's `jit_code_entry`.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

/// gdb's `jit_descriptor`.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    changed: *mut Entry,
    first: *mut Entry,
}

#[repr(u32)]
enum Action {
    Register = 1,
    Unregister = 2,
}

// gdb looks for these names. They are weak, since another JIT in the process may define them too.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code, \"ax\"",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code, %function",
    ".balign 4",
    "__jit_debug_register_code: ret",
    ".size __jit_debug_register_code, . - __jit_debug_register_code",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor, \"aw\"",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor, %object",
    ".balign 8",
    "__jit_debug_descriptor: .long 1, 0",
    ".quad 0, 0",
    ".size __jit_debug_descriptor, . - __jit_debug_descriptor",
    ".popsection",
);

unsafe extern "C" {
    safe fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

/// A file that gdb knows until this is dropped.
pub(super) struct Described {
    entry: *mut Entry,
    _file: Vec<u8>,
}

// SAFETY: the entry is only touched under the lock of `announce`.
unsafe impl Send for Described {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for Described {}

/// Changes the list, and has gdb look.
fn announce(action: Action, entry: *mut Entry, change: impl FnOnce(&mut Descriptor)) {
    static LOCK: Mutex<()> = Mutex::new(());
    without_fork(|| {
        let _held = lock(&LOCK);
        let descriptor = &raw mut __jit_debug_descriptor;
        // SAFETY: the lock is held, and the symbol has gdb's layout.
        let descriptor = unsafe { &mut *descriptor };
        change(descriptor);
        (descriptor.action, descriptor.changed) = (action, entry);
        __jit_debug_register_code();
    });
}

impl Described {
    /// Hands gdb an ELF file.
    pub fn new(file: Vec<u8>) -> Described {
        let entry =
            Entry { next: null_mut(), previous: null_mut(), file: file.as_ptr(), size: file.len() as u64 };
        let entry = Box::into_raw(Box::new(entry));
        // SAFETY: the new entry and those of the list are alive, and the list is locked.
        announce(Action::Register, entry, |list| unsafe {
            (*entry).next = std::mem::replace(&mut list.first, entry);
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
        });
        Described { entry, _file: file }
    }
}

impl Drop for Described {
    fn drop(&mut self) {
        // SAFETY: the entry is in the list, which is locked, and its neighbours are alive.
        announce(Action::Unregister, self.entry, |list| unsafe {
            let Entry { next, previous, .. } = *self.entry;
            *previous.as_mut().map_or(&mut list.first, |previous| &mut previous.next) = next;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        });
        // SAFETY: it came from a box, and has left the list.
        drop(unsafe { Box::from_raw(self.entry) });
    }
}
