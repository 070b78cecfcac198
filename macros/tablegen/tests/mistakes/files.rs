//! Tables as files: where they lie, how they are saved, and what a new row reaches.

use std::fs;
use std::path::Path;

use airloom_tablegen::{Output, generate};

use crate::samples::{MIDPOINT, NEW_INTRINSICS, SKIP, TUCK};
use crate::tables::{Tables, unclaimed};

#[test]
fn a_new_row_reaches_the_code_and_the_reference() {
    let tables = Tables::copy("accepted");
    fs::write(tables.0.join(NEW_INTRINSICS), unclaimed(MIDPOINT)).unwrap();
    let reads_first =
        "[[opcode]]\nname = 'unset'\ndoc = 'Zero.'\nlocals = ['t: f32']\nexpansion = ['local.get t']\n";
    let outputs =
        tables.with("opcodes.toml", (unclaimed(TUCK) + &unclaimed(SKIP) + reads_first).as_bytes()).0.unwrap();
    let zeroes = |output: &Output| output.text.contains("StepOperand::Constant(Type::F32, 0u64)");
    assert!(outputs.iter().any(zeroes), "a local that is read first must be zeroed at each use");
    for name in ["i64.midpoint_sample", "tuck_sample", "jmp_if_zero_sample"] {
        let has = |text: String| outputs.iter().any(|output| output.text.contains(&text));
        assert!(has(format!("\"{name}\"")), "no descriptor for {name}");
        assert!(has(format!("{}(", name.replace('.', "_"))), "no builder method for {name}");
        assert!(has(format!("`{name}")), "no reference entry for {name}");
    }
}

#[test]
fn a_table_is_read_as_editors_save_it() {
    let (tables, row) = (Tables::copy("saved"), unclaimed(MIDPOINT));
    let texts = |row: &str| {
        let outputs = tables.with(NEW_INTRINSICS, row.as_bytes()).0.unwrap();
        outputs.into_iter().map(|output| output.text).collect::<Vec<_>>()
    };
    let clean = texts(&row);
    assert!(texts(&format!("\u{feff}{}", row.replace('\n', "\r\n"))) == clean);
    assert!(texts(&row.replace('\n', "\r")) == clean);
    let error = tables.with(NEW_INTRINSICS, b"\n# milj\xf6\n").0.err().unwrap().to_string();
    assert!(error.starts_with("tables/intrinsics/zz_new.toml:2: this is not UTF-8"), "{error}");
}

#[test]
fn a_table_that_nothing_would_read_is_refused() {
    for (file, cause) in [
        ("mine.toml", "nothing reads a table in this place"),
        ("x86_64/mine.toml", "nothing reads a table in this place"),
        ("intrinsics/mine.toml.txt", "must end in `.toml`"),
        ("intrinsics/mine.TOML", "must end in `.toml`"),
    ] {
        let tables = Tables::copy("misplaced");
        fs::write(tables.0.join("intrinsics/logic.toml~"), "an editor's backup").unwrap();
        let error = tables.with(file, unclaimed(MIDPOINT).as_bytes()).0.err().unwrap().to_string();
        assert!(error.starts_with(&format!("tables/{file}:")) && error.contains(cause), "{error}");
    }
}

/// A block of TOML in the manual names its table in its first line.
#[test]
fn the_rows_that_the_manual_adds_are_accepted() {
    let tables = Tables::copy("manual");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut added = 0;
    // This step changes a line, where all others add rows.
    let registers = tables.0.join("aarch64/registers.toml");
    let before = fs::read_to_string(&registers).unwrap();
    if !before.contains("\"crc\"") {
        fs::write(&registers, before.replace("features = [", "features = [\"crc\", ")).unwrap();
    }
    for subject in
        ["an-intrinsic", "an-effectful-row", "an-opcode", "an-instruction", "a-type", "a-wist-function"]
    {
        let page = format!("docs/add-{subject}.md");
        for block in fs::read_to_string(root.join(page)).unwrap().split("```toml\n# tables/").skip(1) {
            let (file, rows) = block.split("```").next().unwrap().split_once('\n').unwrap();
            let before = fs::read_to_string(tables.0.join(file)).unwrap_or_default();
            // Whoever follows the page has added them already.
            if !before.contains(rows.trim()) {
                fs::write(tables.0.join(file), before + "\n" + rows).unwrap();
            }
            added += 1;
        }
    }
    assert_eq!((generate(&tables.0).err().map(|error| error.to_string()), added), (None, 22));
}
