//! Patterns as chains of Rust conditions.
//!
//! The code expects a matcher `m` with `operands::<N>(value)`, `applies::<N>(value, intrinsic)`, which gives the
//! operands if the value may be matched as that intrinsic, `bits(value)`, `wide_bits(value)`, `immediate(value, index)`
//! and `type_is(value, type)`. The bits of a constant are a `u64`, or a `u128` if its type is wide.

use std::collections::{BTreeSet, VecDeque};

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::tokens::constant;
use crate::model::intrinsics::Intrinsic;
use crate::model::matcher::Matcher;
use crate::model::tree::{Application, Pattern};
use crate::model::types::Type;

/// The name that generated code gives to the value of a rule's variable.
pub fn value_of(variable: usize) -> Ident {
    format_ident!("v{variable}")
}

/// The call that gives the bits of `value`, if it is a constant.
fn bits_of(value: &Ident, ty: Type) -> TokenStream {
    if ty.is_wide() { quote!(m.wide_bits(#value)) } else { quote!(m.bits(#value)) }
}

/// An `Option` that holds the bits of a constant expression, unless evaluating it traps.
pub fn constant_bits(expression: &Pattern, intrinsics: &[Intrinsic]) -> TokenStream {
    match expression {
        Pattern::Variable(index) => {
            let bits = format_ident!("c{index}");
            quote!(Some(#bits))
        }
        Pattern::Literal(ty, bits) if ty.is_wide() => quote!(Some(#bits)),
        Pattern::Literal(_, bits) => {
            let bits = *bits as u64;
            quote!(Some(#bits))
        }
        Pattern::Apply(Application { id, immediates, operands, .. }) => {
            let (row, id) = (&intrinsics[*id], constant(&intrinsics[*id].name));
            let operands =
                immediates.iter().chain(operands).map(|operand| constant_bits(operand, intrinsics));
            if !row.is_wide() {
                return quote!(Intrinsic::#id.fold_known([#(#operands),*]));
            }
            let is_narrow = !row.results[0].is_some_and(Type::is_wide);
            let narrowed = is_narrow.then(|| quote!(.map(|bits| bits as u64)));
            quote!(Intrinsic::#id.fold_wide(&[#(#operands.map(u128::from)),*]) #narrowed)
        }
    }
}

/// The test of whether `root`, whose intrinsic is already known, matches one variant of a rule.
pub struct Condition {
    /// Terms joined by `&&`. They bind the rule's variables.
    pub test: TokenStream,
    /// The names of the applications that it matches below the root.
    pub inner: Vec<Ident>,
}

pub fn condition(rule: &Matcher, variant: &Pattern, intrinsics: &[Intrinsic]) -> Condition {
    let (mut terms, mut inner, mut found_immediates) = (Vec::new(), Vec::new(), Vec::new());
    let mut bound = BTreeSet::new();
    let mut work = VecDeque::from([(variant, format_ident!("root"))]);
    while let Some((pattern, value)) = work.pop_front() {
        match pattern {
            Pattern::Literal(ty, _) => {
                let (found, wanted) = (bits_of(&value, *ty), constant_bits(pattern, intrinsics));
                terms.push(quote!(#found == #wanted));
            }
            Pattern::Variable(index) => {
                let (name, bits) = (value_of(*index), format_ident!("c{index}"));
                if !bound.insert(index) {
                    terms.push(quote!(#value == #name));
                    continue;
                }
                terms.push(quote!(let #name = #value));
                if rule.variables[*index].is_constant {
                    let found = bits_of(&value, rule.variables[*index].ty);
                    terms.push(quote!(let Some(#bits) = #found));
                }
            }
            Pattern::Apply(Application { id, any, immediates, operands }) => {
                for (immediate, place) in immediates.iter().zip(intrinsics[*id].immediates()) {
                    found_immediates.push((immediate, quote!(m.immediate(#value, #place))));
                }
                let names = Vec::from_iter((0..operands.len()).map(|index| format_ident!("{value}_{index}")));
                let id = constant(&intrinsics[*id].name);
                if std::ptr::eq(pattern, variant) {
                    terms.push(quote!(let [#(#names),*] = m.operands(root)));
                } else {
                    terms.push(quote!(let Some([#(#names),*]) = m.applies(#value, Intrinsic::#id)));
                    inner.push(value.clone());
                }
                if let Some(ty) = any {
                    terms.push(quote!(m.type_is(#value, #ty)));
                }
                work.extend(operands.iter().zip(names));
            }
        }
    }
    // Immediates come last: a constant that is also an operand must be bound as that, which gives it a value too.
    for (immediate, bits) in found_immediates {
        terms.push(match immediate {
            Pattern::Variable(index) if bound.insert(index) => {
                let name = format_ident!("c{index}");
                quote!(let #name = #bits)
            }
            known => {
                let known = constant_bits(known, intrinsics);
                quote!(Some(#bits) == #known)
            }
        });
    }
    if let Some(guard) = &rule.guard {
        let bits = constant_bits(guard, intrinsics);
        terms.push(quote!(#bits == Some(1)));
    }
    Condition { test: quote!(#(#terms)&&*), inner }
}
