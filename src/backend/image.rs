//! The file that a backend makes.

use std::path::Path;
use std::{fmt, io};

use super::save::save;
use crate::route::Artifact;

/// The bytes of a file, such as an object or an executable.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    bytes: Vec<u8>,
    is_executable: bool,
}

impl Image {
    /// A file with these contents.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Image {
        Image { bytes: bytes.into(), is_executable: false }
    }

    /// The same, marked as an executable or not.
    pub fn executable(self, is_executable: bool) -> Image {
        Image { is_executable, ..self }
    }

    /// The file's contents.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same, for a stage to change.
    pub fn bytes_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    /// Writes the file, with permission to run it if it is an executable. What was at `path` is replaced in one step,
    /// or else left as it was. A symbolic link is followed. A device, a pipe or an open descriptor such as `/dev/stdout`
    /// is written to.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        save(&self.bytes, path.as_ref(), self.is_executable)
    }
}

impl Artifact for Image {
    const KIND: &str = "a file";
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_executable { "an executable" } else { "a file" };
        write!(f, "{kind} of {} bytes", self.bytes.len())
    }
}
