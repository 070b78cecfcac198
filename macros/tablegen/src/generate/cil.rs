//! The CIL backend's instructions, library and sequences, as the types of `src/backend/cil/il.rs`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::tokens::{constant, intrinsic, list, namesake, option, record, variant_of, wrap};
use crate::model::cil::code::FACTS;
use crate::model::cil::instructions::Instruction;
use crate::model::cil::library::{Body, Class, Field, Method, Op, Ty, Variable};
use crate::model::cil::{Cil, Held, Operation};

pub fn tables(cil: &Cil) -> TokenStream {
    let library = &cil.library;
    let mut writer = Writer { texts: FACTS.map(str::to_owned).into() };
    let instructions = list(cil.instructions.iter().map(instruction));
    let classes = list(library.classes.iter().enumerate().map(|(id, it)| class(it, library.is_value(id))));
    let fields = list(library.fields.iter().map(|field| writer.field(field)));
    let methods = list(library.methods.iter().map(|method| writer.method(method)));
    let types = list(cil.types.iter().map(|held| writer.held(held)));
    let opcodes = list(cil.operations.iter().filter(|it| it.is_opcode).map(|it| writer.operation(it)));
    let intrinsics = list(cil.operations.iter().filter(|it| !it.is_opcode).map(|it| writer.operation(it)));
    let ids = [
        ids("Instruction", cil.instructions.iter().map(|it| &*it.name)),
        ids("ClassId", library.classes.iter().map(|it| &*it.key)),
        ids("FieldId", library.fields.iter().map(|it| &*it.key)),
        ids("MethodId", library.methods.iter().map(|it| &*it.key)),
        ids("TextId", FACTS.into_iter()),
    ];
    let texts = list(&writer.texts);
    quote! {
        #(#ids)*
        pub static INSTRUCTIONS: &[InstructionInfo] = #instructions;
        pub static TEXTS: &[&str] = #texts;
        pub static CLASSES: &[Class] = #classes;
        pub static FIELDS: &[Field] = #fields;
        pub static METHODS: &[Method] = #methods;
        pub static TYPES: &[Held] = #types;
        pub static OPCODES: &[(Opcode, Option<Sequence>)] = #opcodes;
        pub static INTRINSICS: &[(Intrinsic, Option<Sequence>)] = #intrinsics;
    }
}

/// `TrapException.FromHost/i32` becomes `TRAP_EXCEPTION_FROM_HOST_I32`.
fn shouted(key: &str) -> Ident {
    let mut name = String::new();
    for c in key.chars() {
        if c.is_uppercase() && name.ends_with(char::is_lowercase) {
            name.push('_');
        }
        name.push(if c.is_alphanumeric() { c } else { '_' });
    }
    constant(&name)
}

