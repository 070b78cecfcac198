//! Opening, making, moving and removing what a path names.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};

use super::abi::{Arguments, Context, Parameter, flags};
use super::descriptors::{Descriptor, Fd, FdFlags, Folder, Resource};
use super::errno::{Errno, Outcome};
use super::file_type::FileType;
use super::memory::Buffer;
use super::os;
use super::rights::Rights;
use crate::catalog::Type;

/// As on Linux, where it counts the closing NUL.
const PATH_MAX: usize = 4096;

/// A path that the program gave. Only the methods of a [`Dir`] may resolve it.
pub struct GuestPath(PathBuf);

impl Parameter for GuestPath {
    const TYPES: &[Type] = Buffer::TYPES;

    fn decode(arguments: &mut Arguments) -> Result<GuestPath, Errno> {
        match &arguments.memory[Buffer::decode(arguments)?] {
            bytes if bytes.len() >= PATH_MAX => Err(Errno::NameTooLong),
            bytes if bytes.contains(&0) => Err(Errno::Invalid),
            bytes => Ok(GuestPath(os::path(bytes).ok_or(Errno::IllegalBytes)?.into())),
        }
    }
}

impl AsRef<Path> for GuestPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl GuestPath {
    fn bytes(&self) -> &[u8] {
        self.0.as_os_str().as_encoded_bytes()
    }

    /// Whether a link at its end is followed. As in POSIX, one before a slash always is.
    pub fn follows(&self, lookup: Lookup) -> bool {
        lookup.contains(Lookup::FOLLOW) || self.bytes().ends_with(b"/") || self.bytes().ends_with(b"/.")
    }

    /// The path to give to a method of `dir` that does not follow a link at the end.
    pub fn resolved(self, dir: &Dir, lookup: Lookup) -> io::Result<PathBuf> {
        if self.follows(lookup) { dir.canonicalize(self) } else { Ok(self.0) }
    }

    /// Settles the cases in which hosts differ, and cap-std's own resolver differs from Linux's.
    fn to_open(&self, lookup: Lookup, how: OpenFlags) -> Result<PathBuf, Errno> {
        let wants_folder = how.contains(OpenFlags::FOLDER);
        if wants_folder && how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) {
            Err(Errno::Invalid)
        } else if how.contains(OpenFlags::CREATE) && self.bytes().ends_with(b"/") {
            Err(Errno::IsFolder)
        } else if wants_folder && self.follows(lookup) {
            // That resolver follows a link to a folder only if a slash asks for one.
            Ok(self.0.join(""))
        } else {
            Ok(self.0.clone())
        }
    }

    fn without_trailing_slashes(&self) -> &Path {
        let last = self.bytes().iter().rposition(|&byte| byte != b'/');
        last.and_then(|last| os::path(&self.bytes()[..=last])).unwrap_or(&self.0)
    }
}

flags! {
    /// How the last part of a path is resolved.
    pub struct Lookup {
        const FOLLOW = 1 << 0;
    }
}

flags! {
    pub struct OpenFlags {
        const CREATE = 1 << 0;
        const FOLDER = 1 << 1;
        const EXCLUSIVE = 1 << 2;
        const TRUNCATE = 1 << 3;
    }
}

impl OpenFlags {
    fn needed_rights(self) -> Rights {
        let mut needed = Rights::OPEN;
        needed.set(Rights::CREATE_FILE, self.contains(OpenFlags::CREATE));
        needed.set(Rights::PATH_SET_SIZE, self.contains(OpenFlags::TRUNCATE));
        needed
    }
}

/// Of the rights that are asked for, only reading and writing count. The descriptor gets all others that its folder
/// hands down, since programs ask for too few: Go, for one, truncates files through a folder without that right.
#[expect(clippy::too_many_arguments, reason = "the specification's")]
pub fn path_open(
    cx: &mut Context,
    fd: Fd,
    lookup: Lookup,
    path: GuestPath,
    how: OpenFlags,
    asked: Rights,
    _asked_to_inherit: Rights,
    flags: FdFlags,
) -> Outcome<u32> {
    let parent = cx.world.descriptors.get(fd)?;
    let dir = parent.dir(how.needed_rights())?;
    let path = path.to_open(lookup, how)?;
    let offered = parent.inherited - (Rights::READ_AND_WRITE - asked);
    let file = dir.open_with(path, &open_options(lookup, how, offered, flags))?;
    let file_type = FileType::from(file.metadata()?.file_type());
    let file = file.into_std();
    let (resource, rights, inherited) = if file_type == FileType::Folder {
        let folder = Folder { dir: Dir::from_std_file(file), granted_as: None, listing: None };
        (Resource::Folder(folder), Rights::of_folders(), parent.inherited)
    } else if how.contains(OpenFlags::FOLDER) {
        return Err(Errno::NotFolder.into());
    } else if file_type == FileType::CharacterDevice && file.is_terminal() {
        // That it cannot seek is how the C library tells a terminal from another device.
        (Resource::File(file), Rights::of_files() - Rights::POSITION, Rights::empty())
    } else {
        (Resource::File(file), Rights::of_files(), Rights::empty())
    };
    let descriptor = Descriptor { resource, file_type, flags, rights: rights & offered, inherited };
    Ok(cx.world.descriptors.insert(descriptor).0)
}

