;; Branches that carry some values and discard others.
(module
  ;; call: leave_early 1 => 107
  ;; call: leave_early 0 => 110
  (func (export "leave_early") (param i32) (result i32)
    i32.const 100
    block (result i32)
      i32.const 3
      (br_if 0 (i32.const 7) (local.get 0))
      i32.add
    end
    i32.add)

  ;; Each target finds another number of values below the one that it takes.
  ;; call: choose 0 => 35
  ;; call: choose 1 => 15
  ;; call: choose 2 => 35
  ;; call: choose -1 => 5
  (func (export "choose") (param i32) (result i32)
    i32.const 10
    block (result i32)
      i32.const 20
      block (result i32)
        i64.const 99
        (br_table 0 1 0 2 (i32.const 5) (local.get 0))
      end
      i32.add
    end
    i32.add)

  ;; A loop's branches carry its parameters.
  ;; call: sum_to 4 => 10
  (func (export "sum_to") (param $n i32) (result i32)
    i32.const 0
    loop (param i32) (result i32)
      (i32.add (local.get $n))
      (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))
    end)

  ;; call: negate_if 5 1 => -5
  ;; call: negate_if 5 0 => 5
  (func (export "negate_if") (param i64 i32) (result i64)
    (if (param i64) (result i64) (local.get 0) (local.get 1) (then (i64.mul (i64.const -1)))))

  ;; Dead code may pop what is not there.
  ;; call: dead => 1
  (func (export "dead") (result i32)
    (block (result i32) (br 0 (i32.const 1)) i32.add (if (then (loop (br_table 0 1 (i32.const 0))))) select)))
;; run: => null
