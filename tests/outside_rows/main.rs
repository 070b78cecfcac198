//! The rows of another crate: their effects are respected, and their examples are tests. Registering them changes
//! the whole process, so they have one of their own.

#[path = "../common/mod.rs"]
mod common;

use std::cell::Cell;

use airloom::catalog::outside::test_examples;
use airloom::catalog::{Example, Intrinsic, rows};
use airloom::diag::Source;
use airloom::engine::Input;
use airloom::{Dialect, Engine, Value};
use common::configurations::{CONFIGURATIONS, verified};
use common::session::{Outcome, Session};

thread_local! {
    static COUNTER: Cell<i64> = const { Cell::new(0) };
}

mod effects {
    airloom::intrinsics!("tests/outside_rows/effects.toml");
}

/// `code` has `|` between its instructions.
fn gives_everywhere(code: &str, expected: i64) {
    effects::register().unwrap();
    let text = format!("global g: i64 | export fn f() -> i64 {{ | {code} | }}").replace('|', "\n");
    let source = Source::new("effects.air", &text);
    for configuration in CONFIGURATIONS.iter() {
        let mut session =
            Session::new(configuration.compile(&verified(&source).unwrap(), &source).unwrap()).unwrap();
        let function = session.functions().next().unwrap().1;
        COUNTER.set(0);
        let found = session.call(function, &[]);
        assert_eq!(found, Outcome::from(Ok(vec![Value::I64(expected)])), "{}: {code}", configuration.name);
    }
}

#[test]
fn a_write_is_not_folded_merged_or_dropped() {
    gives_everywhere("push i64 2 | test.bump | push i64 2 | test.bump | test.count", 4);
    gives_everywhere("test.next | drop | test.next | test.next | i64.add", 3);
    gives_everywhere("addr g | push i64 7 | test.exchange | drop | global.get g", 7);
}

#[test]
fn a_read_does_not_pass_a_write() {
    gives_everywhere("test.count | push i64 3 | test.bump | test.count | i64.sub", -3);
    gives_everywhere("addr g | test.peek | push i64 3 | global.set g | addr g | test.peek | i64.sub", -3);
    gives_everywhere(
        "global.get g | addr g | push i64 3 | test.exchange | drop | global.get g | i64.sub",
        -3,
    );
}

#[test]
fn a_read_stays_in_a_loop_that_writes() {
    let code = "local sum: i64 | local n: i64 | again: | test.count | local.get sum | i64.add | local.set sum | \
                push i64 1 | test.bump | local.get n | push i64 1 | i64.add | local.tee n | push i64 5 | i64.lt_s | \
                jmp_if again | local.get sum";
    gives_everywhere(code, 10);
}

#[test]
fn a_restricted_dialect_refuses_a_raw_row() {
    effects::register().unwrap();
    let engine = Engine::new(Dialect::default()).unwrap();
    let errors =
        engine.compile(Input::air("fn f(p: ptr) -> i64 {\nlocal.get p\ntest.peek\n}".into())).unwrap_err();
    assert!(errors[0].message.contains("test.peek") && errors.to_string().contains("restricted"), "{errors}");
    engine.compile(Input::air("test.count".into())).unwrap();
}

/// The message with which the test of a row fails, if it has one example and no effects.
fn failure(row: Intrinsic, example: Example, commutative: bool) -> String {
    let mut info = rows::BLANK;
    (info.name, info.eval, info.commutative) = (row.name(), row.info().eval, commutative);
    (info.params, info.results, info.examples) =
        (row.info().params, row.info().results, vec![example].leak());
    // SAFETY: the handler and the signature are of one row, and the callers' examples fit them.
    let panic = std::panic::catch_unwind(|| unsafe { test_examples(&info, "table.toml:3") }).unwrap_err();
    *panic.downcast().unwrap()
}

#[test]
fn the_test_of_a_row_fails_if_an_example_or_a_claim_is_wrong() {
    let own = effects::register().unwrap();
    let example = |arguments, results| rows::example(&[], arguments, Ok(results), &[]);
    assert_eq!(
        failure(Intrinsic::I64_SUB, example(&["5", "3"], &["3"]), false),
        "table.toml:3: the example of `i64.sub` on (5, 3) does not hold: it gives 2, not 3"
    );
    assert!(
        failure(Intrinsic::I64_DIV_S, example(&["5", "0"], &["0"]), false)
            .contains("gives trap DivideByZero")
    );
    assert!(failure(Intrinsic::I64_SUB, example(&["5", "3"], &["2"]), true).contains("not `commutative`"));
    COUNTER.set(0);
    assert!(failure(own.test_next, example(&[], &["0"]), false).contains("needs `writes`"));
    let unchanged =
        rows::example(&[], &["null", "3"], Ok(&["0"]), const { &[rows::buffer(0, &[0; 8], &[0; 8])] });
    assert!(failure(own.test_exchange, unchanged, false).contains("leaves the bytes [3, 0"));
}
