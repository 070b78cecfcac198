//! Images of code in executable memory, among them that of the stubs which all programs share.

use std::sync::{Once, OnceLock};

use super::gdb::Described;
use super::leave::call_foreign;
use super::{perf_map, unwind};
use crate::backend::Options;
use crate::backend::target::HOST;
use crate::codegen::host::Stub;
use crate::codegen::{Fixup, MachineCode};
use crate::diag::{Code, Diagnostic};
use crate::mir::Class;
use crate::mir::abi::WORD;
use crate::runtime::os;

/// The stubs that every program shares, by their addresses.
pub(super) struct Stubs {
    pub enter: usize,
    pub call_with_integers: usize,
    pub call_with_words: usize,
    pub call_with_vectors: usize,
    pub call_foreign: usize,
    /// It is registered along with the first program that is.
    pub unwind_table: usize,
    pub registered: Once,
    _described: Option<Described>,
    _code: os::Code,
}

/// Code at an offset of an image, as perf and gdb are to name it.
pub(super) struct Piece<'a> {
    pub name: String,
    pub code: &'a MachineCode,
    pub start: u32,
}

/// Programs that are named for perf or gdb have stubs of their own, which are named too.
pub(super) fn shared_stubs(options: &Options) -> Result<&'static Stubs, Diagnostic> {
    static STUBS: [[OnceLock<Stubs>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
    let shared = &STUBS[usize::from(options.perf_map)][usize::from(options.gdb)];
    if let Some(stubs) = shared.get() {
        return Ok(stubs);
    }
    let stubs = [
        ("<enter>", Stub::Enter),
        ("<call program with integers>", Stub::CallProgram { vector_bytes: 0 }),
        ("<call program>", Stub::CallProgram { vector_bytes: WORD as u8 }),
        (
            "<call program with vectors>",
            Stub::CallProgram { vector_bytes: HOST.target().width(Class::Vector) },
        ),
        ("<foreign>", Stub::CallForeign { handler: call_foreign as *const () as usize }),
    ];
    let pieces = stubs.map(|(_, stub)| HOST.stub(stub));
    let mut image = Vec::new();
    let starts = pieces.each_ref().map(|code| append(&mut image, code));
    let table = unwind::append_table(&mut image, pieces.iter().zip(starts));
    let code = load(&mut image, &[], options)?;
    let named = stubs.iter().zip(&pieces).zip(starts);
    let named =
        Vec::from_iter(named.map(|((stub, code), start)| Piece { name: stub.0.to_owned(), code, start }));
    if options.perf_map {
        perf_map::add(code.address, &named)?;
    }
    let described = options
        .gdb
        .then(|| Described::new(&image, code.address, table, &named, (None, &Default::default())))
        .transpose()?;
    let [enter, call_with_integers, call_with_words, call_with_vectors, call_foreign] =
        starts.map(|start| code.address + start as usize);
    let (unwind_table, registered) = (code.address + table, Once::new());
    Ok(shared.get_or_init(|| Stubs {
        enter,
        call_with_integers,
        call_with_words,
        call_with_vectors,
        call_foreign,
        unwind_table,
        registered,
        _described: described,
        _code: code,
    }))
}

/// A field at one offset of an image that refers to another.
pub(super) struct Reference {
    pub field: Fixup,
    pub own: u32,
    pub target: i64,
}

/// perf consults its map only for memory that belongs to no file, and gdb sets breakpoints only there.
pub(super) fn load(
    image: &mut [u8],
    references: &[Reference],
    options: &Options,
) -> Result<os::Code, Diagnostic> {
    // A field that counts pages depends on where the image lies within one.
    let relocate = |image: &mut [u8], address: usize| {
        for &Reference { field, own, target } in references {
            let start = address as u64;
            field.fill(&mut image[own as usize..], start + u64::from(own), start.wrapping_add_signed(target));
        }
    };
    let code = if options.perf_map || options.gdb {
        os::Code::anonymous(image, &relocate)
    } else {
        os::Code::new(image, &relocate)
    };
    code.map_err(|error| Diagnostic::new(Code::Resources, format!("cannot map memory for code: {error}")))
}

/// Gives the offset at which the code starts.
pub(super) fn append(image: &mut Vec<u8>, code: &MachineCode) -> u32 {
    let start = image.len().next_multiple_of(MachineCode::ALIGNMENT as usize);
    image.resize(start, code.isa.target().padding);
    image.extend(&code.bytes);
    start as u32
}
