//! The bytes of a finished file.

use std::io;
use std::path::Path;

use super::unit::{Content, Unit};
use super::{Output, Target, executable, relocatable, save, stack_maps};
use crate::diag::{Code, Diagnostic};

/// So much code and data that a 32-bit distance still reaches across it, padding included.
const MOST_BYTES: u64 = 1 << 30;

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
    /// or else left as it was. A symbolic link is followed. A device, a pipe or an open descriptor such as `/dev/stdout`
    /// is written to.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        save::save(&self.bytes, path.as_ref(), self.is_executable)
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