/// A constant of the type `id` for each key.
fn ids<'a>(id: &str, keys: impl Iterator<Item = &'a str>) -> TokenStream {
    let id = format_ident!("{id}");
    let constants = keys.zip(0u32..).map(|(key, index)| {
        let name = shouted(key);
        quote!(pub const #name: #id = #id(#index);)
    });
    quote!(#[allow(dead_code, reason = "most are named only in the tables")] impl #id { #(#constants)* })
}

fn id(ty: &str, index: usize) -> TokenStream {
    wrap(ty, index as u32)
}

fn instruction(Instruction { name, code, effects, stops, .. }: &Instruction) -> TokenStream {
    let change = effects.first().map(|effect| effect.pushes.len() as i32 - effect.pops.len() as i32);
    record!(InstructionInfo { name, code, change: option(change), stops })
}

fn class(class: &Class, is_value: bool) -> TokenStream {
    let home = class.home.as_ref().map(|(assembly, namespace)| record!(Home { assembly, namespace }));
    record!(Class {
        name: class.name,
        alias: class.key,
        home: option(home),
        element: option(class.element),
        is_value,
        extends: option(class.extends.map(|parent| id("ClassId", parent))),
        modifiers: modifiers(&class.modifiers),
        bytes: option(class.bytes),
    })
}

fn ty(ty: &Ty) -> TokenStream {
    record!(Ty { class: id("ClassId", ty.class), shape: namesake("Shape", &ty.shape) })
}

fn modifiers(words: &[&str]) -> TokenStream {
    let words = words.iter().map(|word| constant(word));
    quote!(Modifiers::empty() #(.union(Modifiers::#words))*)
}

fn variable(variable: Variable) -> TokenStream {
    match variable {
        Variable::Argument(index) => id("Variable::Argument", index),
        Variable::Local(index) => id("Variable::Local", index),
        _ => unreachable!("the reader lets only arguments and locals be assigned"),
    }
}

/// Writes what holds strings, and gathers those.
struct Writer {
    /// The names of the [`FACTS`], whose places the compiler fills, and then each string once.
    texts: Vec<String>,
}

impl Writer {
    fn text(&mut self, text: &str) -> TokenStream {
        if let Some(known) = (FACTS.len()..self.texts.len()).find(|&index| self.texts[index] == text) {
            return id("TextId", known);
        }
        self.texts.push(text.to_owned());
        id("TextId", self.texts.len() - 1)
    }

    fn field(&mut self, field: &Field) -> TokenStream {
        record!(Field {
            name: self.text(&field.name),
            class: id("ClassId", field.class),
            ty: ty(&field.ty),
            modifiers: modifiers(&field.modifiers),
            literal: quote!(None),
        })
    }

    fn method(&mut self, method: &Method) -> TokenStream {
        let body = method.body.clone().unwrap_or_default();
        let borrowed = |list| wrap("Cow::Borrowed", list);
        record!(Method {
            name: self.text(&method.name),
            class: id("ClassId", method.class),
            modifiers: modifiers(&method.modifiers),
            params: borrowed(list(method.params.iter().map(|param| self.param(param)))),
            result: option(method.result.as_ref().map(ty)),
            locals: borrowed(list(body.locals.iter().map(ty))),
            code: borrowed(list(body.code.iter().map(|op| self.op(op)))),
        })
    }

    fn param(&mut self, (name, param): &(String, Ty)) -> TokenStream {
        record!(Param { name: self.text(name), ty: ty(param), is_out: false })
    }

    fn held(&mut self, held: &Held) -> TokenStream {
        let (air, cil) = (held.air, ty(&held.cil));
        let keys = held.sequences.iter().map(|(key, _)| format_ident!("{key}"));
        let sequences = held.sequences.iter().map(|(_, body)| self.sequence(body));
        quote!(Held { air: #air, cil: #cil, #(#keys: #sequences),* })
    }

    fn operation(&mut self, Operation { name, is_opcode, sequence, .. }: &Operation) -> TokenStream {
        let id = if *is_opcode { variant_of("Opcode", name) } else { intrinsic(name) };
        let sequence = option(sequence.as_ref().map(|body| self.sequence(body)));
        quote!((#id, #sequence))
    }

    fn sequence(&mut self, body: &Body) -> TokenStream {
        let steps = list(body.code.iter().map(|op| match *op {
            Op::Load(Variable::Operand(index)) => wrap("Step::Operand", index),
            Op::Load(Variable::Site) => quote!(Step::Site),
            Op::Load(Variable::Environment) => quote!(Step::Environment),
            _ => wrap("Step::Op", self.op(op)),
        }));
        record!(Sequence { locals: list(body.locals.iter().map(ty)), steps })
    }

    fn op(&mut self, op: &Op) -> TokenStream {
        let with = |kind: &str, instruction, operand: TokenStream| {
            let instruction = id("Instruction", instruction);
            wrap(kind, quote!(#instruction, #operand))
        };
        match *op {
            Op::Plain(instruction) => wrap("Op::Plain", id("Instruction", instruction)),
            Op::Jump(instruction, label) => with("Op::Jump", instruction, id("Label", label)),
            Op::Method(instruction, method) => with("Op::Method", instruction, id("MethodId", method)),
            Op::Field(instruction, field) => with("Op::Field", instruction, id("FieldId", field)),
            Op::Type(instruction, named) => with("Op::Type", instruction, id("ClassId", named.class)),
            Op::Label(label) => wrap("Op::Label", id("Label", label)),
            Op::I32(value) => wrap("Op::I32", value),
            Op::I64(value) => wrap("Op::I64", value),
            Op::F32(value) => wrap("Op::F32", wrap("f32::from_bits", value.to_bits())),
            Op::F64(value) => wrap("Op::F64", wrap("f64::from_bits", value.to_bits())),
            Op::Text(ref text) => wrap("Op::Text", self.text(text)),
            Op::Fact(index) => wrap("Op::Text", id("TextId", index)),
            Op::Load(place) => wrap("Op::Load", variable(place)),
            Op::Store(place) => wrap("Op::Store", variable(place)),
            Op::Address(place) => wrap("Op::Address", variable(place)),
            Op::Catch(class) => wrap("Op::Catch", id("ClassId", class)),
            Op::Return => quote!(Op::Plain(Instruction::RET)),
            Op::Try => quote!(Op::Try),
            Op::EndTry => quote!(Op::EndTry),
        }
    }
}
