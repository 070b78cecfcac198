//! SSA through the public API: its text, its verifier and the way back to AIR.

use airloom::diag::Source;
use airloom::{air, ssa};

#[test]
fn converted_air_prints_as_text_that_parses_back() {
    let source = "
        memory m: 1
        fn pair(a: i32) -> (i32, i64) {
          local.get a
          memory.i32.load 8
          push i64 7
        }
        local n: i32
        again:
        local.get n
        call pair
        drop
        local.tee n
        switch [again, done, again] done
        done:
        push f64 -0.0";
    let air = air::verify(air::parse(&Source::new("in.air", source)).unwrap()).unwrap();
    let text = ssa::Module::from_air(&air).to_string();
    let expected = "\
memory m: 1
fn pair(v0: i32) -> (i32, i64) {
b0:
  v1 = memory.i32.load 8 v0
  return v1, i64 7
}
b0:
  jump b1(i32 0)
b1(v0: i32):
  v1, v2 = call pair v0
  switch [1, 0, 1] v1, b2, b1(v1)
b2:
  return f64 -0.0
";
    assert_eq!(text, expected);
    assert_eq!(ssa::parse(&Source::new("in.ssa", &text)).unwrap().to_string(), text);
}
