//! What x86-64 alone needs: the encodings of its rows, and the detection of its features.

use proc_macro2::TokenStream;
use quote::quote;

use super::target::feature_detection;
use super::tokens::{constant_of, list, namesake, option, record, variant_of};
use crate::model::target::Target;
use crate::model::target::encodings::{Field, Form};
use crate::model::target::rows::Row;

pub fn encodings(target: &Target) -> TokenStream {
    let encodings = target.rows.iter().map(encoding);
    let features = feature_detection(target, quote!(is_x86_feature_detected));
    quote! {
        static ENCODINGS: &[Encoding] = &[#(#encodings),*];
        #features
    }
}

fn encoding(row: &Row) -> TokenStream {
    record!(Encoding {
        forms: list(row.forms.iter().map(|each| form(row, each))),
        prefix: option(row.prefix.map(|name| variant_of("Prefix", name))),
        untied: option(row.untied.as_ref().map(|name| constant_of("row", name))),
    })
}

fn form(row: &Row, form: &Form) -> TokenStream {
    let named = form.fields.iter().filter(|field| field.implied.is_none());
    let implied = form.fields.iter().filter_map(|field| field.implied);
    record!(Form {
        codes: list(form.codes.iter().map(|code| namesake("Code", code))),
        fields: list(named.zip(row.explicit()).map(|(each, operand)| field(each, operand))),
        implied: list(implied.map(|kind| namesake("OpKind", &kind))),
    })
}

fn field(field: &Field, operand: usize) -> TokenStream {
    // A field that takes no immediate has an empty range of them.
    let (kind, low, high) = field.immediate.unwrap_or((iced_x86::OpKind::Register, 1, 0));
    record!(Field {
        operand: operand as u8,
        register: field.register.unwrap_or(0),
        memory: field.memory,
        relative: field.relative,
        kind: namesake("OpKind", &kind),
        immediates: quote!((#low, #high)),
    })
}
