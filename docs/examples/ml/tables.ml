# A table is read-only data. It holds numbers, functions and other tables, and is applied to an index.
let primes = [2; 3; 5; 7; 11] in
let square x = x * x in
let steps = [square; fun x -> x + 1; primes] in
let rec go i total =
  if i = 3 then total
  else go (i + 1) (100 * total + (steps i) 4) in
go 0 0
