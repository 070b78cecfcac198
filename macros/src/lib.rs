//! Procedural macros that expand checked table rows into code where it is used.

mod builder;
mod handler;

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
