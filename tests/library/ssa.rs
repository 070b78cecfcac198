//! SSA through the public API: its text, its verifier and the way back to AIR.

use crate::common::configurations::CONFIGURATIONS;
use crate::common::run_file;
use crate::common::session::Session;
use airloom::backend::Options;
use airloom::catalog::{Capabilities, Intrinsic};
use airloom::diag::{Code, Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::{Engine, Input};
use airloom::route::Report;
use airloom::runtime::{Error, Store};
use airloom::{air, ssa};

fn parse(text: &str) -> Result<ssa::Module, Diagnostics> {
    ssa::parse(&Source::new("in.ssa", text))
}

/// Takes SSA text to AIR, and carries out a request of a run file on the oracle.
fn perform(text: &str, request: &str) -> String {
    let air = parse(text).unwrap().to_air().unwrap();
    let program = CONFIGURATIONS[0].compile(&air, &Source::new("in.ssa", text)).unwrap();
    run_file::perform(&mut Session::new(program).unwrap(), request).unwrap()
}

fn engine(directives: &str) -> Engine {
    let source = Source::new("test.dialect", &format!("dialect Test\n{directives}"));
    Engine::new(Dialect::parse(&source).unwrap()).unwrap()
}

fn air_text(text: &str) -> Input {
    Input::air(Source::new("in.air", text))
}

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
    let text = ssa::Module::from_air(&air).unwrap().to_string();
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

#[test]
fn each_rule_refuses_its_fault_on_its_line() {
    const PRELUDE: &str = "import fn pair(i32) -> (i32, i64)\nimport fn log(ptr, ...)\ntable t: func 1\n";
    // The bodies of `f(a: i32, c: bool) -> i32`, with `|` between lines and `!` on the one at fault.
    let faults = [
        (Code::DuplicateValue, "x = i32.add a, a | !x = i32.add a, a | return x"),
        (Code::DuplicateValue, "jump b(a) | !b(a: i32): | return a"),
        (Code::DuplicateName, "jump b | b: | return a | !b: | return a"),
        (Code::UnknownName, "!return x"),
        (Code::UnknownName, "!jump nowhere"),
        (Code::UnknownName, "!x = i32.addd a, a | return x"),
        (Code::BadTerminator, "jump b | !b: | x = i32.add a, a"),
        (Code::BadTerminator, "return a | !return a"),
        (Code::BadTerminator, "!jump"),
        (Code::BadTerminator, "!branch c, b | b: | return a"),
        (Code::BadTerminator, "!switch [] a"),
        (Code::BadTarget, "top: | !jump top"),
        (Code::BadTarget, "!switch [0, 1] a, b | b: | return a"),
        (Code::BlockArguments, "!jump b | b(x: i32): | return x"),
        (Code::BlockArguments, "!jump b(c) | b(x: i32): | return x"),
        (Code::BlockArguments, "!top(x: i32): | return x"),
        (Code::ReturnType, "!return"),
        (Code::ReturnType, "!return c"),
        (Code::ReturnType, "!tail_call pair a"),
        (Code::SsaOperand, "!x = i32.add a | return x"),
        (Code::SsaOperand, "!x = i32.add a, i64 1 | return x"),
        (Code::SsaOperand, "!x = select a, f32 1, c | return x"),
        (Code::SsaOperand, "!branch a, b, b | b: | return a"),
        (Code::SsaOperand, "!x, y = call pair c | return x"),
        (Code::SsaOperand, "!x = call_indirect () -> i32 a | return x"),
        (Code::SsaOperand, "!table.set t a, ref null | return a"),
        (Code::SsaOperand, "!trap Unreachable a"),
        (Code::SsaResult, "!x = call pair a | return x"),
        (Code::SsaResult, "!x = fuel.spend | return a"),
        (Code::SsaAttribute, "!call log ptr null | return a"),
        (Code::SsaAttribute, "!x = memory.i32.load a | return x"),
        (Code::UnknownName, "!x = local.get a | return x"),
        (Code::Syntax, "!return 5"),
        (Code::Dominance, "!x = i32.add x, a | return x"),
        (Code::Dominance, "!x = i32.add y, a | y = i32.add a, a | return x"),
        (Code::Dominance, "!x = select y, y, c | y = select x, x, c | return a"),
        (Code::Dominance, "branch c, l, r | l: | x = i32.add a, a | jump r | r: | !return x"),
        (Code::Dominance, "!jump b(x) | b(x: i32): | return x"),
        (Code::Dominance, "!return x | unreached: | x = i32.add a, a | return x"),
    ];
    for (code, body) in faults {
        let marked = format!("{PRELUDE}fn f(a: i32, c: bool) -> i32 {{\n{}\n}}", body.replace(" | ", "\n"));
        let (start, text) = (marked.find('!').unwrap(), marked.replace('!', ""));
        let errors = parse(&text).expect_err(body);
        let line = start..start + text[start..].find('\n').unwrap();
        let is_on_line = errors[0].span.is_some_and(|span| line.contains(&(span.start as usize)));
        assert!(errors.len() == 1 && errors[0].code == code && is_on_line, "{body}\n{errors}");
    }
}

/// Shapes that AIR to SSA never makes: blocks before their dominators, two edges to one block, unnamed results.
const SHUFFLES: &str = "
fn three(a: i64) -> (i64, i64, i64) {
  b = i64.add a, i64 1
  c = i64.add a, i64 2
  return a, b, c
}
fn digits(n: i32) -> i64 {
  x, _, z = call three i64 1
  jump again(n, x, i64 2, z)
done:
  high = i64.mul chosen, i64 100
  middle = i64.mul b, i64 10
  sum = i64.add middle, high
  all = i64.add sum, c
  return all
unreached:
  jump done
turn:
  less = i32.sub left, i32 1
  kind = i32.and left, i32 3
  switch [1, 2] kind, again(less, b, c, a), again(less, b, a, c), again(less, a, c, b)
again(left: i32, a: i64, b: i64, c: i64):
  stop = i32.eqz left
  chosen = select a, i64 0, stop
  branch stop, done, turn
}";

#[test]
fn arguments_move_at_once() {
    for turns in 0..10 {
        let [a, b, c] = (1..=turns).rev().fold([1, 2, 3], |[a, b, c], left| match left & 3 {
            0 => [b, a, c],
            1 => [a, c, b],
            _ => [b, c, a],
        });
        assert_eq!(perform(SHUFFLES, &format!("call: digits {turns}")), format!("{a}{b}{c}"));
    }
}

#[test]
fn mangled_text_is_refused_or_converts() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    let words: Vec<&str> =
        SHUFFLES.split_inclusive([' ', '\n', '(', ',']).filter(|word| *word != " ").collect();
    for _ in 0..3000 {
        let mut mangled = words.clone();
        for _ in 0..random.usize(1..3) {
            let (place, other) = (random.usize(..mangled.len()), words[random.usize(..words.len())]);
            match random.u8(..4) {
                0 => _ = mangled.remove(place),
                1 => mangled.insert(place, other),
                _ => mangled[place] = other,
            }
        }
        let Ok(mut module) = parse(&mangled.concat()) else { continue };
        let text = module.to_string();
        assert_eq!(parse(&text).unwrap().to_string(), text);
        module.to_air().unwrap();
        module.optimize(&Capabilities::safe()).unwrap();
        accepted += 1;
    }
    assert!(accepted > 20, "only {accepted} were valid");
}

