//! The descriptors of Wist's keywords, numbers, operators and functions.

use std::cmp::Reverse;

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{constant, enumeration, intrinsic, list, option, record, trap_kind, variant_of, wrap};
use crate::model::wist::forms::{Form, Guard, Step};
use crate::model::wist::{Decimals, Function, Number, Operator, Wist};

pub fn descriptors(wist: &Wist) -> TokenStream {
    let keywords =
        enumeration("Keyword", "A reserved word.", wist.keywords.iter().map(|(name, _)| (&**name, &**name)));
    let owners = list(wist.keywords.iter().map(|(_, owner)| module(owner)));
    let numbers = list(wist.numbers.iter().map(number));
    // The lexer takes the first that matches.
    let mut operators: Vec<&Operator> = wist.operators.iter().collect();
    operators.sort_by_key(|operator| (Reverse(operator.symbol.len()), operator.fixity == "prefix"));
    let operators = list(operators.into_iter().map(operator));
    let functions = list(wist.functions.iter().map(function));
    let is_finite = built_in(wist.is_finite);
    let Decimals { alias, suffix, conversion } = &wist.decimals;
    let decimals = record!(Decimals { alias, suffix, conversion: built_in(*conversion) });
    let snippets = wist.snippets.iter().map(|(key, code)| {
        let (name, code) = (constant(key), form(code));
        quote!(pub static #name: Form = #code;)
    });
    quote! {
        #keywords
        #(#snippets)*
        static KEYWORD_MODULES: &[LanguageModule] = #owners;
        pub static NUMBERS: &[Number] = #numbers;
        pub static OPERATORS: &[Operator] = #operators;
        pub static BUILT_INS: &[BuiltIn] = #functions;
        pub static IS_FINITE: &BuiltIn = #is_finite;
        pub static DECIMALS: Decimals = #decimals;
    }
}

fn module(name: &str) -> TokenStream {
    variant_of("LanguageModule", name)
}

fn built_in(index: usize) -> TokenStream {
    quote!(&BUILT_INS[#index])
}

fn bounds(integers: Option<&str>) -> TokenStream {
    option(integers.map(|name| variant_of("Bounds", name)))
}

fn number(row: &Number) -> TokenStream {
    record!(Number {
        ty: row.ty,
        alias: row.alias,
        suffix: option(row.suffix.as_ref()),
        conversion: built_in(row.conversion),
        from_f64: form(&row.from_f64),
    })
}

fn operator(row: &Operator) -> TokenStream {
    record!(Operator {
        symbol: row.symbol,
        module: module(&row.module),
        fixity: variant_of("Fixity", row.fixity),
        precedence: row.precedence,
        role: variant_of("Role", row.role.unwrap_or("plain")),
        integers: bounds(row.integers),
        forms: list(row.forms.iter().map(form)),
    })
}

fn function(row: &Function) -> TokenStream {
    record!(BuiltIn {
        name: row.name,
        module: module(&row.module),
        role: variant_of("FunctionRole", row.role.unwrap_or("plain")),
        repeats: row.repeats,
        integers: bounds(row.integers),
        forms: list(row.forms.iter().map(form)),
    })
}

fn form(form: &Form) -> TokenStream {
    let in_place = form.steps_in_place();
    record!(Form {
        params: list(form.params.iter().map(|(_, ty)| ty)),
        result: form.result,
        is_exact: form.is_exact,
        in_place: in_place.is_some(),
        guard: option(form.guard.as_ref().map(guard)),
        module: option(form.module.as_deref().map(module)),
        steps: steps(in_place.unwrap_or(&form.steps)),
    })
}

fn guard(Guard { test, trap }: &Guard) -> TokenStream {
    record!(Guard { test: steps(test), trap: trap_kind(trap) })
}

fn steps(steps: &[Step]) -> TokenStream {
    list(steps.iter().map(|step| match step {
        Step::Param(index) => wrap("Step::Param", index),
        Step::Constant(ty, bits) => quote!(Step::Push(Constant::wide(#ty, #bits))),
        Step::Intrinsic(name) => wrap("Step::Apply", intrinsic(name)),
    }))
}
