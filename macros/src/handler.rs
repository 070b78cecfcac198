//! `#[row_handler]`: from a row's typed function to the handler that backends and the folder call.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{FnArg, ItemFn};

pub fn expand(mut function: ItemFn, catch_panics: bool) -> TokenStream {
    let (mut operands, mut context, mut arguments) = (0usize, quote!(()), Vec::new());
    for input in &mut function.sig.inputs {
        let FnArg::Typed(input) = input else { continue };
        arguments.push(match input.attrs.pop() {
            Some(mark) if mark.path().is_ident("context") => {
                context = quote!(Context);
                quote!(&mut *cx)
            }
            Some(_) => {
                operands += 1;
                quote!((imm >> (32 * (#operands - 1))) as u32)
            }
            None => quote!(Argument::take(&mut next)),
        });
    }
    let name = &function.sig.ident;
    let mut call = quote!(super::#name(#(#arguments),*));
    if catch_panics {
        call = quote!(catch_panic(|| #call));
    }
    quote! {
        #[inline(always)]
        #function

        pub mod #name {
            use super::*;

            /// # Safety
            /// `slots` holds a valid value for each parameter, and has room for the results.
            #[allow(unused_mut, unused_variables)]
            pub unsafe extern "C" fn handler(slots: *mut u64, imm: u64, cx: *mut #context) -> Status {
                let mut next = slots.cast_const();
                // SAFETY: the caller's promise.
                unsafe { finish(slots, #call) }
            }
        }
    }
}
