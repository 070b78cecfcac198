//! The code for an intrinsics table of another crate.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{evals, identifier, intrinsics};
use crate::model::intrinsics::{Intrinsic, Meaning};
use crate::model::names;

pub fn table(rows: &[Intrinsic]) -> TokenStream {
    let (count, descriptors) = (rows.len(), rows.iter().map(descriptor));
    let names: Vec<_> = rows.iter().map(|row| identifier(&row.name)).collect();
    let docs = rows.iter().map(|row| format!("{} `{}`", row.doc, row.signature));
    let (functions, checks) = (rows.iter().map(function), rows.iter().map(checks));
    quote! {
        /// The intrinsics of this table, for the AIR builder's `intrinsic`.
        #[derive(Clone, Copy, Debug)]
        pub struct Rows { #(#[doc = #docs] pub #names: ::airloom::catalog::Intrinsic,)* }

        /// Makes this table's intrinsics known to the whole process, once however often it is called.
        /// It fails if another table has taken one of their names.
        pub fn register() -> ::core::result::Result<Rows, ::airloom::diag::Diagnostics> {
            use ::airloom::catalog::{rows::*, *};
            static ROWS: [IntrinsicInfo; #count] = [#(#descriptors),*];
            #(#checks)*
            // SAFETY: each descriptor and its handler come from the same row.
            let [#(#names),*] = unsafe { Intrinsic::register(&ROWS) }?;
            Ok(Rows { #(#names),* })
        }

        #[allow(clippy::all, missing_docs, unused_braces, unused_parens, unused_variables)]
        mod eval {
            use ::airloom::catalog::rows::*;
            #(#functions)*
        }
    }
}

/// Other crates cannot write one as a literal, since it may gain fields.
fn descriptor(row: &Intrinsic) -> TokenStream {
    let ((names, values), traps): ((Vec<_>, Vec<_>), _) =
        (intrinsics::fields(row).into_iter().unzip(), row.traps);
    quote!({
        let mut info = BLANK;
        #(info.#names = #values;)*
        info.effects.traps = #traps;
        info
    })
}

/// It passes through a macro named after the row, so that rustc's message about a type error names the row.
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
    let Meaning::Eval(eval, location) = &row.meaning else { return quote!() };
    let expected = row.examples.iter().filter_map(|it| Some((it.outcome.as_ref().err()?, &it.location)));
    let checks = eval.traps.iter().map(|kind| (kind, location)).chain(expected).map(|(kind, location)| {
        let message = format!("{location}: unknown trap `{kind}`");
        quote!(
            const _: () = ::core::assert!(is_trap(#kind), "{}", #message);
        )
    });
    quote!(#(#checks)*)
}
