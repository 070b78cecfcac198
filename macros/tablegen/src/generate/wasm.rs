//! The methods that lower WebAssembly operators, named as wasmparser's visitor names them.

use proc_macro2::TokenStream;
use quote::quote;

use super::{constant, identifier, variant};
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
    let (opcode, intrinsic) = (variant(&target.name), constant(&target.name));
    let instruction = if target.is_opcode { quote!(Opcode::#opcode) } else { quote!(Intrinsic::#intrinsic) };
    let immediates = row.immediates.iter().map(|operand| match operand.as_deref().map(identifier) {
        Some(name) => quote!(#name),
        None => quote!(_),
    });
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
