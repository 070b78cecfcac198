//! What iced-x86 knows about each encoding: the source of a row's operand sizes, and the check on all it claims.

use std::collections::{BTreeSet, HashMap};

use iced_x86::{
    Code, CpuidFeature, EncodingKind, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind, Register, RflagsBits,
};

use super::encodings::{Field, Form};
use super::registers::Registers;
use super::rows::Row;
use crate::error::{Checked, Locate, Result, lookup, refuse};
use crate::model::types::Class;
use crate::schema::target::RegisterTable;
use crate::table::Table;

const REGISTERS_OF_CLASS: usize = 16;

/// What every x86-64 processor has, besides the features that iced-x86 names after Intel's early models.
const BASELINE: [&str; 5] = ["x64", "cmov", "sse", "sse2", "syscall"];

pub struct Codes {
    by_name: HashMap<String, Code>,
    /// The encodings with a VEX prefix, by their mnemonics in lower case.
    vex: HashMap<String, Vec<Code>>,
}

fn mnemonic(code: Code) -> String {
    format!("{:?}", code.mnemonic()).to_lowercase()
}

impl Codes {
    pub fn new() -> Codes {
        let mut vex = HashMap::<_, Vec<_>>::new();
        for code in Code::values().filter(|code| code.encoding() == EncodingKind::VEX) {
            vex.entry(mnemonic(code)).or_default().push(code);
        }
        Codes { by_name: Code::values().map(|code| (format!("{code:?}"), code)).collect(), vex }
    }

    /// The encodings of the same operation that have a VEX prefix.
    pub(super) fn vex_forms_of(&self, code: Code) -> &[Code] {
        let prefix = if code.encoding() == EncodingKind::VEX { "" } else { "v" };
        self.vex.get(&format!("{prefix}{}", mnemonic(code))).map_or(&[], Vec::as_slice)
    }

    fn find(&self, name: &str) -> Checked<Code> {
        let unknown =
            || lookup("encoding", name, self.by_name.keys().map(String::as_str)).err().unwrap_or_default();
        // So that one placeholder can serve a row's name and its encoding.
        let capitalized = name.get(..1).map(|first| first.to_uppercase() + &name[1..]).unwrap_or_default();
        self.by_name.get(&capitalized).copied().ok_or_else(unknown)
    }
}

fn class_of(register_bytes: u8) -> Class {
    if register_bytes >= 16 { Class::Vector } else { Class::General }
}

fn register(number: usize, bytes: u8) -> Register {
    let first = match bytes {
        // The byte registers are numbered around ah, ch, dh and bh.
        1 if number >= 4 => Register::AH,
        1 => Register::AL,
        2 => Register::AX,
        4 => Register::EAX,
        8 => Register::RAX,
        16 => Register::XMM0,
        _ => Register::YMM0,
    };
    first + number as u32
}

/// Checks the names and the order of registers, conditions and features.
pub fn check_register_table(table: &Table, written: &RegisterTable) -> Result<()> {
    for (list, bytes) in [(&written.general, 8), (&written.vector, 16)] {
        for (number, name) in list.iter().enumerate() {
            table.read(name, |name| check_register(name, number, bytes))?;
        }
    }
    for pair in written.conditions.chunks(2) {
        let second = pair.get(1).map_or("", |second| second);
        check_opposites(&pair[0], second).at(&table.at(&pair[0]))?;
    }
    table.read_all(&written.features, check_feature).map(drop)
}

fn check_register(name: &str, number: usize, bytes: u8) -> Checked<()> {
    let expected = format!("{:?}", register(number.min(REGISTERS_OF_CLASS - 1), bytes)).to_lowercase();
    if expected == name && number < REGISTERS_OF_CLASS {
        Ok(())
    } else {
        Err(format!("register {number} of this class is `{expected}`, not `{name}`"))
    }
}

