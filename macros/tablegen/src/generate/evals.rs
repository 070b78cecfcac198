//! The functions made from `eval` and `run`.
//!
//! Each goes into a file named after its row and line, so that rustc's message about a type error points
//! back to the table.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{constant, identifier, spelled};
use super::{Output, rust};
use crate::model::Model;
use crate::model::intrinsics::{Intrinsic, Meaning};
use crate::model::types::Slot;

pub fn functions(model: &Model) -> Vec<Output> {
    let (mut outputs, mut evals, mut runs, mut dispatch) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for row in &model.intrinsics {
        let Some(Meaning { location, is_run, .. }) = &row.meaning else { continue };
        let path = format!("{}/line-{}/{}.rs", location.file, location.line, row.name);
        let include = format!("/{path}");
        let include = quote!(include!(concat!(env!("OUT_DIR"), #include)););
        if *is_run {
            let (id, name) = (constant(&row.name), identifier(&row.name));
            dispatch.push(quote!(Intrinsic::#id => Some(#name::handler),));
            runs.push(include);
        } else {
            evals.push(include);
        }
        outputs.push(rust(&path, function(row)));
    }
    outputs.push(rust("eval.rs", quote!(#(#evals)*)));
    outputs.push(rust(
        "run.rs",
        quote! {
            #(#runs)*
            /// The handler of an intrinsic that works on run-time state.
            pub(super) fn handler(intrinsic: Intrinsic) -> Option<Handler> {
                match intrinsic { #(#dispatch)* _ => None }
            }
        },
    ));
    outputs
}

/// A value of `any` type is seen as its bits.
pub fn rust_type(slot: Slot) -> TokenStream {
    spelled(slot.map_or("u64", |ty| ty.rust))
}

/// The typed function of one row; the attribute adds the handler that works on slots.
pub fn function(row: &Intrinsic) -> TokenStream {
    let Some(eval) = row.code() else { return quote!() };
    // Without `writes`, rustc refuses a method that changes the context.
    let access = (!row.writes.is_empty()).then(|| quote!(mut));
    let context = row.has_run().then(|| quote!(#[context] cx: &#access Context,));
    let operands = row.operands.iter().map(|operand| identifier(&operand.name));
    let (name, body) = (identifier(&row.name), &eval.expression);
    let params = row.params.iter().map(|(name, slot)| {
        let (name, ty) = (identifier(name), rust_type(*slot));
        quote!(#name: #ty)
    });
    let results = row.results.iter().map(|&slot| match slot {
        // A `run` row hands on the address of a string that its instance owns.
        Some(ty) if ty.name == "str" => quote!(u64),
        _ => rust_type(slot),
    });
    let result = if row.results.len() == 1 { quote!(#(#results)*) } else { quote!((#(#results),*)) };
    let guard = eval.may_panic.then(|| quote!(catch_panics));
    let mut body = quote!({
        let result: #result = #body;
        Ok(result)
    });
    // No backend has a row whose feature is off, so nothing reaches its stand-in.
    if let Some(feature) = &row.feature {
        body = quote!({
            #[cfg(feature = #feature)]
            #body
            #[cfg(not(feature = #feature))]
            Err(TrapKind::Backend)
        });
    }
    quote! {
        #[row_handler(#guard)]
        pub fn #name(#context #(#[operand] #operands: u32,)* #(#params),*) -> Result<#result, TrapKind> #body
    }
}
