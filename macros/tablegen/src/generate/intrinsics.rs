//! The descriptors of intrinsics.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::tokens::{
    constant, identifier, intrinsic, list, operand_kinds, option, outcome, record, trap_kind, variant, wrap,
};
use crate::model::Model;
use crate::model::examples::{Buffer, Example};
use crate::model::intrinsics::{FastPath, Intrinsic, Lanewise, Step};
use crate::model::roles;
use crate::model::tree::{Application, Pattern};
use crate::model::types::Slot;

pub fn built_in(model: &Model) -> TokenStream {
    let ids = model.intrinsics.iter().enumerate().map(|(index, row)| {
        let (name, doc, index) = (constant(&row.name), &row.doc, index as u16);
        quote!(#[doc = #doc] pub const #name: Intrinsic = Intrinsic(#index);)
    });
    let count = model.intrinsics.len();
    let descriptors = model.intrinsics.iter().map(|row| descriptor(row, &model.intrinsics));
    quote! {
        impl Intrinsic { #(#ids)* }
        static BUILT_IN: [IntrinsicInfo; #count] = [#(#descriptors),*];
    }
}

fn slot(slot: Slot) -> TokenStream {
    slot.map_or(quote!(TypeSpec::Any), |ty| quote!(TypeSpec::Fixed(#ty)))
}

pub fn regions(names: &[String]) -> TokenStream {
    let names = names.iter().map(|name| constant(name));
    quote!(Regions::NONE #(.with(Regions::#names))*)
}

/// How a load or store touches memory.
pub fn access(row: &Intrinsic) -> Option<TokenStream> {
    Some(record!(Access {
        bytes: row.stored_bytes()? as u8,
        signed: row.stored?.starts_with('i'),
        sandboxed: !row.raw
    }))
}

fn role(row: &Intrinsic) -> TokenStream {
    let name = variant(row.role.unwrap_or("none"));
    access(row).map_or(quote!(Role::#name), |access| quote!(Role::#name(#access)))
}

fn term(expression: &Pattern, all: &[Intrinsic]) -> TokenStream {
    match expression {
        Pattern::Variable(index) => quote!(Term::Variable(#index)),
        Pattern::Literal(ty, bits) => quote!(Term::Constant(Constant::wide(#ty, #bits))),
        Pattern::Apply(Application { id, operands, .. }) => {
            let (id, operands) = (constant(&all[*id].name), operands.iter().map(|it| term(it, all)));
            quote!(Term::Apply(Intrinsic::#id, &[#(#operands),*]))
        }
    }
}

/// The intrinsic that a key names, if the row has the key.
fn named(name: &Option<String>) -> TokenStream {
    option(name.as_deref().map(intrinsic))
}

fn descriptor(row: &Intrinsic, all: &[Intrinsic]) -> TokenStream {
    let (names, values): (Vec<_>, Vec<_>) = fields(row).into_iter().unzip();
    let lanewise = option(row.lanewise.as_ref().map(|twin| lanewise(twin, all)));
    let fast_paths = list(row.fast_paths.iter().map(|path| fast_path(path, all)));
    let missing_feature = match &row.feature {
        Some(feature) => quote!(if cfg!(feature = #feature) { None } else { Some(#feature) }),
        None => quote!(None),
    };
    let (unchecked, by_one_count) = (named(&row.unchecked), named(&row.by_one_count));
    let relation = option(roles::relation(row).map(relation));
    let effects =
        record!(Effects { reads: regions(&row.reads), writes: regions(&row.writes), traps: row.traps });
    quote!(IntrinsicInfo {
        #(#names: #values,)* lanewise: #lanewise, fast_paths: #fast_paths, missing_feature: #missing_feature,
        unchecked: #unchecked, by_one_count: #by_one_count, relation: #relation, effects: #effects,
    })
}

fn lanewise(Lanewise { value, except }: &Lanewise, all: &[Intrinsic]) -> TokenStream {
    let twin = record!(Lanewise {
        value: term(value, all),
        except: option(except.as_ref().map(|it| term(it, all)))
    });
    quote!(&#twin)
}

fn relation((operator, is_signed): (&str, bool)) -> TokenStream {
    const HOLDS_FOR: [(&str, [&str; 3]); 3] =
        [("LESS", ["<", "<=", "!="]), ("EQUAL", ["==", "<=", ">="]), ("GREATER", [">", ">=", "!="])];
    let orders = HOLDS_FOR.iter().filter(|(_, operators)| operators.contains(&operator));
    let orders = orders.map(|(order, _)| constant(order));
    quote!(Relation { orders: Orders::NONE #(.with(Orders::#orders))*, is_signed: #is_signed })
}

fn fast_path(FastPath { steps, result }: &FastPath, all: &[Intrinsic]) -> TokenStream {
    let steps = steps.iter().map(|step| match step {
        Step::Let(value) => wrap("FastStep::Let", term(value, all)),
        Step::If(condition) => wrap("FastStep::If", term(condition, all)),
    });
    record!(FastPath { steps: list(steps), result: term(result, all) })
}

/// The fields of a descriptor that outside rows set too, but for its effects. They expect the row's handler in a module
/// `eval`.
pub fn fields(row: &Intrinsic) -> Vec<(Ident, TokenStream)> {
    let Intrinsic { name, commutative, raw, trusted, .. } = row;
    let function = identifier(name);
    let named_traps = BTreeSet::from_iter(row.code().into_iter().flat_map(|code| &code.traps));
    let examples = list(row.examples.iter().map(example));
    let fields = [
        ("name", quote!(#name)),
        ("params", list(row.param_types().map(slot))),
        ("results", list(row.results.iter().copied().map(slot))),
        ("operands", operand_kinds(&row.operands)),
        ("named_traps", list(named_traps.into_iter().map(|kind| trap_kind(kind)))),
        ("role", role(row)),
        ("read_back", named(&row.read_back)),
        ("opposite", named(&row.opposite)),
        ("nan_lanes", option(row.nan_lanes)),
        ("commutative", quote!(#commutative)),
        ("raw", quote!(#raw)),
        ("trusted", quote!(#trusted)),
        ("backends", list(&row.backends)),
        ("c_symbol", option(row.c_symbol.as_ref())),
        ("eval", option(row.eval().map(|_| quote!(eval::#function::handler)))),
        ("examples", quote!(const { #examples })),
    ];
    fields.map(|(name, value)| (identifier(name), value)).into()
}

fn example(example: &Example) -> TokenStream {
    let (immediates, arguments) = (list(&example.immediates), list(&example.arguments));
    let outcome = outcome(example.outcome.as_ref().map(list));
    let buffers = list(example.buffers.iter().map(buffer));
    quote!(example(#immediates, #arguments, #outcome, const { #buffers }))
}

fn buffer(Buffer { argument, before, after }: &Buffer) -> TokenStream {
    quote!(buffer(#argument, &[#(#before),*], &[#(#after),*]))
}
