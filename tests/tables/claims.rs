//! What a row claims about itself agrees with its `eval`.

use airloom::catalog::rows::lane_of;
use airloom::catalog::{Constant, Intrinsic, IntrinsicInfo, Role, Type};
use airloom::runtime::Value;

use crate::batch::{eval_rows, signature};
use crate::common::session::Outcome;
use crate::common::values::{edges, list, product};

/// What a row of this role gives for integers of `width` bits, worked out apart from its `eval`.
fn by_role(role: Role, operands: &[u128], width: u32) -> Option<u128> {
    let whole = match (role, operands) {
        (Role::Not, &[a]) => a ^ 1,
        (Role::Add, &[a, b]) => a.wrapping_add(b),
        (Role::Multiply, &[a, b]) => a.wrapping_mul(b),
        (Role::And, &[a, b]) => a & b,
        (Role::Or, &[a, b]) => a | b,
        (Role::Xor, &[a, b]) => a ^ b,
        (Role::ShiftLeft, &[a, b]) => a << (b as u32 % width),
        (Role::ShiftRight, &[a, b]) => a >> (b as u32 % width),
        _ => return None,
    };
    Some(whole & u128::MAX >> (128 - width))
}

fn has_nan_lane(vector: u128, lane: Type) -> bool {
    let is_nan = |index| match lane {
        Type::F32 => lane_of::<f32>(vector, index).is_nan(),
        _ => lane_of::<f64>(vector, index).is_nan(),
    };
    (0..4).any(is_nan)
}

/// The build refuses what it can see from the form of an `eval`. This tries the rest.
#[test]
fn every_role_and_property_agrees_with_its_eval() {
    let has_claim =
        |info: &IntrinsicInfo| info.commutative || info.opposite.is_some() || info.role != Role::None;
    for row in eval_rows().filter(|row| has_claim(row.info())) {
        let (info, (params, results)) = (row.info(), signature(row, Type::I64));
        let (name, immediates) = (info.name, vec![0; info.operands.len()]);
        let values = |row: Intrinsic, arguments: &[Constant]| {
            Some(Outcome::from(
                row.evaluate_all(&immediates, arguments)?
                    .map(|all| all.into_iter().map(Value::from).collect()),
            ))
        };
        let constants =
            |&ty: &Type| edges(ty).into_iter().filter_map(|text| Constant::parse(ty, text)).collect();
        for arguments in product(params.iter().map(constants)) {
            let (found, at) = (values(row, &arguments), || list(&arguments));
            let has_nan = |lane| arguments.iter().any(|vector| has_nan_lane(vector.wide_bits(), lane));
            if info.commutative && !info.nan_lanes.is_some_and(has_nan) {
                let exchanged = values(row, &[arguments[1], arguments[0]]);
                assert!(found == exchanged, "`{name}` is not commutative for ({})", at());
            }
            if let Some(opposite) = info.opposite {
                assert!(
                    found != values(opposite, &arguments),
                    "`{name}` equals its `opposite` for ({})",
                    at()
                );
            }
            let bits = Vec::from_iter(arguments.iter().map(|argument| argument.wide_bits()));
            if let Some(bits) = by_role(info.role, &bits, 8 * results[0].bytes()) {
                let expected = Outcome::from(Ok(vec![Constant::from_bits(results[0], bits).unwrap().into()]));
                assert!(found == Some(expected), "`{name}` does not do as its `role` says for ({})", at());
            }
        }
    }
}
