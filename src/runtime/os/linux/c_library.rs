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
}

pub(crate) fn flush_c_streams() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
