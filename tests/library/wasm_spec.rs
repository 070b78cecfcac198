//! The runner of specification scripts, on scripts of our own: it must pass what holds, and fail all else.
#![cfg(feature = "wasm")]

use airloom::backend::{Interpreter, Options};
use airloom::engine::wast;

const MODULES: &str = r#"
(module $a
  (global (export "count") (mut i32) (i32.const 1))
  (func (export "same") (param f32) (result f32) local.get 0)
  (func (export "lanes") (param v128) (result v128) local.get 0)
  (func (export "ref") (param externref) (result externref) local.get 0)
  (func (export "no exception") (result exnref) ref.null exn)
  (func (export "divide") (param i32) (result i32) (i32.div_u (i32.const 6) (local.get 0)))
  (func $forever (export "forever") call $forever))
(register "a")
"#;

/// The numbers of passes and failures.
fn tally(directives: &str) -> (usize, usize) {
    let mut options = Options::default();
    options.limits.stack_bytes = 1 << 16;
    let script = format!("{MODULES}{directives}");
    let tally = wast::run("test.wast", script.as_bytes(), &Interpreter, &options).unwrap();
    (tally.passed, tally.failures.len())
}

#[test]
fn what_holds_passes() {
    let assertions = [
        r#"(assert_return (invoke "divide" (i32.const 2)) (i32.const 3))"#,
        r#"(assert_return (invoke "same" (f32.const -nan)) (f32.const nan:canonical))"#,
        r#"(assert_return (invoke "same" (f32.const nan:0x400001)) (f32.const nan:arithmetic))"#,
        r#"(assert_return (invoke "ref" (ref.extern 0)) (ref.extern 0))"#,
        r#"(assert_return (invoke "no exception") (ref.null))"#,
        r#"(assert_return (invoke "lanes" (v128.const i64x2 1 -1)) (v128.const i32x4 1 0 -1 -1))"#,
        r#"(assert_return (invoke "lanes" (v128.const f64x2 1 -nan)) (v128.const f64x2 1 nan:canonical))"#,
        r#"(assert_trap (invoke "divide" (i32.const 0)) "integer divide by zero")"#,
        r#"(assert_trap (module (memory 0) (data (i32.const 0) "x")) "out of bounds memory access")"#,
        r#"(assert_trap (invoke "divide" (i32.const 0)) "integer")"#,
        r#"(assert_trap (module (memory 0) (data (i32.const 0) "x")) "out of bounds")"#,
        r#"(assert_exhaustion (invoke "forever") "call stack exhausted")"#,
        r#"(assert_invalid (module binary "\00asm\01\00\00\00" "\08\01\00") "unknown function")"#,
        // The start function is unknown too, but decoding comes first.
        r#"(assert_malformed (module binary "\00asm\01\00\00\00" "\08\01\00" "\0b\01") "unexpected end")"#,
        r#"(assert_invalid (module (func drop)) "type mismatch")"#,
        r#"(assert_malformed (module quote "(func i32.frob)") "unknown operator")"#,
        r#"(assert_unlinkable (module (import "a" "count" (global i32))) "incompatible import type")"#,
        r#"(module (import "a" "count" (global (mut i32))) (func (global.set 0 (i32.const 2))) (start 0))
           (assert_return (get $a "count") (i32.const 2))"#,
    ];
    for assertion in assertions {
        assert_eq!(tally(assertion), (1, 0), "{assertion}");
    }
}

#[test]
fn what_does_not_hold_fails() {
    let directives = [
        r#"(assert_return (invoke "divide" (i32.const 2)) (i32.const 4))"#,
        r#"(assert_return (invoke "divide" (i32.const 2)) (i64.const 3))"#,
        r#"(assert_return (invoke "divide" (i32.const 2)))"#,
        r#"(assert_return (invoke "same" (f32.const -0)) (f32.const 0))"#,
        r#"(assert_return (invoke "same" (f32.const nan:0x400001)) (f32.const nan:canonical))"#,
        r#"(assert_return (invoke "same" (f32.const nan:0x1)) (f32.const nan:arithmetic))"#,
        r#"(assert_return (invoke "ref" (ref.extern 0)) (ref.null extern))"#,
        r#"(assert_return (invoke "no exception") (v128.const f32x4 0 0 0 0))"#,
        r#"(assert_return (invoke "missing"))"#,
        r#"(assert_return (invoke "lanes" (v128.const i64x2 1 2)) (v128.const i64x2 1 3))"#,
        r#"(assert_return (invoke "lanes" (v128.const f32x4 1 2 3 4)) (v128.const f32x4 1 2 3 nan:arithmetic))"#,
        r#"(assert_trap (invoke "divide" (i32.const 0)) "integer overflow")"#,
        r#"(assert_trap (invoke "divide" (i32.const 1)) "integer divide by zero")"#,
        r#"(assert_trap (invoke "divide" (i32.const 0)) "divide by zero")"#,
        r#"(assert_exhaustion (invoke "forever") "out of fuel")"#,
        r#"(assert_malformed (module quote "(func drop)") "type mismatch")"#,
        r#"(assert_malformed (module binary "\00asm\01\00\00\00" "\08\01\00") "unknown function")"#,
        r#"(assert_invalid (module quote "(func i32.frob)") "unknown operator")"#,
        r#"(assert_invalid (module binary "\00asm\01\00\00\00" "\08\01") "unexpected end")"#,
        r#"(assert_exhaustion (invoke "divide" (i32.const 0)) "integer divide by zero")"#,
        r#"(assert_invalid (module (tag)) "type mismatch")"#,
        r#"(assert_invalid (module (func)) "type mismatch")"#,
        r#"(assert_malformed (module quote "(func)") "unknown operator")"#,
        r#"(assert_unlinkable (module (func drop)) "unknown import")"#,
        r#"(assert_exception (invoke "forever"))"#,
        r#"(invoke "divide" (i32.const 0))"#,
        r#"(register "b" $b)"#,
    ];
    for directive in directives {
        assert_eq!(tally(directive), (0, 1), "{directive}");
    }
}

#[test]
fn no_earlier_module_stands_in_for_one_that_failed() {
    assert_eq!(tally(r#"(module (func drop)) (assert_return (get "count") (i32.const 1))"#), (0, 2));
}
