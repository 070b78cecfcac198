//! The enums and descriptors of traps, operand kinds, opcodes, SSA operations and diagnostics.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{
    constant, enumeration, intrinsic, list, operand_kinds, option, outcome, record, variant, variant_of, wrap,
};
use crate::model::Model;
use crate::model::names::Named;
use crate::model::opcodes::{Argument, Definition, Expansion, Opcode, OpcodeExample, Step, Typed};
use crate::model::operands::KINDS;
use crate::model::ssa::Operation;

fn pair(row: &Named) -> (&str, &str) {
    (&row.name, &row.doc)
}

pub fn codes(model: &Model) -> TokenStream {
    let rows = model.diagnostics.iter();
    let codes = enumeration("Code", "The kind of a diagnostic.", rows.clone().map(|entry| pair(&entry.row)));
    let ids = rows.map(|entry| &entry.code);
    quote! {
        #codes
        const CODE_IDS: &[&str] = &[#(#ids),*];
    }
}

pub fn catalog(model: &Model) -> TokenStream {
    let operations = &model.ssa.operations;
    let enums = [
        enumeration("TrapKind", "Why a program stopped early.", model.traps.iter().map(pair)),
        enumeration("OperandKind", "What an operand names.", KINDS.iter().map(|kind| (kind.name, kind.doc))),
        enumeration(
            "Opcode",
            "The kind of an AIR instruction.",
            model.opcodes.iter().map(|op| pair(&op.row)),
        ),
        enumeration("Keyword", "What begins a declaration in AIR text.", model.keywords.iter().map(pair)),
        enumeration("SsaOp", "The kind of an SSA operation.", operations.iter().map(|op| pair(&op.row))),
    ];
    let messages = model.traps.iter().map(|trap| &trap.doc);
    let regions = model.ssa.regions.iter().enumerate().map(|(index, Named { name, doc, .. })| {
        let (name, bit) = (constant(name), 1u8 << index);
        quote!(#[doc = #doc] pub const #name: Regions = Regions(#bit);)
    });
    let (opcodes, operations) = (model.opcodes.iter().map(opcode), operations.iter().map(operation));
    let derived = model.opcodes.iter().filter(|it| !matches!(it.definition, Definition::Primitive { .. }));
    let derived = derived.map(|opcode| variant(&opcode.row.name));
    quote! {
        #(#enums)*
        /// The pattern of the shuffles and expansions. A `match` that ends in it must name each primitive.
        macro_rules! derived_opcodes { () => { #(Opcode::#derived)|* } }
        pub(crate) use derived_opcodes;
        impl Regions {
            #(#regions)*
        }
        const TRAP_MESSAGES: &[&str] = &[#(#messages),*];
        static OPCODES: &[OpcodeInfo] = &[#(#opcodes),*];
        static SSA_OPS: &[SsaOpInfo] = &[#(#operations),*];
    }
}

fn opcode(opcode: &Opcode) -> TokenStream {
    let definition = match &opcode.definition {
        Definition::Primitive { flow, pops } => {
            record!(Definition::Primitive { control: variant_of("Control", flow), pops: list(pops) })
        }
        Definition::Shuffle { pops, pushes, .. } => {
            record!(Definition::Shuffle { pops, pushes: list(pushes) })
        }
        Definition::Expansion(Expansion { locals, labels, steps, .. }) => {
            record!(Definition::Expansion {
                locals: list(locals),
                labels,
                steps: list(steps.iter().map(step))
            })
        }
    };
    record!(OpcodeInfo {
        operands: operand_kinds(&opcode.operands),
        definition,
        raw: opcode.raw,
        spelled: opcode.spelled,
        examples: list(opcode.examples.iter().map(opcode_example)),
    })
}

fn opcode_example(example: &OpcodeExample) -> TokenStream {
    let values = |values: &Vec<Typed>| list(values.iter().map(|(ty, literal)| quote!((#ty, #literal))));
    record!(OpcodeExample {
        operands: list(&example.operands),
        arguments: values(&example.arguments),
        jumps: example.jumps,
        outcome: outcome(example.outcome.as_ref().map(values)),
    })
}

fn step(step: &Step) -> TokenStream {
    let (opcode, row) = if step.is_intrinsic { ("intrinsic", &*step.name) } else { (&*step.name, "none") };
    let operands = step.arguments.iter().map(|argument| match *argument {
        Argument::Operand(index) => wrap("StepOperand::Operand", index),
        Argument::Label(index) => wrap("StepOperand::Label", index),
        Argument::Local(index) => wrap("StepOperand::Local", index),
        Argument::Number(value) => wrap("StepOperand::Number", value),
        Argument::Constant(ty, bits) => quote!(StepOperand::Constant(#ty, #bits)),
    });
    record!(Step {
        opcode: variant_of("Opcode", opcode),
        intrinsic: intrinsic(row),
        operands: list(operands)
    })
}

fn operation(operation: &Operation) -> TokenStream {
    record!(SsaOpInfo {
        spelled: operation.spelled,
        attributes: operand_kinds(&operation.attributes),
        takes: list(&operation.takes),
        rest: variant_of("Rest", operation.rest),
        edges: option(operation.edges.map(|count| variant_of("EdgeCount", count))),
    })
}
