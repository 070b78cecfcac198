# Functions capture what they use, and a tail call takes no stack.
let adder n = fun x -> x + n in
let compose f g = fun x -> f (g x) in
let rec repeat f count x =
  if count = 0 then x
  else repeat f (count - 1) (f x) in
repeat (compose (adder 1) (adder 2)) 1000000 7
