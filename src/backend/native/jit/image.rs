//! Images of code in executable memory, among them that of the stubs which all programs share.

use std::sync::{Once, OnceLock};

use super::leave::call_foreign;
use super::{perf_map, unwind};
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
    _code: os::Code,
}

/// Programs that are named for perf have stubs of their own, which are named too.
pub(super) fn shared_stubs(is_named: bool) -> Result<&'static Stubs, Diagnostic> {
    static STUBS: [OnceLock<Stubs>; 2] = [const { OnceLock::new() }; 2];
    let shared = &STUBS[usize::from(is_named)];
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
    let code = load(&mut image, &[], is_named)?;
    if is_named {
        let names = stubs.map(|(name, _)| name.to_owned());
        let placed = names.into_iter().zip(&pieces).zip(starts);
        perf_map::add(code.address, placed.map(|((name, code), start)| (name, code, start)))?;
    }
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
        _code: code,
    }))
}

/// A field at one offset of an image that refers to another.
pub(super) struct Reference {
    pub field: Fixup,
    pub own: u32,
    pub target: i64,
}

/// perf consults its map only for memory that belongs to no file.
pub(super) fn load(
    image: &mut [u8],
    references: &[Reference],
    is_named: bool,
) -> Result<os::Code, Diagnostic> {
    // A field that counts pages depends on where the image lies within one.
    let relocate = |image: &mut [u8], address: usize| {
        for &Reference { field, own, target } in references {
            let start = address as u64;
            field.fill(&mut image[own as usize..], start + u64::from(own), start.wrapping_add_signed(target));
        }
    };
    let code = if is_named { os::Code::anonymous(image, &relocate) } else { os::Code::new(image, &relocate) };
    code.map_err(|error| Diagnostic::new(Code::Resources, format!("cannot map memory for code: {error}")))
}

/// Gives the offset at which the code starts.
pub(super) fn append(image: &mut Vec<u8>, code: &MachineCode) -> u32 {
    let start = image.len().next_multiple_of(MachineCode::ALIGNMENT as usize);
    image.resize(start, code.isa.target().padding);
    image.extend(&code.bytes);
    start as u32
}
