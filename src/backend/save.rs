//! How a finished file reaches the place that a path names.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MOST_SYMLINKS: usize = 40;

/// Replaces a file in one step, and writes to anything else.
pub(super) fn save(bytes: &[u8], path: &Path, is_executable: bool) -> io::Result<()> {
    let mut path = path.to_owned();
    for _ in 0..MOST_SYMLINKS {
        // Whoever holds the descriptor would not see a file that replaced the one behind it.
        #[cfg(unix)]
        match descriptor::named_by(&path) {
            Some(descriptor::Named::Own(mut descriptor)) => return descriptor.write_all(bytes),
            Some(descriptor::Named::Foreign) => {
                return OpenOptions::new().append(true).open(path)?.write_all(bytes);
            }
            None => {}
        }
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    match fs::metadata(&path) {
        Ok(found) if !found.is_file() => OpenOptions::new().write(true).open(path)?.write_all(bytes),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => replace(bytes, &path, is_executable),
    }
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn replace(bytes: &[u8], path: &Path, is_executable: bool) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_executable { 0o777 } else { 0o666 });

    // A draft without a name cannot be left behind by a build that is killed. Not every file system has them.
    #[cfg(target_os = "linux")]
    if let Some(mut file) = unnamed::create_beside(path, options.clone()) {
        file.write_all(bytes)?;
        let (draft, ()) = claim_name_beside(path, |draft| unnamed::link(&file, draft))?;
        // Linux does not run a file that is open for writing.
        drop(file);
        return fs::rename(&draft, path).inspect_err(|_| _ = fs::remove_file(&draft));
    }
    let (draft, mut file) = claim_name_beside(path, |draft| options.create_new(true).open(draft))?;
    let written = file.write_all(bytes);
    drop(file);
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Has `create` try names for a draft until one is free.
fn claim_name_beside<T>(
    path: &Path,
    mut create: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(PathBuf, T)> {
    let mut attempt = 0;
    loop {
        let draft = path.with_file_name(format!(".airloom-{}-{attempt}", std::process::id()));
        match create(&draft) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            created => return Ok((draft, created?)),
        }
    }
}

#[cfg(unix)]
fn folder_of(path: &Path) -> PathBuf {
    path.with_file_name(".")
}

/// Paths such as `/dev/fd/1`, which name an open descriptor and no file.
#[cfg(unix)]
mod descriptor {
    use std::fs;
    use std::path::Path;

    use crate::runtime::streams::Descriptor;

    pub enum Named {
        Own(Descriptor),
        /// Another process's.
        Foreign,
    }

    pub fn named_by(path: &Path) -> Option<Named> {
        let number = path.file_name()?.to_str()?.parse().ok()?;
        let folder = fs::canonicalize(super::folder_of(path)).ok().filter(|it| it.ends_with("fd"))?;
        if folder == Path::new("/dev/fd")
            || fs::canonicalize("/proc/self").is_ok_and(|own| folder.starts_with(own))
        {
            return Some(Named::Own(Descriptor(number)));
        }
        folder.starts_with("/proc").then_some(Named::Foreign)
    }
}

/// Files that are made with `O_TMPFILE`, and get a name once they are complete.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod unnamed {
    use std::ffi::CString;
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create_beside(path: &Path, mut options: OpenOptions) -> Option<File> {
        let file = options.custom_flags(libc::O_TMPFILE).open(super::folder_of(path)).ok()?;
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let (from, to) = (CString::new(handle(file))?, CString::new(name.as_os_str().as_encoded_bytes())?);
        // SAFETY: both paths end in NUL.
        let status = unsafe {
            libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
