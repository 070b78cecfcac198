//! An independent decoder reads back every encoding of every row, and what the assembler makes of several.

use super::assembler::{Assembler, INSTRUCTION_BYTES};
use super::disassemble::line;
use super::emit::far_jump;
use super::fields::{Field, Form, deposit, encode};
use super::{ENCODINGS, FieldKind, TARGET, cc, reg, row};
use crate::codegen::emit::{Assemble, r};
use crate::mir::{Address, Cond, Operand, PReg, Symbol};

fn text_of(word: u32) -> String {
    line(0, word).text
}

/// Operands for the field, each with its spelling. The first is the one to use while another field varies. None makes the
/// decoder prefer another mnemonic.
fn samples(field: &Field) -> Vec<(Operand, String)> {
    let (size, own) = (field.size, 3 + 7 * field.operand);
    let width = if size == 32 { 'w' } else { 'x' };
    let numbers =
        |list: &[i64]| list.iter().map(|&value| (Operand::Imm(value), format!("#{value}"))).collect();
    let masks = |list: &[u64]| {
        let fitting = list.iter().map(|&bits| bits & u64::MAX >> (64 - size));
        fitting.map(|bits| (Operand::Imm(bits.cast_signed()), format!("#{bits}"))).collect()
    };
    let runs = |list: &[(u32, u32)]| {
        list.iter()
            .map(|&(low, count)| {
                (Operand::Imm((!(u64::MAX << count) << low).cast_signed()), format!("#{low}, #{count}"))
            })
            .collect()
    };
    let memory = |base: PReg, displacement: i32| {
        let (name, offset) = (TARGET.registers[base.index()], format!(", #{displacement}"));
        (
            Operand::Mem(Address::at(base, displacement)),
            format!("[{name}{}]", if displacement == 0 { "" } else { &offset }),
        )
    };
    let conditions =
        || (0..).map(Cond).zip(TARGET.conditions).map(|(cond, name)| (Operand::Cond(cond), name.to_string()));
    let general = [own, 0, 15, 30].map(|number| (r(PReg(number)), format!("{width}{number}")));
    let vector = |prefix: char, suffix: String| {
        let named = |number| (r(PReg(reg::V0.0 + number)), format!("{prefix}{number}{suffix}"));
        [own, 0, 16, 31].map(named).into()
    };
    let letter = || char::from(b"bhsdq"[size.ilog2() as usize - 3]);
    match field.kind {
        FieldKind::R | FieldKind::Sp => general.into(),
        FieldKind::F => vector(letter(), String::new()),
        FieldKind::V => vector('v', String::new()),
        FieldKind::Lanes => vector('v', format!(".{}{}", 128 / size, letter())),
        FieldKind::Half => vector('v', format!(".{}{}", 64 / size, letter())),
        FieldKind::Lane => vector('v', format!(".{}", letter())),
        FieldKind::Index => {
            (0..i64::from(128 / size)).map(|lane| (Operand::Imm(lane), lane.to_string())).collect()
        }
        FieldKind::Arith => {
            [(1, "#1"), (4095, "#4095"), (0x1000, "#1, lsl #12"), (0xfff000, "#4095, lsl #12")]
                .map(|(value, text)| (Operand::Imm(value), text.to_owned()))
                .into()
        }
        FieldKind::Negated => [(-1, "#1"), (-4095, "#4095"), (-0x5000, "#5, lsl #12")]
            .map(|(value, text)| (Operand::Imm(value), text.to_owned()))
            .into(),
        FieldKind::Logical => masks(&[0x0ff0_0ff0_0ff0_0ff0, 0x5555_5555_5555_5555, 0x000f_ff00_000f_ff00]),
        FieldKind::Wide => masks(&[0x1234, 0xffff, 0x8001_0000, 0xabcd << (size - 16)]),
        FieldKind::Inverted => masks(&[!0x1234, !0x8001_0000, !(0xabcd << (size - 16))]),
        FieldKind::Below | FieldKind::Count | FieldKind::Left | FieldKind::Up | FieldKind::Down => {
            numbers(&[1, 2, i64::from(size) - 1])
        }
        FieldKind::Group => numbers(&[16, 32, 48]),
        FieldKind::Extract | FieldKind::Insert => runs(&[(3, 9), (1, 1), (size - 2, 1), (1, size - 2)]),
        FieldKind::Bit => [0, 5, 31, 63]
            .into_iter()
            .filter(|&bit| (bit < 32) == (size == 32) && bit < size)
            .map(|bit| (Operand::Imm(1 << bit), format!("#{bit}")))
            .collect(),
        FieldKind::Zero => vec![(Operand::Imm(0), String::new())],
        FieldKind::Float => {
            let bits =
                |value: f64| if size == 32 { (value as f32).to_bits().into() } else { value.to_bits() };
            [1.0, -2.5, 0.125, 31.0]
                .map(|value| (Operand::Imm(bits(value).cast_signed()), format!("#{value:?}")))
                .into()
        }
        FieldKind::Cond | FieldKind::Opposite => conditions().collect(),
        FieldKind::Nonzero => vec![(Operand::Cond(cc::EQ), "z".into()), (Operand::Cond(cc::NE), "nz".into())],
        FieldKind::Scaled => {
            vec![memory(reg::X9, size as i32), memory(reg::SP, 0), memory(reg::X30, 4095 * size as i32)]
        }
        FieldKind::Unscaled => vec![memory(reg::X9, -1), memory(reg::SP, -256), memory(reg::X30, 255)],
        FieldKind::Indexed => {
            let indexed =
                |base, scale| Operand::Mem(Address { index: reg::X21.into(), scale, ..Address::at(base, 0) });
            let shift = if size == 1 { String::new() } else { format!(", lsl #{}", size.ilog2()) };
            vec![
                (indexed(reg::X9, 1), "[x9, x21]".into()),
                (indexed(reg::SP, size as u8), format!("[sp, x21{shift}]")),
            ]
        }
        FieldKind::Literal => vec![(Operand::Literal(7), "label".into())],
        FieldKind::Symbol => vec![(Operand::Symbol(Symbol::CallImport), "$+0".into())],
    }
}

