//! Holds each row's twin on vectors against its `eval`, in the loop that a batch would get.

use fastrand::Rng;

use crate::air::{Linkage, LocalId, Module, Signature};
use crate::backend::Options;
use crate::catalog::{Constant, Intrinsic, Type};
use crate::runtime::Value;
use crate::{Dialect, Engine};

/// A number around a power of two or a half, or one that is special.
fn edge(ty: Type, random: &mut Rng) -> Constant {
    let power = 2f64.powi([0, 1, 15, 16, 23, 24, 31, 32, 51, 52, 53, 63][random.usize(..12)]);
    let (sign, step) = (random.choice([1.0, -1.0]).unwrap(), random.i64(-2..=2));
    let special = [0.0, 0.5, 1.5, 2.5, f64::INFINITY, f64::NAN, power, power - 0.5][random.usize(..8)] * sign;
    let whole = ((power * sign) as i64).wrapping_add(step) >> random.choice([0, 0, 0, 8, 40]).unwrap();
    match ty {
        Type::Bool => random.bool().into(),
        Type::I32 => (whole as i32).into(),
        Type::I64 => whole.into(),
        Type::F32 => f32::from_bits((special as f32).to_bits().wrapping_add_signed(step as i32 / 2)).into(),
        _ => f64::from_bits(special.to_bits().wrapping_add_signed(step / 2)).into(),
    }
}

fn ordinary(ty: Type, random: &mut Rng) -> Constant {
    match ty {
        Type::Bool => random.bool().into(),
        _ => Constant::parse(ty, &random.i32(-9..9).to_string()).unwrap(),
    }
}

/// With `is_mixed`, the function has an unused f64, so that its narrower numbers fill half a vector.
fn check(engine: &Engine, row: Intrinsic, is_mixed: bool) {
    let (info, mut random) = (row.info(), Rng::with_seed(0));
    let (used, result) = (info.params.len(), info.results[0].or(Type::Bool));
    let params =
        Vec::from_iter(info.params.iter().map(|it| it.or(Type::Bool)).chain(is_mixed.then_some(Type::F64)));
    let mut module = Module::new();
    let function = module.function("twin", Signature::new(&*params, [result]), Linkage::Export);
    let mut code = module.body(function);
    for param in 0..used as u32 {
        code.local_get(LocalId(param));
    }
    code.intrinsic(row);
    let vectors =
        engine.vectors(&module, function).unwrap().unwrap_or_else(|| panic!("`{}` has no loop", info.name));
    let widest = params.iter().chain([&result]).map(|ty| ty.bytes()).fold(4, u32::max);
    assert_eq!(
        vectors.lanes as u32 * widest,
        engine.backend().vector_bytes(&engine.options),
        "{}",
        info.name
    );

    for step in 0..std::env::var("AIRLOOM_PARITY_COUNT").map_or(60, |count| count.parse().unwrap()) {
        // One row may be excepted, so most steps have no other edges.
        let odd_one = (step > 0).then(|| random.usize(..vectors.step));
        let make = |index| if Some(index) == odd_one { edge } else { ordinary };
        let rows = Vec::from_iter(
            (0..vectors.step)
                .map(|index| Vec::from_iter(params.iter().map(|&ty| make(index)(ty, &mut random)))),
        );
        let bytes_of =
            |value: Constant| value.bits().to_le_bytes().into_iter().take(value.ty.bytes() as usize);
        let mut columns = Vec::from_iter(
            (0..params.len()).map(|column| Vec::from_iter(rows.iter().flat_map(|row| bytes_of(row[column])))),
        );
        let size = result.bytes() as usize;
        columns.push(vec![0xa5; (vectors.step + 1) * size]);
        let addresses = Vec::from_iter(columns.iter_mut().map(|column| column.as_mut_ptr() as u64));
        // SAFETY: each column has a step of rows.
        let reached = unsafe { vectors.run(&addresses, 0, vectors.step) };

        let (written, rest) = columns[params.len()].split_at(reached * size);
        assert!(rest.iter().all(|&byte| byte == 0xa5), "`{}` writes past its rows", info.name);
        assert!(
            reached > 0 || odd_one.is_some() && info.lanewise.unwrap().except.is_some(),
            "`{}` gives up",
            info.name
        );
        for (arguments, bytes) in rows.iter().zip(written.chunks(size)) {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
            let found = Value::from(Constant::from_bits(result, bits).unwrap());
            let expected =
                row.evaluate_all(&[], &arguments[..used]).unwrap().map(|results| Value::from(results[0]));
            assert!(
                expected.as_ref().is_ok_and(|expected| expected.agrees_with(&found)),
                "the twin of `{}` gives {found}, not {expected:?}, for {arguments:?}",
                info.name
            );
        }
    }
}

#[test]
fn every_twin_agrees_with_its_row() {
    for baseline in [false, true] {
        let options = Options { baseline, verify_each: true, ..Options::default() };
        let engine = Engine::builder(Dialect::default()).options(options).build().unwrap();
        for row in Intrinsic::built_in().filter(|row| row.info().lanewise.is_some()) {
            for is_mixed in [false, true] {
                check(&engine, row, is_mixed);
            }
        }
    }
}