fn check_opposites(first: &str, second: &str) -> Checked<()> {
    let jump = |name: &str| {
        Code::values()
            .filter(|code| code.is_jcc_short())
            .find(|code| format!("{code:?}") == format!("J{name}_rel8_64"))
    };
    let are_opposite = jump(first).is_some_and(|code| Some(code.negate_condition_code()) == jump(second));
    if are_opposite { Ok(()) } else { Err(format!("`{first}` and `{second}` are not opposite conditions")) }
}

/// As Rust spells it.
fn feature_name(feature: CpuidFeature) -> String {
    format!("{feature:?}").to_lowercase().replace('_', ".")
}

fn check_feature(name: &str) -> Checked<()> {
    let known = Vec::from_iter(CpuidFeature::values().map(feature_name));
    lookup("processor feature", name, known.iter().map(String::as_str)).map(drop)
}

/// Whether an access of 16 bytes faults at an address that is no multiple of that.
fn needs_alignment(code: Code) -> bool {
    use Mnemonic::*;
    match code.encoding() {
        EncodingKind::Legacy => !matches!(code.mnemonic(), Movups | Movupd | Movdqu | Lddqu),
        _ => matches!(
            code.mnemonic(),
            Vmovaps | Vmovapd | Vmovdqa | Vmovntps | Vmovntpd | Vmovntdq | Vmovntdqa
        ),
    }
}

fn field(kind: &str) -> Checked<Field> {
    let signed = |bits: u32| (-1i64 << (bits - 1), !(-1i64 << (bits - 1)));
    let either = |bits: u32| (signed(bits).0, (1i64 << bits) - 1);
    let immediate = |kind, (low, high)| Ok(Field { immediate: Some((kind, low, high)), ..Field::default() });
    let bytes = match kind.split('_').next().unwrap_or("") {
        _ if kind == "imm8_const_1" => return immediate(OpKind::Immediate8, (1, 1)),
        "imm8" => return immediate(OpKind::Immediate8, either(8)),
        "imm8sex16" => return immediate(OpKind::Immediate8to16, signed(8)),
        "imm8sex32" => return immediate(OpKind::Immediate8to32, signed(8)),
        "imm8sex64" => return immediate(OpKind::Immediate8to64, signed(8)),
        "imm16" => return immediate(OpKind::Immediate16, either(16)),
        "imm32" => return immediate(OpKind::Immediate32, either(32)),
        "imm32sex64" => return immediate(OpKind::Immediate32to64, signed(32)),
        "imm64" => return immediate(OpKind::Immediate64, signed(64)),
        "es" => return Ok(Field { implied: Some(OpKind::MemoryESRDI), ..Field::default() }),
        "seg" if kind == "seg_rSI" => {
            return Ok(Field { implied: Some(OpKind::MemorySegRSI), ..Field::default() });
        }
        "br64" => return Ok(Field { relative: true, ..Field::default() }),
        "mem" => None,
        "r8" | "cl" => Some(1),
        "r16" => Some(2),
        "r32" => Some(4),
        "r64" => Some(8),
        "xmm" => Some(16),
        "ymm" => Some(32),
        _ => refuse!("the emitter has no operand of the kind `{kind}`"),
    };
    Ok(Field { register: bytes, memory: kind.contains("mem"), ..Field::default() })
}

