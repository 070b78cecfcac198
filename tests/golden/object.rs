//! The functions of an ELF object as text, with names in place of addresses, and each call's stack map.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind};
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget, Section, Symbol, SymbolKind};

use crate::Result;

/// For each relocated field of a section, by its offset: the symbol and the addend.
type Links<'a> = BTreeMap<u64, (Symbol<'a, 'a>, i64)>;

pub fn disassemble(bytes: &[u8]) -> Result<String> {
    let file = File::parse(bytes)?;
    let section = file.section_by_name(".text").ok_or("the object has no code")?;
    let (links, maps, mut text) = (links(&file, &section)?, stack_maps(&file)?, String::new());
    let mut functions = Vec::from_iter(file.symbols().filter(|it| it.kind() == SymbolKind::Text));
    functions.sort_by_key(Symbol::address);
    for function in functions {
        writeln!(text, "{}:", function.name()?)?;
        let code = &section.data()?[function.address() as usize..][..function.size() as usize];
        write_function(&mut text, code, function.address(), &links, &maps)?;
    }
    Ok(text)
}

fn links<'a>(file: &'a File<'a>, section: &Section) -> Result<Links<'a>> {
    let links = section.relocations().map(|(offset, relocation)| match relocation.target() {
        RelocationTarget::Symbol(index) => Ok((offset, (file.symbol_by_index(index)?, relocation.addend()))),
        other => Err(format!("a relocation names {other:?}").into()),
    });
    links.collect()
}

/// The rows of the table that docs/objects.md describes, by the address that each call returns to.
fn stack_maps(file: &File) -> Result<BTreeMap<u64, String>> {
    let Some(table) = file.symbol_by_name("airloom_stack_maps") else { return Ok(BTreeMap::new()) };
    let section = file.section_by_index(table.section_index().ok_or("the table is undefined")?)?;
    let (links, words) = (links(file, &section)?, section.data()?.as_chunks().0);
    let number = |at: u64| i32::from_le_bytes(words[at as usize / 4]);
    let pointer = |at: u64| links[&at].0.address().strict_add_signed(links[&at].1);
    let rows = (0..number(table.address()) as u64).map(|index| table.address() + 8 + 32 * index);
    let described = rows.map(|row| {
        let references =
            Vec::from_iter((0..number(row + 16) as u64).map(|it| number(pointer(row + 8) + 4 * it)));
        let (return_address, caller) = (number(row + 24), number(row + 28));
        (pointer(row), format!("references {references:?}, return address {return_address}, caller {caller}"))
    });
    Ok(described.collect())
}

fn write_function(
    text: &mut String,
    code: &[u8],
    start: u64,
    links: &Links,
    maps: &BTreeMap<u64, String>,
) -> Result<()> {
    let link = |it: &Instruction| links.range(it.ip()..it.next_ip()).next().map(|(_, link)| &link.0);
    // Literals and jump tables follow the instructions, after zeros that align the first of them.
    let (mut instructions, mut targets, mut end) = (Vec::new(), BTreeSet::new(), start + code.len() as u64);
    let mut decoder = Decoder::with_ip(64, code, start, DecoderOptions::NONE);
    while code[decoder.position()..(end - start) as usize].iter().any(|&byte| byte != 0) {
        let instruction = decoder.decode();
        if let (Some(target), None) = (referent(&instruction), link(&instruction)) {
            targets.insert(target);
            end = if instruction.is_ip_rel_memory_operand() { end.min(target) } else { end };
        }
        instructions.push(instruction);
    }
    let label = |address: u64| format!(".L{}", targets.range(..address).count());

    let mut formatter = formatter();
    for instruction in &instructions {
        if targets.contains(&instruction.ip()) {
            writeln!(text, "{}:", label(instruction.ip()))?;
        }
        let mut line = String::new();
        formatter.format(instruction, &mut line);
        if let Some(address) = referent(instruction) {
            let name = link(instruction).map_or(Ok(label(address)), |it| it.name().map(str::to_owned))?;
            let shown = formatter.format_u64(address).to_owned();
            line = match instruction.is_ip_rel_memory_operand() {
                true => line.replacen(&format!("[{shown}]"), &format!("[{name}]"), 1),
                false => line.replacen(&format!(" {shown}"), &format!(" {name}"), 1),
            };
        }
        line.extend(maps.get(&instruction.next_ip()).map(|map| format!("  ; {map}")));
        writeln!(text, "  {line}")?;
    }
    for (at, word) in (end..).step_by(4).zip(code[(end - start) as usize..].as_chunks().0) {
        if targets.contains(&at) {
            writeln!(text, "{}:", label(at))?;
        }
        writeln!(text, "  dd {:#x}", u32::from_le_bytes(*word))?;
    }
    Ok(())
}

/// Where the instruction jumps, or the address that it takes relative to itself.
fn referent(instruction: &Instruction) -> Option<u64> {
    if instruction.is_ip_rel_memory_operand() {
        return Some(instruction.ip_rel_memory_address());
    }
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch_target())
}

/// It writes as `Processor::assembly` does.
fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_signed_immediate_operands(true);
    options.set_branch_leading_zeros(false);
    formatter
}