/// The form's syntax, with each field as `spell` gives it for its operand.
fn expected(form: &Form, spell: impl Fn(usize) -> String) -> String {
    let mut pieces = form.syntax.split(['<', '>']);
    let mut text = String::new();
    while let Some(plain) = pieces.next() {
        text += plain;
        text.extend(
            pieces
                .next()
                .and_then(|field| field.bytes().last())
                .map(|letter| spell(usize::from(letter - b'a'))),
        );
    }
    text.replace("label", "$-8")
}

/// With every number in decimal.
fn normalized(text: &str) -> String {
    let mut pieces = text.split("0x");
    let mut decimal = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (digits, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(piece.len()));
        decimal += &format!("{}{rest}", u64::from_str_radix(digits, 16).unwrap());
    }
    decimal
}

#[test]
fn every_encoding_decodes_as_its_syntax() {
    let (mut wrong, mut count) = (Vec::new(), 0);
    for (info, form) in
        TARGET.rows.iter().zip(ENCODINGS).flat_map(|(info, it)| it.forms.iter().map(move |form| (info, form)))
    {
        let mut usual = vec![(Operand::Imm(0), String::new()); info.operands.len()];
        form.fields.iter().for_each(|field| usual[usize::from(field.operand)] = samples(field).remove(0));
        let mut cases = vec![usual.clone()];
        for field in form.fields {
            for sample in samples(field) {
                cases.push(usual.clone());
                cases.last_mut().unwrap()[usize::from(field.operand)] = sample;
            }
        }
        for case in cases {
            let operands = Vec::from_iter(case.iter().map(|operand| operand.0));
            let word = form
                .encode(&operands)
                .unwrap_or_else(|| panic!("`{}` does not take {operands:?}", form.syntax));
            let found = normalized(&text_of(word.bits | deposit(-2i32 as u32, word.distance)));
            let wanted = expected(form, |operand| case[operand].1.clone());
            wrong
                .extend((found != wanted).then(|| format!("{}: `{wanted}` decodes as `{found}`", info.name)));
            count += 1;
        }
    }
    wrong.dedup_by(|a, b| a.split(':').next() == b.split(':').next());
    assert!(wrong.is_empty() && count > TARGET.rows.len(), "{}", wrong.join("\n"));
}

#[test]
fn the_number_31_is_zero_or_the_stack_pointer_as_the_field_says() {
    let text = |row, operands: &[Operand]| encode(row, operands).map(|word| text_of(word.bits));
    let (x1, sp, zero) = (r(reg::X1), r(reg::SP), Operand::Imm(0));
    assert_eq!(text(row::ADD64, &[sp, sp, Operand::Imm(16)]).unwrap(), "add sp, sp, #0x10");
    assert_eq!(text(row::AND32, &[x1, x1, zero]).unwrap(), "and w1, w1, wzr");
    assert_eq!(text(row::STR64, &[Operand::Mem(Address::at(reg::SP, 0)), zero]).unwrap(), "str xzr, [sp]");
    assert_eq!(text(row::ADD64, &[x1, sp, x1]), None);
    assert_eq!(text(row::MOV64, &[x1, sp]), None);
}