/// Adds the encoding called `name`, and what it tells about the row's operands and features.
pub fn add_form(row: &mut Row, name: &str, codes: &Codes, registers: &Registers) -> Checked<()> {
    let conditions = if name.contains("{cc}") { &registers.conditions[..] } else { &[String::new()] };
    let codes: Vec<Code> =
        conditions.iter().map(|cc| codes.find(&name.replace("{cc}", cc))).collect::<Checked<_>>()?;
    let (info, explicit) = (codes[0].op_code(), row.explicit());
    let kinds: Vec<String> = info.op_kinds().iter().map(|kind| format!("{kind:?}")).collect();
    let fields: Vec<Field> = kinds.iter().map(|kind| field(kind)).collect::<Checked<_>>()?;
    // A jump's target is an edge, not an operand.
    let named = || fields.iter().zip(&kinds).filter(|(field, _)| field.implied.is_none());
    let count = named().count() - usize::from(matches!(row.kind, "jump" | "branch"));
    if count != explicit.len() {
        refuse!("`{name}` has {count} operands, but the row names {}", explicit.len());
    }
    if count > 0 && count < fields.len() && fields.iter().any(|field| field.implied.is_some()) {
        refuse!("the emitter has no string instruction with a register, such as `{name}`");
    }
    let in_memory_only = |index: &usize| row.operands[*index].class.is_none();
    match row.prefix {
        Some("lock") if !info.can_use_lock_prefix() || !explicit.first().is_some_and(in_memory_only) => {
            refuse!("`{name}` cannot be locked, or its first operand may be a register");
        }
        Some("rep") if !info.can_use_rep_prefix() => refuse!("`{name}` cannot be repeated"),
        _ => {}
    }
    for ((field, kind), index) in named().zip(explicit) {
        let operand = &mut row.operands[index];
        let takes_register = field.register.is_some_and(|bytes| operand.class == Some(class_of(bytes)));
        if kind == "cl" && operand.fixed != registers.find("rcx").ok() {
            refuse!("`{name}` takes its count in rcx, which operand {} must name", index + 1);
        }
        if field.memory
            && let Some(bytes) = &mut operand.memory
        {
            *bytes = info.memory_size().size() as u8;
            operand.needs_alignment |= *bytes >= 16 && needs_alignment(codes[0]);
        } else if let (Some(range), Some((_, low, high))) = (&mut operand.immediate, field.immediate) {
            *range = (range.0.min(low), range.1.max(high));
        } else if !(takes_register || field.relative && operand.symbol) {
            refuse!("`{name}` takes `{kind}` where the row has operand {}", index + 1);
        }
    }
    row.needs.extend(needs(codes[0], registers)?);
    row.forms.push(Form { codes, fields });
    Ok(())
}

/// The optional features that an encoding needs.
fn needs(code: Code, registers: &Registers) -> Checked<Vec<usize>> {
    let mut needs = Vec::new();
    for feature in code.cpuid_features().iter().copied().map(feature_name) {
        if !feature.starts_with("intel") && !BASELINE.contains(&feature.as_str()) {
            let known = registers.features.iter().map(String::as_str);
            needs.push(lookup("feature (see registers.toml)", &feature, known)?);
        }
    }
    if code.encoding() == EncodingKind::VEX && is_doubled(code) {
        needs.push(Registers::DOUBLED);
    }
    Ok(needs)
}

/// Whether it works on vectors of 256 bits.
pub(super) fn is_doubled(code: Code) -> bool {
    code.op_code().l() == 1
}

/// Checks a row's shapes, roles, implicit registers and flags against its encodings.
pub fn check_row(row: &Row, registers: &Registers) -> Checked<()> {
    for (place, index) in row.explicit().into_iter().enumerate() {
        let (operand, fields) = (&row.operands[index], || row.forms.iter().map(|form| form.fields[place]));
        let shapes = [
            ("a register", operand.class.is_some(), fields().any(|field| field.register.is_some())),
            ("memory", operand.memory.is_some(), fields().any(|field| field.memory)),
            ("an immediate", operand.immediate.is_some(), fields().any(|field| field.immediate.is_some())),
        ];
        if let Some((shape, ..)) = shapes.iter().find(|(_, claimed, encoded)| *claimed && !encoded) {
            refuse!("no encoding of `{}` takes {shape} as operand {}", row.name, index + 1);
        }
    }
    let mut flags = BTreeSet::new();
    for form in &row.forms {
        let sample = sample(row, form);
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(&sample);
        check_roles(row, &sample, info)?;
        check_implicit_registers(row, &sample, info, registers)?;
        flags.insert(flag_use(&sample));
    }
    let found = if row.kind == "conditional" {
        "read"
    } else if flags.contains("modify") {
        "modify"
    } else {
        // In alphabetical order, `write` outranks `read`, and that `none`.
        flags.pop_last().unwrap_or("none")
    };
    if found == row.flags {
        Ok(())
    } else {
        Err(format!("`{}` has flags = \"{found}\" by iced-x86's data, not \"{}\"", row.name, row.flags))
    }
}

