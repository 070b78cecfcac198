(module
  ;; A loop with a block result, and a trap.
  (func (export "fibonacci") (param $n i32) (result i64) (local $a i64) (local $b i64)
    (local.set $b (i64.const 1))
    (block $done (result i64)
      (loop $again (result i64)
        (br_if $done (local.get $a) (i32.eqz (local.get $n)))
        (local.set $b (i64.add (local.tee $a (local.get $b))))
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (br $again))))
  (func (export "divide") (param i32 i32) (result i32)
    (i32.div_s (local.get 0) (local.get 1))))
;; call: fibonacci 50 => 12586269025
;; call: divide 1 0 => trap DivideByZero
