//! The status of a file: its type, identity, size and times.

use std::fs::FileTimes;
use std::io;
use std::time::{Duration, SystemTime};

use cap_fs_ext::{DirExt, MetadataExt, SystemTimeSpec};
use cap_std::fs::Metadata;

use super::abi::{Arguments, Context, Parameter};
use super::clocks::nanoseconds;
use super::descriptors::{Fd, Resource};
use super::errno::{Errno, Outcome};
use super::file_type::FileType;
use super::os;
use super::paths::{GuestPath, Lookup};
use super::rights::Rights;
use crate::catalog::Type::{self, I32, I64};

/// Device, inode, type, links, size, and the times of access, modification and change.
type Status = [u64; 8];

fn status(metadata: &Metadata) -> Status {
    // A time that the host lacks, or that lies before 1970, is 0.
    let timestamp = |time: io::Result<cap_std::time::SystemTime>| {
        let since_1970 =
            time.ok().and_then(|time| time.into_std().duration_since(SystemTime::UNIX_EPOCH).ok());
        since_1970.map_or(0, nanoseconds)
    };
    [
        metadata.dev(),
        metadata.ino(),
        FileType::from(metadata.file_type()) as u64,
        metadata.nlink(),
        metadata.len(),
        timestamp(metadata.accessed()),
        timestamp(metadata.modified()),
        os::changed(metadata).map_or(0, nanoseconds),
    ]
}

pub fn fd_filestat_get(cx: &mut Context, fd: Fd) -> Outcome<Status> {
    let descriptor = cx.world.descriptors.get(fd)?;
    descriptor.rights.require(Rights::STATUS)?;
    Ok(match &descriptor.resource {
        // The file behind a stream was not granted.
        Resource::Stream { .. } => [0, 0, descriptor.file_type as u64, 0, 0, 0, 0, 0],
        Resource::File(file) => status(&Metadata::from_file(file)?),
        Resource::Folder(folder) => status(&folder.dir.dir_metadata()?),
    })
}

pub fn path_filestat_get(cx: &mut Context, fd: Fd, lookup: Lookup, path: GuestPath) -> Outcome<Status> {
    let dir = cx.world.descriptors.get(fd)?.dir(Rights::PATH_STATUS)?;
    let metadata = if path.follows(lookup) { dir.metadata(path) } else { dir.symlink_metadata(path) };
    Ok(status(&metadata?))
}

/// The times to set. One that is `None` stays as it is.
pub struct NewTimes {
    accessed: Option<SystemTimeSpec>,
    modified: Option<SystemTimeSpec>,
}

impl Parameter for NewTimes {
    const TYPES: &[Type] = &[I64, I64, I32];

    /// Each time has two flags: to take the one that is given, or to take the present.
    fn decode(arguments: &mut Arguments) -> Result<NewTimes, Errno> {
        let (accessed, modified, flags) = (arguments.word(), arguments.word(), arguments.word());
        let choose = |given, flags| match flags {
            0b00 => Ok(None),
            0b01 => {
                let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(given);
                Ok(Some(SystemTimeSpec::Absolute(cap_std::time::SystemTime::from_std(time))))
            }
            0b10 => Ok(Some(SystemTimeSpec::SymbolicNow)),
            _ => Err(Errno::Invalid),
        };
        Ok(NewTimes { accessed: choose(accessed, flags & 0b11)?, modified: choose(modified, flags >> 2)? })
    }
}

impl NewTimes {
    fn into_std(self) -> FileTimes {
        let resolve = |time| match time {
            SystemTimeSpec::Absolute(time) => time.into_std(),
            SystemTimeSpec::SymbolicNow => SystemTime::now(),
        };
        let times = FileTimes::new();
        let times = self.accessed.map_or(times, |time| times.set_accessed(resolve(time)));
        self.modified.map_or(times, |time| times.set_modified(resolve(time)))
    }
}

pub fn fd_filestat_set_times(cx: &mut Context, fd: Fd, times: NewTimes) -> Outcome {
    let descriptor = cx.world.descriptors.get(fd)?;
    descriptor.rights.require(Rights::SET_TIMES)?;
    match &descriptor.resource {
        Resource::Stream { .. } => Err(Errno::NotCapable.into()),
        Resource::File(file) => Ok(file.set_times(times.into_std())?),
        Resource::Folder(folder) => Ok(folder.dir.set_symlink_times(".", times.accessed, times.modified)?),
    }
}

pub fn path_filestat_set_times(
    cx: &mut Context,
    fd: Fd,
    lookup: Lookup,
    path: GuestPath,
    times: NewTimes,
) -> Outcome {
    let dir = cx.world.descriptors.get(fd)?.dir(Rights::PATH_SET_TIMES)?;
    // `Dir::set_times` would open the file for writing, which blocks on a pipe and fails on a running program.
    Ok(dir.set_symlink_times(path.resolved(dir, lookup)?, times.accessed, times.modified)?)
}
