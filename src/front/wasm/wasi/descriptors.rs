//! The table of descriptors, and the calls that work on its entries.

use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Read, Write};

use cap_std::fs::Dir;

use super::abi::{Arguments, Context, Parameter, flags};
use super::errno::{Errno, Outcome};
use super::file_type::FileType;
use super::memory::Buffer;
use super::os::{self, Pollable};
use super::rights::Rights;

#[derive(Clone, Copy)]
pub struct Fd(pub u32);

impl Parameter for Fd {
    fn decode(arguments: &mut Arguments) -> Result<Fd, Errno> {
        u32::decode(arguments).map(Fd)
    }
}

flags! {
    pub struct FdFlags {
        const APPEND = 1 << 0;
        const SYNC_DATA = 1 << 1;
        const NONBLOCK = 1 << 2;
        const SYNC_READS = 1 << 3;
        const SYNC = 1 << 4;
    }
}

pub struct Descriptor {
    pub resource: Resource,
    pub file_type: FileType,
    pub flags: FdFlags,
    pub rights: Rights,
    /// The most that a descriptor gets which is opened through this one.
    pub inherited: Rights,
}

pub enum Resource {
    /// `standard` is the stream of the process that the channel leads to, if any.
    Stream {
        channel: Channel,
        standard: Option<Box<dyn Pollable + Send>>,
    },
    File(File),
    Folder(Folder),
}

pub enum Channel {
    Input(Box<dyn Read + Send>),
    Output(Box<dyn Write + Send>),
}

pub struct Folder {
    pub dir: Dir,
    /// What the program knows it as, if the host granted it.
    pub granted_as: Option<Box<[u8]>>,
    /// What `fd_readdir` is going through.
    pub listing: Option<Vec<Entry>>,
}

/// One name in a folder's listing.
pub struct Entry {
    pub name: OsString,
    pub inode: u64,
    pub file_type: FileType,
}

impl Descriptor {
    pub fn stream(channel: Channel, standard: Option<Box<dyn Pollable + Send>>) -> Descriptor {
        let access = if matches!(channel, Channel::Input(_)) { Rights::READ } else { Rights::WRITE };
        Descriptor {
            resource: Resource::Stream { channel, standard },
            file_type: FileType::Unknown,
            flags: FdFlags::empty(),
            rights: Rights::of_streams() | access,
            inherited: Rights::empty(),
        }
    }

    pub fn standard_stream(channel: Channel, end: impl Pollable + IsTerminal + Send + 'static) -> Descriptor {
        let file_type = if end.is_terminal() { FileType::CharacterDevice } else { FileType::Unknown };
        Descriptor { file_type, ..Descriptor::stream(channel, Some(Box::new(end))) }
    }

    pub fn granted(dir: Dir, name: Box<[u8]>) -> Descriptor {
        Descriptor {
            resource: Resource::Folder(Folder { dir, granted_as: Some(name), listing: None }),
            file_type: FileType::Folder,
            flags: FdFlags::empty(),
            rights: Rights::of_folders(),
            inherited: Rights::all(),
        }
    }

    pub fn file(&self, needed: Rights) -> Result<&File, Errno> {
        match &self.resource {
            Resource::File(file) => self.rights.require(needed).map(|()| file),
            Resource::Stream { .. } => Err(Errno::NotSeekable),
            Resource::Folder(_) if needed.contains(Rights::READ) => Err(Errno::IsFolder),
            Resource::Folder(_) => Err(Errno::BadDescriptor),
        }
    }

    pub fn dir(&self, needed: Rights) -> Result<&Dir, Errno> {
        let Resource::Folder(folder) = &self.resource else { return Err(Errno::NotFolder) };
        self.rights.require(needed).map(|()| &folder.dir)
    }

    /// What the host can wait for. Without it, the descriptor counts as ready.
    pub fn pollable(&self) -> Option<&dyn Pollable> {
        match &self.resource {
            Resource::Stream { standard, .. } => Some(standard.as_deref()?),
            Resource::File(file) => Some(file),
            Resource::Folder(_) => None,
        }
    }

    fn granted_as(&self) -> Result<&[u8], Errno> {
        match &self.resource {
            Resource::Folder(Folder { granted_as: Some(name), .. }) => Ok(name),
            // The C library looks for granted folders until it gets this error.
            _ => Err(Errno::BadDescriptor),
        }
    }
}

