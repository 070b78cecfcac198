//! Procedural macros that expand checked table rows into code where it is used, and those that embedders use.

mod bindings;
mod builder;
mod handler;
mod host;

use std::path::Path;

use proc_macro::TokenStream;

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

/// Makes the fields of a struct the inputs of a rule.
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

/// Brings in a table of intrinsics, by its path from the crate's root. Give it a module of its own.
///
/// It defines `register()`, and the struct `Rows` which that returns, with a field per intrinsic.
#[proc_macro]
pub fn intrinsics(path: TokenStream) -> TokenStream {
    let name = syn::parse_macro_input!(path as syn::LitStr);
    let path = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(name.value());
    match airloom_tablegen::outside_table(&path, &name.value()) {
        Ok(code) => {
            // Including the file is what makes cargo watch it.
            let path = path.to_string_lossy();
            quote::quote!(const _: &[u8] = ::core::include_bytes!(#path); #code).into()
        }
        Err(error) => syn::Error::new(name.span(), error).into_compile_error().into(),
    }
}
