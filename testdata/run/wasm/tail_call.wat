;; A later proposal is named.
(module
  (func $again (return_call $again)))
