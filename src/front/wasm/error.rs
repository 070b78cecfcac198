//! wasmparser's errors as diagnostics. Inside this front end, their positions are offsets in the binary.

use wasmparser::Error;

use crate::diag::{Code, Diagnostic, Pos, printable};

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        let (message, pos) = (printable(error.message()), Pos::new(error.offset() as u32));
        let named = error.missing_wasm_feature().and_then(|features| features.iter_names().next());
        // wasmparser is built without SIMD and components, and then does not say that a feature is missing.
        let unbuilt = [("SIMD", "SIMD"), ("component", "COMPONENT_MODEL")];
        let unbuilt = unbuilt.into_iter().find(|(word, _)| error.message().contains(word)).map(|it| it.1);
        let Some(feature) = named.map(|it| it.0).or(unbuilt) else {
            return Diagnostic::new(Code::InvalidWasm, message).at(pos);
        };
        let feature = feature.to_lowercase().replace('_', "-");
        Diagnostic::new(Code::WasmFeature, format!("the feature `{feature}` is not supported: {message}"))
            .hint("Airloom accepts WebAssembly 2.0 without SIMD".to_owned())
            .at(pos)
    }
}

/// Moves the position into the message, since a binary has no text to show.
pub(super) fn at_byte(error: Diagnostic) -> Diagnostic {
    let Some(span) = error.span else { return error };
    Diagnostic { message: format!("{} (at byte {:#x})", error.message, span.start), span: None, ..error }
}
