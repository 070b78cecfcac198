;; The top-level program sets globals, copies active segments and drops them, then calls the start function.
;; run: => null
(module
  (memory 1)
  (table 3 funcref)
  (global $first funcref (ref.func $seven))
  (global $seen (mut i32) (i32.const 0))
  (elem (i32.const 1) $seven)
  (data $text (i32.const 16) "\2a")
  (func $seven (result i32) i32.const 7)
  (func $start
    (table.set (i32.const 0) (global.get $first))
    (global.set $seen (i32.add (i32.load8_u (i32.const 16)) (call_indirect (result i32) (i32.const 1)))))
  (start $start)

  ;; call: seen => 49
  (func (export "seen") (result i32) global.get $seen)

  ;; call: through 0 => 7
  ;; call: through 2 => trap NullFunction
  ;; call: through 3 => trap TableOutOfBounds
  (func (export "through") (param i32) (result i32) (call_indirect (result i32) (local.get 0)))

  ;; call: copy_again => trap MemoryOutOfBounds
  (func (export "copy_again") (memory.init $text (i32.const 0) (i32.const 0) (i32.const 1))))
