//! The bits that stand for modifiers in the rows of classes, fields and methods (ECMA-335, II.23.1).

use crate::backend::cil::assembly::Assembly;
use crate::backend::cil::il::{Class, Field, Method, Modifiers};

/// The bits of those modifiers that are set.
fn bits(modifiers: Modifiers, meanings: &[(Modifiers, u16)]) -> u16 {
    meanings
        .iter()
        .filter(|&&(modifier, _)| modifiers.contains(modifier))
        .fold(0, |all, (_, bits)| all | bits)
}

fn access(modifiers: Modifiers) -> u16 {
    const PUBLIC: u16 = 6;
    const ASSEMBLY: u16 = 3;
    if modifiers.contains(Modifiers::PUBLIC) { PUBLIC } else { ASSEMBLY }
}

pub fn of_class(class: &Class) -> u32 {
    const SEQUENTIAL_LAYOUT: u16 = 0x8;
    let meanings = [(Modifiers::PUBLIC, 0x1), (Modifiers::ABSTRACT, 0x80), (Modifiers::SEALED, 0x100)];
    let layout = if class.bytes.is_some() { SEQUENTIAL_LAYOUT } else { 0 };
    (bits(class.modifiers, &meanings) | layout).into()
}

pub fn of_field(assembly: &Assembly, field: &Field) -> u16 {
    const LITERAL_WITH_DEFAULT: u16 = 0x8040;
    const SPECIAL_NAME: u16 = 0x600;
    let kind = match field.literal {
        Some(_) => LITERAL_WITH_DEFAULT,
        // This is the field in which an enumeration keeps its value.
        None if assembly.class(field.class).is_value => SPECIAL_NAME,
        None => 0,
    };
    let meanings = [(Modifiers::STATIC, 0x10), (Modifiers::READONLY, 0x20)];
    access(field.modifiers) | bits(field.modifiers, &meanings) | kind
}

pub fn of_method(assembly: &Assembly, method: &Method) -> u16 {
    const HIDE_BY_SIGNATURE: u16 = 0x80;
    const SPECIAL_NAME: u16 = 0x1800;
    let meanings = [
        (Modifiers::STATIC, 0x10),
        (Modifiers::OVERRIDE, 0x40),
        (Modifiers::VIRTUAL, 0x140),
        (Modifiers::ABSTRACT, 0x400),
    ];
    let kind = if assembly.text(method.name) == ".ctor" { SPECIAL_NAME } else { 0 };
    access(method.modifiers) | bits(method.modifiers, &meanings) | HIDE_BY_SIGNATURE | kind
}

pub fn of_implementation(method: &Method) -> u16 {
    bits(method.modifiers, &[(Modifiers::OPAQUE, 0x8), (Modifiers::RUNTIME, 0x3)])
}
