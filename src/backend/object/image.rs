//! The bytes of a finished file, and how they reach the disk.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::unit::{Content, Unit};
use super::{Output, Target, executable, relocatable, stack_maps};
use crate::diag::{Code, Diagnostic};

/// So much code and data that a 32-bit distance still reaches across it, padding included.
const MOST_BYTES: u64 = 1 << 30;

/// As many as Linux follows.
const MOST_SYMLINKS: usize = 40;

/// An object file or an executable.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    bytes: Vec<u8>,
    is_executable: bool,
}

impl Image {
    pub(super) fn of(mut unit: Unit, target: &Target) -> Result<Image, Diagnostic> {
        if target.stack_maps {
            stack_maps::add(&mut unit, target)?;
        }
        let padding = |content: &Content| if let Content::Data { align, .. } = *content { align } else { 0 };
        let sizes =
            unit.items.iter().map(|it| it.content.bytes().len() as u64 + u64::from(padding(&it.content)));
        if sizes.sum::<u64>() > MOST_BYTES {
            return Err(Diagnostic::new(Code::Limit, "the code and data exceed 1 GiB"));
        }
        let bytes = match target.output {
            Output::Executable => executable::write(&unit),
            Output::Object(format, _) => relocatable::write(&unit, format),
        };
        let bytes = bytes
            .map_err(|cause| Diagnostic::new(Code::Internal, format!("cannot encode the file: {cause}")))?;
        Ok(Image { bytes, is_executable: target.is_executable() })
    }

    /// The file's contents.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Writes the file, with leave to run it if it is an executable. What was at `path` is replaced in one step,
    /// or else left as it was. A symbolic link is followed, and a device or pipe is written to.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut path = path.as_ref().to_owned();
        match fs::metadata(&path) {
            Ok(found) if !found.is_file() => {
                return OpenOptions::new().write(true).open(path)?.write_all(&self.bytes);
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        for _ in 0..MOST_SYMLINKS {
            let Ok(target) = fs::read_link(&path) else { break };
            path.pop();
            path.push(target);
        }
        let (draft, mut file) = self.create_beside(&path)?;
        let written = file.write_all(&self.bytes);
        // Linux does not run a file that is open for writing.
        drop(file);
        written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
    }

    fn create_beside(&self, path: &Path) -> io::Result<(PathBuf, File)> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, if self.is_executable { 0o777 } else { 0o666 });
        let mut attempt = 0;
        loop {
            let draft = path.with_file_name(format!(".airloom-{}-{attempt}", std::process::id()));
            match options.write(true).create_new(true).open(&draft) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                opened => return Ok((draft, opened?)),
            }
        }
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{} of {} bytes",
            if self.is_executable { "an executable" } else { "an object" },
            self.bytes.len()
        )
    }
}
