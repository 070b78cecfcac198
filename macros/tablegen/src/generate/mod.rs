//! One small generator per output. None of them checks anything: the model has.

mod builder;
mod catalog;
mod cil;
mod evals;
mod identities;
mod interpreter;
mod intrinsics;
mod language;
mod markdown;
mod matcher;
mod optimizers;
pub(crate) mod outside;
mod reference;
mod rewrites;
mod selector;
mod target;
mod tokens;
mod types;
mod wasm;
mod wist;
mod words;
mod x86;

use proc_macro2::TokenStream;

use crate::model::Model;
use crate::model::target::Encoder;

/// A generated file.
#[non_exhaustive]
pub struct Output {
    /// Its path below the output directory.
    pub path: String,
    /// Its contents.
    pub text: String,
}

pub(crate) fn all(model: &Model) -> Vec<Output> {
    let mut outputs = vec![
        rust("codes.rs", catalog::codes(model)),
        rust("types.rs", types::descriptors()),
        rust("with_types.rs", types::for_outside_tables(model)),
        types::literal_reader(),
        rust("catalog.rs", catalog::catalog(model)),
        rust("intrinsics.rs", intrinsics::built_in(model)),
        rust("language.rs", language::descriptors(&model.language)),
        rust("optimizers.rs", optimizers::descriptors(&model.optimizers)),
        rust("passes.rs", optimizers::passes(&model.optimizers)),
        rust("wist.rs", wist::descriptors(&model.wist)),
        rust("builder.rs", builder::methods(model)),
        rust("rewrites.rs", rewrites::rules(model)),
        rust("identities.rs", identities::table(model)),
        rust("rewrite_cases.rs", rewrites::cases(model)),
        rust("wasm.rs", wasm::methods(model)),
        rust("cil.rs", cil::tables(&model.cil)),
        rust("idioms.rs", target::idiom_names()),
        rust("reference.rs", reference::pages(model)),
    ];
    for target in &model.targets {
        let encodings = match &target.encoder {
            Encoder::Iced(_) => x86::encodings(target),
            Encoder::Words(vocabulary) => words::encodings(target, &vocabulary.kinds),
        };
        let parts = [
            ("target", target::description(target)),
            ("encodings", encodings),
            ("select", selector::selector(target, &model.intrinsics)),
        ];
        outputs.extend(parts.map(|(name, code)| rust(&format!("{}/{name}.rs", target.folder), code)));
    }
    outputs.extend(evals::functions(model));
    outputs.extend(interpreter::files(model));
    outputs
}

fn rust(path: &str, code: TokenStream) -> Output {
    // Should a generator write something malformed, rustc explains it better than syn would.
    let text =
        syn::parse2(code.clone()).map_or_else(|_| code.to_string(), |file| prettyplease::unparse(&file));
    Output { path: path.to_owned(), text }
}
