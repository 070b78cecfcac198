//! Rewrite rules as Rust: a function per root intrinsic, which tries its rules in order.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::matcher::{condition, constant_bits, value_of};
use super::tokens::{constant, identifier, list, option, record};
use crate::model::Model;
use crate::model::intrinsics::Intrinsic;
use crate::model::rewrites::{Helper, Rule};
use crate::model::tree::{Application, Pattern, Variable};
use crate::model::types::Type;

pub fn rules(model: &Model) -> TokenStream {
    let intrinsics = &model.intrinsics;
    let mut by_root = BTreeMap::<usize, TokenStream>::new();
    for (index, rule) in model.rewrites.rules.iter().enumerate() {
        let variants = rule.matcher.variants(intrinsics);
        let attempts = variants.iter().map(|variant| attempt(rule, index, variant, intrinsics));
        by_root.entry(rule.matcher.root()).or_default().extend(attempts);
    }
    let ids = by_root.keys().map(|&root| constant(&intrinsics[root].name));
    let functions: Vec<_> = by_root.keys().map(|&root| identifier(&intrinsics[root].name)).collect();
    let (bodies, cycles) = (by_root.values(), &model.rewrites.cycles);
    quote! {
        pub(super) const CYCLES: &[u8] = &[#(#cycles),*];

        /// What replaces `root`, an application of `intrinsic`, if a rule matches it.
        #[inline]
        pub fn rewrite(m: &mut Walk, intrinsic: Intrinsic, root: Value) -> Option<Value> {
            match intrinsic {
                #(Intrinsic::#ids => #functions(m, root),)*
                _ => None,
            }
        }

        #(fn #functions(m: &mut Walk, root: Value) -> Option<Value> { #bodies None })*
    }
}

fn attempt(rule: &Rule, index: usize, variant: &Pattern, intrinsics: &[Intrinsic]) -> TokenStream {
    let matches = condition(&rule.matcher, variant, intrinsics).test;
    let helper = rule.helper.iter().map(|Helper { name, argument, defines }| {
        let (name, ty) = (identifier(name), rule.matcher.variables[*argument].ty);
        let argument = format_ident!("c{argument}");
        let defined = defines.clone().map(|index| format_ident!("c{index}"));
        quote!(let Some([#(#defined),*]) = magic::#name(#ty, #argument))
    });
    let mut plan =
        Plan { rule, variant, intrinsics, constants: Vec::new(), needs: Vec::new(), steps: Vec::new() };
    let result = plan.replacement();
    let Plan { constants, needs, steps, .. } = plan;
    quote! {
        if #matches #(&& #helper)* #(&& #constants)* && m.may_fire(#index, &[#(Intrinsic::#needs),*]) {
            #(#steps)*
            return Some(#result);
        }
    }
}

/// The code that builds a rule's result. All that can fail comes before anything is built.
struct Plan<'a> {
    rule: &'a Rule,
    variant: &'a Pattern,
    intrinsics: &'a [Intrinsic],
    /// Conditions that compute the constants of the result.
    constants: Vec<TokenStream>,
    /// The intrinsics that the result applies.
    needs: Vec<Ident>,
    steps: Vec<TokenStream>,
}

impl Plan<'_> {
    /// What replaces the root. The walk is told of the replacements for its further results.
    fn replacement(&mut self) -> TokenStream {
        let Rule { results, matcher, .. } = self.rule;
        match &results[..] {
            [Pattern::Apply(application)] if matcher.results.len() != 1 => {
                let arguments = self.arguments(application, None);
                quote!(m.build_all(#arguments))
            }
            [only] => self.value(only, matcher.results[0]).into_token_stream(),
            _ => {
                let values = results.iter().zip(&matcher.results).map(|(part, &ty)| self.value(part, ty));
                quote!(m.replace_all(&[#(#values),*]))
            }
        }
    }

    fn value(&mut self, part: &Pattern, ty: Type) -> Ident {
        if let Some(matched) = find(part, self.variant, format_ident!("root")) {
            return if let Pattern::Variable(index) = part { value_of(*index) } else { matched };
        }
        let step = match part {
            Pattern::Apply(application) if !self.rule.matcher.is_constant(part, self.intrinsics) => {
                let arguments = self.arguments(application, Some(ty));
                quote!(m.build(#arguments))
            }
            _ => {
                let bits = self.bits(part);
                quote!(m.constant(#ty, #bits))
            }
        };
        let name = format_ident!("t{}", self.steps.len());
        self.steps.push(quote!(let #name = #step;));
        name
    }

    /// The arguments with which the walk builds an application whose value has the type `ty`.
    fn arguments(&mut self, application: &Application, ty: Option<Type>) -> TokenStream {
        let (row, any) = (&self.intrinsics[application.id], application.any.or(ty));
        let operands = application.operands.iter().zip(&row.params).map(|(part, param)| {
            self.value(part, param.1.or(any).expect("the reader has asked for the type of `any`"))
        });
        let operands = Vec::from_iter(operands);
        let immediates = Vec::from_iter(application.immediates.iter().map(|part| self.bits(part)));
        let (id, any) = (constant(&row.name), any.map_or(quote!(Type::Bool), Type::into_token_stream));
        self.needs.push(id.clone());
        quote!(root, Intrinsic::#id, #any, &[#(#immediates),*], &[#(#operands),*])
    }

    fn bits(&mut self, constant: &Pattern) -> Ident {
        let name = format_ident!("k{}", self.constants.len());
        let bits = constant_bits(constant, self.intrinsics);
        self.constants.push(quote!(let Some(#name) = #bits));
        name
    }
}

/// The name that the matcher gives to `part`, if it stands in the pattern called `name`.
fn find(part: &Pattern, pattern: &Pattern, name: Ident) -> Option<Ident> {
    match pattern {
        _ if part == pattern => Some(name),
        Pattern::Apply(Application { operands, .. }) => operands
            .iter()
            .enumerate()
            .find_map(|(index, it)| find(part, it, format_ident!("{name}_{index}"))),
        _ => None,
    }
}

/// Each rule's left side as data, from which the tests build its inputs.
pub fn cases(model: &Model) -> TokenStream {
    let cases = model.rewrites.rules.iter().map(|rule| {
        let name = format!("{}: {}", rule.location, rule.text);
        let bound = rule.helper.as_ref().map_or(rule.matcher.variables.len(), |helper| helper.defines.start);
        let variables = &rule.matcher.variables[..bound];
        let variants = rule.matcher.variants(&model.intrinsics);
        record!(Case {
            name,
            variables: list(
                variables.iter().map(|Variable { ty, is_constant, .. }| quote!((#ty, #is_constant)))
            ),
            variants: list(variants.iter().map(|variant| tree(variant, &model.intrinsics))),
        })
    });
    quote!(const CASES: &[Case] = &[#(#cases),*];)
}

fn tree(pattern: &Pattern, intrinsics: &[Intrinsic]) -> TokenStream {
    match pattern {
        Pattern::Variable(index) => quote!(Tree::Variable(#index)),
        Pattern::Literal(ty, bits) => quote!(Tree::Literal(#ty, #bits)),
        Pattern::Apply(Application { id, any, immediates, operands }) => {
            let (id, any) = (constant(&intrinsics[*id].name), option(*any));
            let [immediates, operands] =
                [immediates, operands].map(|it| it.iter().map(|it| tree(it, intrinsics)));
            quote!(Tree::Apply(Intrinsic::#id, #any, &[#(#immediates),*], &[#(#operands),*]))
        }
    }
}
