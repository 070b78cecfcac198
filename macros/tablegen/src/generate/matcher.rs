//! Patterns as chains of Rust conditions.
//!
//! The code expects a matcher `m` with `operands::<N>(value)`, `applies::<N>(value, intrinsic)`, which gives the
//! operands if the value may be matched as that intrinsic, `bits(value)`, `wide_bits(value)`, `immediate(value, index)`
//! and `type_is(value, type)`. The bits of a constant are a `u64`, or a `u128` if its type is wide.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{constant, type_path};
use crate::model::intrinsics::Intrinsic;
use crate::model::pattern::Matcher;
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

/// The condition under which `root`, whose intrinsic is already known, matches one variant of a rule. It binds
/// the rule's variables, and `inner` receives the names of the values that are matched below the root.
pub fn condition(
    rule: &Matcher,
    variant: &Pattern,
    intrinsics: &[Intrinsic],
    inner: &mut Vec<Ident>,
) -> TokenStream {
    let (mut terms, mut bound) = (Vec::new(), vec![false; rule.variables.len()]);
    let mut listed = Vec::new();
    let mut work = std::collections::VecDeque::from([(variant, format_ident!("root"))]);
    while let Some((pattern, value)) = work.pop_front() {
        match pattern {
            Pattern::Literal(ty, _) => {
                let (found, wanted) = (bits_of(&value, *ty), constant_bits(pattern, intrinsics));
                terms.push(quote!(#found == #wanted));
            }
            Pattern::Variable(index) => {
                let (name, bits) = (value_of(*index), format_ident!("c{index}"));
                if std::mem::replace(&mut bound[*index], true) {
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
                    listed.push((immediate, quote!(m.immediate(#value, #place))));
                }
                let names: Vec<_> =
                    (0..operands.len()).map(|index| format_ident!("{value}_{index}")).collect();
                let id = constant(&intrinsics[*id].name);
                if std::ptr::eq(pattern, variant) {
                    terms.push(quote!(let [#(#names),*] = m.operands(root)));
                } else {
                    terms.push(quote!(let Some([#(#names),*]) = m.applies(#value, Intrinsic::#id)));
                    inner.push(value.clone());
                }
                terms.extend(any.map(type_path).map(|ty| quote!(m.type_is(#value, #ty))));
                work.extend(operands.iter().zip(names));
            }
        }
    }
    // Immediates come last, since a constant that is an operand too is bound there, along with its value.
    for (immediate, bits) in listed {
        terms.push(match immediate {
            Pattern::Variable(index) if !std::mem::replace(&mut bound[*index], true) => {
                let name = format_ident!("c{index}");
                quote!(let #name = #bits)
            }
            known => {
                let known = constant_bits(known, intrinsics);
                quote!(Some(#bits) == #known)
            }
        });
    }
    terms.extend(
        rule.guard
            .as_ref()
            .map(|guard| constant_bits(guard, intrinsics))
            .map(|bits| quote!(#bits == Some(1))),
    );
    quote!(#(#terms)&&*)
}
