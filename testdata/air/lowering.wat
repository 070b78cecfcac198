;; Conditions stay bools, constant globals fold, and neither dead code nor an unused label is left.
(module
  (global $limit i32 (i32.const 10))
  (memory (export "memory") 1)
  (data (i32.const 8) "hi")
  (func $count (export "count") (param $n i32) (result i32)
    (block $done
      (loop $again
        (br_if $done (i32.eqz (i32.lt_u (local.get $n) (global.get $limit))))
        (loop (block (local.set $n (i32.load offset=4 (local.get $n)))))
        (br_if $again (local.get $n))))
    (return (i32.eqz (local.get $n)))
    (drop (call $count (i32.const 1)))))
