;; An error in code points at its instruction.
(module
  (import "host" "log" (func))
  (func)
  (func $mean (param i32 i64) (result i32)
    (i32.shr_u
      (i32.add (local.get 0) (local.get 1))
      (i32.const 1))))
;;> error[E0601]: in `mean`: type mismatch: expected i32, found i64
;;>  --> type_mismatch.wat:7:8
;;>   |
;;> 7 |       (i32.add (local.get 0) (local.get 1))
;;>   |        ^^^^^^^
