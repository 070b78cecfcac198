//! The descriptors of Wist's keywords, numbers, operators and functions.

use std::cmp::Reverse;

use proc_macro2::TokenStream;
use quote::quote;

use super::{constant, enumeration, option, type_path, variant};
use crate::model::wist::{Decimals, Form, Function, Number, Operator, Step, Wist};

pub fn descriptors(wist: &Wist) -> TokenStream {
    let keywords =
        enumeration("Keyword", "A reserved word.", wist.keywords.iter().map(|(name, _)| (&**name, &**name)));
    let owners = wist.keywords.iter().map(|(_, module)| variant(module));
    let numbers = wist.numbers.iter().map(|Number { ty, alias, suffix, conversion, from_f64 }| {
        let (ty, suffix, from_f64) = (type_path(*ty), option(suffix.as_ref()), form(from_f64));
        quote!(Number { ty: #ty, alias: #alias, suffix: #suffix, conversion: &BUILT_INS[#conversion], from_f64: #from_f64 })
    });
    // The lexer takes the first that matches.
    let mut operators: Vec<&Operator> = wist.operators.iter().collect();
    operators.sort_by_key(|operator| (Reverse(operator.symbol.len()), operator.fixity == "prefix"));
    let operators = operators.iter().map(|Operator { symbol, module, fixity, precedence, role, integers, forms, .. }| {
        let (module, fixity, role) = (variant(module), variant(fixity), variant(role.unwrap_or("plain")));
        let (integers, forms) = (bounds(*integers), forms.iter().map(form));
        quote!(Operator {
            symbol: #symbol, module: LanguageModule::#module, fixity: Fixity::#fixity, precedence: #precedence,
            role: Role::#role, integers: #integers, forms: &[#(#forms),*],
        })
    });
    let functions =
        wist.functions.iter().map(|Function { name, module, role, repeats, integers, forms, .. }| {
            let (module, role) = (variant(module), variant(role.unwrap_or("plain")));
            let (integers, forms) = (bounds(*integers), forms.iter().map(form));
            quote!(BuiltIn {
                name: #name, module: LanguageModule::#module, role: FunctionRole::#role, repeats: #repeats,
                integers: #integers, forms: &[#(#forms),*],
            })
        });
    let (is_finite, Decimals { alias, suffix, conversion }) = (wist.is_finite, &wist.decimals);
    let snippets = wist.snippets.iter().map(|(key, code)| {
        let (name, code) = (constant(key), form(code));
        quote!(pub static #name: Form = #code;)
    });
    quote! {
        #keywords
        #(#snippets)*
        static KEYWORD_MODULES: &[LanguageModule] = &[#(LanguageModule::#owners),*];
        pub static NUMBERS: &[Number] = &[#(#numbers),*];
        pub static OPERATORS: &[Operator] = &[#(#operators),*];
        pub static BUILT_INS: &[BuiltIn] = &[#(#functions),*];
        pub static IS_FINITE: &BuiltIn = &BUILT_INS[#is_finite];
        pub static DECIMALS: Decimals = Decimals { alias: #alias, suffix: #suffix, conversion: &BUILT_INS[#conversion] };
    }
}

fn bounds(integers: Option<&str>) -> TokenStream {
    option(integers.map(variant).map(|name| quote!(Bounds::#name)))
}

fn form(Form { params, result, steps, is_exact, module, guard }: &Form) -> TokenStream {
    // Code that opens with its parameters in order, and never names them again, finds them on the stack.
    let (opening, rest) = steps.split_at(params.len().min(steps.len()));
    let in_place = guard.is_none()
        && opening.iter().cloned().eq((0..params.len()).map(Step::Param))
        && !rest.iter().any(|step| matches!(step, Step::Param(_)));
    let steps = if in_place { rest } else { steps }.iter().map(step);
    let guard = option(guard.as_ref().map(|(test, trap)| {
        let (test, trap) = (test.iter().map(step), variant(trap));
        quote!(Guard { test: &[#(#test),*], trap: TrapKind::#trap })
    }));
    let (params, result) = (params.iter().map(|param| type_path(param.1)), type_path(*result));
    let module = option(module.as_deref().map(variant).map(|name| quote!(LanguageModule::#name)));
    quote!(Form {
        params: &[#(#params),*], result: #result, is_exact: #is_exact, in_place: #in_place, guard: #guard,
        module: #module, steps: &[#(#steps),*],
    })
}

fn step(step: &Step) -> TokenStream {
    match step {
        Step::Param(index) => quote!(Step::Param(#index)),
        Step::Constant(ty, bits) => {
            let ty = type_path(*ty);
            quote!(Step::Push(Constant::wide(#ty, #bits)))
        }
        Step::Intrinsic(name) => {
            let name = constant(name);
            quote!(Step::Apply(Intrinsic::#name))
        }
    }
}
