//! The small pieces of Rust that every generator writes: names, paths, lists and struct literals.

use std::fmt::Debug;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::model::names;
use crate::model::operands::Operand;
use crate::model::types::{Class, Type};

/// Writes a struct literal. The type and the fields are those of the generated code, and each value is an
/// expression of the generator: `record!(Access { bytes: 2 * size, signed })`.
macro_rules! record {
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
    ($ty:path { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $crate::generate::tokens::struct_literal(
            stringify!($ty),
            &[$((stringify!($field), &record!(@value $field $($value)?) as &dyn quote::ToTokens)),*],
        )
    };
}
pub(super) use record;

pub fn struct_literal(ty: &str, fields: &[(&str, &dyn ToTokens)]) -> TokenStream {
    let ty = spelled(ty);
    let names = fields.iter().map(|(name, _)| format_ident!("{name}"));
    let values = fields.iter().map(|(_, value)| value);
    quote!(#ty { #(#names: #values),* })
}

/// The tokens of a type or path that the generator knows to be well formed.
pub fn spelled(rust: &str) -> TokenStream {
    rust.parse().expect("a type or path is made of tokens")
}

/// A function or variable name, raw where it would be a keyword.
pub fn identifier(name: &str) -> Ident {
    let name = names::snake(name);
    syn::parse_str(&name).unwrap_or_else(|_| Ident::new_raw(&name, Span::call_site()))
}

/// `jmp_if` becomes `JmpIf`.
pub fn variant(name: &str) -> Ident {
    format_ident!("{}", names::camel(name))
}

/// `i32.add` becomes `I32_ADD`.
pub fn constant(name: &str) -> Ident {
    format_ident!("{}", names::shouted(name))
}

fn path(owner: &str, name: Ident) -> TokenStream {
    let owner = format_ident!("{owner}");
    quote!(#owner::#name)
}

/// Such as `Opcode::JmpIf`.
pub fn variant_of(owner: &str, name: &str) -> TokenStream {
    path(owner, variant(name))
}

/// Such as `row::ADD32`.
pub fn constant_of(owner: &str, name: &str) -> TokenStream {
    path(owner, constant(name))
}

/// The variant of `owner` that has the name of `value`, which is a variant of one of the generator's enums.
pub fn namesake(owner: &str, value: &dyn Debug) -> TokenStream {
    path(owner, format_ident!("{}", format!("{value:?}")))
}

pub fn intrinsic(name: &str) -> TokenStream {
    constant_of("Intrinsic", name)
}

pub fn trap_kind(name: &str) -> TokenStream {
    variant_of("TrapKind", name)
}

pub fn operand_kinds(operands: &[Operand]) -> TokenStream {
    list(operands.iter().map(|operand| variant_of("OperandKind", operand.kind.name)))
}

/// A call with one argument, such as `RegSet(3)`.
pub fn wrap(callee: &str, value: impl ToTokens) -> TokenStream {
    let callee = spelled(callee);
    quote!(#callee(#value))
}

/// `Some(…)` or `None`. An `Option` by itself would write just its value, or nothing.
pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| wrap("Some", value))
}

/// `Ok(…)` with the results of an example, or `Err(…)` with its kind of trap.
pub fn outcome(outcome: Result<TokenStream, &String>) -> TokenStream {
    match outcome {
        Ok(results) => wrap("Ok", results),
        Err(kind) => wrap("Err", trap_kind(kind)),
    }
}

/// `&[a, b, c]`.
pub fn list(items: impl IntoIterator<Item: ToTokens>) -> TokenStream {
    let mut tokens = Vec::new();
    for item in items {
        tokens.push(item.into_token_stream());
    }
    slice_literal(&tokens)
}

/// Not generic, so that it is compiled once for all callers of [`list`].
fn slice_literal(items: &[TokenStream]) -> TokenStream {
    quote!(&[#(#items),*])
}

impl ToTokens for Type {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(variant_of("Type", self.name));
    }
}

impl ToTokens for Class {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(namesake("Class", self));
    }
}

/// An enum with a variant per `(name, doc)`, its list `ALL`, and the name of each.
pub fn enumeration<'a>(ty: &str, doc: &str, rows: impl Iterator<Item = (&'a str, &'a str)>) -> TokenStream {
    let ty = format_ident!("{ty}");
    let (names, docs): (Vec<&str>, Vec<&str>) = rows.unzip();
    let variants: Vec<Ident> = names.iter().map(|name| variant(name)).collect();
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum #ty { #(#[doc = #docs] #variants),* }

        impl #ty {
            /// Every variant, in table order.
            pub const ALL: &[#ty] = &[#(#ty::#variants),*];

            /// How text spells it.
            pub const fn name(self) -> &'static str {
                // Indexing an array's literal would build it on the stack at each call.
                const NAMES: &[&str] = &[#(#names),*];
                NAMES[self as usize]
            }

            /// The variant spelled `name`.
            #[allow(dead_code, reason = "an enum that is not exported may not need it")]
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }

        impl std::fmt::Display for #ty {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    }
}