/// By number. A closed one is `None`.
pub struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn new(standard_streams: [Descriptor; 3]) -> Descriptors {
        Descriptors(standard_streams.map(Some).into())
    }

    pub fn get(&self, fd: Fd) -> Result<&Descriptor, Errno> {
        self.0.get(fd.0 as usize).and_then(Option::as_ref).ok_or(Errno::BadDescriptor)
    }

    pub fn get_mut(&mut self, fd: Fd) -> Result<&mut Descriptor, Errno> {
        self.0.get_mut(fd.0 as usize).and_then(Option::as_mut).ok_or(Errno::BadDescriptor)
    }

    /// Gives it the lowest free number, as POSIX does.
    pub fn insert(&mut self, descriptor: Descriptor) -> Fd {
        let index = self.0.iter().position(Option::is_none).unwrap_or_else(|| {
            self.0.push(None);
            self.0.len() - 1
        });
        self.0[index] = Some(descriptor);
        Fd(index as u32)
    }

    /// `fd` must have been open at some time.
    pub fn replace(&mut self, fd: Fd, descriptor: Descriptor) {
        self.0[fd.0 as usize] = Some(descriptor);
    }

    fn remove(&mut self, fd: Fd) -> Result<Descriptor, Errno> {
        self.0.get_mut(fd.0 as usize).and_then(Option::take).ok_or(Errno::BadDescriptor)
    }
}

pub fn fd_close(cx: &mut Context, fd: Fd) -> Outcome {
    Ok(cx.world.descriptors.remove(fd).map(drop)?)
}

/// Unlike `dup2`, it needs both to be open, and closes the first.
pub fn fd_renumber(cx: &mut Context, from: Fd, to: Fd) -> Outcome {
    let descriptors = &mut cx.world.descriptors;
    descriptors.get(to)?;
    let moved = descriptors.remove(from)?;
    descriptors.replace(to, moved);
    Ok(())
}

pub fn fd_fdstat_get(cx: &mut Context, fd: Fd) -> Outcome<[u64; 3]> {
    let Descriptor { file_type, flags, rights, inherited, .. } = cx.world.descriptors.get(fd)?;
    Ok([*file_type as u64 | u64::from(flags.bits()) << 16, rights.bits(), inherited.bits()])
}

/// As with Linux's `fcntl`, the flags for syncing stay as they were opened. The mode of a standard stream is shared
/// with other processes, so there the flags are only noted.
pub fn fd_fdstat_set_flags(cx: &mut Context, fd: Fd, wanted: FdFlags) -> Outcome {
    let descriptor = cx.world.descriptors.get_mut(fd)?;
    descriptor.rights.require(Rights::SET_FLAGS)?;
    let changeable = FdFlags::APPEND | FdFlags::NONBLOCK;
    let flags = (descriptor.flags - changeable) | (wanted & changeable);
    if let Resource::File(file) = &descriptor.resource {
        os::set_flags(file, flags)?;
    }
    descriptor.flags = flags;
    Ok(())
}

pub fn fd_fdstat_set_rights(cx: &mut Context, fd: Fd, rights: Rights, inherited: Rights) -> Outcome {
    let descriptor = cx.world.descriptors.get_mut(fd)?;
    if !descriptor.rights.contains(rights) || !descriptor.inherited.contains(inherited) {
        return Err(Errno::NotCapable.into());
    }
    (descriptor.rights, descriptor.inherited) = (rights, inherited);
    Ok(())
}

/// The tag 0, for a folder, and then the length of its name.
pub fn fd_prestat_get(cx: &mut Context, fd: Fd) -> Outcome<[u64; 1]> {
    Ok([(cx.world.descriptors.get(fd)?.granted_as()?.len() as u64) << 32])
}

pub fn fd_prestat_dir_name(cx: &mut Context, fd: Fd, buffer: Buffer) -> Outcome {
    let name = cx.world.descriptors.get(fd)?.granted_as()?;
    cx.memory[buffer].get_mut(..name.len()).ok_or(Errno::NameTooLong)?.copy_from_slice(name);
    Ok(())
}
