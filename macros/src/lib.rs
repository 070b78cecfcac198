//! Procedural macros that expand checked table rows into code where it is used, and those that embedders use.

mod bindings;
mod builder;
mod handler;
mod host;

use std::path::Path;

use proc_macro::TokenStream;
use syn::parse::ParseStream;
use syn::{LitStr, Token};

/// Gives the typed function of a row a module of the same name, holding `handler`: the same operation on
/// an array of 64-bit slots, with the C calling convention.
///
/// A parameter marked `#[context]` receives the execution context, and those marked `#[operand]` the
/// instruction's operands. With the argument `catch_panics`, a panic becomes a trap.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn row_handler(arguments: TokenStream, function: TokenStream) -> TokenStream {
    handler::expand(syn::parse_macro_input!(function), !arguments.is_empty()).into()
}

/// Expands rows of the form `"doc" name(operand: Kind) = op;` into methods of the AIR builder.
#[doc(hidden)]
#[proc_macro]
pub fn builder_methods(rows: TokenStream) -> TokenStream {
    builder::expand(syn::parse_macro_input!(rows)).into()
}

/// Makes the fields of a struct the inputs of a rule, or the members of a record within another.
///
/// A field is read-only unless it is marked `#[binding(mutable)]`. `#[binding(skip)]` hides it, and
/// `#[binding(name = "…")]` renames it.
#[proc_macro_derive(Bindings, attributes(binding))]
pub fn bindings(input: TokenStream) -> TokenStream {
    bindings::expand(syn::parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Prepares a function, or all functions of an `impl` block, for an engine builder's `host::<name>()`.
///
/// In a block, `new` becomes the constructor and each function on `&self` a method. The options are `pure`,
/// `trusted`, `skip` and `name = "…"`; a function in a block takes them in a `#[host(…)]` of its own.
#[proc_macro_attribute]
pub fn host(options: TokenStream, item: TokenStream) -> TokenStream {
    host::expand(options.into(), syn::parse_macro_input!(item))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// What `airloom::intrinsics!` expands to. It takes the table's path, and the text of `tables/types.toml`.
#[doc(hidden)]
#[proc_macro]
pub fn outside_table(arguments: TokenStream) -> TokenStream {
    let parser = |input: ParseStream| -> syn::Result<(LitStr, Token![,], LitStr)> {
        Ok((input.parse()?, input.parse()?, input.parse()?))
    };
    let (name, _, types) = syn::parse_macro_input!(arguments with parser);
    let path = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(name.value());
    match airloom_tablegen::outside_table(&path, &name.value(), &types.value()) {
        Ok(code) => {
            // Including the file is what makes cargo watch it.
            let path = path.to_string_lossy();
            quote::quote!(const _: &[u8] = ::core::include_bytes!(#path); #code).into()
        }
        Err(error) => syn::Error::new(name.span(), error).into_compile_error().into(),
    }
}
