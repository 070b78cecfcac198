//! The position, size and durability of an open file.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use cap_fs_ext::OpenOptionsMaybeDirExt;
use cap_std::fs::OpenOptions;

use super::abi::Context;
use super::descriptors::{Fd, Resource};
use super::errno::{Errno, Outcome};
use super::os;
use super::rights::Rights;

pub fn fd_seek(cx: &mut Context, fd: Fd, offset: u64, whence: u32) -> Outcome<u64> {
    let descriptor = cx.world.descriptors.get(fd)?;
    let target = match whence {
        0 => SeekFrom::Start(offset),
        1 => SeekFrom::Current(offset.cast_signed()),
        2 => SeekFrom::End(offset.cast_signed()),
        _ => return Err(Errno::Invalid.into()),
    };
    let needed = if target == SeekFrom::Current(0) { Rights::TELL } else { Rights::SEEK };
    Ok(descriptor.file(needed)?.seek(target)?)
}

pub fn fd_tell(cx: &mut Context, fd: Fd) -> Outcome<u64> {
    Ok(cx.world.descriptors.get(fd)?.file(Rights::TELL)?.stream_position()?)
}

/// Advice changes no result, so it is only checked.
pub fn fd_advise(cx: &mut Context, fd: Fd, _offset: u64, _len: u64, advice: u32) -> Outcome {
    const KINDS_OF_ADVICE: u32 = 6;
    cx.world.descriptors.get(fd)?.file(Rights::ADVISE)?;
    if advice < KINDS_OF_ADVICE { Ok(()) } else { Err(Errno::Invalid.into()) }
}

pub fn fd_allocate(cx: &mut Context, fd: Fd, offset: u64, len: u64) -> Outcome {
    let file = cx.world.descriptors.get(fd)?.file(Rights::ALLOCATE)?;
    match os::allocate(file, offset, len) {
        // Where no space can be reserved, the file still grows.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => {
            let end = offset.checked_add(len).ok_or(Errno::FileTooLarge)?;
            if end > file.metadata()?.len() {
                file.set_len(end)?;
            }
            Ok(())
        }
        outcome => Ok(outcome?),
    }
}

pub fn fd_filestat_set_size(cx: &mut Context, fd: Fd, size: u64) -> Outcome {
    Ok(cx.world.descriptors.get(fd)?.file(Rights::SET_SIZE)?.set_len(size)?)
}

pub fn fd_sync(cx: &mut Context, fd: Fd) -> Outcome {
    sync(cx, fd, Rights::SYNC, File::sync_all)
}

pub fn fd_datasync(cx: &mut Context, fd: Fd) -> Outcome {
    sync(cx, fd, Rights::DATASYNC, File::sync_data)
}

fn sync(cx: &Context, fd: Fd, needed: Rights, sync: fn(&File) -> io::Result<()>) -> Outcome {
    let descriptor = cx.world.descriptors.get(fd)?;
    match descriptor.resource {
        Resource::Stream { .. } => Err(Errno::Invalid.into()),
        Resource::File(_) => Ok(sync(descriptor.file(needed)?)?),
        // A granted folder is held by a handle that serves only to resolve paths.
        Resource::Folder(_) => {
            let opened =
                descriptor.dir(needed)?.open_with(".", OpenOptions::new().read(true).maybe_dir(true))?;
            Ok(sync(&opened.into_std())?)
        }
    }
}
