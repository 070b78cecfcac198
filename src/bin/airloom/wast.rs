//! `airloom wast`.

use std::path::PathBuf;

use airloom::dialect::DEFAULT_PRESET;
use airloom::engine::wast;

use crate::compile::Compile;
use crate::files;
use crate::output::{self, Failure, usage};

/// Runs each script, and gives the exit status. One that cannot be read counts as one failure.
pub fn run(paths: &[PathBuf], compile: &Compile) -> Result<u8, Failure> {
    if compile.dialect.is_some() || compile.fuel.is_some() || compile.route || !compile.set.is_empty() {
        return Err(usage("scripts go straight to the backend: no --dialect, --fuel, --set or --route"));
    }
    let engine = compile.engine(DEFAULT_PRESET)?;
    let (mut passed, mut failed) = (0, 0);
    for path in paths {
        let tally = files::read(path, &engine.options().limits)
            .and_then(|file| Ok(wast::run(&file.name, &file.bytes, engine.backend(), engine.options())?));
        match tally {
            Ok(tally) => {
                (passed, failed) = (passed + tally.passed, failed + tally.failures.len());
                if !tally.failures.is_empty() {
                    Failure::from(tally.failures).report();
                }
            }
            Err(failure) => {
                failed += 1;
                failure.report();
            }
        }
    }
    output::print(&format!("{passed} passed, {failed} failed\n")).map(|()| u8::from(failed > 0))
}
