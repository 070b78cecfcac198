//! The description of a target that MIR, the selector and the emitter read.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::markdown::code;
use super::{constant, identifier, option, variant};
use crate::model::target::Target;
use crate::model::target::abi::Abi;
use crate::model::target::idioms::{IDIOMS, Idiom, Part};
use crate::model::target::moves::{Moves, Width};
use crate::model::target::rows::{CONTROL_KINDS, Operand, Row};
use crate::schema::target::{VaListFacts, VaRegisterFacts};

pub fn class(is_vector: bool) -> TokenStream {
    if is_vector { quote!(Class::Vector) } else { quote!(Class::General) }
}

fn register(index: usize) -> TokenStream {
    let index = index as u8;
    quote!(PReg(#index))
}

fn row_id(index: usize) -> TokenStream {
    let index = index as u16;
    quote!(Row(#index))
}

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
    let registers = &target.registers;
    let rows = target.rows.iter().map(|row| (&row.name, format!("{} {}", row.doc, code(&row.written))));
    let modules = [
        constants("reg", "The registers.", "PReg", registers.names.iter().map(|name| (name, code(name)))),
        constants(
            "cc",
            "The conditions.",
            "Cond",
            registers.conditions.iter().map(|name| (name, code(name))),
        ),
        constants("row", "The instruction rows, each with its operands.", "Row", rows),
        constants(
            "abi",
            "The conventions.",
            "AbiId",
            target.abis.iter().map(|abi| (&abi.name, abi.facts.doc.clone())),
        ),
    ];
    let (names, conditions, features) = (&registers.names, &registers.conditions, &registers.features);
    let feature_sets = registers.feature_sets.iter().map(|it| {
        let (name, members) = (&it.name, set(it.members.iter().copied()));
        quote!((#name, #members))
    });
    let (general, vector) = (set(0..registers.general), set(registers.general..names.len()));
    let [stack_pointer, context, memory_base] =
        [registers.stack_pointer, registers.context, registers.memory_base].map(register);
    let [link, frame_pointer] = [registers.link, registers.frame_pointer].map(|it| option(it.map(register)));
    let unallocated = set(registers.unallocated());
    let linux = target.linux.iter().map(|(name, number)| quote!((#name, #number)));
    let (dwarf, dwarf_return) = (registers.dwarf.iter().map(|&it| it as u8), registers.dwarf_return as u8);
    let [program_abi, host_abi] = [target.program_abi, target.host_abi].map(|index| index as u8);
    let Target { folder, index_scales, padding, largest_page, stores_tear, .. } = target;
    let control = CONTROL_KINDS.iter().zip(&target.control).map(|(kind, &index)| {
        let (kind, row) = (identifier(kind), row_id(index));
        quote!(#kind: #row)
    });
    let rows = target.rows.iter().enumerate().map(|(index, each)| row(index, each));
    let abis = target.abis.iter().map(abi);
    let (moves, idioms) = (target.moves.iter().map(moves), target.idioms.iter().map(idiom));
    quote! {
        use crate::mir::abi::{Abi, AbiId, SmallStructs, VaList, VaRegisters};
        use crate::mir::{
            Class, Cond, Control, Flags, Kind, Moves, OperandRule, PReg, Part, Places, RegSet, Role, Row, RowInfo,
            Spelling, Target,
        };

        #(#modules)*
        /// The description of this target.
        pub static TARGET: Target = Target {
            name: #folder, registers: &[#(#names),*], classes: [RegSet(#general), RegSet(#vector)], stack_pointer: #stack_pointer,
            frame_pointer: #frame_pointer, unallocated: RegSet(#unallocated), largest_page: #largest_page, stores_tear: #stores_tear, linux: &[#(#linux),*],
            link: #link, context: #context, memory_base: #memory_base, dwarf: &[#(#dwarf),*], dwarf_return: #dwarf_return,
            conditions: &[#(#conditions),*],  features: &[#(#features),*], feature_sets: &[#(#feature_sets),*],
            index_scales: &[#(#index_scales),*], padding: #padding,
            rows: &[#(#rows),*], control: Control { #(#control),* }, moves: &[#(#moves),*], vector_bytes: size_of::<u128>() as u8, idioms: &[#(#idioms),*],
            abis: &[#(#abis),*], program_abi: AbiId(#program_abi), host_abi: AbiId(#host_abi),
        };
    }
}

/// A function that finds which of the optional features this processor has.
pub fn feature_detection(target: &Target, detect: TokenStream) -> TokenStream {
    let (architecture, features) = (target.folder, &target.registers.features);
    let bits = (0..features.len()).map(|index| set([index]));
    quote! {
        fn host_features() -> crate::codegen::Features {
            cfg_select! {
                target_arch = #architecture => crate::codegen::Features(#(if std::arch::#detect!(#features) { #bits } else { 0 })|*),
                _ => crate::codegen::Features::default(),
            }
        }
    }
}

/// A target with sparse immediates has a function `encodes(row, place, value)`.
fn rule(row: usize, place: usize, operand: &Operand) -> TokenStream {
    let row = row_id(row);
    let is_encodable = option(operand.is_sparse.then(|| quote!(|value| encodes(#row, #place, value))));
    let Operand { condition, symbol, trap, needs_alignment, .. } = operand;
    let (class, fixed) = (option(operand.is_vector.map(class)), option(operand.fixed.map(register)));
    let immediate = option(operand.immediate.map(|(low, high)| quote!((#low, #high))));
    let (role, memory) = (variant(operand.role), option(operand.memory));
    quote! {
        OperandRule {
            role: Role::#role, class: #class, fixed: #fixed, memory: #memory, needs_alignment: #needs_alignment,
            immediate: #immediate, is_encodable: #is_encodable,
            condition: #condition, symbol: #symbol, trap: #trap,
        }
    }
}

fn row(index: usize, row: &Row) -> TokenStream {
    let Row { name, commutative, physical, .. } = row;
    let (kind, flags) = (variant(row.kind), variant(row.flags));
    let operands = row.operands.iter().enumerate().map(|(place, operand)| rule(index, place, operand));
    let (clobbers, untied) = (set(row.clobbers.iter().copied()), row.untied.is_some());
    let [uses, defs, ties, early] = ["use", "def", "tied", "early"].map(|role| {
        let operands = row.operands.iter().enumerate().filter(|(_, operand)| operand.role == role);
        operands.map(|(place, _)| 1u32 << place).sum::<u32>()
    });
    let reads = uses & !(ties << 1);
    let is_fixed = clobbers != 0 || row.operands.iter().any(|operand| operand.fixed.is_some());
    quote! {
        RowInfo {
            name: #name, kind: Kind::#kind, operands: &[#(#operands),*], flags: Flags::#flags, clobbers: RegSet(#clobbers),
            commutative: #commutative, physical: #physical, untied: #untied,
            reads: Places(#reads), defs: Places(#defs), ties: Places(#ties), early: Places(#early),
            is_constrained: #is_fixed || Kind::#kind.is_variadic(),
        }
    }
}

fn moves(moves: &Moves) -> TokenStream {
    let Width { is_vector, bytes, is_signed } = moves.width;
    let (class, [load, store, copy]) = (class(is_vector), [moves.load, moves.store, moves.copy].map(row_id));
    let [convey, swap] = [moves.convey, moves.swap].map(|row| option(row.map(row_id)));
    quote!(Moves { class: #class, bytes: #bytes, is_signed: #is_signed, load: #load, store: #store, copy: #copy, convey: #convey, swap: #swap })
}

/// The enum that names the idioms, in the order in which each target lists them.
pub fn idiom_names() -> TokenStream {
    let variants = IDIOMS.iter().map(|&(name, _, _, meaning)| {
        let name = variant(name);
        quote!(#[doc = #meaning] #name)
    });
    quote! {
        /// A step that the selector takes by itself.
        #[derive(Clone, Copy)]
        pub(crate) enum Idiom { #(#variants),* }
    }
}

fn idiom(idiom: &Idiom) -> TokenStream {
    let steps = idiom.steps.iter().map(|(row, parts)| {
        let parts = parts.iter().map(|part| match part {
            Part::Out => quote!(Part::Out),
            Part::Input { place, is_narrow } => quote!(Part::Input { place: #place, is_narrow: #is_narrow }),
            Part::Number(number) => quote!(Part::Number(#number)),
            Part::Temporary => quote!(Part::Temporary),
        });
        let row = row_id(*row);
        quote!((#row, &[#(#parts),*]))
    });
    let condition = option(idiom.condition.map(|index| index as u8).map(|index| quote!(Cond(#index))));
    quote!(Spelling { steps: &[#(#steps),*], condition: #condition })
}

fn va_list(VaListFacts { bytes, stack, general, vector }: &VaListFacts) -> TokenStream {
    let registers = [general, vector].map(|VaRegisterFacts { offset, base, end, step }| quote!(VaRegisters { offset: #offset, base: #base, end: #end, step: #step }));
    quote!(VaList { bytes: #bytes, stack: #stack, registers: Some([#(#registers),*]) })
}

fn abi(abi: &Abi) -> TokenStream {
    let list = |list: &Vec<usize>| {
        let registers = list.iter().copied().map(register);
        quote!(&[#(#registers),*])
    };
    let ([arguments, vector_arguments], [results, vector_results]) =
        (abi.arguments.each_ref().map(list), abi.results.each_ref().map(list));
    let crate::schema::target::AbiTable {
        positional,
        shadow_space,
        red_zone,
        stack_alignment,
        probe_interval,
        callee_pops,
        largest_in_registers,
        aggregates_by_reference,
        variadic_floats_in_general,
        preserved_vector_bytes,
        homogeneous_members,
        even_pairs,
        exhausts_registers,
        ..
    } = abi.facts;
    let (preserved_vector_bytes, small_structs) =
        (preserved_vector_bytes.unwrap_or(u8::MAX), variant(abi.small_structs));
    let [i128_result, variadic_vector_count, result_address] =
        [abi.i128_result, abi.variadic_vector_count, abi.result_address].map(|reg| option(reg.map(register)));
    let va_list = abi.facts.va_list.as_ref().map_or(quote!(VaList::POINTER), va_list);
    let (name, callee_saved) = (&abi.name, set(abi.callee_saved.iter().copied()));
    quote! {
        Abi {
            name: #name, arguments: [#arguments, #vector_arguments], results: [#results, #vector_results],
            positional: #positional, callee_saved: RegSet(#callee_saved), shadow_space: #shadow_space, red_zone: #red_zone,
            stack_alignment: #stack_alignment, probe_interval: #probe_interval, callee_pops: #callee_pops,
            largest_in_registers: #largest_in_registers, aggregates_by_reference: #aggregates_by_reference, i128_result: #i128_result,
            variadic_vector_count: #variadic_vector_count, variadic_floats_in_general: #variadic_floats_in_general,
            preserved_vector_bytes: #preserved_vector_bytes, small_structs: SmallStructs::#small_structs, result_address: #result_address,
            homogeneous_members: #homogeneous_members, even_pairs: #even_pairs, exhausts_registers: #exhausts_registers, va_list: #va_list,
        }
    }
}
