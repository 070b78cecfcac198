//! wasmparser's errors as diagnostics. Inside this front end, their positions are offsets in the binary.

use wasmparser::Error;

use crate::diag::{Code, Diagnostic, Pos, printable};

// For `?` in this front end. The version of wasmparser is no part of the API.
#[doc(hidden)]
impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        let (message, pos) = (printable(error.message()), Pos::new(error.offset() as u32));
        let feature = match error.missing_wasm_feature().and_then(|features| features.iter_names().next()) {
            Some((name, _)) => name.to_lowercase().replace('_', "-"),
            // For this one, wasmparser names no feature.
            None if error.message().starts_with("multiple memories") => "multi-memory".to_owned(),
            None => return Diagnostic::new(Code::InvalidWasm, message).at(pos),
        };
        unsupported(&feature, &message).at(pos)
    }
}

pub(super) fn unsupported(feature: &str, cause: &str) -> Diagnostic {
    Diagnostic::new(Code::WasmFeature, format!("the feature `{feature}` is not supported: {cause}"))
        .hint("Airloom accepts WebAssembly 2.0, tail calls, extended constants and exceptions".to_owned())
}

/// Moves the position into the message, since a binary has no text to show.
pub(super) fn at_byte(error: Diagnostic) -> Diagnostic {
    let Some(span) = error.span else { return error };
    Diagnostic { message: format!("{} (at byte {:#x})", error.message, span.start), span: None, ..error }
}
