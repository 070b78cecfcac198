//! The host interface on Linux.

mod pages;

// The files with unsafe code.
#[allow(unsafe_code)]
mod c_library;
#[allow(unsafe_code)]
mod code;
#[allow(unsafe_code)]
mod faults;
#[allow(unsafe_code)]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod processor;
#[allow(unsafe_code)]
mod region;
#[allow(unsafe_code)]
mod resources;
#[allow(unsafe_code)]
mod thread_exit;

use std::io;

pub(crate) use c_library::{SharedLibrary, flush_c_streams};
pub(crate) use code::Code;
pub(super) use code::retire_code_file;
pub(crate) use faults::{catching_faults, install_fault_handler, with_fault_signals};
pub(crate) use pages::Pages;
pub(crate) use region::{Region, has_guard_pages};
pub(crate) use resources::check_file_size;
pub(super) use resources::thread_stack;
pub(crate) use thread_exit::at_thread_exit;

/// The outcome of a C function that returns zero, or else sets `errno`.
fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The same for one that returns a mapping.
fn check_mapping(start: *mut libc::c_void) -> io::Result<*mut libc::c_void> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start) }
}
