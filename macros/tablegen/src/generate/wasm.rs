//! The methods that lower WebAssembly operators, named as wasmparser's visitor names them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::tokens::{identifier, intrinsic, variant_of};
use crate::model::Model;
use crate::model::wasm::Operator;

pub fn methods(model: &Model) -> TokenStream {
    let methods = model.wasm.iter().map(method);
    // Only the crate that uses wasmparser knows its operators, so this check runs when that is compiled.
    let checks = model.wasm.iter().map(|Operator { name, location, immediates, .. }| {
        let (visit, count) = (identifier(&format!("visit_{name}")).to_string(), immediates.len());
        let message = format!("{location}: WebAssembly has no operator `{name}` with {count} immediates");
        quote!(
            const _: () = assert!(is_operator(#visit, #count), #message);
        )
    });
    quote! {
        impl Lowering<'_> { #(#methods)* }
        #(#checks)*
    }
}

fn method(row: &Operator) -> TokenStream {
    let (target, visit) = (&row.becomes, identifier(&format!("visit_{}", row.name)));
    let instruction =
        if target.is_opcode { variant_of("Opcode", &target.name) } else { intrinsic(&target.name) };
    let immediates =
        row.immediates.iter().map(|operand| operand.as_deref().map_or(format_ident!("_"), identifier));
    let operands = target.operands.iter().map(|operand| identifier(&operand.name));
    let widen = target.gives_bool.then(|| quote!(self.widen();));
    let locate = target.traps.then(|| quote!(self.locate();));
    quote! {
        #[inline]
        pub(super) fn #visit(&mut self, #(#immediates: impl Immediate),*) {
            #locate
            self.emit(#instruction, &[#(#operands.operand()),*]);
            #widen
        }
    }
}
