//! The pages of `docs/reference`.

mod operations;
mod optimization;
mod targets;
mod wist;

use proc_macro2::TokenStream;
use quote::quote;

use super::markdown::{Page, code};
use crate::model::Model;

pub fn pages(model: &Model) -> TokenStream {
    let mut pages = vec![
        ("opcodes", operations::opcodes(model)),
        ("intrinsics", operations::intrinsics(model)),
        ("ssa", operations::ssa(model)),
        ("rewrites", optimization::rewrites(model)),
        ("optimizers", optimization::optimizers(&model.optimizers)),
        ("wasm", wasm(model)),
        ("wist", wist::page(&model.language, &model.wist)),
        ("abi", targets::conventions(&model.targets)),
        ("diagnostics", diagnostics(model)),
    ];
    pages.extend(model.targets.iter().map(|target| (target.folder, targets::rows(target))));
    let pages = pages.iter().map(|(name, page)| {
        let (file, text) = (format!("{name}.md"), page.text());
        quote!((#file, #text))
    });
    quote! {
        /// The file name and Markdown text of each reference page.
        pub const PAGES: &[(&str, &str)] = &[#(#pages),*];
    }
}

fn wasm(model: &Model) -> Page {
    let rows = model.wasm.iter().map(|row| [&row.name, &row.becomes.name]);
    Page::new("WebAssembly operators", "`tables/wasm.toml`").table(
        "Operators that become one instruction",
        ["Operator", "In AIR"],
        rows.map(|names| names.map(code)),
    )
}

fn diagnostics(model: &Model) -> Page {
    let codes = model
        .diagnostics
        .iter()
        .map(|entry| [entry.code.clone(), code(&entry.row.name), entry.row.doc.clone()]);
    let traps = model.traps.iter().map(|trap| [code(&trap.name), trap.doc.clone()]);
    Page::new("Diagnostics and traps", "`tables/diagnostics` and `tables/traps.toml`")
        .table("Diagnostics", ["Code", "Name", "Given when"], codes)
        .table("Traps", ["Kind", "Message"], traps)
}
