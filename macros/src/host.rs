//! `#[host]`: a function, or the functions of an `impl` block, as host functions.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, ImplItem, Item, ItemFn, ItemImpl, LitStr, Meta, Type};

#[derive(Clone, Default)]
struct Options {
    name: Option<String>,
    pure: bool,
    trusted: bool,
    skip: bool,
}

impl Options {
    fn add(&mut self, option: ParseNestedMeta) -> syn::Result<()> {
        match option.path.require_ident()?.to_string().as_str() {
            "pure" => self.pure = true,
            "trusted" => self.trusted = true,
            "skip" => self.skip = true,
            "name" => self.name = Some(option.value()?.parse::<LitStr>()?.value()),
            _ => return Err(option.error("expected `pure`, `trusted`, `skip` or `name = \"…\"`")),
        }
        Ok(())
    }

    /// The expression that makes the `HostFn`, unless it is skipped.
    fn declare(self, style: TokenStream, default_name: String, path: TokenStream) -> Option<TokenStream> {
        let name = self.name.unwrap_or(default_name);
        let (pure, trusted) = (self.pure.then(|| quote!(.pure())), self.trusted.then(|| quote!(.trusted())));
        (!self.skip).then(|| quote!(::airloom::engine::HostFn::#style(#name, #path) #pure #trusted))
    }
}

pub fn expand(arguments: TokenStream, item: Item) -> syn::Result<TokenStream> {
    let mut options = Options::default();
    syn::meta::parser(|option| options.add(option)).parse2(arguments)?;
    match item {
        Item::Fn(item) => Ok(function(options, &item)),
        Item::Impl(item) if item.trait_.is_none() && item.generics.params.is_empty() => block(options, item),
        other => Err(Error::new(other.span(), "`#[host]` goes on a function, or on a plain `impl` block")),
    }
}

fn hosted(ty: TokenStream, functions: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let functions = functions.into_iter();
    quote! {
        impl ::airloom::engine::Hosted for #ty {
            fn functions() -> ::std::vec::Vec<::airloom::engine::HostFn> {
                ::std::vec![#(#functions),*]
            }
        }
    }
}

/// Types and functions have separate namespaces, so an empty enum of the same name can implement `Hosted` for it.
fn function(options: Options, item: &ItemFn) -> TokenStream {
    let (visibility, name) = (&item.vis, &item.sig.ident);
    let hosted = hosted(quote!(#name), options.declare(quote!(new), name.unraw().to_string(), quote!(#name)));
    quote! {
        #item
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility enum #name {}
        #hosted
    }
}

/// The block's options are the defaults of its functions, except that its name is the type's.
fn block(mut defaults: Options, mut item: ItemImpl) -> syn::Result<TokenStream> {
    let ty = item.self_ty.clone();
    let written = if let Type::Path(ty) = &*ty { ty.path.segments.last() } else { None };
    let type_name = defaults.name.take().or(written.map(|segment| segment.ident.unraw().to_string()));
    let type_name =
        type_name.ok_or_else(|| Error::new(ty.span(), "this type needs `#[host(name = \"…\")]`"))?;
    let mut functions = Vec::new();
    for function in &mut item.items {
        let ImplItem::Fn(function) = function else { continue };
        let mut options = defaults.clone();
        for attribute in function.attrs.extract_if(.., |attribute| attribute.path().is_ident("host")) {
            if !matches!(attribute.meta, Meta::Path(_)) {
                attribute.parse_nested_meta(|option| options.add(option))?;
            }
        }
        let name = &function.sig.ident;
        let (style, default_name) = match function.sig.receiver() {
            Some(receiver) if quote!(#receiver).to_string() != quote!(&self).to_string() && !options.skip => {
                let message =
                    "objects are shared, so a method takes `&self`; `#[host(skip)]` leaves this one out";
                return Err(Error::new(receiver.span(), message));
            }
            Some(_) => (quote!(method), name.unraw().to_string()),
            None if name == "new" => (quote!(constructor), type_name.clone()),
            None => (quote!(new), name.unraw().to_string()),
        };
        // An attribute macro still sees the functions that a `cfg` will remove.
        let conditions = function.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let declared = options.declare(style, default_name, quote!(Self::#name));
        functions.extend(declared.map(|declared| quote!(#(#conditions)* #declared)));
    }
    let hosted = hosted(quote!(#ty), functions);
    Ok(quote! {
        #item
        impl ::airloom::runtime::HostType for #ty {
            const NAME: &'static str = #type_name;
        }
        #hosted
    })
}
