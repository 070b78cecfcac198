//! The descriptors of value types, and what else `airloom` needs in order to know them as the generator does.

use proc_macro2::TokenStream;
use quote::quote;

use super::Output;
use super::tokens::{enumeration, namesake};
use crate::model::Model;
use crate::model::types::Type;

pub fn descriptors() -> TokenStream {
    let types = Type::all();
    let names = enumeration("Type", "The type of a value.", types.iter().map(|ty| (ty.name, ty.doc)));
    let sizes = types.iter().map(|ty| ty.bytes);
    let classes = types.iter().map(|ty| ty.class);
    let literals = types.iter().map(|ty| namesake("Literal", &ty.literal));
    quote! {
        #names
        const BYTES: &[u32] = &[#(#sizes),*];
        const CLASSES: &[Class] = &[#(#classes),*];
        const LITERALS: &[Literal] = &[#(#literals),*];
    }
}

/// The generator's own reader of literals, without the opening comment, which `include!` does not allow.
pub fn literal_reader() -> Output {
    let lines =
        include_str!("../literal.rs").split_inclusive('\n').skip_while(|line| line.starts_with("//!"));
    Output { path: "literal.rs".to_owned(), text: lines.collect() }
}

/// A macro that hands the table's text to the one behind `intrinsics!`, whose package does not hold the tables.
pub fn for_outside_tables(model: &Model) -> TokenStream {
    let text = &model.types_text;
    quote! {
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __with_types {
            ($macro:path, $argument:literal) => { $macro!($argument, #text); };
        }
    }
}
