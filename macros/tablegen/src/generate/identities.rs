//! The rewrite rules that stack code can apply by leaving instructions out: those by which an operation on a literal
//! and another value gives one of the two.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{constant, record};
use crate::model::Model;
use crate::model::intrinsics::Intrinsic;
use crate::model::rewrites::Rule;
use crate::model::tree::{Application, Pattern};

pub fn table(model: &Model) -> TokenStream {
    let mut by_root = BTreeMap::<usize, Vec<TokenStream>>::new();
    for rule in &model.rewrites.rules {
        if let Some(identity) = identity(rule, &model.intrinsics) {
            by_root.entry(rule.matcher.root()).or_default().push(identity);
        }
    }
    let roots = by_root.keys().map(|&root| constant(&model.intrinsics[root].name));
    let lists = by_root.values();
    quote! {
        fn identities(intrinsic: Intrinsic) -> &'static [Identity] {
            match intrinsic {
                #(Intrinsic::#roots => &[#(#lists),*],)*
                _ => &[],
            }
        }
    }
}

fn identity(rule: &Rule, intrinsics: &[Intrinsic]) -> Option<TokenStream> {
    let root = plain(&rule.matcher.pattern).filter(|_| rule.matcher.results.len() == 1)?;
    let [other, literal @ Pattern::Literal(_, bits)] = &root.operands[..] else { return None };
    let [result] = &rule.results[..] else { return None };
    let gives_literal = result == literal;
    let is_unconditional = rule.matcher.guard.is_none() && rule.helper.is_none();
    let other_shape = shape(other, rule, intrinsics)?;
    (is_unconditional && (gives_literal || result == other))
        .then(|| record!(Identity { other: other_shape, literal: bits, gives_literal }))
}

/// The application, unless it names a type or immediates, which an identity does not check.
fn plain(pattern: &Pattern) -> Option<&Application> {
    let Pattern::Apply(application) = pattern else { return None };
    (application.any.is_none() && application.immediates.is_empty()).then_some(application)
}

/// `None` for what a shape cannot express, such as a variable that stands twice.
fn shape(part: &Pattern, rule: &Rule, intrinsics: &[Intrinsic]) -> Option<TokenStream> {
    match part {
        Pattern::Variable(_) => rule.matcher.is_free(part).then(|| quote!(Shape::Any)),
        Pattern::Literal(_, bits) => Some(quote!(Shape::Literal(#bits))),
        Pattern::Apply(_) => {
            let Application { id, operands, .. } = plain(part)?;
            let name = constant(&intrinsics[*id].name);
            let operands: Vec<_> =
                operands.iter().map(|it| shape(it, rule, intrinsics)).collect::<Option<_>>()?;
            Some(quote!(Shape::ResultOf(Intrinsic::#name, &[#(#operands),*])))
        }
    }
}
