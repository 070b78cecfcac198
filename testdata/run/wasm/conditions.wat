;; A comparison stays a bool only up to the next join: another path may bring any i32 there.
(module
  ;; call: after_block 2 => 11
  ;; call: after_block 0 => 22
  (func (export "after_block") (param i32) (result i32)
    (select (i32.const 11) (i32.const 22)
      (block (result i32)
        (drop (br_if 0 (local.get 0) (local.get 0)))
        (i32.ne (local.get 0) (i32.const 0)))))

  ;; call: at_loop_head 0 => 2
  ;; call: at_loop_head 9 => 1
  (func (export "at_loop_head") (param i32) (result i32) (local $rounds i32)
    (i32.eqz (local.get 0))
    loop (param i32)
      if (local.set $rounds (i32.add (local.get $rounds) (i32.const 1))) (br 1 (i32.const 0)) end
    end
    (i32.add (local.get $rounds) (i32.const 1)))

  ;; "Not less" is not "greater or equal" for a NaN.
  ;; call: not_less nan => 1
  ;; call: not_less -1 => 0
  (func (export "not_less") (param f64) (result i32)
    (if (result i32) (i32.eqz (f64.lt (local.get 0) (f64.const 0))) (then (i32.const 1)) (else (i32.const 0))))

  ;; call: normalize 8 => 1
  ;; call: normalize 0 => 0
  (func (export "normalize") (param i32) (result i32) (i32.eqz (i32.eqz (local.get 0))))

  ;; call: is_null => 0
  (func $is_null (export "is_null") (result i32) (ref.is_null (ref.func $is_null))))
;; run: => null