fn open_options(lookup: Lookup, how: OpenFlags, rights: Rights, flags: FdFlags) -> OpenOptions {
    let is_new = how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE);
    let writes = rights.contains(Rights::WRITE) || how.contains(OpenFlags::TRUNCATE) || is_new;
    let mut options = OpenOptions::new();
    options
        .read(rights.contains(Rights::READ) || !writes)
        .write(writes)
        .create_new(is_new)
        .truncate(how.contains(OpenFlags::TRUNCATE))
        .follow(FollowSymlinks::follow(lookup.contains(Lookup::FOLLOW)))
        .maybe_dir(true)
        .sync(flags.contains(FdFlags::SYNC))
        .dsync(flags.contains(FdFlags::SYNC_DATA))
        .rsync(flags.contains(FdFlags::SYNC_READS));
    os::complete_options(&mut options, how, flags);
    options
}

pub fn path_create_directory(cx: &mut Context, fd: Fd, path: GuestPath) -> Outcome {
    Ok(cx.world.descriptors.get(fd)?.dir(Rights::CREATE_FOLDER)?.create_dir(path)?)
}

pub fn path_remove_directory(cx: &mut Context, fd: Fd, path: GuestPath) -> Outcome {
    // cap-std takes `a/` for `a/.`, which cannot be removed.
    let path = path.without_trailing_slashes();
    Ok(cx.world.descriptors.get(fd)?.dir(Rights::REMOVE_FOLDER)?.remove_dir(path)?)
}

pub fn path_unlink_file(cx: &mut Context, fd: Fd, path: GuestPath) -> Outcome {
    Ok(cx.world.descriptors.get(fd)?.dir(Rights::UNLINK)?.remove_file_or_symlink(path)?)
}

pub fn path_rename(cx: &mut Context, from_fd: Fd, from: GuestPath, to_fd: Fd, to: GuestPath) -> Outcome {
    let from_dir = cx.world.descriptors.get(from_fd)?.dir(Rights::RENAME_SOURCE)?;
    let to_dir = cx.world.descriptors.get(to_fd)?.dir(Rights::RENAME_TARGET)?;
    // cap-std ignores a slash after the new name, which only a folder may have.
    if to.bytes().ends_with(b"/") && !from_dir.symlink_metadata(from.without_trailing_slashes())?.is_dir() {
        return Err(Errno::NotFolder.into());
    }
    Ok(from_dir.rename(from, to_dir, to)?)
}

pub fn path_link(
    cx: &mut Context,
    from_fd: Fd,
    lookup: Lookup,
    from: GuestPath,
    to_fd: Fd,
    to: GuestPath,
) -> Outcome {
    let from_dir = cx.world.descriptors.get(from_fd)?.dir(Rights::LINK_SOURCE)?;
    let to_dir = cx.world.descriptors.get(to_fd)?.dir(Rights::LINK_TARGET)?;
    Ok(from_dir.hard_link(from.resolved(from_dir, lookup)?, to_dir, to)?)
}

/// cap-std refuses an absolute target. Any other is checked whenever the link is followed.
pub fn path_symlink(cx: &mut Context, target: GuestPath, fd: Fd, link: GuestPath) -> Outcome {
    Ok(DirExt::symlink(cx.world.descriptors.get(fd)?.dir(Rights::SYMLINK)?, target, link)?)
}

/// As in POSIX, a target that does not fit is cut short.
pub fn path_readlink(cx: &mut Context, fd: Fd, link: GuestPath, buffer: Buffer) -> Outcome<u32> {
    let target = cx.world.descriptors.get(fd)?.dir(Rights::READ_LINK)?.read_link_contents(link)?;
    Ok(cx.memory.fill(buffer, target.into_os_string().into_encoded_bytes()))
}
