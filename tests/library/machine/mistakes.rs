//! Nonsense gives error values, and whatever is accepted can be assembled.

use std::collections::BTreeSet;

use airloom::catalog::TrapKind;
use airloom::diag::Diagnostic;
use airloom::mir::{self, Arg, Builder, Class, Linkage, Location, Reg};
use airloom::x86_64::{self, TARGET, abi, cc, reg, row};
use fastrand::Rng;

use crate::machine::programs::{self, args, values};

type Mistake = fn(&mut Builder, [Reg; 3]) -> Result<&mut Builder, Diagnostic>;

#[test]
fn each_mistake_is_named() {
    let mistakes: &[(&str, Mistake)] = &[
        ("operand is missing", |f, [_, b, _]| f.emit(row::ADD64, args![b])),
        ("shape that its row", |f, [a, b, _]| f.emit(row::ADD64, args![b, a, 1i64 << 40])),
        ("shape that its row", |f, [a, b, _]| f.emit(row::ADDF64, args![b, a, a])),
        ("shape that its row", |f, [a, b, _]| f.emit(row::MOV64, args![b, Arg::indexed(None, a, 3, 0)])),
        ("two operands are in memory", |f, [a, ..]| f.emit(row::CMP64, args![Arg::at(a, 0), Arg::at(a, 8)])),
        ("only the emitter", |f, _| f.emit(row::PUSH, args![reg::RAX])),
        ("stack pointer", |f, _| f.emit(row::MOV64, args![reg::RSP, 0])),
        ("tied physical", |f, [a, ..]| f.emit(row::ADD64, args![reg::RBX, a, 1])),
        ("overwritten before", |f, [a, ..]| f.emit(row::SHL64, args![reg::RCX, reg::RCX, a])),
        ("two values", |f, [a, ..]| f.emit(row::SYSCALL, &[Arg::input(a, reg::RAX); 2])),
        ("implicit operands", |f, [a, b, _]| f.emit(row::MOV64, args![b, a, Arg::clobber(reg::RAX)])),
        ("out of range", |f, [_, b, _]| f.emit(row::MOV64, args![b, Arg::incoming(i32::MAX)])),
        ("keeps the convention", |f, [a, ..]| f.call(row::TAIL_CALL, abi::SYSV, 16, args![a])),
        ("these successors", |f, _| f.emit(row::JMP, &[])),
        ("block has ended", |f, _| f.emit(row::RET, &[])),
        ("defined twice", |f, [a, ..]| f.emit(row::MOV64, args![a, 1])),
        ("does not dominate", |f, [_, b, c]| f.emit(row::MOV64, args![b, c])),
        ("flags are read", |f, [_, b, _]| f.emit(row::SET, args![b, cc::E])),
        ("flags are read", |f, [a, b, c]| {
            f.emit(row::SUM64, args![b, a, 1])?.emit(row::SET, args![c, cc::E])
        }),
        ("implicit operands", |f, [a, ..]| f.emit(row::RET, &[Arg::input(a, reg::RSI)])),
        ("arguments do not match", |f, [_, b, _]| {
            let next = f.block(&[b]);
            Ok(f.branch(row::JMP, &[], &[(next, &[])])?.switch_to(next))
        }),
        ("does not dominate", |f, [a, b, c]| {
            let [arm, join] = [(); 2].map(|()| f.block(&[]));
            f.emit(row::TEST64, args![a, a])?.branch(row::JCC, args![cc::E], &[(arm, &[]), (join, &[])])?;
            f.switch_to(arm).emit(row::MOV64, args![b, 1])?.branch(row::JMP, &[], &[(join, &[])])?;
            f.switch_to(join).emit(row::MOV64, args![c, b])
        }),
        ("terminator is missing", |f, _| {
            let [reached, other] = [(); 2].map(|()| f.block(&[]));
            Ok(f.branch(row::JMP, &[], &[(reached, &[])])?.switch_to(other))
        }),
        ("too few", |f, _| {
            let mut general = TARGET.registers().take(16).filter(|it| it.0 != reg::RSP);
            general.try_fold(f, |f, (register, _)| f.emit(row::MOV64, args![register, 0]))
        }),
    ];
    for (cause, mistake) in mistakes {
        let (mut f, params) = programs::start(abi::SYSV, 1).unwrap();
        let [b, c] = values(&mut f);
        let made = mistake(&mut f, [params[0], b, c]).map(drop);
        let message = made.and_then(|()| programs::finish(f, params[0])).err().map(|error| error.message);
        assert!(message.as_ref().is_some_and(|message| message.contains(cause)), "{cause}: {message:?}");
    }
}

#[test]
fn a_module_refuses_what_it_cannot_link() {
    let (mut module, [f]) = programs::declare(["f"]);
    let (import, (_, [.., foreign])) =
        (module.declare("g", Linkage::Import).unwrap(), programs::declare(["a", "b", "c"]));
    assert!(module.declare("f", Linkage::Private).is_err());
    assert!(module.define_data(import, []).is_err() && module.define_data(foreign, []).is_err());
    assert!(module.define(f, programs::factorial(abi::SYSV, foreign).unwrap()).is_err());
    assert!(module.define_data(f, []).is_ok() && module.define_data(f, []).is_err());
}

