//! The description of a target that MIR, the selector and the emitter read.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::markdown::code;
use super::tokens::{constant, identifier, list, option, record, variant, variant_of, wrap};
use crate::model::target::Target;
use crate::model::target::abi::Abi;
use crate::model::target::idioms::{IDIOMS, Idiom, Part};
use crate::model::target::moves::Moves;
use crate::model::target::rows::{CONTROL_KINDS, Operand, Row};
use crate::schema::target::{VaListFacts, VaRegisterFacts};

fn register(index: usize) -> TokenStream {
    wrap("PReg", index as u8)
}

fn register_set(indices: impl IntoIterator<Item = usize>) -> TokenStream {
    wrap("RegSet", set(indices))
}

fn row_id(index: usize) -> TokenStream {
    wrap("Row", index as u16)
}

/// A word with the bit of each index set.
pub fn set(indices: impl IntoIterator<Item = usize>) -> u64 {
    indices.into_iter().fold(0, |bits, index| bits | 1 << index)
}

/// A module of constants, from the name and documentation of each.
fn constants<'a>(
    module: &str,
    doc: &str,
    ty: &str,
    items: impl Iterator<Item = (&'a String, String)>,
) -> TokenStream {
    let (module, ty) = (format_ident!("{module}"), format_ident!("{ty}"));
    let items = items.enumerate().map(|(index, (name, doc))| {
        let (name, index) = (constant(name), proc_macro2::Literal::usize_unsuffixed(index));
        quote!(#[doc = #doc] pub const #name: super::#ty = super::#ty(#index);)
    });
    quote!(#[doc = #doc] pub mod #module { #(#items)* })
}

pub fn description(target: &Target) -> TokenStream {
    let names = target.registers.names.iter().map(|name| (name, code(name)));
    let conditions = target.registers.conditions.iter().map(|name| (name, code(name)));
    let rows = target.rows.iter().map(|row| (&row.name, format!("{} {}", row.doc, code(&row.written))));
    let abis = target.abis.iter().map(|abi| (&abi.name, abi.facts.doc.clone()));
    let modules = [
        constants("reg", "The registers.", "PReg", names),
        constants("cc", "The conditions.", "Cond", conditions),
        constants("row", "The instruction rows, each with its operands.", "Row", rows),
        constants("abi", "The conventions.", "AbiId", abis),
    ];
    let target = descriptor(target);
    quote! {
        use crate::mir::abi::{Abi, AbiId, SmallStructs, VaList, VaRegisters};
        use crate::mir::{
            Class, Cond, Control, Flags, Kind, Moves, OperandRule, PReg, Part, Places, RegSet, Role, Row, RowInfo,
            Spelling, Target,
        };

        #(#modules)*
        /// The description of this target.
        pub static TARGET: Target = #target;
    }
}

fn descriptor(target: &Target) -> TokenStream {
    let Target { facts, registers, .. } = target;
    let classes = [0..registers.general, registers.general..registers.names.len()].map(register_set);
    let feature_sets = registers.feature_sets.iter().map(|it| {
        let (name, members) = (&it.name, set(it.members.iter().copied()));
        quote!((#name, #members))
    });
    let control_kinds = CONTROL_KINDS.map(identifier);
    let control_rows = target.control.iter().copied().map(row_id);
    record!(Target {
        name: target.folder,
        registers: list(&registers.names),
        classes: quote!([#(#classes),*]),
        stack_pointer: register(registers.stack_pointer),
        frame_pointer: option(registers.frame_pointer.map(register)),
        unallocated: register_set(registers.unallocated()),
        largest_page: facts.largest_page,
        stores_tear: facts.stores_tear,
        linux: list(facts.linux.iter().map(|(name, number)| quote!((#name, #number)))),
        link: option(registers.link.map(register)),
        context: register(registers.context),
        memory_base: register(registers.memory_base),
        dwarf: list(registers.dwarf.iter().map(|&number| number as u8)),
        dwarf_return: registers.dwarf_return as u8,
        conditions: list(&registers.conditions),
        features: list(&registers.features),
        feature_sets: list(feature_sets),
        index_scales: list(&facts.index_scales),
        padding: facts.padding,
        rows: list(target.rows.iter().enumerate().map(|(index, each)| row(index, each))),
        control: quote!(Control { #(#control_kinds: #control_rows),* }),
        moves: list(target.moves.iter().map(moves)),
        vector_bytes: quote!(size_of::<u128>() as u8),
        idioms: list(target.idioms.iter().map(idiom)),
        abis: list(target.abis.iter().map(abi)),
        program_abi: wrap("AbiId", target.program_abi as u8),
        host_abi: wrap("AbiId", target.host_abi as u8),
    })
}

/// A function that finds which of the optional features this processor has.
pub fn feature_detection(target: &Target, detect: TokenStream) -> TokenStream {
    let (architecture, features) = (target.folder, &target.registers.features);
    let bits = (0..features.len()).map(|index| set([index]));
    quote! {
        fn host_features() -> crate::codegen::Features {
            cfg_select! {
                target_arch = #architecture => crate::codegen::Features(
                    #(if std::arch::#detect!(#features) { #bits } else { 0 })|*
                ),
                _ => crate::codegen::Features::default(),
            }
        }
    }
}

/// A target with sparse immediates has a function `encodes(row, place, value)`.
fn rule(row: usize, place: usize, operand: &Operand) -> TokenStream {
    let row = row_id(row);
    record!(OperandRule {
        role: variant_of("Role", operand.role),
        class: option(operand.class),
        fixed: option(operand.fixed.map(register)),
        memory: option(operand.memory),
        needs_alignment: operand.needs_alignment,
        immediate: option(operand.immediate.map(|(low, high)| quote!((#low, #high)))),
        is_encodable: option(operand.is_sparse.then(|| quote!(|value| encodes(#row, #place, value)))),
        condition: operand.condition,
        symbol: operand.symbol,
        trap: operand.trap,
    })
}

fn row(index: usize, row: &Row) -> TokenStream {
    let kind = variant_of("Kind", row.kind);
    let operands = row.operands.iter().enumerate();
    let places =
        |role| set(operands.clone().filter(|(_, it)| it.role == role).map(|(place, _)| place)) as u32;
    // The source of a tie comes right after it.
    let tied_sources = places("tied") << 1;
    let is_fixed = !row.clobbers.is_empty() || row.operands.iter().any(|operand| operand.fixed.is_some());
    record!(RowInfo {
        name: row.name,
        kind,
        operands: list(operands.clone().map(|(place, operand)| rule(index, place, operand))),
        flags: variant_of("Flags", row.flags),
        clobbers: register_set(row.clobbers.iter().copied()),
        commutative: row.commutative,
        physical: row.physical,
        untied: row.untied.is_some(),
        reads: wrap("Places", places("use") & !tied_sources),
        defs: wrap("Places", places("def")),
        ties: wrap("Places", places("tied")),
        early: wrap("Places", places("early")),
        is_constrained: quote!(#is_fixed || #kind.is_variadic()),
    })
}

fn moves(moves: &Moves) -> TokenStream {
    record!(Moves {
        class: moves.width.class,
        bytes: moves.width.bytes,
        is_signed: moves.width.is_signed,
        load: row_id(moves.load),
        store: row_id(moves.store),
        copy: row_id(moves.copy),
        convey: option(moves.convey.map(row_id)),
        swap: option(moves.swap.map(row_id)),
    })
}

/// The enum that names the idioms, in the order in which each target lists them.
pub fn idiom_names() -> TokenStream {
    let docs = IDIOMS.iter().map(|kind| kind.doc);
    let names = IDIOMS.iter().map(|kind| variant(kind.name));
    quote! {
        /// A step that the selector takes by itself.
        #[derive(Clone, Copy)]
        pub(crate) enum Idiom { #(#[doc = #docs] #names),* }
    }
}

fn idiom(idiom: &Idiom) -> TokenStream {
    let steps = idiom.steps.iter().map(|(row, parts)| {
        let parts = parts.iter().map(|part| match part {
            Part::Out => quote!(Part::Out),
            Part::Input { place, is_narrow } => record!(Part::Input { place, is_narrow }),
            Part::Number(number) => wrap("Part::Number", number),
            Part::Temporary => quote!(Part::Temporary),
        });
        let (row, parts) = (row_id(*row), list(parts));
        quote!((#row, #parts))
    });
    record!(Spelling {
        steps: list(steps),
        condition: option(idiom.condition.map(|index| wrap("Cond", index as u8)))
    })
}

fn va_list(VaListFacts { bytes, stack, general, vector }: &VaListFacts) -> TokenStream {
    let class =
        |VaRegisterFacts { offset, base, end, step }: &_| record!(VaRegisters { offset, base, end, step });
    let registers = [general, vector].map(class);
    record!(VaList { bytes, stack, registers: quote!(Some([#(#registers),*])) })
}

fn abi(abi: &Abi) -> TokenStream {
    let facts = &abi.facts;
    let by_class = |lists: &[Vec<usize>; 2]| {
        let lists = lists.iter().map(|registers| list(registers.iter().copied().map(register)));
        quote!([#(#lists),*])
    };
    record!(Abi {
        name: abi.name,
        arguments: by_class(&abi.arguments),
        results: by_class(&abi.results),
        positional: facts.positional,
        callee_saved: register_set(abi.callee_saved.iter().copied()),
        shadow_space: facts.shadow_space,
        red_zone: facts.red_zone,
        stack_alignment: facts.stack_alignment,
        probe_interval: facts.probe_interval,
        callee_pops: facts.callee_pops,
        largest_in_registers: facts.largest_in_registers,
        aggregates_by_reference: facts.aggregates_by_reference,
        i128_result: option(abi.i128_result.map(register)),
        variadic_vector_count: option(abi.variadic_vector_count.map(register)),
        variadic_floats_in_general: facts.variadic_floats_in_general,
        preserved_vector_bytes: abi.preserved_vector_bytes(),
        small_structs: variant_of("SmallStructs", abi.small_structs),
        result_address: option(abi.result_address.map(register)),
        homogeneous_members: facts.homogeneous_members,
        even_pairs: facts.even_pairs,
        exhausts_registers: facts.exhausts_registers,
        va_list: facts.va_list.as_ref().map_or(quote!(VaList::POINTER), va_list),
    })
}
