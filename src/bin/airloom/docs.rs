//! `airloom docs`: the reference pages, as the tables and the backends give them.

use std::fs;
use std::path::Path;

use airloom::backend::support_page;
use airloom::catalog::reference::PAGES;

use crate::output::{Failure, usage};

/// Writes the pages that are stale, or with `check` only names them.
pub fn regenerate(check: bool) -> Result<(), Failure> {
    let folder = Path::new("docs/reference");
    if !Path::new("tables").is_dir() {
        return Err(usage("`airloom docs` must run in the folder that holds tables/"));
    }
    let support = support_page();
    let pages = [PAGES, &[("support.md", &support)]].concat();
    // A checkout may have changed the line endings.
    let is_current =
        |name, text| fs::read_to_string(folder.join(name)).is_ok_and(|it| it.replace("\r\n", "\n") == text);
    let stale: Vec<_> = pages.iter().filter(|&&(name, text)| !is_current(name, text)).collect();
    if check && !stale.is_empty() {
        let names = stale.iter().map(|page| page.0).collect::<Vec<_>>().join(", ");
        let message = format!("stale in {}: {names}; run `cargo run -- docs`", folder.display());
        return Err(Failure::File(message));
    }
    for (name, text) in stale {
        let path = folder.join(name);
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
        written.map_err(|error| Failure::io("write", &path, &error))?;
    }
    let found = fs::read_dir(folder).map_err(|error| Failure::io("read", folder, &error))?.flatten();
    for path in found.map(|entry| entry.path()) {
        if path.extension().is_some_and(|it| it == "md") && !pages.iter().any(|page| path.ends_with(page.0)) {
            return Err(Failure::File(format!("no table generates {}; move or delete it", path.display())));
        }
    }
    Ok(())
}
