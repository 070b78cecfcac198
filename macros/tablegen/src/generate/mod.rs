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
mod types;
mod wasm;
mod wist;
mod words;
mod x86;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

use crate::model::target::Encoder;
use crate::model::types::Type;
use crate::model::{Model, names};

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
    for each in &model.targets {
        let encodings = match &each.encoder {
            Encoder::Iced(_) => x86::encodings(each),
            Encoder::Words(vocabulary) => words::encodings(each, &vocabulary.kinds),
        };
        let parts = [
            ("target", target::description(each)),
            ("encodings", encodings),
            ("select", selector::selector(each, &model.intrinsics)),
        ];
        outputs.extend(parts.map(|(name, code)| rust(&format!("{}/{name}.rs", each.folder), code)));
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

/// A function or variable name, raw where it would be a keyword.
fn identifier(name: &str) -> Ident {
    let name = names::snake(name);
    syn::parse_str(&name).unwrap_or_else(|_| Ident::new_raw(&name, Span::call_site()))
}

fn variant(name: &str) -> Ident {
    format_ident!("{}", names::camel(name))
}

fn constant(name: &str) -> Ident {
    format_ident!("{}", names::shouted(name))
}

fn type_path(ty: Type) -> TokenStream {
    let name = variant(ty.name);
    quote!(Type::#name)
}

fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

/// An enum with a variant per `(name, doc)`, its list `ALL`, and the name of each.
fn enumeration<'a>(ty: &str, doc: &str, rows: impl Iterator<Item = (&'a str, &'a str)>) -> TokenStream {
    let ty = format_ident!("{ty}");
    let (names, docs): (Vec<&str>, Vec<&str>) = rows.unzip();
    let variants: Vec<Ident> = names.iter().map(|name| variant(name)).collect();
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum #ty { #(#[doc = #docs] #variants),* }

        impl #ty {
            /// Every variant, in table order.
            pub const ALL: &[#ty] = &[#(#ty::#variants),*];

            /// How text spells it.
            pub const fn name(self) -> &'static str {
                // Indexing an array's literal would build it on the stack at each call.
                const NAMES: &[&str] = &[#(#names),*];
                NAMES[self as usize]
            }

            /// The variant spelled `name`.
            #[allow(dead_code, reason = "an enum that is not exported may not need it")]
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }

        impl std::fmt::Display for #ty {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    }
}
