//! The descriptors of Wist's modules, groups and presets.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{enumeration, list, record, wrap};
use crate::model::language::{Language, Module};
use crate::model::names::Named;

pub fn descriptors(language: &Language) -> TokenStream {
    let rows = language.modules.iter().map(|module| (&*module.row.name, &*module.row.doc));
    let modules = enumeration("LanguageModule", "A part of Wist that a dialect can select.", rows);
    let infos = language.modules.iter().map(|Module { spellings, needs, replaces, brings, .. }| {
        let [needs, replaces, brings] = [needs, replaces, brings].map(|set| wrap("Modules", set));
        record!(ModuleInfo { spellings: list(spellings), needs, replaces, brings })
    });
    let groups = language.groups.iter().map(|(name, members)| quote!((#name, Modules(#members))));
    let presets = language.presets.iter().map(|(Named { name, .. }, text)| record!(Preset { name, text }));
    quote! {
        #modules
        static MODULES: &[ModuleInfo] = &[#(#infos),*];
        static GROUPS: &[(&str, Modules)] = &[#(#groups),*];
        static PRESETS: &[Preset] = &[#(#presets),*];
    }
}
