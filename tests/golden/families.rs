//! That some file in testdata/asm pins each family of selection rules, which is a `[[…]]` group of the table.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use airloom::backend::Processor;
use walkdir::WalkDir;

use crate::Result;
use crate::common::child::this_program;
use crate::file::File;
use crate::stage::{self, stage_of};

/// Set in the process that runs this test alone. The log of rules is the process's, and other tests write to it too.
const ALONE: &str = "AIRLOOM_FAMILIES_ALONE";

pub fn are_pinned(table: &Path) -> Result<()> {
    let mut processors = Processor::ALL.iter();
    let processor = processors
        .find(|it| table.starts_with(format!("tables/{it}")))
        .ok_or("no processor has this table")?;
    if env::var_os(ALONE).is_none() {
        let child = this_program()
            .args(["--exact", &format!("families::{}", table.strip_prefix("tables")?.display())])
            .env(ALONE, "1")
            .output()?;
        let said = String::from_utf8_lossy(&child.stdout);
        assert!(child.status.success() && said.contains(" 1 passed"), "{said}");
        return Ok(());
    }
    for entry in WalkDir::new("testdata/asm") {
        let path = entry?.into_path();
        // Building an object also compiles Airloom's own routines, whose text no file pins.
        if let (Ok(file), Some(stage)) = (File::read(&path), stage_of(&path))
            && !stage::has_object(&file)
        {
            // A file that does not compile fails its own test.
            _ = stage::text(stage, &file);
        }
    }

    let text = fs::read_to_string(table)?;
    let starts = Vec::from_iter((1..).zip(text.lines()).filter(|it| it.1.starts_with("[[")).map(|it| it.0));
    let mut is_pinned = BTreeMap::<usize, bool>::new();
    for (rule, has_fired) in
        processor.selection_rules().filter(|rule| rule.0.starts_with(&*table.to_string_lossy()))
    {
        // A rule starts with `FILE:LINE:`.
        let line: usize = rule.split(':').nth(1).ok_or("a rule has no line")?.parse()?;
        let start = starts.iter().rfind(|&&start| start < line).ok_or("a rule is in no family")?;
        *is_pinned.entry(*start).or_default() |= has_fired;
    }
    let missing = Vec::from_iter(is_pinned.iter().filter(|it| !it.1).map(|it| it.0));
    assert!(
        missing.is_empty(),
        "no file in testdata/asm pins the families at lines {missing:?} of {}",
        table.display()
    );
    Ok(())
}
