//! An ELF file that describes code in this process to a debugger: its names, lines and frames.

use std::sync::Arc;

use object::elf;

use super::annex::{self, TEXT};
use super::elf_file::{ElfFile, ElfSection, ElfSymbol};
use super::lines;
use super::source_map::SourceMap;
use super::unwind::FRAMES;
use crate::air::Declarations;
use crate::backend::linking::Placed;
use crate::backend::target::HOST;
use crate::codegen::MachineCode;
use crate::diag::{Code, Diagnostic, Source};

/// Room for the file's header.
const FIRST_OFFSET: u64 = 64;

/// `image` lies at `address`. Its code ends at the offset `frames`, where its unwind data starts.
pub(in crate::backend) fn describe(
    image: &[u8],
    address: usize,
    frames: usize,
    functions: &[Placed],
    source: Option<&Source>,
    decls: &Arc<Declarations>,
) -> Result<Vec<u8>, Diagnostic> {
    let (address, unwind_data) = (address as u64, &image[frames..]);
    let mut annexes = lines::sections(functions, &SourceMap::new(source, decls));
    annex::place(&mut annexes, FIRST_OFFSET + unwind_data.len() as u64, 0, address);
    // The debugger reads the instructions from the process.
    let code = ElfSection {
        name: TEXT,
        flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        offset: 0,
        address,
        size: frames,
        bytes: None,
        align: MachineCode::ALIGNMENT.into(),
    };
    let frames = ElfSection {
        name: FRAMES,
        flags: elf::SHF_ALLOC,
        offset: FIRST_OFFSET,
        address: address + frames as u64,
        size: unwind_data.len(),
        bytes: Some(unwind_data),
        align: 1,
    };

    let symbols = functions.iter().map(|function| ElfSymbol {
        name: &function.name,
        section: 0,
        address: address + function.start as u64,
        size: function.code.code_len,
        kind: elf::STT_FUNC,
        is_local: !function.is_external,
    });
    let sections = [code, frames].into_iter().chain(annexes.iter().map(ElfSection::of_annex)).collect();
    let file = ElfFile { sections, symbols: symbols.collect(), ..ElfFile::default() };
    file.write(HOST)
        .map_err(|cause| Diagnostic::new(Code::Internal, format!("cannot describe the code to gdb: {cause}")))
}
