;; A look-alike character is named.
(module
  (func (export “answer”)))
;;> error[E0002]: unexpected typographic quote (U+201C)
;;>  --> curly_quotes.wat:3:17
;;>   |
;;> 3 |   (func (export “answer”)))
;;>   |                 ^
;;>   |
;;>   = help: replace it with `"`
