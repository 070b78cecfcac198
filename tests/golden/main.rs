//! Golden files under testdata/: which test reads each. `AIRLOOM_BLESS=1` rewrites what they expect. See docs/testing.md.

#[path = "../common/mod.rs"]
mod common;
mod families;
mod file;
mod object;
mod run;
mod stage;

use std::path::Path;
use std::{env, fs};

use file::{File, LANGUAGES, language_of};
use similar::TextDiff;
use stage::stage_of;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

datatest_stable::harness! {
    // Every file but an editor's (`.NAME` or `NAME~`), so that one in the wrong folder or with the wrong ending
    // cannot pass unread.
    { test = golden, root = "testdata", pattern = r"^(?!(.*/)?\.|.*~(/|$))" },
    { test = families, root = "tables", pattern = r"/select\w*\.toml$" },
}

fn golden(path: &Path) -> Result<()> {
    // The harness would show an error in its `Debug` form.
    test(path).unwrap_or_else(|error| panic!("{error}"));
    Ok(())
}

fn families(table: &Path) -> Result<()> {
    families::are_pinned(table)
}

fn test(path: &Path) -> Result<()> {
    match (language_of(path), stage_of(path)) {
        (Some(_), Some(stage)) => {
            // First, since blessing an outcome moves the source positions that machine code holds.
            let file = File::read(path)?;
            if file.has_requests() {
                run::test(path, &file)?;
            }
            let file = File::read(path)?;
            file.round_trip()?;
            pin(&path.with_extension("out"), &stage::text(stage, &file)?)
        }
        (Some(_), None) if is_below("run", path) => {
            let file = File::read(path)?;
            file.round_trip()?;
            run::test(path, &file)
        }
        _ if serves_an_input(path)? => Ok(()),
        _ => Err("no test reads this file; see docs/testing.md".into()),
    }
}

fn is_below(folder: &str, path: &Path) -> bool {
    path.starts_with(Path::new("testdata").join(folder))
}

/// Whether the test of another file reads this one.
fn serves_an_input(path: &Path) -> Result<bool> {
    // The harness follows no symbolic link.
    let is_tested = |input: &Path| input.is_file() && !input.is_symlink();
    let has_input = || LANGUAGES.iter().any(|language| is_tested(&path.with_extension(language.0)));
    Ok(match path.extension().and_then(|it| it.to_str()) {
        Some("wistdialect") => is_named_by_a_sibling(path)?,
        Some("out") => stage_of(path).is_some() && has_input(),
        _ => false,
    })
}

fn is_named_by_a_sibling(dialect: &Path) -> Result<bool> {
    let mention = format!(" dialect: {}", dialect.file_name().unwrap_or_default().display());
    for sibling in fs::read_dir(dialect.with_file_name(""))? {
        let sibling = sibling?.path();
        if language_of(&sibling).is_some() && fs::read_to_string(sibling)?.contains(&mention) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn pin(path: &Path, found: &str) -> Result<()> {
    let expected = fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
    if expected != found && env::var_os("AIRLOOM_BLESS").is_some_and(|value| value == "1") {
        return Ok(fs::write(path, found)?);
    }
    assert_same(&path.display().to_string(), &expected, "found (AIRLOOM_BLESS=1 accepts it)", found);
    Ok(())
}

fn assert_same(old_name: &str, old: &str, new_name: &str, new: &str) {
    assert!(old == new, "\n{}", TextDiff::from_lines(old, new).unified_diff().header(old_name, new_name));
}
