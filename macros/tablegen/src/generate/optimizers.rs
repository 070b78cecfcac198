//! The names of the AIR passes, and the descriptors of the optimizers.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{enumeration, option};
use crate::model::optimizers::{Optimizer, Optimizers};

pub fn passes(table: &Optimizers) -> TokenStream {
    let rows = table.passes.iter().map(|pass| (&*pass.name, &*pass.doc));
    enumeration("Pass", "A built-in pass on AIR.", rows)
}

pub fn descriptors(table: &Optimizers) -> TokenStream {
    let rows = table.optimizers.iter().map(|Optimizer { name, passes, layer }| {
        let layer = option(*layer);
        quote!(Optimizer { name: #name, passes: &[#(#passes),*], layer: #layer })
    });
    quote!(static OPTIMIZERS: &[Optimizer] = &[#(#rows),*];)
}
