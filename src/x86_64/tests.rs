//! Every row is encoded in every shape of its operands, decoded again, and held against iced-x86's data.

use iced_x86::{
    Decoder, DecoderOptions, Instruction, InstructionInfoFactory, OpAccess, OpKind, Register, RflagsBits,
};

use super::Assembler;
use crate::air::FunctionId;
use crate::codegen::MachineCode;
use crate::codegen::emit::Assemble;
use crate::mir::{
    Address, Class, Cond, Flags, Kind, Operand, OperandRule, PReg, Reg, RegSet, Role, Row, RowInfo, Symbol,
};
use crate::x86_64::{ENCODINGS, Prefix, TARGET, reg};

const LITERAL: u64 = 0x1122_3344_5566_7788;

/// Registers and addresses whose encodings are special, and the edges of each size of immediate.
fn shapes(rule: &OperandRule, place: usize) -> Vec<Operand> {
    let registers = match (rule.fixed, rule.class) {
        (Some(fixed), _) => vec![fixed],
        (_, Some(Class::General)) => vec![
            [reg::RAX, reg::RBX, reg::RBX, reg::RBX][place],
            [reg::RSI, reg::RDI, reg::RBP, reg::RBP][place],
            PReg(12 + place as u8),
        ],
        (_, Some(Class::Vector)) => vec![PReg(16 + place as u8), PReg(28 + place as u8)],
        _ => Vec::new(),
    };
    let indexed = |base: Reg, index: PReg, scale, displacement| Address {
        base,
        index: index.into(),
        scale,
        displacement,
    };
    let addresses = [
        Address::at(reg::R8, 0),
        Address::at(reg::RSP, 0),
        Address::at(reg::R13, 0),
        Address::at(reg::R12, -128),
        Address::at(reg::R9, 128),
        indexed(reg::RBP.into(), reg::R12, 8, i32::MIN),
        indexed(Reg::NONE, reg::R10, 2, 16),
    ];
    let memory = addresses
        .map(Operand::Mem)
        .into_iter()
        .chain([Operand::Literal(LITERAL)])
        .filter(|_| rule.memory.is_some());
    let symbol =
        (rule.symbol || rule.memory.is_some()).then_some(Operand::Symbol(Symbol::Function(FunctionId(0))));
    let immediates = rule.immediate.into_iter().flat_map(|(low, high)| {
        [low, -129, -128, -1, 0, 1, 127, 128, 1 << 31, high]
            .into_iter()
            .filter(move |value| (low..=high).contains(value))
    });
    let conditions = (0..TARGET.conditions.len() as u8).map(Cond).filter(|_| rule.condition);
    let registers = registers.into_iter().map(|reg| Operand::Reg(reg.into()));
    registers
        .chain(memory)
        .chain(symbol)
        .chain(immediates.map(Operand::Imm))
        .chain(conditions.map(Operand::Cond))
        .collect()
}

fn combinations(info: &RowInfo) -> Vec<Vec<Operand>> {
    let mut all = vec![Vec::new()];
    for (place, rule) in info.operands.iter().enumerate() {
        let choices = |earlier: &Vec<Operand>| match info.ties.into_iter().find(|tie| tie + 1 == place) {
            Some(tie) => vec![earlier[tie]],
            None => shapes(rule, place.min(3)),
        };
        all = all
            .iter()
            .flat_map(|earlier| choices(earlier).into_iter().map(|next| [&earlier[..], &[next]].concat()))
            .collect();
    }
    all.retain(|operands| operands.iter().filter(|operand| operand.is_memory()).count() <= 1);
    all
}

fn physical(register: Register) -> Reg {
    match register {
        Register::None => Reg::NONE,
        Register::AH | Register::CH | Register::DH | Register::BH => panic!("{register:?} is a high byte"),
        _ => Reg(register.full_register().number() as u32 + if register.is_gpr() { 0 } else { 16 }),
    }
}

