//! `#[derive(Bindings)]`: the fields of a struct as a program's inputs.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, Ident, LitStr};

/// What the `#[binding(…)]` attributes of a field say.
struct Options {
    name: String,
    is_mutable: bool,
    is_skipped: bool,
}

impl Options {
    fn of(field: &Field, ident: &Ident) -> syn::Result<Options> {
        let mut options = Options { name: ident.unraw().to_string(), is_mutable: false, is_skipped: false };
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("binding")) {
            attribute.parse_nested_meta(|option| {
                match option.path.require_ident()?.to_string().as_str() {
                    "mutable" => options.is_mutable = true,
                    "skip" => options.is_skipped = true,
                    "name" => options.name = option.value()?.parse::<LitStr>()?.value(),
                    _ => return Err(option.error("expected `mutable`, `skip` or `name = \"…\"`")),
                }
                Ok(())
            })?;
        }
        Ok(options)
    }
}

pub fn expand(input: DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new(input.ident.span(), "`Bindings` needs a struct with named fields"));
    };
    if let Some(parameter) = input.generics.type_params().next() {
        return Err(Error::new(parameter.span(), "`Bindings` allows lifetimes, but no type parameters"));
    }
    let (mut declared, mut idents, mut has_mutable) = (Vec::new(), Vec::new(), false);
    for field in &fields.named {
        let (Some(ident), ty) = (&field.ident, &field.ty) else { continue };
        let Options { name, is_mutable, is_skipped } = Options::of(field, ident)?;
        if is_skipped {
            continue;
        }
        has_mutable |= is_mutable;
        let describe = match is_mutable {
            true => quote_spanned!(ty.span()=> ::airloom::engine::Field::mutable::<#ty>),
            false => quote_spanned!(ty.span()=> ::airloom::engine::FieldOf::<#ty>::read_only),
        };
        declared.push(quote_spanned!(ty.span()=> #describe(#name, ::core::mem::offset_of!(Self, #ident))));
        idents.push(ident);
    }
    let (name, type_name) = (&input.ident, input.ident.unraw().to_string());
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    // A struct with a constant parameter cannot be a member of another: its layouts would share the one static.
    let readable = input.generics.const_params().next().is_none().then(|| {
        quote! {
            unsafe impl #generics ::airloom::engine::Readable for #name #arguments #bounds {
                fn cell() -> ::airloom::engine::Cell {
                    static MEMBERS: ::airloom::engine::Members = ::airloom::engine::Members::new();
                    ::airloom::engine::record_cell::<Self>(#type_name, &MEMBERS)
                }
            }
        }
    });
    Ok(quote! {
        #readable

        unsafe impl #generics ::airloom::engine::Bindings for #name #arguments #bounds {
            const HAS_MUTABLE_FIELDS: bool = #has_mutable;

            fn fields() -> ::std::vec::Vec<::airloom::engine::Field> {
                #[allow(unused_imports)]
                use ::airloom::engine::InPlace as _;
                // This counts as reading the fields, and refuses one that is not aligned.
                let _ = |this: &Self| { #(let _ = &this.#idents;)* };
                ::std::vec![#(#declared),*]
            }
        }
    })
}
