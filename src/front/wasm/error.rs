//! wasmparser's errors as diagnostics. Inside this front end, their positions are offsets in the binary.

use wasmparser::Error;

use crate::diag::{Code, Diagnostic, Pos, printable};

/// How the messages start for which wasmparser names no missing feature, though there is one.
const IMPLIED: [(&str, &str); 1] = [("multiple memories", "multi-memory")];

// For `?` in this front end. The version of wasmparser is no part of the API.
#[doc(hidden)]
impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        let (message, pos) = (printable(error.message()), Pos::new(error.offset() as u32));
        let named = error.missing_wasm_feature().and_then(|features| features.iter_names().next());
        let implied = IMPLIED.iter().find(|(start, _)| error.message().starts_with(start)).map(|it| it.1);
        let Some(feature) = named.map(|it| it.0).or(implied) else {
            return Diagnostic::new(Code::InvalidWasm, message).at(pos);
        };
        unsupported(&feature.to_lowercase().replace('_', "-"), &message).at(pos)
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
