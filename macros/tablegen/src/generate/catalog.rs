//! The enums and descriptors of traps, operand kinds, opcodes, SSA operations and diagnostics.

use proc_macro2::TokenStream;
use quote::quote;

use super::{constant, enumeration, option, type_path, variant};
use crate::model::Model;
use crate::model::names::Named;
use crate::model::opcodes::{Argument, Definition, Opcode, OpcodeExample, Step, Typed};
use crate::model::operands::{KINDS, Operand};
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

pub fn operand_kinds(operands: &[Operand]) -> TokenStream {
    let kinds = operands.iter().map(|operand| variant(operand.kind.name));
    quote!(&[#(OperandKind::#kinds),*])
}

fn opcode(opcode: &Opcode) -> TokenStream {
    let definition = match &opcode.definition {
        Definition::Primitive { flow, pops } => {
            let (flow, pops) = (variant(flow), pops.iter().copied().map(type_path));
            quote!(Definition::Primitive { control: Control::#flow, pops: &[#(#pops),*] })
        }
        Definition::Shuffle { pops, pushes, .. } => {
            quote!(Definition::Shuffle { pops: #pops, pushes: &[#(#pushes),*] })
        }
        Definition::Expansion(expansion) => {
            let (locals, labels) = (expansion.locals.iter().copied().map(type_path), expansion.labels);
            let steps = expansion.steps.iter().map(step);
            quote!(Definition::Expansion { locals: &[#(#locals),*], labels: #labels, steps: &[#(#steps),*] })
        }
    };
    let (operands, raw, spelled) = (operand_kinds(&opcode.operands), opcode.raw, opcode.spelled);
    let examples = opcode.examples.iter().map(opcode_example);
    quote!(OpcodeInfo {
        operands: #operands, definition: #definition, raw: #raw, spelled: #spelled, examples: &[#(#examples),*]
    })
}

fn opcode_example(OpcodeExample { operands, arguments, jumps, outcome, .. }: &OpcodeExample) -> TokenStream {
    let list = |values: &[Typed]| {
        let (types, literals) = (values.iter().map(|it| type_path(it.0)), values.iter().map(|it| &it.1));
        quote!(&[#((#types, #literals)),*])
    };
    let outcome = match outcome.as_ref().map(|results| list(results)).map_err(|kind| variant(kind)) {
        Ok(results) => quote!(Ok(#results)),
        Err(kind) => quote!(Err(TrapKind::#kind)),
    };
    let arguments = list(arguments);
    quote!(OpcodeExample { operands: &[#(#operands),*], arguments: #arguments, jumps: #jumps, outcome: #outcome })
}

fn step(step: &Step) -> TokenStream {
    let (opcode, intrinsic) = match step.is_intrinsic {
        true => (variant("intrinsic"), constant(&step.name)),
        false => (variant(&step.name), constant("none")),
    };
    let arguments = step.arguments.iter().map(|argument| match *argument {
        Argument::Operand(index) => quote!(StepOperand::Operand(#index)),
        Argument::Label(index) => quote!(StepOperand::Label(#index)),
        Argument::Local(index) => quote!(StepOperand::Local(#index)),
        Argument::Number(value) => quote!(StepOperand::Number(#value)),
        Argument::Constant(ty, bits) => {
            let ty = type_path(ty);
            quote!(StepOperand::Constant(#ty, #bits))
        }
    });
    quote!(Step { opcode: Opcode::#opcode, intrinsic: Intrinsic::#intrinsic, operands: &[#(#arguments),*] })
}

fn operation(operation: &Operation) -> TokenStream {
    let attributes = operand_kinds(&operation.attributes);
    let (takes, rest) = (operation.takes.iter().copied().map(type_path), variant(operation.rest));
    let edges = option(operation.edges.map(variant).map(|count| quote!(EdgeCount::#count)));
    let spelled = operation.spelled;
    quote!(SsaOpInfo { spelled: #spelled, attributes: #attributes, takes: &[#(#takes),*], rest: Rest::#rest, edges: #edges })
}
