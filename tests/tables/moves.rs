//! Selects and stack shuffles move values of every type intact.

use airloom::catalog::{Intrinsic, Opcode, Role, Type};

use crate::batch::{Batch, mixes};
use crate::common::session::Outcome;
use crate::common::values::{core_edges, parse};

/// Two literals that differ, where the type has two.
fn two_of(ty: Type) -> [&'static str; 2] {
    let literals = core_edges(ty);
    [literals[1 % literals.len()], literals[literals.len() - 2.min(literals.len())]]
}

#[test]
fn every_select_chooses_among_every_type() {
    let selects = Intrinsic::built_in().filter(|it| it.info().role == Role::Select);
    for (intrinsic, &ty) in selects.flat_map(|it| Type::ALL.iter().map(move |ty| (it, ty))) {
        // A module of its own, so that a backend which lacks one type is tried on the others.
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for condition in ["true", "false"] {
            let [a, b] = two_of(ty);
            let expected = Outcome::from(Ok(vec![parse(ty, if condition == "true" { a } else { b })]));
            for (mix, arguments) in mixes(&[(ty, a), (ty, b), (Type::Bool, condition)]) {
                cases.push((batch.add(&mix, intrinsic.name(), &[ty]), arguments, expected.clone()));
            }
        }
        batch.expect_all(&cases);
    }
}

#[test]
fn every_shuffle_follows_its_stack_picture() {
    shuffle_among([Type::I64, Type::F64, Type::I32, Type::F32]);
    shuffle_among([Type::V128, Type::I32, Type::V128, Type::F64]);
    shuffle_among([Type::I64, Type::V128, Type::F32, Type::V128]);
}

fn shuffle_among(kinds: [Type; 4]) {
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    for (opcode, (pops, pushes)) in Opcode::ALL.iter().filter_map(|opcode| Some((opcode, opcode.shuffle()?)))
    {
        // One more value lies below, and must stay. Values of one type show mix-ups that the verifier cannot.
        for stride in [0, 1] {
            let ty = |at: usize| kinds[at * stride % 4];
            let number = |at: usize| (at as u128 + 11) * if ty(at).is_wide() { 3 << 64 | 1 } else { 1 };
            let numbers: Vec<_> = (0..=pops).map(|at| number(at).to_string()).collect();
            let before: Vec<_> = numbers.iter().enumerate().map(|(at, it)| (ty(at), &**it)).collect();
            let after =
                [0].into_iter().chain(pushes.iter().map(|&index| index as usize + 1)).map(|at| before[at]);
            let (types, values): (Vec<_>, Vec<_>) = after.map(|(ty, text)| (ty, parse(ty, text))).unzip();
            for (mix, arguments) in mixes(&before) {
                cases.push((
                    batch.add(&mix, opcode.name(), &types),
                    arguments,
                    Outcome::from(Ok(values.clone())),
                ));
            }
        }
    }
    batch.expect_all(&cases);
}
