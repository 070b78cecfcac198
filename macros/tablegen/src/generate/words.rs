//! The encodings of a target whose instructions are words, and the kinds of their fields.

use proc_macro2::TokenStream;
use quote::quote;

use super::target::feature_detection;
use super::tokens::{constant_of, list, option, record, variant, variant_of};
use crate::model::target::Target;
use crate::model::target::encodings::{Word, WordField};
use crate::model::target::rows::Row;
use crate::model::target::words::FieldKind;

pub fn encodings(target: &Target, kinds: &[FieldKind]) -> TokenStream {
    let (names, docs) = (kinds.iter().map(|kind| variant(&kind.name)), kinds.iter().map(|kind| &kind.doc));
    let encodings = target.rows.iter().map(|row| encoding(row, kinds));
    let features = feature_detection(target, quote!(is_aarch64_feature_detected));
    quote! {
        /// A way in which an operand becomes bits.
        #[derive(Clone, Copy, Debug, PartialEq)]
        enum FieldKind { #(#[doc = #docs] #names),* }

        static ENCODINGS: &[Encoding] = &[#(#encodings),*];
        #features
    }
}

fn encoding(row: &Row, kinds: &[FieldKind]) -> TokenStream {
    let words = row.words.iter().map(|Word { syntax, fixed, fields, distance, .. }| {
        let fields = fields.iter().map(|&WordField { operand, kind, size, places }| {
            record!(Field {
                operand: operand as u8,
                kind: variant_of("FieldKind", &kinds[kind].name),
                size,
                places
            })
        });
        let fields = list(fields);
        quote!(Form { fixed: #fixed, fields: #fields, distance: #distance, #[cfg(test)] syntax: #syntax })
    });
    record!(Encoding {
        forms: list(words),
        fused: option(row.fused.as_ref().map(|name| constant_of("row", name)))
    })
}