/// Whether the decoded instruction names the operand.
fn names(decoded: &Instruction, operand: &Operand, code: &MachineCode) -> bool {
    let is = |place| match (*operand, decoded.op_kind(place)) {
        (Operand::Reg(reg), OpKind::Register) => physical(decoded.op_register(place)) == reg,
        (Operand::Mem(at), OpKind::Memory) => {
            let (base, index) = (physical(decoded.memory_base()), physical(decoded.memory_index()));
            at == Address {
                base,
                index,
                scale: decoded.memory_index_scale() as u8,
                displacement: decoded.memory_displacement64() as i32,
            }
        }
        (Operand::Literal(bits), OpKind::Memory) => code.bytes[decoded.ip_rel_memory_address() as usize..]
            .starts_with(&u128::from(bits).to_le_bytes()),
        (Operand::Symbol(_), kind @ (OpKind::Memory | OpKind::NearBranch64)) => {
            // With the field still zero, the instruction names its own end.
            let target = if kind == OpKind::Memory {
                decoded.ip_rel_memory_address()
            } else {
                decoded.near_branch64()
            };
            target == decoded.next_ip()
                && i64::from(code.relocations[0].offset) - i64::from(code.relocations[0].addend)
                    == target as i64
        }
        (Operand::Imm(value), kind) => decoded.try_immediate(place).is_ok_and(|bits| match kind {
            OpKind::Immediate8 => bits as u8 == value as u8,
            OpKind::Immediate16 | OpKind::Immediate8to16 => bits as u16 == value as u16,
            OpKind::Immediate32 | OpKind::Immediate8to32 => bits as u32 == value as u32,
            _ => bits == value as u64,
        }),
        _ => false,
    };
    match *operand {
        Operand::Cond(cond) => {
            format!("{:?}", decoded.condition_code()) == TARGET.conditions[usize::from(cond.0)]
        }
        _ => (0..decoded.op_count()).any(is),
    }
}

fn check_effects(info: &RowInfo, operands: &[Operand], decoded: &Instruction) {
    let (mut reads, mut writes) = (RegSet::EMPTY, info.clobbers);
    for (operand, rule) in operands.iter().zip(info.operands) {
        match (*operand, rule.role) {
            (Operand::Reg(reg), Role::Use) => reads.add(PReg(reg.0 as u8)),
            (Operand::Reg(reg), _) => writes.add(PReg(reg.0 as u8)),
            (Operand::Mem(at), _) => {
                reads = reads | [at.base, at.index].into_iter().filter_map(Reg::physical).collect()
            }
            _ => {}
        }
    }
    let (mut factory, mut written) = (InstructionInfoFactory::new(), RegSet::EMPTY);
    let found = factory.info(decoded);
    for used in found
        .used_registers()
        .iter()
        .filter(|used| !used.register().is_segment_register() && used.register() != Register::RSP)
    {
        let reg = PReg(physical(used.register()).0 as u8);
        let is_read = !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite);
        assert!(
            !is_read || reads.has(reg),
            "`{decoded}` reads {:?}, and `{}` does not",
            used.register(),
            info.name
        );
        if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
            written.add(reg);
        }
    }
    assert_eq!(written, writes, "what `{decoded}` and `{}` write", info.name);
    let claimed = operands.iter().zip(info.operands).find(|it| it.0.is_memory()).and_then(|it| it.1.memory);
    let touched = found.used_memory().iter().map(|used| used.memory_size().size()).max();
    assert!(
        claimed.is_none() || info.kind != Kind::Plain || claimed == Some(touched.unwrap_or(0) as u8),
        "`{decoded}` touches {touched:?} bytes"
    );

    let status =
        RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;
    let (reads_flags, changed) = (decoded.rflags_read() & status != 0, decoded.rflags_modified() & status);
    let agrees = match info.flags {
        Flags::None => !reads_flags && changed == 0,
        Flags::Read => reads_flags && changed == 0,
        Flags::Write => !reads_flags && changed == status,
        Flags::Modify => {
            changed != 0 || operands.iter().any(|it| matches!(it, Operand::Imm(count) if count % 32 == 0))
        }
    };
    assert!(agrees, "`{decoded}` does not use the flags as `{}` says", info.name);
}

