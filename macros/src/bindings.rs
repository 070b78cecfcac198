//! `#[derive(Bindings)]`: the fields of a struct as a program's inputs.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, LitStr};

pub fn expand(input: DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new(input.ident.span(), "`Bindings` needs a struct with named fields"));
    };
    if let Some(parameter) = input.generics.type_params().next() {
        return Err(Error::new(parameter.span(), "`Bindings` allows lifetimes, but no type parameters"));
    }
    let (mut declared, mut loans, mut has_mutable) = (Vec::new(), Vec::new(), false);
    for field in &fields.named {
        let (Some(ident), ty) = (&field.ident, &field.ty) else { continue };
        let (mut name, mut is_mutable, mut is_skipped) = (ident.unraw().to_string(), false, false);
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("binding")) {
            attribute.parse_nested_meta(|option| {
                match option.path.require_ident()?.to_string().as_str() {
                    "mutable" => is_mutable = true,
                    "skip" => is_skipped = true,
                    "name" => name = option.value()?.parse::<LitStr>()?.value(),
                    _ => return Err(option.error("expected `mutable`, `skip` or `name = \"…\"`")),
                }
                Ok(())
            })?;
        }
        if is_skipped {
            continue;
        }
        has_mutable |= is_mutable;
        let (index, kind) = (declared.len(), if is_mutable { quote!(mutable) } else { quote!(read_only) });
        declared.push(quote_spanned! {ty.span()=>
            ::airloom::engine::Field::#kind::<#ty>(#name, ::core::mem::offset_of!(Self, #ident))
        });
        loans.push(quote!(#index => <#ty as ::airloom::engine::Argument>::loan(&self.#ident),));
    }
    let (name, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        unsafe impl #generics ::airloom::engine::Bindings for #name #arguments #bounds {
            const HAS_MUTABLE_FIELDS: bool = #has_mutable;

            fn fields() -> ::std::vec::Vec<::airloom::engine::Field> {
                ::std::vec![#(#declared),*]
            }

            fn loan(&self, field: usize) -> ::airloom::engine::Loan<'_> {
                match field { #(#loans)* _ => ::core::unreachable!() }
            }
        }
    })
}
