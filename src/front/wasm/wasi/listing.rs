//! `fd_readdir`: the entries of a folder.
//!
//! A folder is read whole at the first call, and again whenever the program starts from the beginning. A cookie is an
//! index into that list, so a program that removes entries as it goes misses none.

use std::io;

use cap_fs_ext::{DirEntryExt, MetadataExt};
use cap_std::fs::Dir;

use super::abi::Context;
use super::descriptors::{Descriptor, Entry, Fd, Resource};
use super::errno::{Errno, Outcome};
use super::file_type::FileType;
use super::memory::Buffer;
use super::rights::Rights;

/// The last entry may be cut short: a full buffer is what tells the program that more may follow.
pub fn fd_readdir(cx: &mut Context, fd: Fd, buffer: Buffer, cookie: u64) -> Outcome<u32> {
    let Descriptor { resource: Resource::Folder(folder), rights, .. } = cx.world.descriptors.get_mut(fd)?
    else {
        return Err(Errno::NotFolder.into());
    };
    rights.require(Rights::LIST)?;
    let entries = match &mut folder.listing {
        Some(entries) if cookie != 0 => entries,
        listing => listing.insert(list(&folder.dir)?),
    };
    let rest = entries.iter().enumerate().skip(cookie.try_into().unwrap_or(usize::MAX));
    Ok(cx.memory.fill(buffer, rest.flat_map(|(index, entry)| entry.bytes(index as u64 + 1))))
}

impl Entry {
    fn bytes(&self, next_cookie: u64) -> impl Iterator<Item = u8> {
        let name = self.name.as_encoded_bytes();
        let header = [next_cookie, self.inode, name.len() as u64 | (self.file_type as u64) << 32];
        header.into_iter().flat_map(u64::to_le_bytes).chain(name.iter().copied())
    }
}

fn list(dir: &Dir) -> io::Result<Vec<Entry>> {
    // Nothing lies above a descriptor's folder, so as in a root, `..` has the folder's own inode.
    let inode = dir.dir_metadata()?.ino();
    let mut entries =
        Vec::from([".", ".."].map(|name| Entry { name: name.into(), inode, file_type: FileType::Folder }));
    for entry in dir.entries()? {
        let entry = entry?;
        // An entry whose status cannot be read is listed all the same.
        let (inode, file_type) = (entry.full_metadata())
            .map_or((0, FileType::Unknown), |metadata| (metadata.ino(), metadata.file_type().into()));
        entries.push(Entry { name: entry.file_name(), inode, file_type });
    }
    Ok(entries)
}
