//! What x86-64 alone needs: the encodings of its rows, and the detection of its features.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::target::feature_detection;
use super::{constant, option, variant};
use crate::model::target::Target;
use crate::model::target::encodings::Field;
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
    let forms = row.forms.iter().map(|form| {
        let codes = form.codes.iter().map(|code| format_ident!("{}", format!("{code:?}")));
        let named = form.fields.iter().filter(|field| field.implied.is_none());
        let fields = named.zip(row.explicit()).map(|(field, index)| {
            let Field { memory, relative, .. } = field;
            let (index, register) = (index as u8, field.register.unwrap_or(0));
            let (kind, low, high) = field.immediate.unwrap_or((iced_x86::OpKind::Register, 1, 0));
            let kind = format_ident!("{}", format!("{kind:?}"));
            quote!(Field { operand: #index, register: #register, memory: #memory, relative: #relative, kind: OpKind::#kind, immediates: (#low, #high) })
        });
        let implied = form.fields.iter().filter_map(|field| Some(format_ident!("{}", format!("{:?}", field.implied?))));
        quote!(Form { codes: &[#(Code::#codes),*], fields: &[#(#fields),*], implied: &[#(OpKind::#implied),*] })
    });
    let untied = option(row.untied.as_deref().map(constant).map(|name| quote!(row::#name)));
    let prefix = option(row.prefix.map(variant).map(|name| quote!(Prefix::#name)));
    quote!(Encoding { forms: &[#(#forms),*], prefix: #prefix, untied: #untied })
}
