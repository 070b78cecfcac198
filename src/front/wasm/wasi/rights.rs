//! What a descriptor may be used for.
//!
//! Rights let a program restrain itself. What protects the host is that paths stay within granted folders.

use super::abi::{Arguments, Parameter};
use super::errno::Errno;
use crate::catalog::Type;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct Rights: u64 {
        const DATASYNC = 1 << 0;
        const READ = 1 << 1;
        const SEEK = 1 << 2;
        const SET_FLAGS = 1 << 3;
        const SYNC = 1 << 4;
        const TELL = 1 << 5;
        const WRITE = 1 << 6;
        const ADVISE = 1 << 7;
        const ALLOCATE = 1 << 8;
        const CREATE_FOLDER = 1 << 9;
        const CREATE_FILE = 1 << 10;
        const LINK_SOURCE = 1 << 11;
        const LINK_TARGET = 1 << 12;
        const OPEN = 1 << 13;
        const LIST = 1 << 14;
        const READ_LINK = 1 << 15;
        const RENAME_SOURCE = 1 << 16;
        const RENAME_TARGET = 1 << 17;
        const PATH_STATUS = 1 << 18;
        const PATH_SET_SIZE = 1 << 19;
        const PATH_SET_TIMES = 1 << 20;
        const STATUS = 1 << 21;
        const SET_SIZE = 1 << 22;
        const SET_TIMES = 1 << 23;
        const SYMLINK = 1 << 24;
        const REMOVE_FOLDER = 1 << 25;
        const UNLINK = 1 << 26;
        const POLL = 1 << 27;
    }
}

impl Rights {
    pub const READ_AND_WRITE: Rights = Rights::READ.union(Rights::WRITE);
    pub const POSITION: Rights = Rights::SEEK.union(Rights::TELL);

    /// Besides reading or writing.
    pub fn of_streams() -> Rights {
        Rights::SET_FLAGS | Rights::STATUS | Rights::POLL
    }

    pub fn of_files() -> Rights {
        Rights::of_files_and_folders() | Rights::of_files_alone()
    }

    pub fn of_folders() -> Rights {
        Rights::all() - Rights::of_files_alone()
    }

    fn of_files_and_folders() -> Rights {
        Rights::SET_FLAGS | Rights::STATUS | Rights::SET_TIMES | Rights::SYNC | Rights::DATASYNC
    }

    fn of_files_alone() -> Rights {
        let sizing = Rights::ALLOCATE | Rights::SET_SIZE;
        Rights::READ_AND_WRITE | Rights::POSITION | sizing | Rights::ADVISE | Rights::POLL
    }

    pub fn require(self, needed: Rights) -> Result<(), Errno> {
        // The right to seek includes the right to tell.
        let held = if self.contains(Rights::SEEK) { self | Rights::TELL } else { self };
        match needed - held {
            missing if missing.is_empty() => Ok(()),
            // As in POSIX, for a file that was opened the other way.
            missing if missing.intersects(Rights::READ_AND_WRITE) => Err(Errno::BadDescriptor),
            _ => Err(Errno::NotCapable),
        }
    }
}

impl Parameter for Rights {
    const TYPES: &[Type] = &[Type::I64];

    /// Programs ask for every right by setting every bit.
    fn decode(arguments: &mut Arguments) -> Result<Rights, Errno> {
        Ok(Rights::from_bits_truncate(arguments.word()))
    }
}
