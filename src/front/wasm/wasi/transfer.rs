//! Reading and writing, so that no byte is lost or doubled.
//!
//! An error says that nothing was moved, and a program that tries again would repeat those bytes. So a call that fails
//! partway gives its count instead.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::time::Duration;

use smallvec::SmallVec;

use super::abi::Context;
use super::descriptors::{Channel, Descriptor, Fd, FdFlags, Resource};
use super::errno::{Errno, Failure, Outcome};
use super::file_type::FileType;
use super::memory::{Buffers, Memory};
use super::os::{self, Pollable};
use super::rights::Rights;
use super::wait::{Direction, Waiter};

pub fn fd_read(cx: &mut Context, fd: Fd, buffers: Buffers) -> Outcome<u32> {
    let descriptor = cx.world.descriptors.get_mut(fd)?;
    if matches!(descriptor.file_type, FileType::Regular | FileType::Folder) {
        let mut file = descriptor.file(Rights::READ)?;
        return scatter(&mut cx.memory, &buffers, |buffer, _| file.read(buffer));
    }
    descriptor.rights.require(Rights::READ)?;
    // One read only, since a second could block while there is something to return.
    let Some(&first) = buffers.0.first() else { return Ok(0) };
    await_input(descriptor, cx.waiter)?;
    let input: &mut dyn Read = match &mut descriptor.resource {
        Resource::Stream { channel: Channel::Input(input), .. } => input,
        Resource::File(file) => file,
        _ => return Err(Errno::BadDescriptor.into()),
    };
    Ok(despite_signals(|| input.read(&mut cx.memory[first]))? as u32)
}

/// Keeps the read that follows from blocking, if the program or an interrupt needs that.
fn await_input(descriptor: &Descriptor, waiter: Waiter) -> Outcome {
    let limit = match descriptor.flags.contains(FdFlags::NONBLOCK) {
        true => Duration::ZERO,
        false if waiter.is_interruptible() => Duration::MAX,
        false => return Ok(()),
    };
    match descriptor.pollable() {
        Some(end) if !waiter.wait_for(end, Direction::Read, limit)? => Err(Errno::Again.into()),
        _ => Ok(()),
    }
}

pub fn fd_pread(cx: &mut Context, fd: Fd, buffers: Buffers, offset: u64) -> Outcome<u32> {
    let file = cx.world.descriptors.get(fd)?.file(Rights::READ | Rights::SEEK)?;
    scatter(&mut cx.memory, &buffers, |buffer, done| os::read_at(file, buffer, offset + u64::from(done)))
}

/// Fills the buffers until `read` falls short. That is told how many bytes it has given so far.
fn scatter(
    memory: &mut Memory,
    buffers: &Buffers,
    mut read: impl FnMut(&mut [u8], u32) -> io::Result<usize>,
) -> Outcome<u32> {
    let mut done = 0;
    for &buffer in &buffers.0 {
        let buffer = &mut memory[buffer];
        match despite_signals(|| read(buffer, done)) {
            Ok(len) if len == buffer.len() => done += len as u32,
            Ok(len) => return Ok(done + len as u32),
            Err(error) if done == 0 => return Err(error.into()),
            Err(_) => break,
        }
    }
    Ok(done)
}

pub fn fd_write(cx: &mut Context, fd: Fd, buffers: Buffers) -> Outcome<u32> {
    let Descriptor { resource, file_type, flags, rights, .. } = cx.world.descriptors.get_mut(fd)?;
    rights.require(Rights::WRITE)?;
    match resource {
        Resource::Stream { channel: Channel::Output(output), standard } => {
            let end = standard.as_deref().map(|end| end as &dyn Pollable);
            let done = gather(&cx.memory, &buffers, |slices, _| write(output, end, cx.waiter, slices))?;
            match despite_signals(|| output.flush()) {
                // Otherwise the stream holds on to what it has taken.
                Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
                _ => Ok(done),
            }
        }
        Resource::File(file) => {
            os::prepare_write(file, *flags)?;
            let may_block = *file_type != FileType::Regular && !flags.contains(FdFlags::NONBLOCK);
            let end = may_block.then_some(&*file as &dyn Pollable);
            gather(&cx.memory, &buffers, |slices, _| write(&mut &*file, end, cx.waiter, slices))
        }
        _ => Err(Errno::BadDescriptor.into()),
    }
}

/// One write, which an interrupt can stop if there is an `end` to wait for.
fn write(
    output: &mut dyn Write,
    end: Option<&dyn Pollable>,
    waiter: Waiter,
    slices: &[IoSlice],
) -> Outcome<usize> {
    let Some(end) = end.filter(|_| waiter.is_interruptible()) else {
        return Ok(despite_signals(|| output.write_vectored(slices))?);
    };
    waiter.wait_for(end, Direction::Write, Duration::MAX)?;
    let piece = &slices[0][..slices[0].len().min(os::ROOM_WHEN_READY)];
    Ok(despite_signals(|| output.write(piece))?)
}

pub fn fd_pwrite(cx: &mut Context, fd: Fd, buffers: Buffers, offset: u64) -> Outcome<u32> {
    let file = cx.world.descriptors.get(fd)?.file(Rights::WRITE | Rights::SEEK)?;
    gather(&cx.memory, &buffers, |slices, done| {
        Ok(despite_signals(|| os::write_at(file, &slices[0], offset + u64::from(done)))?)
    })
}

/// Offers `write` what is left of the buffers, until it has taken all. It is told how many bytes it has taken so far.
fn gather(
    memory: &Memory,
    buffers: &Buffers,
    mut write: impl FnMut(&[IoSlice], u32) -> Outcome<usize>,
) -> Outcome<u32> {
    let mut slices: SmallVec<[_; 4]> =
        buffers.0.iter().map(|&buffer| IoSlice::new(&memory[buffer])).collect();
    let (mut rest, mut done) = (&mut slices[..], 0);
    while !rest.is_empty() {
        match write(rest, done) {
            Ok(0) | Err(Failure::Error(_)) if done > 0 => break,
            Ok(0) => return Err(Errno::NoSpace.into()),
            Ok(taken) => {
                IoSlice::advance_slices(&mut rest, taken);
                done += taken as u32;
            }
            Err(failure) => return Err(failure),
        }
    }
    Ok(done)
}

/// The host's signals are none of the program's business.
fn despite_signals<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}