#[test]
fn impossible_moves_are_refused() {
    let (rax, slot) = (Location::Reg(reg::RAX), Location::Slot(0));
    let resolve = |moves: &[_]| mir::resolve_moves(&TARGET, moves, &[], 8);
    assert_eq!(resolve(&[(rax, slot)]).unwrap().len(), 1);
    for moves in
        [&[(rax, slot), (rax, rax)][..], &[(Location::Constant(1), rax)], &[(rax, Location::Slot(9))]]
    {
        assert!(resolve(moves).is_err(), "{moves:?}");
    }
}

/// Tries instructions at random, keeping those that are accepted. Values are mostly used after they are defined.
fn scribble(random: &mut Rng, rows: &[mir::Row], readers: &[mir::Row]) -> Result<mir::Verified, Diagnostic> {
    let conventions = [abi::SYSV, abi::WIN64, abi::AIRLOOM];
    let mut f = Builder::new(&TARGET, conventions[random.usize(..3)], 16 * random.u32(..3));
    let (registers, (_, [symbol])) =
        (Vec::from_iter(TARGET.registers().map(|it| it.0)), programs::declare(["f"]));
    let slot = f.slot(random.u32(..) >> random.u32(1..32), 8)?;
    let mut known = vec![f.constant(Class::General, random.u64(..)), f.constant(Class::Vector, 1)];
    let mut blocks = vec![f.block(&[]), f.block(&[reg::RBX.into()])];
    f.branch(row::JMP, &[], &[(blocks[0], &[])])?
        .switch_to(blocks[0])
        .emit(row::TEST32, args![known[0], 1])?;
    let physical_share = random.u8(..8);
    for _ in 0..600 {
        let fresh = if random.bool() { f.reference() } else { f.value(Class::Vector) };
        let mut is_defined = false;
        let mut arg = |index| {
            let (register, value) =
                (registers[random.usize(..registers.len())], known[random.usize(..known.len())]);
            let some = if random.u8(..16) < physical_share { register.into() } else { value };
            match random.u8(..20) {
                0..12 if index == 0 && !std::mem::replace(&mut is_defined, true) => fresh.into(),
                0..10 => some.into(),
                10 => (random.i64(..) >> random.u32(..64)).into(),
                11 => Arg::indexed(random.bool().then_some(value), some, 1 << random.u8(..4), random.i32(..)),
                12 => Arg::slot(slot, random.i32(..) >> random.u32(..32)),
                13 => [Arg::literal(3), Arg::outgoing(8), Arg::incoming(0)][random.usize(..3)],
                14 => symbol.into(),
                15 => TrapKind::Unreachable.into(),
                16 => cc::L.into(),
                17 => Arg::clobber(register),
                _ => Arg::input(some, register),
            }
        };
        let args = Vec::from_iter((0..5).map(&mut arg));
        let (row, args) = (rows[random.usize(..rows.len())], &args[..random.usize(1..=5)]);
        if !(is_defined && readers.contains(&row))
            && f.call(row, conventions[random.usize(..3)], 0, args).is_ok()
        {
            known.extend(is_defined.then_some(fresh));
            if row == row::CALL {
                f.emit(row::TEST32, args![known[0], 1])?;
            }
        }
        if random.u8(..100) == 0 {
            let next = f.block(&[]);
            if f.branch(
                row::JCC,
                args![cc::E],
                &[(next, &[]), (blocks[random.usize(2..blocks.len().max(3)) % blocks.len()], &[])],
            )
            .is_ok()
            {
                f.switch_to(next).emit(row::TEST32, args![known[0], 1])?;
                blocks.push(next);
            }
        }
    }
    _ = f.emit(row::RET, &[]);
    f.finish()
}

#[test]
fn random_construction_never_panics() {
    let rows = Vec::from_iter(TARGET.rows().map(|it| it.0));
    // A fresh value that a row would read is found only at the end, and would spoil the whole function.
    let reads_first =
        |name: &str| ["cmp", "test", "bt", "call", "tail"].iter().any(|it| name.starts_with(it));
    let readers = Vec::from_iter(TARGET.rows().filter(|it| reads_first(it.1)).map(|it| it.0));
    let (mut assembled, mut causes) = (0, BTreeSet::new());
    for seed in 0..std::env::var("AIRLOOM_MIR_COUNT").map_or(100, |count| count.parse().unwrap()) {
        match scribble(&mut Rng::with_seed(seed), &rows, &readers) {
            Ok(function) => {
                assembled += usize::from(
                    x86_64::assemble(&function, seed % 2 == 0).to_string().lines().count() > 10
                        && !function.to_string().is_empty(),
                )
            }
            Err(error) => _ = causes.insert(error.message),
        }
    }
    assert!(assembled > 25 && causes.len() > 1, "{assembled} were assembled; {causes:?}");
}
