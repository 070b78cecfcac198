//! The CIL backend's instructions, library and sequences, as the types of `src/backend/cil/il.rs`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{constant, option, type_path, variant};
use crate::model::cil::Cil;
use crate::model::cil::code::FACTS;
use crate::model::cil::library::{Body, Class, Field, Method, Op, Ty, Variable};

pub fn tables(cil: &Cil) -> TokenStream {
    let (mut writer, library) = (Writer { texts: FACTS.map(str::to_owned).into() }, &cil.library);
    let instructions = cil.instructions.iter().map(|it| {
        let (name, code, stops) = (&it.name, it.code, it.stops);
        let change = it.effects.first().map(|effect| effect.pushes.len() as i32 - effect.pops.len() as i32);
        let change = option(change);
        quote!(InstructionInfo { name: #name, code: #code, change: #change, stops: #stops })
    });
    let classes = library.classes.iter().enumerate();
    let classes = Vec::from_iter(classes.map(|(id, class)| writer.class(class, library.is_value(id))));
    let fields = Vec::from_iter(library.fields.iter().map(|field| writer.field(field)));
    let methods = Vec::from_iter(library.methods.iter().map(|method| writer.method(method)));
    let types = Vec::from_iter(cil.types.iter().map(|held| {
        let (air, cil) = (type_path(held.air), ty(held.cil));
        let keys = held.sequences.iter().map(|(key, _)| format_ident!("{key}"));
        let sequences = held.sequences.iter().map(|(_, body)| writer.sequence(body));
        quote!(Held { air: #air, cil: #cil, #(#keys: #sequences),* })
    }));
    let [opcodes, intrinsics] = [true, false].map(|wanted| {
        Vec::from_iter(cil.operations.iter().filter(|it| it.is_opcode == wanted).map(|operation| {
            let (opcode, intrinsic) = (variant(&operation.name), constant(&operation.name));
            let id = if wanted { quote!(Opcode::#opcode) } else { quote!(Intrinsic::#intrinsic) };
            let sequence = option(operation.sequence.as_ref().map(|body| writer.sequence(body)));
            quote!((#id, #sequence))
        }))
    });
    let ids = [
        ids("Instruction", cil.instructions.iter().map(|it| &*it.name)),
        ids("ClassId", library.classes.iter().map(|it| &*it.key)),
        ids("FieldId", library.fields.iter().map(|it| &*it.key)),
        ids("MethodId", library.methods.iter().map(|it| &*it.key)),
        ids("TextId", FACTS.into_iter()),
    ];
    let texts = writer.texts;
    quote! {
        #(#ids)*
        pub static INSTRUCTIONS: &[InstructionInfo] = &[#(#instructions),*];
        pub static TEXTS: &[&str] = &[#(#texts),*];
        pub static CLASSES: &[Class] = &[#(#classes),*];
        pub static FIELDS: &[Field] = &[#(#fields),*];
        pub static METHODS: &[Method] = &[#(#methods),*];
        pub static TYPES: &[Held] = &[#(#types),*];
        pub static OPCODES: &[(Opcode, Option<Sequence>)] = &[#(#opcodes),*];
        pub static INTRINSICS: &[(Intrinsic, Option<Sequence>)] = &[#(#intrinsics),*];
    }
}

/// `TrapException.FromHost/i32` becomes `TRAP_EXCEPTION_FROM_HOST_I32`.
fn shouted(key: &str) -> Ident {
    let before = [' '].into_iter().chain(key.chars());
    let spaced = key.chars().zip(before).flat_map(|(c, before)| {
        let gap = (c.is_uppercase() && before.is_lowercase()).then_some('_');
        gap.into_iter().chain([if c.is_alphanumeric() { c } else { '_' }])
    });
    constant(&String::from_iter(spaced))
}

fn ids<'a>(id: &str, keys: impl Iterator<Item = &'a str>) -> TokenStream {
    let id = format_ident!("{id}");
    let constants = keys.zip(0u32..).map(|(key, index)| {
        let name = shouted(key);
        quote!(pub const #name: #id = #id(#index);)
    });
    quote!(#[allow(dead_code, reason = "most are named only in the tables")] impl #id { #(#constants)* })
}

fn ty(ty: Ty) -> TokenStream {
    let (class, shape) = (ty.class as u32, format_ident!("{}", format!("{:?}", ty.shape)));
    quote!(Ty { class: ClassId(#class), shape: Shape::#shape })
}

fn modifiers(words: &[&str]) -> TokenStream {
    let words = words.iter().map(|word| constant(word));
    quote!(Modifiers::empty() #(.union(Modifiers::#words))*)
}

fn variable(variable: Variable) -> TokenStream {
    match variable {
        Variable::Argument(index) => quote!(Variable::Argument(#index as u32)),
        Variable::Local(index) => quote!(Variable::Local(#index as u32)),
        _ => unreachable!("the reader lets only arguments and locals be assigned"),
    }
}

struct Writer {
    texts: Vec<String>,
}

impl Writer {
    fn text(&mut self, text: &str) -> TokenStream {
        let known = (FACTS.len()..self.texts.len()).find(|&index| self.texts[index] == text);
        let index = known.unwrap_or(self.texts.len()) as u32;
        self.texts.extend(known.is_none().then(|| text.to_owned()));
        quote!(TextId(#index))
    }

    fn class(&mut self, class: &Class, is_value: bool) -> TokenStream {
        let (name, modifiers) = (&class.name, modifiers(&class.modifiers));
        let home = class.home.as_ref();
        let home = option(home.map(|(file, space)| quote!(Home { assembly: #file, namespace: #space })));
        let extends = option(class.extends.map(|id| quote!(ClassId(#id as u32))));
        let (element, bytes, alias) = (option(class.element), option(class.bytes), &class.key);
        quote!(Class {
            name: #name, alias: #alias, home: #home, element: #element, is_value: #is_value, extends: #extends,
            modifiers: #modifiers, bytes: #bytes,
        })
    }

    fn field(&mut self, field: &Field) -> TokenStream {
        let (name, class, ty) = (self.text(&field.name), field.class as u32, ty(field.ty));
        let modifiers = modifiers(&field.modifiers);
        quote!(Field { name: #name, class: ClassId(#class), ty: #ty, modifiers: #modifiers, literal: None })
    }

    fn method(&mut self, method: &Method) -> TokenStream {
        let (name, class) = (self.text(&method.name), method.class as u32);
        let params = Vec::from_iter(method.params.iter().map(|(name, param)| {
            let (name, ty) = (self.text(name), ty(*param));
            quote!(Param { name: #name, ty: #ty, is_out: false })
        }));
        let (modifiers, result) = (modifiers(&method.modifiers), option(method.result.map(ty)));
        let body = method.body.clone().unwrap_or_default();
        let (locals, code) = (body.locals.iter().copied().map(ty), body.code.iter().map(|op| self.op(op)));
        quote!(Method {
            name: #name, class: ClassId(#class), modifiers: #modifiers, params: Cow::Borrowed(&[#(#params),*]),
            result: #result, locals: Cow::Borrowed(&[#(#locals),*]), code: Cow::Borrowed(&[#(#code),*]),
        })
    }

    fn sequence(&mut self, body: &Body) -> TokenStream {
        let steps = body.code.iter().map(|op| match *op {
            Op::Load(Variable::Operand(index)) => quote!(Step::Operand(#index)),
            Op::Load(Variable::Site) => quote!(Step::Site),
            Op::Load(Variable::Environment) => quote!(Step::Environment),
            _ => {
                let op = self.op(op);
                quote!(Step::Op(#op))
            }
        });
        let locals = body.locals.iter().copied().map(ty);
        quote!(Sequence { locals: &[#(#locals),*], steps: &[#(#steps),*] })
    }

    fn op(&mut self, op: &Op) -> TokenStream {
        let id = |name: &str, index: usize| {
            let (name, index) = (format_ident!("{name}"), index as u32);
            quote!(#name(#index))
        };
        let with = |instruction, operand: TokenStream| vec![id("Instruction", instruction), operand];
        let (name, fields) = match *op {
            Op::Plain(instruction) => ("Plain", vec![id("Instruction", instruction)]),
            Op::Jump(instruction, label) => ("Jump", with(instruction, id("Label", label))),
            Op::Method(instruction, method) => ("Method", with(instruction, id("MethodId", method))),
            Op::Field(instruction, field) => ("Field", with(instruction, id("FieldId", field))),
            Op::Type(instruction, named) => ("Type", with(instruction, id("ClassId", named.class))),
            Op::Label(label) => ("Label", vec![id("Label", label)]),
            Op::I32(value) => ("I32", vec![quote!(#value)]),
            Op::I64(value) => ("I64", vec![quote!(#value)]),
            Op::F32(value) => ("F32", [value.to_bits()].map(|bits| quote!(f32::from_bits(#bits))).into()),
            Op::F64(value) => ("F64", [value.to_bits()].map(|bits| quote!(f64::from_bits(#bits))).into()),
            Op::Text(ref text) => ("Text", vec![self.text(text)]),
            Op::Fact(index) => ("Text", vec![id("TextId", index)]),
            Op::Load(place) => ("Load", vec![variable(place)]),
            Op::Store(place) => ("Store", vec![variable(place)]),
            Op::Address(place) => ("Address", vec![variable(place)]),
            Op::Catch(class) => ("Catch", vec![id("ClassId", class)]),
            Op::Return => return quote!(Op::Plain(Instruction::RET)),
            Op::Try => return quote!(Op::Try),
            Op::EndTry => return quote!(Op::EndTry),
        };
        let name = format_ident!("{name}");
        quote!(Op::#name(#(#fields),*))
    }
}
