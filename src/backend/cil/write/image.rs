//! The PE file around the code and the metadata (ECMA-335, II.25).

use object::pe;
use object::write::pe::{NtHeaders, Writer};

use super::align;

const IMAGE_BASE: u32 = 0x40_0000;
const SECTION_ALIGNMENT: u32 = 0x2000;
const FILE_ALIGNMENT: u32 = 0x200;
const DIRECTORY_COUNT: usize = 16;

/// The one section of code starts with the table of imported addresses and the runtime's header.
const TEXT_ADDRESS: u32 = SECTION_ALIGNMENT;
const ADDRESSES_BYTES: u32 = 8;
const HEADER_BYTES: u32 = 72;
pub const BODIES_ADDRESS: u32 = TEXT_ADDRESS + ADDRESSES_BYTES + HEADER_BYTES;

/// The entry for `mscoree.dll`, and an empty one.
const IMPORTS_BYTES: u32 = 40;

fn words(out: &mut Vec<u8>, words: &[u32]) {
    out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
}

/// `entry` is the token of the method to start with, or 0. `None` if the file would be too large.
pub fn write(bodies: &[u8], metadata: &[u8], entry: u32) -> Option<Vec<u8>> {
    const RUNTIME_VERSION: u32 = 5 << 16 | 2;
    const IL_ONLY: u32 = 1;
    let size = u32::try_from(bodies.len() + metadata.len()).ok().filter(|&size| size < 1 << 30)?;
    let (metadata_address, imports) = (BODIES_ADDRESS + bodies.len() as u32, BODIES_ADDRESS + size);
    let (lookup, function) = (imports + IMPORTS_BYTES, imports + IMPORTS_BYTES + ADDRESSES_BYTES);
    let function_name: &[u8] = if entry == 0 { b"\0\0_CorDllMain\0" } else { b"\0\0_CorExeMain\0" };

    let mut text = Vec::new();
    words(&mut text, &[function, 0]);
    words(
        &mut text,
        &[HEADER_BYTES, RUNTIME_VERSION, metadata_address, metadata.len() as u32, IL_ONLY, entry],
    );
    text.resize((BODIES_ADDRESS - TEXT_ADDRESS) as usize, 0);
    text.extend(bodies);
    text.extend(metadata);
    words(
        &mut text,
        &[lookup, 0, 0, function + function_name.len() as u32, TEXT_ADDRESS, 0, 0, 0, 0, 0, function, 0],
    );
    text.extend(function_name);
    text.extend(b"mscoree.dll\0");
    align(&mut text);
    // The format demands a jump through the imported address. No runtime of today runs it.
    let stub = TEXT_ADDRESS + text.len() as u32 + 2;
    text.extend([0, 0, 0xff, 0x25]);
    words(&mut text, &[IMAGE_BASE + TEXT_ADDRESS]);

    let mut file = Vec::new();
    let mut writer = Writer::new(false, SECTION_ALIGNMENT, FILE_ALIGNMENT, &mut file);
    writer.reserve_dos_header_and_stub();
    writer.reserve_nt_headers(DIRECTORY_COUNT);
    writer.reserve_section_headers(2);
    let section = writer.reserve_text_section(text.len() as u32);
    writer.set_data_directory(pe::IMAGE_DIRECTORY_ENTRY_IMPORT, imports, IMPORTS_BYTES);
    writer.set_data_directory(pe::IMAGE_DIRECTORY_ENTRY_IAT, TEXT_ADDRESS, ADDRESSES_BYTES);
    writer.set_data_directory(
        pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR,
        TEXT_ADDRESS + ADDRESSES_BYTES,
        HEADER_BYTES,
    );
    writer.add_reloc(stub + 2, pe::IMAGE_REL_BASED_HIGHLOW);
    writer.reserve_reloc_section();
    writer.write_dos_header_and_stub().ok()?;
    writer.write_nt_headers(headers(stub, entry == 0));
    writer.write_section_headers();
    writer.write_section(section.file_offset, &text);
    writer.write_reloc_section();
    Some(file)
}

fn headers(stub: u32, is_library: bool) -> NtHeaders {
    let executable = pe::IMAGE_FILE_EXECUTABLE_IMAGE | pe::IMAGE_FILE_LARGE_ADDRESS_AWARE;
    NtHeaders {
        // With `IL_ONLY`, this stands for any processor.
        machine: pe::IMAGE_FILE_MACHINE_I386,
        time_date_stamp: 0,
        characteristics: if is_library { executable | pe::IMAGE_FILE_DLL } else { executable },
        major_linker_version: 8,
        minor_linker_version: 0,
        address_of_entry_point: stub,
        image_base: IMAGE_BASE.into(),
        major_operating_system_version: 4,
        minor_operating_system_version: 0,
        major_image_version: 0,
        minor_image_version: 0,
        major_subsystem_version: 4,
        minor_subsystem_version: 0,
        subsystem: pe::IMAGE_SUBSYSTEM_WINDOWS_CUI,
        dll_characteristics: pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE
            | pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT
            | pe::IMAGE_DLLCHARACTERISTICS_NO_SEH,
        size_of_stack_reserve: 0x10_0000,
        size_of_stack_commit: 0x1000,
        size_of_heap_reserve: 0x10_0000,
        size_of_heap_commit: 0x1000,
    }
}
