;; Vectors in memory, in a global and across a call, at an address that a constant expression computes.
(module
  (memory 1)
  (data (i32.add (i32.const 16) (i32.mul (i32.const 4) (i32.const 4))) "\01\02\03\04\05\06\07\ff")
  (global $weights (mut v128) (v128.const i16x8 1 1 1 1 10 10 10 10))
  (func $total (param v128) (result i32)
    (local.set 0 (i32x4.add (local.get 0) (i8x16.shuffle 8 9 10 11 12 13 14 15 0 1 2 3 4 5 6 7 (local.get 0) (local.get 0))))
    (i32.add (i32x4.extract_lane 0 (local.get 0)) (i32x4.extract_lane 1 (local.get 0))))
  (func (export "weigh") (param i32) (result i32)
    (call $total (i32x4.dot_i16x8_s (v128.load8x8_s (local.get 0)) (global.get $weights))))
  (func (export "patch") (param i32) (result i64)
    (v128.store16_lane 4 (local.get 0) (v128.load8_lane 9 (i32.const 33) (global.get $weights)))
    (i64.load (i32.const 32))))
;; run: => null
;; call: weigh 32 => 180
;; call: weigh 65528 => 0
;; call: weigh 65529 => trap MemoryOutOfBounds
;; call: patch 38 => 146936556454871553
;; call: patch 65535 => trap MemoryOutOfBounds
