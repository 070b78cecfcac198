//! The opcodes for 128-bit integers agree with Rust.

use airloom::catalog::{Opcode, Type};
use airloom::runtime::Value;

use crate::batch::Batch;
use crate::common::session::Outcome;

#[test]
fn i128_opcodes_agree_with_rust() {
    let halves = |value: i128| vec![Value::I64(value as i64), Value::I64((value >> 64) as i64)];
    let numbers =
        [0, 1, -1, 63, 64, 65, 128, u64::MAX.into(), i128::MIN, i128::MAX, 0x0123_4567_89ab_cdef << 57];
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    for name in Opcode::ALL.iter().filter_map(|opcode| opcode.name().strip_prefix("i128.")) {
        let outcome = |a: i128, b: i128| {
            Some(match name {
                "extend_i64_s" => (1, halves((a as i64).into())),
                "extend_i64_u" => (1, halves((a as u64).into())),
                "shl" => (3, halves(a.wrapping_shl(b as u32))),
                "shr_s" => (3, halves(a.wrapping_shr(b as u32))),
                "shr_u" => (3, halves((a as u128).wrapping_shr(b as u32) as i128)),
                "add" => (4, halves(a.wrapping_add(b))),
                "sub" => (4, halves(a.wrapping_sub(b))),
                "mul" => (4, halves(a.wrapping_mul(b))),
                "and" => (4, halves(a & b)),
                "or" => (4, halves(a | b)),
                "xor" => (4, halves(a ^ b)),
                "eq" => (4, vec![Value::Bool(a == b)]),
                "lt_s" => (4, vec![Value::Bool(a < b)]),
                "lt_u" => (4, vec![Value::Bool((a as u128) < b as u128)]),
                _ => return None,
            })
        };
        let Some((words, results)) = outcome(0, 0) else { continue };
        let results = Vec::from_iter(results.iter().map(Value::ty));
        let function = batch.add(&vec![(Type::I64, None); words], &format!("i128.{name}"), &results);
        for (a, b) in numbers.into_iter().flat_map(|a| numbers.map(|b| (a, b))) {
            cases.push((
                function,
                [halves(a), halves(b)].concat()[..words].to_vec(),
                Outcome::from(Ok(outcome(a, b).unwrap().1)),
            ));
        }
    }
    assert_eq!(batch.0.len(), 14, "an opcode that this test knows is gone");
    batch.expect_all(&cases);
}
