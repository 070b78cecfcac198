//! WebAssembly as an engine's input.

use super::Input;
use crate::air::passes::Stage;
use crate::diag::{Diagnostics, Source};
use crate::front::wasm;
use crate::route::Artifact;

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

pub(super) fn stages() -> [Stage; 2] {
    let program = |mut lowered: wasm::WasmModule| {
        lowered.call_start();
        lowered.module
    };
    let text = Stage::converter("lower-text", move |Text(source), run| {
        let lowered = wasm::lower_text(&source, &run.settings.limits, run.settings.jobs);
        lowered.map(program).map_err(|error| Diagnostics::from(error).in_source(&source))
    });
    let binary = Stage::converter("lower", move |Binary(bytes), run| {
        Ok(program(wasm::lower(&bytes, &run.settings.limits, run.settings.jobs)?))
    });
    [text, binary]
}
