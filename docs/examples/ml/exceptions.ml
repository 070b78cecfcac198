# An exception passes through the frames and handlers that do not want it.
let check n =
  if n % 7 = 0 then raise Multiple n
  else n in
let rec sum n =
  if n = 0 then 0
  else check n + sum (n - 1) in
let careful n =
  try sum n
  with Other code -> code in
1000 * sum 6 + (try careful 20 with Multiple n -> n)
