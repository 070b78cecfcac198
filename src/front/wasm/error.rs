//! wasmparser's errors as diagnostics.

use wasmparser::Error;

use crate::diag::{Code, Diagnostic, printable};

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        let message = format!("{} (at byte {:#x})", printable(error.message()), error.offset());
        let named = error.missing_wasm_feature().and_then(|features| features.iter_names().next());
        // wasmparser is built without SIMD and components, and then does not say that a feature is missing.
        let unbuilt = [("SIMD", "SIMD"), ("component", "COMPONENT_MODEL")];
        let unbuilt = unbuilt.into_iter().find(|(word, _)| error.message().contains(word)).map(|it| it.1);
        let Some(feature) = named.map(|it| it.0).or(unbuilt) else {
            return Diagnostic::new(Code::InvalidWasm, message);
        };
        let feature = feature.to_lowercase().replace('_', "-");
        Diagnostic::new(Code::WasmFeature, format!("the feature `{feature}` is not supported: {message}"))
            .hint("Airloom accepts WebAssembly 2.0 without SIMD".to_owned())
    }
}
