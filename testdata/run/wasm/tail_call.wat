;; A later proposal is named.
(module
  (func $again (return_call $again)))
;;> error[E0602]: in `again`: the feature `tail-call` is not supported: tail calls support is not enabled
;;>  --> tail_call.wat:3:17
;;>   |
;;> 3 |   (func $again (return_call $again)))
;;>   |                 ^^^^^^^^^^^
;;>   |
;;>   = help: Airloom accepts WebAssembly 2.0 without SIMD