/// The first of the registers that samples use for their explicit operands; no encoding implies these.
const SAMPLE_REGISTER: usize = 12;

/// An instruction of this form, about which iced-x86 can be asked.
fn sample(row: &Row, form: &Form) -> Instruction {
    let (mut sample, explicit) = (Instruction::default(), row.explicit());
    sample.set_code(form.codes[0]);
    sample.set_has_rep_prefix(row.prefix == Some("rep"));
    for (place, field) in form.fields.iter().enumerate() {
        let operand = explicit.get(place).map(|&index| &row.operands[index]);
        let bytes = field.register.filter(|_| operand.is_some_and(|it| it.class.is_some()));
        let kind = match (bytes, field.immediate) {
            (Some(bytes), _) => {
                let number =
                    operand.and_then(|it| it.fixed).filter(|_| bytes == 1).unwrap_or(SAMPLE_REGISTER + place);
                sample.set_op_register(place as u32, register(number, bytes));
                OpKind::Register
            }
            (_, Some((kind, ..))) => {
                sample.set_immediate8(1);
                kind
            }
            _ if field.relative => OpKind::NearBranch64,
            _ => field.implied.unwrap_or(OpKind::Memory),
        };
        sample.set_op_kind(place as u32, kind);
    }
    sample
}

fn flag_use(sample: &Instruction) -> &'static str {
    const STATUS: u32 =
        RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;
    // A shift by a count of zero changes no flag.
    let may_skip = (0..sample.op_count()).any(|place| sample.op_register(place) == Register::CL);
    match (sample.rflags_read() & STATUS, sample.rflags_modified() & STATUS) {
        (0, 0) => "none",
        (_, 0) => "read",
        (0, STATUS) if !may_skip => "write",
        _ => "modify",
    }
}

fn reads(access: OpAccess) -> bool {
    matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

fn writes(access: OpAccess) -> bool {
    !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::None | OpAccess::NoMemAccess)
}

/// Holds the role of each register that the encoding names against what the instruction does to it.
fn check_roles(row: &Row, sample: &Instruction, info: &InstructionInfo) -> Checked<()> {
    for (place, index) in (0..).zip(row.explicit()) {
        if row.physical || sample.op_kind(place) != OpKind::Register {
            continue;
        }
        let (code, access, role) = (sample.code(), info.op_access(place), row.operands[index].role);
        if writes(access) != (role != "use") || writes(access) && reads(access) && role != "tied" {
            refuse!(
                "`{code:?}` has {access:?} access to operand {}, which `{role}` does not describe",
                index + 1
            );
        }
    }
    Ok(())
}

/// The row must list just those general registers that the instruction touches without naming them.
fn check_implicit_registers(
    row: &Row,
    sample: &Instruction,
    info: &InstructionInfo,
    registers: &Registers,
) -> Checked<()> {
    let named = Vec::from_iter((0..sample.op_count()).map(|place| sample.op_register(place).full_register()));
    let mut found = BTreeSet::new();
    for used in info.used_registers() {
        let register = used.register().full_register();
        if !register.is_gpr() || register == Register::RSP || named.contains(&register) {
            continue;
        }
        if reads(used.access()) {
            found.insert((register.number(), "use"));
        }
        if writes(used.access()) {
            found.insert((register.number(), "def"));
        }
    }
    let implicit = row.operands.iter().filter(|operand| operand.implicit);
    let mut claimed =
        BTreeSet::from_iter(implicit.filter_map(|operand| Some((operand.fixed?, operand.role))));
    claimed.extend(row.clobbers.iter().map(|&register| (register, "def")));
    if let Some(entry @ &(register, role)) = found.symmetric_difference(&claimed).next() {
        let verb = if found.contains(entry) { "has, and the row lacks," } else { "lacks" };
        refuse!("`{:?}` {verb} an implicit {role} of {}", sample.code(), registers.names[register]);
    }
    Ok(())
}
