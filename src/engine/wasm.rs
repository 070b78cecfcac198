//! WebAssembly as an engine's input.

use super::Input;
use crate::air::passes::{Settings, Stage};
use crate::air::{COMMAND_ENTRY, Module, PROCESS_ENTRY};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::front::wasm;
use crate::route::{Artifact, Run};

struct Binary(Vec<u8>);
struct Text(Source);

impl Artifact for Binary {
    const KIND: &str = "Wasm";
}

impl Artifact for Text {
    const KIND: &str = "Wasm text";
}

impl Input {
    /// A binary WebAssembly module. Its program initializes it, then calls `_start` if that is exported.
    pub fn wasm(bytes: impl Into<Vec<u8>>) -> Input {
        Input::new(Binary(bytes.into()), None)
    }

    /// As [`Input::wasm`], in the text format.
    pub fn wat(source: Source) -> Input {
        // Positions in the lowered code are not offsets in this text.
        Input::new(Text(source), None)
    }
}

/// Makes the top-level program call `_start`. Warns if there is none, though the module seems meant to be run.
fn program(mut lowered: wasm::WasmModule, run: &mut Run<Settings>) -> Module {
    let seems_command =
        lowered.exports.iter().any(|export| [COMMAND_ENTRY, PROCESS_ENTRY].contains(&&*export.name))
            || lowered.imports.iter().any(|import| import.air_name.starts_with(wasm::wasi::PREFIX));
    if !lowered.call_start() && seems_command {
        let message = "the module exports no function `_start` without parameters, so it is only initialized";
        run.warn(&[Diagnostic::new(Code::NoStart, message)]);
    }
    lowered.module
}

pub(super) fn stages() -> [Stage; 2] {
    let text = Stage::converter("lower-text", |Text(source), run| {
        let lowered = wasm::lower_text(&source, &run.settings.limits, run.settings.jobs);
        Ok(program(lowered.map_err(|error| Diagnostics::from(error).in_source(&source))?, run))
    });
    let binary = Stage::converter("lower", |Binary(bytes), run| {
        Ok(program(wasm::lower(&bytes, &run.settings.limits, run.settings.jobs)?, run))
    });
    [text, binary]
}
