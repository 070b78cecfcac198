//! A copy of the tables to make mistakes in.

use std::fs;
use std::path::{Path, PathBuf};

use airloom_tablegen::{Output, generate};

/// A copy of the project's tables, which goes when it is dropped.
pub struct Tables(pub PathBuf);

impl Tables {
    pub fn copy(name: &str) -> Tables {
        fn copy(from: &Path, to: &Path) {
            fs::create_dir_all(to).unwrap();
            for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
                let (from, to) = (entry.path(), to.join(entry.file_name()));
                if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
            }
        }
        let tables =
            Tables(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id())));
        copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tables"), &tables.0);
        tables
    }

    /// Generates with `row` added to the end of `file`. Also gives the number of lines before the row.
    pub fn with(&self, file: &str, row: &[u8]) -> (Result<Vec<Output>, airloom_tablegen::Error>, usize) {
        let path = self.0.join(file);
        let before = fs::read_to_string(&path).unwrap_or_default();
        fs::write(&path, [before.as_bytes(), row].concat()).unwrap();
        let generated = generate(&self.0);
        fs::write(&path, &before).unwrap();
        (generated, before.lines().count())
    }

    /// Each mistake replaces some text of `row`. It must be blamed on the line that starts with the given
    /// text, with the given cause.
    pub fn refuses(&self, file: &str, row: &str, mistakes: &[(&str, &str, &str, &str)]) {
        let row = unclaimed(row);
        for &(right, wrong, blamed, cause) in mistakes {
            assert!(row.contains(right), "the row has no `{right}`");
            let row = row.replacen(right, wrong, 1);
            let (generated, offset) = self.with(file, row.as_bytes());
            let error = generated.err().unwrap_or_else(|| panic!("`{wrong}` is accepted")).to_string();
            let line = offset + 1 + row.lines().position(|line| line.trim().starts_with(blamed)).unwrap();
            let place = format!("tables/{file}:{line}: ");
            assert!(
                error.starts_with(&place) && error.contains(cause),
                "wanted {place}…{cause}…, but got {error}"
            );
        }
    }

    /// As [`Tables::refuses`], where each mistake replaces some text of the project's own `file`. It is blamed on
    /// the first line of `blamed_file` that holds the given text.
    pub fn refuses_edits(&self, file: &str, blamed_file: &str, mistakes: &[(&str, &str, &str, &str)]) {
        let (path, read) = (self.0.join(file), |file| fs::read_to_string(self.0.join(file)).unwrap());
        let text = read(file);
        for &(right, wrong, blamed, cause) in mistakes {
            assert!(text.contains(right), "{file} has no `{right}`");
            fs::write(&path, text.replacen(right, wrong, 1)).unwrap();
            let error =
                generate(&self.0).err().unwrap_or_else(|| panic!("`{wrong}` is accepted")).to_string();
            let line = 1 + read(blamed_file).lines().position(|line| line.contains(blamed)).unwrap();
            let place = format!("tables/{blamed_file}:{line}: ");
            assert!(
                error.starts_with(&place) && error.contains(cause),
                "wanted {place}…{cause}…, but got {error}"
            );
        }
        fs::write(&path, text).unwrap();
    }
}

impl Drop for Tables {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// The row under a name of its own, so that these tests still pass once someone adds the real one.
pub fn unclaimed(row: &str) -> String {
    row.replacen("\"\ndoc", "_sample\"\ndoc", 1)
}
