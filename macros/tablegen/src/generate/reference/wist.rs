//! The page of Wist's operators, functions, modules and presets.

use std::cmp::Reverse;

use crate::generate::markdown::{Page, code};
use crate::model::language::{Language, ModuleSet};
use crate::model::wist::forms::Form;
use crate::model::wist::{Function, Number, Operator, Wist};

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
