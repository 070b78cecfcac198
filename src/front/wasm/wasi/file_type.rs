//! The kinds of file, by WASI's numbers.

use cap_fs_ext::FileTypeExt;

#[derive(Clone, Copy, PartialEq)]
pub enum FileType {
    /// A pipe too, for which WASI has no type.
    Unknown = 0,
    BlockDevice = 1,
    CharacterDevice = 2,
    Folder = 3,
    Regular = 4,
    Socket = 6,
    Symlink = 7,
}

impl From<cap_std::fs::FileType> for FileType {
    fn from(host: cap_std::fs::FileType) -> FileType {
        match host {
            _ if host.is_file() => FileType::Regular,
            _ if host.is_dir() => FileType::Folder,
            _ if host.is_symlink() => FileType::Symlink,
            _ if host.is_char_device() => FileType::CharacterDevice,
            _ if host.is_block_device() => FileType::BlockDevice,
            _ if host.is_socket() => FileType::Socket,
            _ => FileType::Unknown,
        }
    }
}
