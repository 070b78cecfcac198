//! The descriptors of Wist's keywords, numbers, operators and functions, and the language's reference page.

use std::cmp::Reverse;

use proc_macro2::TokenStream;
use quote::quote;

use super::reference::{Page, code};
use super::{constant, enumeration, option, type_path, variant};
use crate::model::language::{Language, ModuleSet};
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

/// The signatures of `forms`, with those that differ only in one type gathered under `T`.
fn signatures(forms: &[Form], repeats: bool) -> String {
    let forms: Vec<&Form> = forms.iter().filter(|form| !form.is_exact).collect();
    let shape = |form: &Form| {
        let own = form.params.first().map(|param| param.1);
        let name = |ty| if Some(ty) == own && forms.len() > 1 { "T" } else { ty.name };
        let params: Vec<String> =
            form.params.iter().map(|(param, ty)| format!("{param}: {}", name(*ty))).collect();
        let is_fixed = forms.iter().all(|other| other.result == form.result);
        let result = if is_fixed { form.result.name } else { name(form.result) };
        code(format!("({}{}) -> {result}", params.join(", "), if repeats { ", …" } else { "" }))
    };
    let families = forms.chunk_by(|a, b| shape(a) == shape(b) && a.module == b.module).map(|family| {
        let types: Vec<&str> = family.iter().filter_map(|form| Some(form.params.first()?.1.name)).collect();
        let types = if forms.len() > 1 { format!(" for {}", types.join(", ")) } else { String::new() };
        shape(family[0]) + &types + &family[0].module.as_ref().map_or(String::new(), |it| format!(" ({it})"))
    });
    families.collect::<Vec<_>>().join("; ")
}

pub fn page(language: &Language, wist: &Wist) -> Page {
    let list = |set: ModuleSet| {
        let members = language.modules.iter().enumerate().filter(|(bit, _)| set & 1 << bit != 0);
        members.map(|(_, module)| module.row.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let mut operators: Vec<&Operator> = wist.operators.iter().collect();
    operators.sort_by_key(|operator| Reverse(operator.precedence));
    let operators =
        operators.iter().map(|Operator { symbol, doc, module, fixity, precedence, forms, .. }| {
            [
                code(symbol),
                precedence.to_string(),
                fixity.to_string(),
                signatures(forms, false),
                module.clone(),
                doc.clone(),
            ]
        });
    let functions =
        wist.functions.iter().map(|Function { name, doc, module, params, repeats, forms, .. }| {
            let signature =
                if forms.is_empty() { code(format!("({params})")) } else { signatures(forms, *repeats) };
            [code(name), signature, module.clone(), doc.clone()]
        });
    let numbers = wist.numbers.iter().map(|Number { ty, alias, suffix, .. }| {
        [code(ty.name), code(alias), code(suffix.as_deref().unwrap_or(""))]
    });
    let modules = language.modules.iter().map(|module| {
        let names = [std::slice::from_ref(&module.row.name), &module.spellings].concat();
        [
            names.join(" or "),
            module.row.doc.clone(),
            list(module.needs),
            list(module.replaces),
            list(module.brings),
        ]
    });
    let groups = language.groups.iter().map(|(name, members)| [name.clone(), list(*members)]);
    let presets = language.presets.iter().map(|(row, text)| {
        [code(&row.name), row.doc.clone(), text.lines().skip(1).map(code).collect::<Vec<_>>().join(", ")]
    });
    Page::new("Wist", "`tables/wist.toml`")
        .table("Operators", ["Operator", "Precedence", "Fixity", "Signature", "Module", "Meaning"], operators)
        .table("Built-in functions", ["Function", "Signature", "Module", "Meaning"], functions)
        .table("Numbers, in widening order", ["Type", "Other name", "Suffix"], numbers)
        .table(
            "Keywords",
            ["Keyword", "Module"],
            wist.keywords.iter().map(|(name, module)| [code(name), module.clone()]),
        )
        .table("Modules", ["Module", "Adds", "Needs", "Replaces", "Brings"], modules)
        .table("Groups", ["Group", "Members"], groups)
        .table("Presets", ["Preset", "Meaning", "Directives"], presets)
}
