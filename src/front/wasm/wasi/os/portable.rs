//! The host's part where it is not Unix. See `unix.rs` for what each item is for.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use cap_std::fs::{Metadata, OpenOptions};

use crate::front::wasm::wasi::clocks::Spender;
use crate::front::wasm::wasi::descriptors::FdFlags;
use crate::front::wasm::wasi::paths::OpenFlags;
use crate::front::wasm::wasi::wait::{Readiness, Request};

pub trait Pollable {}

impl<T> Pollable for T {}

/// Any write may block here, so a short one gains nothing.
pub const ROOM_WHEN_READY: usize = 1 << 30;

pub fn path(bytes: &[u8]) -> Option<&Path> {
    str::from_utf8(bytes).ok().map(Path::new)
}

pub fn complete_options(options: &mut OpenOptions, how: OpenFlags, _: FdFlags) {
    if how.contains(OpenFlags::CREATE) {
        options.create(true).write(true);
    }
}

/// The host is not told: `prepare_write` does the appending.
pub fn set_flags(_: &File, _: FdFlags) -> io::Result<()> {
    Ok(())
}

pub fn prepare_write(mut file: &File, flags: FdFlags) -> io::Result<()> {
    if flags.contains(FdFlags::APPEND) {
        file.seek(SeekFrom::End(0))?;
    }
    Ok(())
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    at(file, offset, |mut file| file.read(buffer))
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    at(file, offset, |mut file| file.write(bytes))
}

fn at(mut file: &File, offset: u64, transfer: impl FnOnce(&File) -> io::Result<usize>) -> io::Result<usize> {
    let position = file.stream_position()?;
    file.seek(SeekFrom::Start(offset))?;
    let outcome = transfer(file);
    file.seek(SeekFrom::Start(position))?;
    outcome
}

pub fn allocate(_: &File, _: u64, _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The nearest that the host has is the last change of the contents.
pub fn changed(metadata: &Metadata) -> Option<Duration> {
    metadata.modified().ok()?.into_std().duration_since(std::time::UNIX_EPOCH).ok()
}

pub fn processor_time(_: Spender) -> Option<Duration> {
    None
}

/// Everything counts as ready.
pub fn poll(requests: &mut [Request], _: Duration) -> io::Result<()> {
    for request in requests.iter_mut() {
        request.readiness = Some(Readiness::default());
    }
    Ok(())
}
