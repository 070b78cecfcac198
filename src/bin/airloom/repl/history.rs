//! The file of `--history`, in the line editor's format: a header, then one entry a line.
//!
//! The editor's own saving rewrites the file and drops old entries, whatever the file was. Here it only ever grows.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use rustyline::DefaultEditor;

use crate::os;
use crate::output::Failure;

const HEADER: &str = "#V2";

pub struct History<'a> {
    path: &'a Path,
    file: File,
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::File(format!("cannot use {} as history: {cause}", path.display()))
}

impl<'a> History<'a> {
    /// Opens a history, or starts one if the file is empty or missing.
    pub fn open(path: &'a Path) -> Result<History<'a>, Failure> {
        let failed = |error| unusable(path, os::cause(&error));
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.read(true).append(true).create(true).open(path).map_err(failed)?;
        let mut history = History { path, file };
        match history.prepare().map_err(failed)? {
            true => Ok(history),
            false => Err(unusable(path, "it holds something else; name a new file")),
        }
    }

    /// Makes the file ready for another entry, if it is a history.
    fn prepare(&mut self) -> io::Result<bool> {
        let found = self.file.metadata()?;
        if !found.is_file() {
            return Ok(false);
        } else if found.len() == 0 {
            self.file.write_all(format!("{HEADER}\n").as_bytes())?;
            return Ok(true);
        }
        let (mut first_line, mut last_byte) = (Vec::new(), [0]);
        BufReader::new(&self.file).take(HEADER.len() as u64 + 2).read_until(b'\n', &mut first_line)?;
        if !matches!(first_line.strip_prefix(HEADER.as_bytes()), Some(b"" | b"\n" | b"\r\n")) {
            return Ok(false);
        }
        self.file.seek(SeekFrom::End(-1))?;
        self.file.read_exact(&mut last_byte)?;
        if last_byte != *b"\n" {
            self.file.write_all(b"\n")?;
        }
        Ok(true)
    }

    pub fn load_into(&self, editor: &mut DefaultEditor) -> Result<(), Failure> {
        editor.load_history(self.path).map_err(|error| unusable(self.path, error))
    }

    /// One write for the whole line, so that sessions can share the file.
    pub fn add(&mut self, entry: &str) -> Result<(), Failure> {
        let line = entry.replace('\\', r"\\").replace('\n', r"\n") + "\n";
        self.file.write_all(line.as_bytes()).map_err(|error| unusable(self.path, os::cause(&error)))
    }
}
