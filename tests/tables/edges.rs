//! Every backend agrees with the oracle on edge values.

use airloom::catalog::{Intrinsic, Type};

use crate::batch::{Batch, eval_rows, signature};
use crate::common::configurations::Configuration;
use crate::common::cores::on_all_cores;
use crate::common::values::{core_edges, edges, list, parse, product, sampled_product, settling};

/// What follows a `bool` to use it in each way that a backend may fuse with the instruction that made it.
const USES_OF_A_CONDITION: [(&str, Type); 6] = [
    ("jmp_if yes | push i32 3 | ret | yes: | push i32 5", Type::I32),
    ("bool.not | jmp_if_not yes | push i32 3 | ret | yes: | push i32 5", Type::I32),
    ("local c: bool | local.set c | push i64 5 | push i64 3 | local.get c | select", Type::I64),
    ("local c: bool | bool.not | local.set c | push f64 5 | push f64 3 | local.get c | select", Type::F64),
    ("bool.not", Type::Bool),
    ("i32.from_bool", Type::I32),
];

/// Whether edge values are tried on it. Unless `AIRLOOM_ROW` names a row or is `all`, that is only where a lone
/// operation has an implementation of its own, which takes less than half the time.
fn takes_edges(configuration: &Configuration) -> bool {
    !configuration.is_rearrangement || std::env::var_os("AIRLOOM_ROW").is_some()
}

/// Holds the configurations to the oracle on `code`, with operands of these types.
///
/// One operand at a time ranges over all its edges while the others keep to the core ones. `thorough` lets
/// constants range so too, and not only arguments.
fn agree_on_edges(params: &[Type], code: &str, results: &[Type], thorough: bool) {
    let (mut batch, mut cases) = (Batch::default(), Vec::new());
    // Every case of two operands fits; more operands get a sample.
    let budget =
        if std::env::var_os("AIRLOOM_ROW").is_some_and(|row| row == "all") { 1 << 17 } else { 1 << 12 };
    let most = (budget >> params.len()) / params.len().max(1) + 1;
    let mut functions = std::collections::HashMap::new();
    for is_constant in product(params.iter().map(|_| vec![false, true])) {
        let all_constant = !is_constant.contains(&false);
        let may_range =
            |index: usize| !is_constant[index] || thorough && (!all_constant || params.len() == 1);
        let literals = |wide: usize| {
            let ranges = move |index| index == wide && may_range(index);
            sampled_product(
                params
                    .iter()
                    .enumerate()
                    .map(|(at, &ty)| if ranges(at) { edges(ty) } else { core_edges(ty) }),
                most,
            )
        };
        let mut rows: Vec<_> = (0..params.len().max(1)).flat_map(literals).collect();
        if params.len() == 2 && params[0] == params[1] && may_range(0) && may_range(1) {
            rows.extend(edges(params[0]).into_iter().map(|literal| vec![literal; 2]));
        }
        rows.sort_unstable();
        rows.dedup();
        for row in rows.into_iter().filter(|_| thorough || !all_constant) {
            let operands = || params.iter().zip(&row).zip(&is_constant);
            let mix: Vec<_> = operands().map(|((&ty, &text), fixed)| (ty, fixed.then_some(text))).collect();
            let arguments: Vec<_> =
                operands().filter(|it| !it.1).map(|((&ty, text), _)| parse(ty, text)).collect();
            cases.push((
                *functions.entry(mix).or_insert_with_key(|mix| batch.add(mix, code, results)),
                arguments,
            ));
        }
    }
    let mut all = batch.instantiate_on(takes_edges, "");
    let Some((oracle, others)) = all.split_first_mut() else { return };
    for (function, arguments) in cases {
        let expected = oracle.call(function, &arguments);
        others.iter_mut().for_each(|running| running.expect(function, &arguments, &expected));
    }
}

/// The ways to write a row: with the immediates of its examples, and then with some edges in each place.
fn spellings(row: Intrinsic) -> Vec<String> {
    let info = row.info();
    let edges = sampled_product(info.operands.iter().map(|_| vec![0, 1, 7, 31, 32, 63, 64, u32::MAX]), 12);
    let mut all = Vec::new();
    for immediates in info.examples.iter().map(|example| example.immediates.to_vec()).chain(edges) {
        let code = format!("{} {}{}", info.name, list(immediates), settling(info));
        all.extend((!all.contains(&code)).then_some(code));
    }
    all
}

#[test]
fn every_eval_agrees_on_edge_values() {
    on_all_cores(eval_rows(), |row| {
        let (params, results) = signature(row, Type::I64);
        for (index, code) in spellings(row).iter().enumerate() {
            agree_on_edges(&params, code, &results, index == 0);
        }
    });
}

#[test]
fn every_condition_agrees_however_it_is_used() {
    for row in eval_rows() {
        let (params, results) = signature(row, Type::I64);
        let Some((Type::Bool, others)) = results.split_last() else { continue };
        for (code, result) in USES_OF_A_CONDITION {
            let code = format!("{} | {code}", spellings(row)[0]);
            agree_on_edges(&params, &code, &[others, &[result]].concat(), false);
        }
    }
}
