//! The description of x86-64 that MIR and the emitter read, and its reference pages.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::reference::{Page, code};
use super::{constant, option, variant};
use crate::model::x86::iced::Field;
use crate::model::x86::rows::{Operand, Row};
use crate::model::x86::{Abi, Target};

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

pub fn target(target: &Target) -> TokenStream {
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
    let (general, vector) = (set(0..registers.general), set(registers.general..names.len()));
    let (stack_pointer, feature_count) = (registers.stack_pointer as u8, features.len());
    let (rows, encodings, abis) =
        (target.rows.iter().map(row), target.rows.iter().map(encoding), target.abis.iter().map(abi));
    quote! {
        #(#modules)*
        /// The description of x86-64.
        pub static TARGET: Target = Target {
            registers: &[#(#names),*], classes: [RegSet(#general), RegSet(#vector)], stack_pointer: PReg(#stack_pointer),
            can_swap: [true, false], conditions: &[#(#conditions),*], rows: &[#(#rows),*], abis: &[#(#abis),*],
        };
        static ENCODINGS: &[Encoding] = &[#(#encodings),*];
        #[cfg(target_arch = "x86_64")]
        fn detect_features() -> [bool; #feature_count] {
            [#(std::arch::is_x86_feature_detected!(#features)),*]
        }
    }
}

fn rule(operand: &Operand) -> TokenStream {
    let Operand { condition, symbol, trap, .. } = operand;
    let class = option(
        operand
            .is_vector
            .map(|is_vector| if is_vector { quote!(Class::Vector) } else { quote!(Class::General) }),
    );
    let fixed = option(operand.fixed.map(|index| index as u8).map(|index| quote!(PReg(#index))));
    let immediate = option(operand.immediate.map(|(low, high)| quote!((#low, #high))));
    let (role, memory) = (variant(operand.role), option(operand.memory));
    quote! {
        OperandRule {
            role: Role::#role, class: #class, fixed: #fixed, memory: #memory, immediate: #immediate,
            condition: #condition, symbol: #symbol, trap: #trap,
        }
    }
}

fn row(row: &Row) -> TokenStream {
    let Row { name, commutative, physical, .. } = row;
    let (kind, flags, operands) = (variant(row.kind), variant(row.flags), row.operands.iter().map(rule));
    let (clobbers, untied) = (set(row.clobbers.iter().copied()), row.untied.is_some());
    let is_fixed = clobbers != 0 || row.operands.iter().any(|operand| operand.fixed.is_some());
    quote! {
        RowInfo {
            name: #name, kind: Kind::#kind, operands: &[#(#operands),*], flags: Flags::#flags, clobbers: RegSet(#clobbers),
            commutative: #commutative, physical: #physical, untied: #untied, is_constrained: #is_fixed || Kind::#kind.is_variadic(),
        }
    }
}

fn encoding(row: &Row) -> TokenStream {
    let forms = row.forms.iter().map(|form| {
        let codes = form.codes.iter().map(|code| format_ident!("{}", format!("{code:?}")));
        let fields = form.fields.iter().zip(row.explicit()).map(|(field, index)| {
            let Field { memory, relative, .. } = field;
            let (index, register) = (index as u8, field.register.unwrap_or(0));
            let (kind, low, high) = field.immediate.unwrap_or((iced_x86::OpKind::Register, 1, 0));
            let kind = format_ident!("{}", format!("{kind:?}"));
            quote!(Field { operand: #index, register: #register, memory: #memory, relative: #relative, kind: OpKind::#kind, immediates: (#low, #high) })
        });
        quote!(Form { codes: &[#(Code::#codes),*], fields: &[#(#fields),*] })
    });
    let untied = option(row.untied.as_deref().map(constant).map(|name| quote!(row::#name)));
    quote!(Encoding { forms: &[#(#forms),*], untied: #untied })
}

fn abi(abi: &Abi) -> TokenStream {
    let list = |list: &Vec<usize>| {
        let indices = list.iter().map(|&index| index as u8);
        quote!(&[#(PReg(#indices)),*])
    };
    let ([arguments, vector_arguments], [results, vector_results]) =
        (abi.arguments.each_ref().map(list), abi.results.each_ref().map(list));
    let crate::schema::x86::AbiTable {
        positional,
        shadow_space,
        red_zone,
        stack_alignment,
        probe_interval,
        callee_pops,
        largest_in_registers,
        aggregates_by_reference,
        variadic_floats_in_general,
        ..
    } = abi.facts;
    let [i128_result, variadic_vector_count] = [abi.i128_result, abi.variadic_vector_count]
        .map(|reg| option(reg.map(|index| index as u8).map(|index| quote!(PReg(#index)))));
    let (name, callee_saved) = (&abi.name, set(abi.callee_saved.iter().copied()));
    quote! {
        Abi {
            name: #name, arguments: [#arguments, #vector_arguments], results: [#results, #vector_results],
            positional: #positional, callee_saved: RegSet(#callee_saved), shadow_space: #shadow_space, red_zone: #red_zone,
            stack_alignment: #stack_alignment, probe_interval: #probe_interval, callee_pops: #callee_pops,
            largest_in_registers: #largest_in_registers, aggregates_by_reference: #aggregates_by_reference, i128_result: #i128_result,
            variadic_vector_count: #variadic_vector_count, variadic_floats_in_general: #variadic_floats_in_general,
        }
    }
}

pub fn rows_page(target: &Target) -> Page {
    let needs = |needs: &[usize]| {
        let features =
            target.registers.features.iter().enumerate().filter(|(index, _)| needs.contains(index));
        features.map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let rows = target.rows.iter().map(|row| {
        let encodings: Vec<_> =
            row.forms.iter().map(|form| code(form.codes[0].op_code().instruction_string())).collect();
        [
            code(&row.name),
            code(&row.written),
            row.flags.replace("none", ""),
            encodings.join(", "),
            needs(&row.needs),
            row.doc.clone(),
        ]
    });
    let rules = |conditions| {
        let rules = target.rules.iter().filter(move |rule| rule.is_condition() == conditions);
        rules.map(move |rule| [code(&rule.written), needs(&rule.needs)])
    };
    Page::new("x86-64", "`tables/x86_64`")
        .table("Instruction rows", ["Row", "Operands", "Flags", "Encodings", "Needs", "Meaning"], rows)
        .table("Selection rules for values", ["Rule", "Needs"], rules(false))
        .table("Selection rules for conditions", ["Rule", "Needs"], rules(true))
}

pub fn abi_page(target: &Target) -> Page {
    target.abis.iter().fold(
        Page::new("Calling conventions", "`tables/abi`"),
        |page, Abi { name, facts, arguments, results, callee_saved, i128_result, variadic_vector_count }| {
            let names = |list: &[usize]| {
                list.iter().map(|&index| target.registers.names[index].as_str()).collect::<Vec<_>>().join(" ")
            };
            let rows = [
                ("Use", facts.doc.clone()),
                ("Arguments", format!("{}; {}", names(&arguments[0]), names(&arguments[1]))),
                ("Counted", if facts.positional { "by position" } else { "for each class" }.into()),
                ("Results", format!("{}; {}", names(&results[0]), names(&results[1]))),
                ("Callee-saved", names(callee_saved)),
                (
                    "Stack arguments popped by",
                    if facts.callee_pops { "the callee" } else { "the caller" }.into(),
                ),
                ("Largest struct in registers", facts.largest_in_registers.to_string()),
                (
                    "Other structs",
                    if facts.aggregates_by_reference { "by reference" } else { "on the stack" }.into(),
                ),
                ("Vector register for an `i128` result", names(i128_result.as_slice())),
                ("Count of variadic vector arguments", names(variadic_vector_count.as_slice())),
                ("Variadic floats also in general registers", facts.variadic_floats_in_general.to_string()),
                ("Shadow space", facts.shadow_space.to_string()),
                ("Red zone", facts.red_zone.to_string()),
                ("Stack alignment", facts.stack_alignment.to_string()),
                ("Probe interval", facts.probe_interval.to_string()),
            ];
            page.table(name, ["Fact", "Value"], rows.map(|(fact, value)| [fact.to_owned(), value]))
        },
    )
}
