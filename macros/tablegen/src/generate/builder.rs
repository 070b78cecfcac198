//! The rows from which `builder_methods!` makes a method per instruction.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{identifier, intrinsic, variant, variant_of};
use crate::model::Model;
use crate::model::names::Named;
use crate::model::operands::Operand;

pub fn methods(model: &Model) -> TokenStream {
    let method = |name: &str, doc: &str, operands: &[Operand], op: TokenStream| {
        let names = operands.iter().map(|operand| identifier(&operand.name));
        let kinds = operands.iter().map(|operand| variant(operand.kind.name));
        let name = identifier(name);
        quote!(#doc #name(#(#names: #kinds),*) = #op;)
    };
    let opcodes = model.opcodes.iter().filter(|opcode| opcode.spelled).map(|opcode| {
        let Named { name, doc, .. } = &opcode.row;
        method(name, doc, &opcode.operands, variant_of("Opcode", name))
    });
    let intrinsics = model.intrinsics.iter().map(|row| {
        method(&row.name, &format!("{} `{}`", row.doc, row.signature), &row.operands, intrinsic(&row.name))
    });
    quote!(airloom_macros::builder_methods! { #(#opcodes)* #(#intrinsics)* })
}