#[test]
fn every_logical_immediate_is_found_and_no_other() {
    let and = |bits: u64| encode(row::AND64, &[r(reg::X1), r(reg::X2), Operand::Imm(bits.cast_signed())]);
    let mut all = std::collections::BTreeSet::new();
    for period in [2, 4, 8, 16, 32, 64] {
        for ones in 1..period {
            let repeated = (0..64).step_by(period).fold(0, |bits, start| bits | !(u64::MAX << ones) << start);
            all.extend((0..period as u32).map(|rotation| repeated.rotate_right(rotation)));
        }
    }
    assert_eq!(all.len(), 5334);
    for &bits in &all {
        assert_eq!(text_of(and(bits).unwrap().bits), format!("and x1, x2, #{bits:#x}"));
        for neighbour in (0..64).map(|bit| bits ^ 1 << bit).filter(|&other| other != 0) {
            assert_eq!(and(neighbour).is_some(), all.contains(&neighbour), "{neighbour:#x}");
        }
    }
}

/// The lines that `write` makes around so many instructions of filling, without those.
fn around(filling: usize, write: impl Fn(&mut Assembler, &dyn Fn(&mut Assembler))) -> Vec<String> {
    let mut asm = Assembler::default();
    write(&mut asm, &|asm| {
        asm.words.resize(asm.words.len() + filling, 0);
        asm.join();
    });
    let code = asm.finish();
    let mut words = code.bytes[..code.code_len].as_chunks().0.to_vec();
    words.retain(|&word| word != [0; 4]);
    words.into_iter().map(|word| text_of(u32::from_le_bytes(word))).collect()
}

#[test]
fn a_branch_grows_until_it_reaches() {
    let over = |bytes: u32, mask: i64| {
        around((bytes / INSTRUCTION_BYTES) as usize, |asm, fill| {
            let end = asm.label();
            asm.emit(row::TST32, &[r(reg::X1), Operand::Imm(mask)]);
            asm.branch(cc::NE, end, || false);
            fill(asm);
            asm.bind(end);
        })
    };
    assert_eq!(over(0x7ff8, 4), ["tbnz w1, #0x2, $+0x7ffc"]);
    assert_eq!(over(0x7ffc, 4), ["tbz w1, #0x2, $+0x8", "b $+0x8000"]);
    assert_eq!(over(0xffff8, 6), ["tst w1, #0x6", "b.ne $+0xffffc"]);
    assert_eq!(over(0xffffc, 6), ["tst w1, #0x6", "b.eq $+0x8", "b $+0x100000"]);
    let far = [
        "adr x16, $+0x0",
        "mov w17, #0x14",
        "movk x17, #0x800, lsl #16",
        "add x16, x16, w17, sxtw",
        "br x16",
    ];
    assert_eq!(over(0x800_0000, 4), [&["tbz w1, #0x2, $+0x18"][..], &far].concat());
}

#[test]
fn a_far_literal_is_reached_through_a_register() {
    let before = |filling| {
        around(filling, |asm, fill| {
            asm.emit(row::LDRF64, &[r(reg::V1), Operand::Literal(7)]);
            fill(asm);
        })
    };
    assert_eq!(before(3), ["ldr d1, $+0x10"]);
    let far = [
        "adr x16, $+0x0",
        "mov w17, #0x20",
        "movk x17, #0x10, lsl #16",
        "add x16, x16, w17, sxtw",
        "ldr d1, [x16]",
    ];
    assert_eq!(before(0x40000), far);
}

#[test]
fn calls_across_a_large_image_share_a_veneer() {
    let mut asm = Assembler::default();
    (0..2).for_each(|_| asm.emit(row::CALL, &[Operand::Symbol(Symbol::CallImport)]));
    let mut code = asm.finish();
    code.reach_across(1 << 28).unwrap();
    let words = code.bytes.as_chunks().0.iter().map(|&word| text_of(u32::from_le_bytes(word)));
    assert_eq!(Vec::from_iter(words.take(2)), ["bl $+0x8", "bl $+0x4"]);
    assert_eq!(code.bytes[8..], far_jump(Symbol::CallImport).bytes);
    assert_eq!(Vec::from_iter(code.relocations.iter().map(|it| it.offset)), [8, 12]);
}
