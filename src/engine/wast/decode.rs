//! Whether a binary follows the grammar of WebAssembly 2.0 with exceptions.
//!
//! Scripts tell a malformed module from an invalid one. The front end cannot, since it validates as it decodes.

use std::ops::RangeInclusive;

use wasmparser::{
    ConstExpr, ElementItems, Encoding, FromReader, FunctionBody, GlobalType, MemoryType, Operator, Parser,
    Payload, SectionLimited, TypeRef,
};

use crate::front::wasm::FEATURES;

const LOADS_AND_STORES: RangeInclusive<u8> = 0x28..=0x3e;

/// The grammar is not followed.
struct Malformed;

impl From<wasmparser::Error> for Malformed {
    fn from(_: wasmparser::Error) -> Malformed {
        Malformed
    }
}

type Decoded = Result<(), Malformed>;

pub(super) fn is_malformed(bytes: &[u8]) -> bool {
    module(bytes).is_err()
}

/// wasmparser reads the encodings of later proposals too, and leaves them to its validator.
fn require(holds: bool) -> Decoded {
    if holds { Ok(()) } else { Err(Malformed) }
}

fn module(bytes: &[u8]) -> Decoded {
    let (mut parser, mut has_data_count) = (Parser::new(0), false);
    parser.set_features(FEATURES);
    for payload in parser.parse_all(bytes) {
        match payload? {
            Payload::Version { num, encoding, .. } => require((num, encoding) == (1, Encoding::Module))?,
            Payload::TypeSection(types) => {
                types.into_iter_err_on_gc_types().try_for_each(|it| it.map(drop))?
            }
            Payload::ImportSection(imports) => {
                imports.into_imports().try_for_each(|import| match import?.ty {
                    TypeRef::Func(_) | TypeRef::Tag(_) => Ok(()),
                    TypeRef::Table(ty) => table(ty),
                    TypeRef::Memory(ty) => memory(ty),
                    TypeRef::Global(ty) => global(ty),
                    _ => Err(Malformed),
                })?
            }
            Payload::FunctionSection(functions) => each(functions, |_| Ok(()))?,
            Payload::TableSection(tables) => each(tables, |it| table(it.ty))?,
            Payload::MemorySection(memories) => each(memories, memory)?,
            Payload::GlobalSection(globals) => each(globals, |it| global(it.ty))?,
            Payload::ExportSection(exports) => each(exports, |_| Ok(()))?,
            Payload::ElementSection(lists) => each(lists, |list| match list.items {
                ElementItems::Functions(functions) => each(functions, |_| Ok(())),
                ElementItems::Expressions(_, items) => each(items, |_: ConstExpr| Ok(())),
            })?,
            Payload::DataCountSection { .. } => has_data_count = true,
            Payload::CodeSectionEntry(body) => code(&body, has_data_count)?,
            Payload::DataSection(segments) => each(segments, |_| Ok(()))?,
            Payload::TagSection(tags) => each(tags, |_| Ok(()))?,
            Payload::UnknownSection { .. } => return Err(Malformed),
            _ => {}
        }
    }
    Ok(())
}

fn each<'a, T: FromReader<'a>>(list: SectionLimited<'a, T>, check: impl Fn(T) -> Decoded) -> Decoded {
    list.into_iter().try_for_each(|item| check(item?))
}

fn table(ty: wasmparser::TableType) -> Decoded {
    require(!ty.table64 && !ty.shared)
}

fn memory(ty: MemoryType) -> Decoded {
    require(!ty.memory64 && !ty.shared && ty.page_size_log2.is_none())
}

fn global(ty: GlobalType) -> Decoded {
    require(!ty.shared)
}

fn code(body: &FunctionBody, has_data_count: bool) -> Decoded {
    body.get_locals_reader()?.into_iter().try_for_each(|locals| locals.map(drop))?;
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        // The alignment of a load or store is an exponent that 32 bits can hold.
        let mut ahead = operators.get_binary_reader();
        require(!LOADS_AND_STORES.contains(&ahead.read_u8()?) || ahead.read_var_u32()? < u32::BITS)?;
        let names_segment =
            matches!(operators.read()?, Operator::MemoryInit { .. } | Operator::DataDrop { .. });
        require(has_data_count || !names_segment)?;
    }
    Ok(operators.finish()?)
}
