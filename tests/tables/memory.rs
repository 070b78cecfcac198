//! Loads and stores touch exactly their bytes.

use airloom::catalog::{Access, Constant, Intrinsic, Role, TrapKind, Type, TypeSpec};
use airloom::runtime::Value;

use crate::batch::{Batch, mixes};
use crate::common::session::Outcome;
use crate::common::values::core_edges;

const PAGE: u64 = 1 << 16;

/// What memory holds before each access: neighbours differ, and both signs and zero occur.
fn pattern(len: u64) -> Vec<u8> {
    (0..len).map(|at| (at * 0x6d % 251) as u8).collect()
}

/// The value that a load gives for these bytes, worked out apart from any backend.
fn loaded(bytes: &[u8], access: Access, ty: Type) -> Value {
    let is_negative = access.signed && bytes[bytes.len() - 1] >= 0x80;
    let mut widened = [if is_negative { 0xff } else { 0 }; 16];
    widened[..bytes.len()].copy_from_slice(bytes);
    widened[ty.bytes() as usize..].fill(0);
    let bits = u128::from_le_bytes(widened);
    match ty {
        Type::Bool => Value::Bool(bits != 0),
        Type::Ref => Value::Ref(bits as u64),
        _ => Constant::from_bits(ty, bits).unwrap_or_else(|| panic!("no load gives a {ty}")).into(),
    }
}

/// A load or store row: its name, its access, the type of its value, and literals to store if it is a store.
fn accesses(sandboxed: bool) -> Vec<(&'static str, Access, Type, Vec<Option<&'static str>>)> {
    let rows = Intrinsic::built_in().map(Intrinsic::info).filter_map(|info| {
        match (info.role, info.results, info.params) {
            (Role::Load(access), &[TypeSpec::Fixed(ty)], _) => Some((info.name, access, ty, vec![None])),
            (Role::Store(access), _, &[_, TypeSpec::Fixed(ty)]) => {
                Some((info.name, access, ty, core_edges(ty).into_iter().map(Some).collect()))
            }
            _ => None,
        }
    });
    // No pattern of bytes is a `func`. testdata/run/opcodes/closures.air loads and stores those.
    let rows: Vec<_> = rows.filter(|row| row.1.sandboxed == sandboxed && row.2 != Type::Func).collect();
    assert!(!rows.is_empty());
    rows
}

/// Does to `memory` what a load, or a store of `stored`, at `start` should, and returns its outcome.
fn model(memory: &mut [u8], start: u64, access: Access, ty: Type, stored: Option<&str>) -> Outcome {
    let Some(bytes) = memory.get_mut(start as usize..start as usize + access.bytes as usize) else {
        return Outcome::from(Err(TrapKind::MemoryOutOfBounds));
    };
    let Some(literal) = stored else { return Outcome::from(Ok(vec![loaded(bytes, access, ty)])) };
    let bits = Constant::parse(ty, literal).unwrap().wide_bits();
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    Outcome::from(Ok(Vec::new()))
}

#[test]
fn every_sandboxed_access_touches_exactly_its_bytes_or_traps() {
    let start = pattern(PAGE);
    for (name, access, ty, values) in accesses(true) {
        let last = PAGE - u64::from(access.bytes);
        let (most, half) = (u64::from(u32::MAX), 1 << 31);
        let inside = [(0, 0), (1, 0), (3, 2), (7, 200), (last, 0), (0, last), (last - 5, 5)];
        let outside =
            [(last + 1, 0), (0, last + 1), (last, 1), (PAGE, 0), (half, 0), (0, half), (half, half)];
        let wrapping = [(most, 0), (most, 1), (1, most), (most, most), (most - 7, 8)];
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for (index, (address, offset)) in inside.into_iter().chain(outside).chain(wrapping).enumerate() {
            // Every value goes to the first place, and the last of them to all.
            for &stored in &values[if index == 0 { 0 } else { values.len() - 1 }..] {
                let (text, mut memory) = (address.to_string(), start.clone());
                let expected = model(&mut memory, address + offset, access, ty, stored);
                let operands: Vec<_> =
                    [(Type::I32, &*text)].into_iter().chain(stored.map(|it| (ty, it))).collect();
                let results = if stored.is_some() { vec![] } else { vec![ty] };
                for (mix, arguments) in mixes(&operands) {
                    let function = batch.add(&mix, &format!("{name} {offset}"), &results);
                    cases.push((function, arguments, expected.clone(), memory.clone()));
                }
            }
        }
        for mut running in batch.instantiate("memory heap: 1") {
            for (function, arguments, expected, memory) in &cases {
                running.session.memory().copy_from_slice(&start);
                running.expect(*function, arguments, expected);
                let (name, text) = (&running.configuration.name, &batch.0[*function]);
                assert!(
                    running.session.memory() == memory,
                    "{name} leaves wrong bytes, for {arguments:?} in\n{text}"
                );
            }
        }
    }
}

#[test]
fn every_raw_access_touches_exactly_its_bytes() {
    const LEN: u64 = 160;
    for (name, access, ty, values) in accesses(false) {
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for (index, offset) in [0, 1, 2, 7, 130, LEN - u64::from(access.bytes)].into_iter().enumerate() {
            for &stored in &values[if index == 0 { 0 } else { values.len() - 1 }..] {
                let (text, mut memory) = (offset.to_string(), pattern(LEN));
                let expected = model(&mut memory, offset, access, ty, stored);
                let operands: Vec<_> =
                    stored.map(|it| (ty, it)).into_iter().chain([(Type::I64, &*text)]).collect();
                let (code, results) = match stored {
                    Some(_) => (format!("local.get BUFFER | swap | ptr.add | swap | {name}"), vec![]),
                    None => (format!("local.get BUFFER | swap | ptr.add | {name}"), vec![ty]),
                };
                for (mut mix, arguments) in mixes(&operands) {
                    // The buffer is the last parameter.
                    let code = format!("drop | {}", code.replace("BUFFER", &format!("p{}", mix.len())));
                    mix.push((Type::Ptr, None));
                    cases.push((
                        batch.add(&mix, &code, &results),
                        arguments,
                        expected.clone(),
                        memory.clone(),
                    ));
                }
            }
        }
        for mut running in batch.instantiate("") {
            for (function, arguments, expected, memory) in &cases {
                let mut buffer = pattern(LEN);
                let address = Value::Ptr(buffer.as_mut_ptr().expose_provenance());
                running.expect(*function, &[&arguments[..], &[address]].concat(), expected);
                let (name, text) = (&running.configuration.name, &batch.0[*function]);
                assert!(buffer == *memory, "{name} leaves wrong bytes, for {arguments:?} in\n{text}");
            }
        }
    }
}
