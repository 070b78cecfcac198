//! The names of the AIR passes, the descriptors of the optimizers, and their reference page.

use proc_macro2::TokenStream;
use quote::quote;

use super::reference::{Page, code};
use super::{enumeration, option};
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

pub fn page(table: &Optimizers) -> Page {
    let optimizers = table.optimizers.iter().map(|Optimizer { name, passes, layer }| {
        let layer = layer.map(|layer| format!("the layer {}", code(layer)));
        [code(name), passes.iter().map(code).chain(layer).collect::<Vec<_>>().join(", ")]
    });
    let passes = table.passes.iter().map(|pass| [code(&pass.name), pass.doc.clone()]);
    Page::new("Optimizers", "`tables/optimizers.toml`")
        .table("Optimizers", ["Optimizer", "Stands for"], optimizers)
        .table("AIR passes, in order", ["Pass", "Does"], passes)
}