#[test]
fn a_repeated_pure_call_may_name_other_results() {
    let mut module = parse(
        "import pure fn pair(i32) -> (i32, i64)
        fn f(a: i32) -> (i32, i64) {
          x, _ = call pair a
          sum = i32.add x, a
          _, y = call pair a
          return sum, y
        }",
    )
    .unwrap();
    module.optimize(&Capabilities::safe()).unwrap();
    assert!(module.to_string().contains("v1, v2 = call pair v0\n  v3 = i32.add v1, v0\n  return v3, v2"));
}

/// Every value lives through every block, which is more than the converter will spend time on.
#[test]
fn long_and_wide_functions_need_no_deep_stack() {
    const COUNT: usize = 2000;
    let each = |line: fn(usize, usize) -> String| String::from_iter((0..COUNT).map(|at| line(at, at + 1)));
    let text = format!(
        "extern x: i64\nv0 = extern.get x\n{}jump b0(v0)\n{}b{COUNT}(s0: i64):\n{}return s{COUNT}",
        each(|at, next| format!("v{next} = i64.add v{at}, i64 1\n")),
        each(|at, next| format!("b{at}(p{at}: i64):\njump b{next}(p{at})\n")),
        each(|at, next| format!("s{next} = i64.add v{next}, s{at}\n")),
    );
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(move || {
        let air = parse(&text).unwrap().to_air().unwrap();
        ssa::Module::from_air(&air).unwrap().dot().to_string();
        text
    });
    let expected = 5 * (COUNT + 1) + COUNT * (COUNT + 1) / 2;
    assert_eq!(perform(&thread.unwrap().join().unwrap(), "run: x=5"), expected.to_string());
}

