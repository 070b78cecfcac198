//! The optimizer from outside: division by constants, the dialect's limits, and large input on a small stack.
//! Each rule is also tried against `eval` by the unit tests of `ssa::opt::rules`.

use crate::common::configurations::{CONFIGURATIONS, verified};
use crate::common::session::Session;
use airloom::catalog::{Capabilities, Intrinsic};
use airloom::diag::{Code, Source};
use airloom::runtime::Value;
use airloom::ssa;

fn optimized_within(text: &str, allowed: &Capabilities) -> String {
    let mut module = ssa::parse(&Source::new("test.ssa", text)).unwrap();
    module.optimize(allowed).unwrap();
    module.to_string()
}

fn optimized(text: &str) -> String {
    optimized_within(text, &Capabilities::safe())
}

#[test]
fn division_by_constants_agrees_with_the_oracle() {
    for (ty, min, max) in [("i32", i32::MIN.into(), i32::MAX.into()), ("i64", i64::MIN, i64::MAX)] {
        let divisors = Vec::from_iter((-16..=25).chain([641, 1000, 1 << 30, min, min + 1, max, max - 1]));
        let mut text = String::new();
        for operation in ["div_s", "div_u", "rem_s", "rem_u"] {
            for (index, divisor) in divisors.iter().enumerate() {
                text += &format!("export fn {operation}{index}(x: {ty}) -> {ty} {{\n");
                text += &format!("local.get x\npush {ty} {divisor}\n{ty}.{operation}\n}}\n");
            }
        }
        let source = Source::new("division.air", &text);
        let module = verified(&source).unwrap();
        let mut optimized = ssa::Module::from_air(&module).unwrap();
        optimized.optimize(&Capabilities::safe()).unwrap();
        let text = optimized.to_string();
        let left =
            Vec::from_iter(text.lines().filter(|line| line.contains(".div_") || line.contains(".rem_")));
        assert!(left.len() == 4 && left.iter().all(|line| line.ends_with(" 0")), "{left:?}");

        let dividends = [0, 1, -1, 6, 7, -7, 999, -1000, min, min + 1, max, max - 1];
        let dividends = dividends.map(|it| if ty == "i32" { Value::I32(it as i32) } else { Value::I64(it) });
        let mut outcomes = CONFIGURATIONS.iter().map(|configuration| {
            let mut session = Session::new(configuration.compile(&module, &source).unwrap()).unwrap();
            let mut functions =
                Vec::from_iter(session.functions().map(|(name, func)| (name.to_owned(), func)));
            functions.sort_by(|a, b| a.0.cmp(&b.0));
            let calls = functions.iter().flat_map(|function| dividends.iter().map(move |it| (function, it)));
            let outcomes = calls.map(|((name, func), it)| {
                format!("{name} {it:?}: {:?}", session.call(*func, std::slice::from_ref(it)))
            });
            (&configuration.name, Vec::from_iter(outcomes))
        });
        let (_, expected) = outcomes.next().unwrap();
        for (name, found) in outcomes {
            found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected, "{name}"));
        }
    }
}

#[test]
fn no_pass_brings_in_what_is_not_allowed() {
    let text = "fn f(x: i64, c: bool) -> i64 {\n q = i64.div_u x, i64 10\n branch c, j(q), j(x)\nj(r: i64):\n return r\n}";
    let (mut allowed, needed) = (Capabilities::safe(), [Intrinsic::I64_MUL_HIGH_U, Intrinsic::SELECT]);
    assert!(needed.iter().all(|intrinsic| optimized(text).contains(intrinsic.name())));
    needed.iter().for_each(|&intrinsic| allowed.set(intrinsic, false));
    let narrowed = optimized_within(text, &allowed);
    assert!(narrowed.contains("i64.div_u") && narrowed.contains("branch"), "{narrowed}");
}

#[test]
fn an_unknown_pass_is_refused() {
    let mut module = ssa::parse(&Source::new("test.ssa", "return")).unwrap();
    let errors = module.run_pass("hoyst", &Capabilities::safe()).unwrap_err();
    assert_eq!(
        (errors[0].code, errors[0].hint.as_deref()),
        (Code::UnknownName, Some("did you mean `hoist`?"))
    );
}

#[test]
fn long_and_deep_functions_need_no_stack() {
    const COUNT: usize = 3000;
    let repeat = |line: fn(usize, usize) -> String| String::from_iter((0..COUNT).map(|n| line(n, n + 1)));
    let function = |body| format!("fn f(x: i32, c: bool) -> i32 {{\n jump b0(x)\n{body}\n}}");
    let chain =
        repeat(|n, next| format!("b{n}(p{n}: i32):\n v{n} = i32.add p{n}, i32 1\n jump b{next}(v{n})\n"));
    let chain = function(format!("{chain}b{COUNT}(r: i32):\n return r"));
    // Every loop passes `x` around unchanged.
    let headers = repeat(|n, next| format!("b{n}(p{n}: i32):\n jump b{next}(p{n})\n"));
    let latches = repeat(|n, next| format!("e{next}:\n branch c, b{n}(r), e{n}\n"));
    let nest = function(format!("{headers}b{COUNT}(r: i32):\n jump e{COUNT}\n{latches}e0:\n return r"));
    let check = move || {
        assert!(optimized(&chain).contains(&format!("b0:\n  v2 = i32.add v0, i32 {COUNT}\n  return v2\n")));
        assert!(optimized(&nest).contains("return v0") && !optimized(&nest).contains("v2"));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}

/// With no iteration to run, the pointer may be null.
#[test]
fn a_raw_load_stays_behind_the_condition_that_guards_it() {
    let text = optimized(
        "fn f(p: ptr, n: i32) -> i32 {
          jump head(n)
        head(left: i32):
          done = i32.eqz left
          branch done, exit, body
        body:
          step = i32.load p
          less = i32.sub left, step
          jump head(less)
        exit:
          return left
        }",
    );
    assert!(text.find("branch").unwrap() < text.find("i32.load").unwrap(), "{text}");
}
