;; Many tail calls take no stack, directly or through a table.
(module
  (type $step (func (param i32 i64) (result i64)))
  (table funcref (elem $sum))
  (func $sum (export "sum") (type $step)
    (if (i32.eqz (local.get 0)) (then (return (local.get 1))))
    (return_call $again (i64.add (local.get 1) (i64.extend_i32_u (local.get 0))) (local.get 0) (f64.const 0)))
  (func $again (param i64 i32 f64) (result i64)
    (return_call_indirect (type $step) (i32.sub (local.get 1) (i32.const 1)) (local.get 0) (i32.const 0))))
;; run: => null
;; call: sum 100000 0 => 5000050000