#[test]
fn a_program_that_never_returns_keeps_its_result_type() {
    let module =
        engine("enable Ssa").optimize(air_text("push bool true\ntrap_if Unreachable\npush f32 1")).unwrap();
    let decls = module.module().declarations();
    assert_eq!(decls.signature_of(decls.main().unwrap()).results(), [airloom::catalog::Type::F32]);
}

#[test]
fn a_trap_keeps_its_position() {
    let text = "extern x: i32\npush i32 1\nextern.get x\ni32.rem_u\nextern.get x\ni32.div_s";
    let (program, mut store) = (engine("enable Ssa").compile(air_text(text)).unwrap(), Store::new());
    let instance = store.instantiate(&program, |_, _| None).unwrap();
    let Err(Error::Trap(trap)) = store.run(instance, &mut [0i32.into()]) else { panic!("it must trap") };
    assert_eq!(trap.span().unwrap().start as usize, text.find("i32.rem_u").unwrap());
}

const SQUARE: &str = "extern x: i32\nextern.get x\ndup\ni32.mul";

#[test]
fn the_layer_verifies_after_every_stage() {
    let mut report = Report::default();
    engine("layer ssa debug").reporting(&mut report).optimize(air_text(SQUARE)).unwrap();
    let stages = Vec::from_iter(report.stages.iter().filter(|record| record.layer == Some("ssa")));
    assert!(stages[0].text.as_ref().unwrap().contains("v1 = i32.mul v0, v0"));
    let names = Vec::from_iter(stages.iter().map(|record| record.name));
    let (on_ssa, back) = names.split_at(names.len() - 2);
    assert!(on_ssa.chunks(3).all(|steps| steps[1..] == ["verify", "policy"]), "{names:?}");
    assert_eq!((on_ssa[0], back), ("to-ssa", &["to-air", "policy"][..]));
}

#[test]
fn the_dialect_decides_what_the_optimizer_may_do() {
    let shifts = |directives| {
        let optimized =
            engine(directives).optimize(air_text("extern x: i32\nextern.get x\npush i32 8\ni32.mul"));
        optimized.unwrap().used().has(Intrinsic::I32_SHL)
    };
    assert!(shifts("enable Ssa"));
    for directives in ["", "enable Ssa\nforbid i32.shl", "enable Ssa\ndisable simplify"] {
        assert!(!shifts(directives), "{directives}");
    }
}

#[test]
fn the_way_back_keeps_to_the_dialect() {
    let has_tee =
        |directives| engine(directives).optimize(air_text(SQUARE)).unwrap().used().has(Intrinsic::LOCAL_TEE);
    assert!(has_tee("enable Ssa") && !has_tee("enable Ssa\nforbid local.tee"));

    let errors = engine("enable Ssa\nforbid local.get").compile(air_text(SQUARE)).err().unwrap();
    assert_eq!(errors[0].code, Code::Forbidden);
    let mut report = Report::default();
    engine("layer ssa prefer\nforbid local.get").reporting(&mut report).compile(air_text(SQUARE)).unwrap();
    assert_eq!(report.warnings[0].code, Code::LayerSkipped);
}

#[test]
fn ssa_input_is_held_to_the_policy_and_limits_before_it_is_optimized() {
    let code = |engine: &Engine, text| {
        engine.compile(Input::ssa(Source::new("in.ssa", text))).err().unwrap()[0].code
    };
    assert_eq!(code(&engine("forbid i32.mul"), "unused = i32.mul i32 2, i32 3\nreturn"), Code::Forbidden);
    assert_eq!(
        code(&engine("forbid i32.mul"), "return\nnever:\ni32.mul i32 2, i32 3\nreturn"),
        Code::Forbidden
    );
    assert_eq!(code(&engine(""), "slot s: 8\nreturn\nnever:\naddr s\nreturn"), Code::Forbidden);
    assert_eq!(code(&engine(""), "slot s: 8\nunused = addr s\nreturn"), Code::Untrusted);
    let mut options = Options::default();
    (options.limits.frame_bytes, options.limits.memory_pages) = (100, 1);
    let limited = Engine::builder(Dialect::default()).options(options).build().unwrap();
    assert_eq!(code(&limited, "slot s: 200\nreturn"), Code::Limit);
    assert_eq!(code(&limited, "memory m: 2\nreturn"), Code::Limit);
}
