//! The host's part on Unix.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
pub use std::os::fd::AsFd as Pollable;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use cap_std::fs::{Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;

use crate::front::wasm::wasi::clocks::Spender;
use crate::front::wasm::wasi::descriptors::FdFlags;
use crate::front::wasm::wasi::paths::OpenFlags;
use crate::front::wasm::wasi::wait::{Direction, Readiness, Request};

/// How many bytes a pipe that is ready takes without blocking.
pub const ROOM_WHEN_READY: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// Any bytes will do, so that each name in a listing can be opened.
pub fn path(bytes: &[u8]) -> Option<&Path> {
    Some(OsStr::from_bytes(bytes).as_ref())
}

/// Adds the flags that cap-std refuses in combinations that POSIX allows, or does not have.
pub fn complete_options(options: &mut OpenOptions, how: OpenFlags, flags: FdFlags) {
    let mut host = with_mode(OFlags::NOCTTY, flags);
    host.set(OFlags::CREATE, how.contains(OpenFlags::CREATE));
    host.set(OFlags::DIRECTORY, how.contains(OpenFlags::FOLDER));
    options.custom_flags(host.bits().cast_signed());
}

pub fn set_flags(file: &File, flags: FdFlags) -> io::Result<()> {
    Ok(rustix::fs::fcntl_setfl(file, with_mode(rustix::fs::fcntl_getfl(file)?, flags))?)
}

fn with_mode(mut host: OFlags, flags: FdFlags) -> OFlags {
    host.set(OFlags::APPEND, flags.contains(FdFlags::APPEND));
    host.set(OFlags::NONBLOCK, flags.contains(FdFlags::NONBLOCK));
    host
}

/// The kernel knows the flags, and appends by itself.
pub fn prepare_write(_: &File, _: FdFlags) -> io::Result<()> {
    Ok(())
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn allocate(file: &File, offset: u64, len: u64) -> io::Result<()> {
    cfg_select! {
        target_os = "linux" => Ok(rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), offset, len)?),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// When the status last changed, since 1970.
pub fn changed(metadata: &Metadata) -> Option<Duration> {
    Some(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

#[cfg(any(target_os = "linux", target_os = "freebsd", target_vendor = "apple"))]
pub fn processor_time(spender: Spender) -> Option<Duration> {
    let clock = match spender {
        Spender::Process => rustix::time::ClockId::ProcessCPUTime,
        Spender::Thread => rustix::time::ClockId::ThreadCPUTime,
    };
    rustix::time::clock_gettime(clock).try_into().ok()
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd", target_vendor = "apple")))]
pub fn processor_time(_: Spender) -> Option<Duration> {
    None
}

/// Marks the requests that can be met, and waits at most `timeout` for the first. A signal ends the wait early.
pub fn poll(requests: &mut [Request], timeout: Duration) -> io::Result<()> {
    let interest = |direction| if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
    let mut list: Vec<PollFd> =
        requests.iter().map(|it| PollFd::from_borrowed_fd(it.end.as_fd(), interest(it.direction))).collect();
    match rustix::event::poll(&mut list, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    // An end that has failed is ready too: the read or write that follows tells the cause.
    for (request, polled) in requests.iter_mut().zip(list) {
        if polled.revents().is_empty() {
            continue;
        }
        let bytes = match request.direction {
            // The count is a C int, and negative for a position beyond the end of a file.
            Direction::Read => {
                rustix::io::ioctl_fionread(request.end).map_or(0, |it| (it as i32).max(0) as u64)
            }
            Direction::Write => 0,
        };
        let has_hung_up = polled.revents().intersects(PollFlags::HUP | PollFlags::ERR);
        request.readiness = Some(Readiness { bytes, has_hung_up });
    }
    Ok(())
}
