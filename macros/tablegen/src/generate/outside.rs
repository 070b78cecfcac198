//! The code for an intrinsics table of another crate.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::tokens::identifier;
use super::{evals, intrinsics};
use crate::model::intrinsics::Intrinsic;
use crate::model::names;

pub fn table(rows: &[Intrinsic]) -> TokenStream {
    let (count, descriptors) = (rows.len(), rows.iter().map(descriptor));
    let names: Vec<_> = rows.iter().map(|row| identifier(&row.name)).collect();
    let docs = rows.iter().map(|row| format!("{} `{}`", row.doc, row.signature));
    let (functions, checks) = (rows.iter().map(function), rows.iter().map(checks));
    let tests = rows.iter().enumerate().filter(|(_, row)| !row.examples.is_empty()).map(test);
    quote! {
        /// The intrinsics of this table, for the AIR builder's `intrinsic`.
        #[derive(Clone, Copy, Debug)]
        pub struct Rows { #(#[doc = #docs] pub #names: ::airloom::catalog::Intrinsic,)* }

        /// Makes this table's intrinsics known to the whole process, once however often it is called.
        /// It fails if another table has taken one of their names.
        pub fn register() -> ::core::result::Result<Rows, ::airloom::diag::Diagnostics> {
            // SAFETY: each descriptor and its handler come from the same row.
            let [#(#names),*] = unsafe { ::airloom::catalog::Intrinsic::register(&descriptors::ROWS) }?;
            Ok(Rows { #(#names),* })
        }

        mod descriptors {
            use ::airloom::catalog::{rows::*, *};
            use super::eval;
            pub(super) static ROWS: [IntrinsicInfo; #count] = [#(#descriptors),*];
            #(#checks)*
        }

        #[cfg(test)]
        mod examples { #(#tests)* }

        #[allow(clippy::all, missing_docs, unused_braces, unused_imports, unused_parens, unused_variables)]
        mod eval {
            use ::airloom::catalog::rows::*;
            use ::core::sync::atomic::{*, Ordering::SeqCst};
            #(#functions)*
        }
    }
}

/// The test of a row's examples. It needs no `register`, so
/// it cannot clash with a table that another test registers.
fn test((index, row): (usize, &Intrinsic)) -> TokenStream {
    let (name, location) = (identifier(&row.name), row.location.to_string());
    quote! {
        #[test]
        fn #name() {
            // SAFETY: the descriptor, its handler and its examples come from the same row.
            unsafe { ::airloom::catalog::outside::test_examples(&super::descriptors::ROWS[#index], #location) }
        }
    }
}

/// A descriptor is `#[non_exhaustive]`, so another crate must fill in a blank one.
fn descriptor(row: &Intrinsic) -> TokenStream {
    let (names, values): (Vec<_>, Vec<_>) = intrinsics::fields(row).into_iter().unzip();
    let traps = row.traps;
    let (reads, writes) = (intrinsics::regions(&row.reads), intrinsics::regions(&row.writes));
    quote!({
        let mut info = BLANK;
        #(info.#names = #values;)*
        info.effects.reads = #reads;
        info.effects.writes = #writes;
        info.effects.traps = #traps;
        info
    })
}

/// The row's function, inside a macro named after the row, so that rustc's message about a type error names that.
fn function(row: &Intrinsic) -> TokenStream {
    let name = format_ident!("row_{}_on_line_{}", names::snake(&row.name), row.location.line);
    let function = evals::function(row);
    quote! {
        macro_rules! #name { () => { #function } }
        #name!();
    }
}

/// Only Airloom's own tables know which traps there are, so rustc checks the row against them.
fn checks(row: &Intrinsic) -> TokenStream {
    let checks = row.named_traps().map(|(kind, location)| {
        let message = format!("{location}: unknown trap `{kind}`");
        quote!(
            const _: () = ::core::assert!(is_trap(#kind), "{}", #message);
        )
    });
    quote!(#(#checks)*)
}