#[test]
fn every_row_decodes_to_its_operands_and_effects() {
    let (mut asm, mut count) = (Assembler::default(), 0);
    for (row, info) in (0..).map(Row).zip(TARGET.rows) {
        // The emitter makes the others from labels and plain rows.
        if !matches!(info.kind, Kind::Plain | Kind::Call | Kind::TailCall | Kind::Return) {
            continue;
        }
        let (forms, mut unused) = (ENCODINGS[usize::from(row.0)].forms, Vec::new());
        unused.extend(forms.iter().flat_map(|form| form.codes));
        for operands in combinations(info) {
            asm.emit(row, &operands);
            let code = asm.finish();
            let decoded = Decoder::new(64, &code.bytes, DecoderOptions::NONE).decode();
            assert!(
                decoded.len() == code.code_len
                    && forms.iter().any(|form| form.codes.contains(&decoded.code())),
                "{}: {decoded}",
                info.name
            );
            for (operand, _) in operands
                .iter()
                .zip(info.operands)
                .filter(|it| it.1.fixed.is_none() || !matches!(it.0, Operand::Reg(_)))
            {
                assert!(names(&decoded, operand, &code), "`{decoded}` lacks {operand:?} of `{}`", info.name);
            }
            let prefixes = [
                (Prefix::Lock, decoded.has_lock_prefix()),
                (Prefix::Rep, decoded.has_rep_prefix()),
                (Prefix::Fs, decoded.segment_prefix() == iced_x86::Register::FS),
                (Prefix::Gs, decoded.segment_prefix() == iced_x86::Register::GS),
            ];
            let found = prefixes.into_iter().find_map(|(prefix, is_there)| is_there.then_some(prefix));
            assert!(found == ENCODINGS[usize::from(row.0)].prefix, "the prefix of `{decoded}`");
            if !info.physical {
                check_effects(info, &operands, &decoded);
            }
            unused.retain(|&code: &iced_x86::Code| code != decoded.code());
            count += 1;
        }
        assert!(unused.is_empty(), "no operands of `{}` lead to {unused:?}", info.name);
    }
    println!("{count} instructions");
}

#[test]
fn a_jump_lands_on_its_label_at_every_distance_near_the_short_reach() {
    let conditions = (0..TARGET.conditions.len() as u8).map(|index| Some(Cond(index))).chain([None]);
    for (condition, gap, is_back) in
        conditions.flat_map(|it| (120..136).flat_map(move |gap| [(it, gap, false), (it, gap, true)]))
    {
        let mut asm = Assembler::default();
        let label = asm.label();
        if is_back {
            asm.bind(label)
        } else {
            asm.jump(condition, label)
        }
        (0..gap).for_each(|_| asm.emit(crate::x86_64::row::NOP, &[]));
        if is_back {
            asm.jump(condition, label)
        } else {
            asm.bind(label)
        }
        let code = asm.finish();
        let jump =
            Decoder::new(64, &code.bytes, DecoderOptions::NONE).into_iter().find(|it| it.len() > 1).unwrap();
        assert_eq!(jump.near_branch64(), if is_back { 0 } else { code.code_len as u64 });
        assert_eq!(jump.len() == 2, gap <= if is_back { 126 } else { 127 });
        assert!(condition.map_or(jump.is_jmp_short_or_near(), |it| names(&jump, &Operand::Cond(it), &code)));
    }
}

/// The conventions are rows of a table, but the emitter chooses these registers itself.
#[test]
fn the_conventions_leave_the_emitter_its_registers() {
    for abi in TARGET.abis {
        let carries = |lists: [&[PReg]; 2], reg| lists.concat().contains(&reg);
        assert!(!carries(abi.arguments, reg::RAX) && !carries(abi.arguments, reg::XMM15), "{}", abi.name);
        assert!(!abi.callee_pops || !carries(abi.results, reg::RSI) && !abi.callee_saved.has(reg::RSI));
    }
}
