//! The descriptors of Wist's modules, groups and presets.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::enumeration;
use crate::model::language::{Language, Module};
use crate::model::names::Named;

pub fn descriptors(language: &Language) -> TokenStream {
    let rows = language.modules.iter().map(|module| (&*module.row.name, &*module.row.doc));
    let modules = enumeration("LanguageModule", "A part of Wist that a dialect can select.", rows);
    let infos = language.modules.iter().map(|Module { spellings, needs, replaces, brings, .. }| {
        quote!(ModuleInfo {
            spellings: &[#(#spellings),*], needs: Modules(#needs), replaces: Modules(#replaces), brings: Modules(#brings)
        })
    });
    let groups = language.groups.iter().map(|(name, members)| quote!((#name, Modules(#members))));
    let presets =
        language.presets.iter().map(|(Named { name, .. }, text)| quote!(Preset { name: #name, text: #text }));
    quote! {
        #modules
        static MODULES: &[ModuleInfo] = &[#(#infos),*];
        static GROUPS: &[(&str, Modules)] = &[#(#groups),*];
        static PRESETS: &[Preset] = &[#(#presets),*];
    }
}
