//! Code on its way into executable memory, and the tools that are told of it there.

use std::sync::Arc;

use super::gdb::Described;
use super::perf_map;
use crate::air::Declarations;
use crate::backend::Options;
use crate::backend::linking::Placed;
#[cfg(feature = "object")]
use crate::backend::object::in_memory::describe;
use crate::backend::target::HOST;
use crate::codegen::unwind::dwarf::{CODE_FIELD, FrameTable};
use crate::codegen::{Fixup, MachineCode, Relocation};
use crate::diag::{Code, Diagnostic};
use crate::mir::abi::WORD;
use crate::runtime::os;

/// Pieces of code, followed by the tables that describe them. Places in it are offsets from its start.
#[derive(Default)]
pub(super) struct CodeImage {
    bytes: Vec<u8>,
    references: Vec<Reference>,
    /// The offset of the unwind data, if it has any.
    pub frames: Option<usize>,
}

/// A field at one offset that refers to another.
struct Reference {
    field: Fixup,
    own: u32,
    target: i64,
}

impl CodeImage {
    pub fn with_capacity(bytes: usize) -> CodeImage {
        CodeImage { bytes: Vec::with_capacity(bytes), ..CodeImage::default() }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Gives the offset at which the code starts.
    pub fn append(&mut self, code: &MachineCode) -> u32 {
        let start = self.size().next_multiple_of(MachineCode::ALIGNMENT as usize);
        self.bytes.resize(start, code.isa.target.padding);
        self.bytes.extend(&code.bytes);
        start as u32
    }

    /// Appends a table, after zeros up to the offset `start`.
    pub fn append_table(&mut self, start: usize, table: &[u8]) {
        self.bytes.resize(start, 0);
        self.bytes.extend(table);
    }

    /// Appends the unwind data for the pieces of code at these offsets. Nothing may follow it.
    pub fn append_frames<'a>(&mut self, pieces: impl Iterator<Item = (&'a MachineCode, u32)>) -> usize {
        let mut table = FrameTable::new(HOST.target);
        let start = self.size().next_multiple_of(WORD as usize);
        for (code, offset) in pieces {
            let field = table.add(code) + CODE_FIELD;
            Fixup::Distance.fill(&mut table.bytes[field..], (start + field) as u64, offset.into());
        }
        // An entry of no length ends it.
        table.bytes.extend([0; 4]);
        self.append_table(start, &table.bytes);
        *self.frames.insert(start)
    }

    /// Has a relocation of the code at `start` refer to the offset `target`.
    pub fn refer(&mut self, start: u32, &Relocation { offset, field, addend, .. }: &Relocation, target: u32) {
        let target = i64::from(target) + i64::from(addend);
        self.references.push(Reference { field, own: start + offset, target });
    }

    /// Copies it into executable memory.
    pub fn load(&mut self, options: &Options) -> Result<os::Code, Diagnostic> {
        // A field that counts pages depends on where the image lies within one.
        let relocate = |image: &mut [u8], address: usize| {
            let start = address as u64;
            for &Reference { field, own, target } in &self.references {
                field.fill(
                    &mut image[own as usize..],
                    start + u64::from(own),
                    start.wrapping_add_signed(target),
                );
            }
        };
        // perf consults its map only for memory that belongs to no file, and gdb sets breakpoints only there.
        let code = if options.perf_map || options.gdb {
            os::Code::anonymous(&mut self.bytes, &relocate)
        } else {
            os::Code::new(&mut self.bytes, &relocate)
        };
        code.map_err(|error| Diagnostic::new(Code::Resources, format!("cannot map memory for code: {error}")))
    }

    /// Names the functions of the loaded image to perf and to gdb, if the options ask for either.
    pub fn announce<'a>(
        &self,
        loaded: &os::Code,
        functions: impl FnOnce() -> Vec<Placed<'a>>,
        decls: &Arc<Declarations>,
        options: &Options,
    ) -> Result<Option<Described>, Diagnostic> {
        if !options.perf_map && !options.gdb {
            return Ok(None);
        }
        let mut functions = functions();
        functions.sort_by_key(|function| function.start);
        if options.perf_map {
            perf_map::add(loaded.address, &functions)?;
        }
        if !options.gdb {
            return Ok(None);
        }
        let frames = self.frames.expect("code for gdb has unwind data");
        let file = describe(&self.bytes, loaded.address, frames, &functions, options.source.as_ref(), decls)?;
        Ok(Some(Described::new(file)))
    }
}

#[cfg(not(feature = "object"))]
fn describe(
    _: &[u8],
    _: usize,
    _: usize,
    _: &[Placed],
    _: Option<&crate::diag::Source>,
    _: &Arc<Declarations>,
) -> Result<Vec<u8>, Diagnostic> {
    Err(Diagnostic::new(Code::Unsupported, "describing code to gdb needs the cargo feature `object`"))
}
