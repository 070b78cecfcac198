//! The process's dynamic linker and C streams.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A handle of the dynamic linker, which is never closed.
pub(crate) struct SharedLibrary(*mut libc::c_void);

// SAFETY: `dlsym` takes a handle on any thread.
unsafe impl Send for SharedLibrary {}
// SAFETY: as above.
unsafe impl Sync for SharedLibrary {}

impl SharedLibrary {
    pub const PROCESS: SharedLibrary = SharedLibrary(libc::RTLD_DEFAULT);

    /// A bare name means the file in the current folder if there is one, and otherwise is searched for.
    ///
    /// # Safety
    /// The library's initializers must be sound.
    pub unsafe fn open(path: &Path) -> io::Result<SharedLibrary> {
        let path = if path.is_file() { &Path::new(".").join(path) } else { path };
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the caller's promise; after a failure, `dlerror` gives this thread a C string.
        unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_NOW) {
                handle if handle.is_null() => {
                    Err(io::Error::other(CStr::from_ptr(libc::dlerror()).to_string_lossy()))
                }
                handle => Ok(SharedLibrary(handle)),
            }
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is open, the name is a C string, and looking it up changes nothing.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) } as usize).filter(|&address| address != 0)
    }

    /// Whether an address lies in this very library, and not in one that it needs.
    pub fn holds(&self, address: usize) -> bool {
        /// The start of `struct link_map`, of `<link.h>`.
        #[repr(C)]
        struct LinkMap {
            _offset: usize,
            _name: *const libc::c_char,
            dynamic_section: usize,
        }
        const RTLD_DI_LINKMAP: libc::c_int = 2;
        // The libc crate declares it for glibc alone, though musl has it too.
        unsafe extern "C" {
            fn dlinfo(
                handle: *mut libc::c_void,
                request: libc::c_int,
                info: *mut libc::c_void,
            ) -> libc::c_int;
        }
        let mut map: *const LinkMap = std::ptr::null();
        // SAFETY: the handle is open, and on success `map` points to its record, which stays.
        unsafe {
            dlinfo(self.0, RTLD_DI_LINKMAP, (&raw mut map).cast()) == 0
                && library_at(address) == library_at((*map).dynamic_section)
        }
    }
}

/// Where the library that holds an address is loaded.
fn library_at(address: usize) -> Option<*mut libc::c_void> {
    // SAFETY: zeros are a valid `Dl_info`, and the address is only compared.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const _, &mut info) != 0).then_some(info.dli_fbase)
    }
}

pub(crate) fn flush_c_streams() -> io::Result<()> {
    // SAFETY: a null stream means all of them.
    super::check(unsafe { libc::fflush(std::ptr::null_mut()) })
}
