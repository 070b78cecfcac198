let divide a b =
  a / b in
divide 1 0
