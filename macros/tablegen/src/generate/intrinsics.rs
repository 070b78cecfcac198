//! The descriptors of intrinsics.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::catalog::operand_kinds;
use super::{constant, identifier, option, type_path, variant};
use crate::model::Model;
use crate::model::examples::{Buffer, Example};
use crate::model::intrinsics::{FastPath, Intrinsic, Lanewise, Meaning, Step};
use crate::model::roles;
use crate::model::tree::{Application, Pattern};
use crate::model::types::Slot;

pub fn built_in(model: &Model) -> TokenStream {
    let ids = model.intrinsics.iter().enumerate().map(|(index, row)| {
        let (name, doc, index) = (constant(&row.name), &row.doc, index as u16);
        quote!(#[doc = #doc] pub const #name: Intrinsic = Intrinsic(#index);)
    });
    let (count, descriptors) =
        (model.intrinsics.len(), model.intrinsics.iter().map(|row| descriptor(row, &model.intrinsics)));
    quote! {
        impl Intrinsic { #(#ids)* }
        static BUILT_IN: [IntrinsicInfo; #count] = [#(#descriptors),*];
    }
}

fn slot(slot: Slot) -> TokenStream {
    slot.map(type_path).map_or(quote!(TypeSpec::Any), |ty| quote!(TypeSpec::Fixed(#ty)))
}

pub fn regions(names: &[String]) -> TokenStream {
    let names = names.iter().map(|name| constant(name));
    quote!(Regions::NONE #(.with(Regions::#names))*)
}

/// How a load or store touches memory.
pub fn access(row: &Intrinsic) -> Option<TokenStream> {
    let (stored, sandboxed) = (row.stored?, !row.raw);
    let (bytes, signed) = (row.stored_bytes()? as u8, stored.starts_with('i'));
    Some(quote!(Access { bytes: #bytes, signed: #signed, sandboxed: #sandboxed }))
}

fn role(row: &Intrinsic) -> TokenStream {
    let name = variant(row.role.unwrap_or("none"));
    access(row).map_or(quote!(Role::#name), |access| quote!(Role::#name(#access)))
}

fn term(expression: &Pattern, all: &[Intrinsic]) -> TokenStream {
    match expression {
        Pattern::Variable(index) => quote!(Term::Variable(#index)),
        Pattern::Literal(ty, bits) => {
            let ty = type_path(*ty);
            quote!(Term::Constant(Constant::wide(#ty, #bits)))
        }
        Pattern::Apply(Application { id, operands, .. }) => {
            let (id, operands) = (constant(&all[*id].name), operands.iter().map(|it| term(it, all)));
            quote!(Term::Apply(Intrinsic::#id, &[#(#operands),*]))
        }
    }
}

/// The intrinsic that a key names, if the row has the key.
fn named(name: &Option<String>) -> TokenStream {
    option(name.as_deref().map(constant).map(|it| quote!(Intrinsic::#it)))
}

fn descriptor(row: &Intrinsic, all: &[Intrinsic]) -> TokenStream {
    let lanewise = option(row.lanewise.as_ref().map(|Lanewise { value, except }| {
        let (value, except) = (term(value, all), option(except.as_ref().map(|it| term(it, all))));
        quote!(&Lanewise { value: #value, except: #except })
    }));
    let [unchecked, by_one_count] = [&row.unchecked, &row.by_one_count].map(named);
    let relation = option(roles::relation(row).map(|(operator, is_signed)| {
        let holds_for =
            [("LESS", ["<", "<=", "!="]), ("EQUAL", ["==", "<=", ">="]), ("GREATER", [">", ">=", "!="])];
        let orders = holds_for.iter().filter(|it| it.1.contains(&operator)).map(|it| constant(it.0));
        quote!(Relation { orders: Orders::NONE #(.with(Orders::#orders))*, is_signed: #is_signed })
    }));
    let fast_paths = row.fast_paths.iter().map(|path| fast_path(path, all));
    let missing_feature = row
        .feature
        .as_ref()
        .map_or(quote!(None), |it| quote!(if cfg!(feature = #it) { None } else { Some(#it) }));
    let (names, values): (Vec<_>, Vec<_>) = fields(row).into_iter().unzip();
    let (reads, writes, traps) = (regions(&row.reads), regions(&row.writes), row.traps);
    quote!(IntrinsicInfo {
        #(#names: #values,)* lanewise: #lanewise, fast_paths: &[#(#fast_paths),*], missing_feature: #missing_feature,
        unchecked: #unchecked, by_one_count: #by_one_count, relation: #relation,
        effects: Effects { reads: #reads, writes: #writes, traps: #traps },
    })
}

fn fast_path(FastPath { steps, result }: &FastPath, all: &[Intrinsic]) -> TokenStream {
    let steps = steps.iter().map(|step| {
        let (kind, value) = match step {
            Step::Let(value) => (quote!(Let), term(value, all)),
            Step::If(condition) => (quote!(If), term(condition, all)),
        };
        quote!(FastStep::#kind(#value))
    });
    let result = term(result, all);
    quote!(FastPath { steps: &[#(#steps),*], result: #result })
}

/// The fields of a row's descriptor, all but its effects. They expect the row's handler in a module `eval`.
pub fn fields(row: &Intrinsic) -> Vec<(Ident, TokenStream)> {
    let Intrinsic { name, commutative, raw, trusted, backends, .. } = row;
    let (params, results) =
        (row.params.iter().map(|param| slot(param.1)), row.results.iter().copied().map(slot));
    let (operands, role) = (operand_kinds(&row.operands), role(row));
    let [read_back, opposite] = [&row.read_back, &row.opposite].map(named);
    let function = identifier(name);
    let eval = option(matches!(row.meaning, Meaning::Eval(..)).then(|| quote!(eval::#function::handler)));
    let c_symbol = option(row.c_symbol.as_ref());
    let named_traps = BTreeSet::from_iter(row.meaning.expression().into_iter().flat_map(|it| &it.traps));
    let named_traps = named_traps.into_iter().map(|kind| variant(kind));
    let fields = [
        ("name", quote!(#name)),
        ("params", quote!(&[#(#params),*])),
        ("results", quote!(&[#(#results),*])),
        ("operands", operands),
        ("named_traps", quote!(&[#(TrapKind::#named_traps),*])),
        ("role", role),
        ("read_back", read_back),
        ("opposite", opposite),
        ("nan_lanes", option(row.nan_lanes.map(type_path))),
        ("commutative", quote!(#commutative)),
        ("raw", quote!(#raw)),
        ("trusted", quote!(#trusted)),
        ("backends", quote!(&[#(#backends),*])),
        ("c_symbol", c_symbol),
        ("eval", eval),
        ("examples", examples(&row.examples)),
    ];
    fields.map(|(name, value)| (identifier(name), value)).into()
}

pub fn examples(all: &[Example]) -> TokenStream {
    let examples = all.iter().map(|Example { immediates, arguments, outcome, buffers, .. }| {
        let buffers = buffers.iter().map(
            |Buffer { argument, before, after }| quote!(buffer(#argument, &[#(#before),*], &[#(#after),*])),
        );
        let outcome = match outcome {
            Ok(results) => quote!(Ok(&[#(#results),*])),
            Err(kind) => {
                let kind = variant(kind);
                quote!(Err(TrapKind::#kind))
            }
        };
        quote!(example(&[#(#immediates),*], &[#(#arguments),*], #outcome, const { &[#(#buffers),*] }))
    });
    quote!(const { &[#(#examples),*] })
}
