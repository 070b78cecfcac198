;; A later proposal is named.
(module
  (memory 1 1 shared))
;;> error[E0602]: the feature `threads` is not supported: threads must be enabled for shared memories
;;>  |
;;>  = help: Airloom accepts WebAssembly 2.0, tail calls, extended constants and exceptions
