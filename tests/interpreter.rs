//! The optimized interpreter against the `-O0` reference, on what its translation has to get right.

use airloom::air::{self, Signature};
use airloom::backend::{self, Interpreter, Options};
use airloom::catalog::{Intrinsic, TrapKind, Type, TypeSpec};
use airloom::diag::{Source, Span};
use airloom::runtime::{Error, ImportFn, Program, Store, Value};

/// The result or the trap and its place, then what the bindings hold.
type Outcome = (Result<String, (TrapKind, Option<Span>)>, Vec<String>);

/// In `text`, a comma and a space end a line unless they stand in brackets.
fn compile(text: &str, optimize: bool, stack_bytes: usize) -> Program {
    let mut depth = 0;
    let lines = text.chars().map(|c| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        if c == ',' && depth == 0 { '\n' } else { c }
    });
    let source = Source::new("test.air", &lines.collect::<String>());
    let verified =
        air::parse(&source).and_then(air::verify).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let mut options = Options::default();
    (options.optimize, options.limits.stack_bytes) = (optimize, stack_bytes);
    // SAFETY: these tests use raw pointers only within stack slots.
    unsafe { backend::compile_trusted(&Interpreter, verified, &options, Some(&source)) }.unwrap()
}

fn run(program: &Program, bindings: &[Value], fuel: u64) -> Outcome {
    let (mut store, mut bindings) = (Store::new(), bindings.to_vec());
    let host = ImportFn::new(Signature::new([Type::I32; 2], [Type::I32]), |_, arguments, results| {
        results[0] = arguments[1].clone();
        Ok(())
    });
    let host = store.add_function(host);
    let instance = store.instantiate(program, |_, _| Some(host.into())).unwrap();
    store.fuel = fuel;
    let result = match store.run(instance, &mut bindings) {
        Ok(value) => Ok(value.map_or(String::new(), |value| value.to_string())),
        Err(Error::Trap(trap)) => Err((trap.kind(), trap.span())),
        Err(error) => panic!("{error}"),
    };
    (result, bindings.iter().map(Value::to_string).collect())
}

fn assert_agrees(text: &str, cases: &[Vec<Value>]) {
    let fuel = if text.contains("fuel.spend") { 60 } else { u64::MAX };
    let [reference, optimized] = [false, true].map(|optimize| compile(text, optimize, 1 << 20));
    for bindings in cases {
        assert_eq!(run(&optimized, bindings, fuel), run(&reference, bindings, fuel), "{bindings:?}\n{text}");
    }
}

/// Checks the tables' mirrors, opposites, zero tests and unchanged bits too, which no handler could.
#[test]
fn each_source_and_sink_agrees_for_each_intrinsic() {
    let samples = |ty| match ty {
        Type::Bool => Some([("false", false.into()), ("true", true.into()), ("true", true.into())]),
        Type::I32 => Some([("0", 0.into()), ("-7", (-7).into()), ("3", 3.into())]),
        Type::I64 => Some([("0", 0i64.into()), ("-7", (-7i64).into()), ("4294967296", (1i64 << 32).into())]),
        Type::F32 => Some([("nan", f32::NAN.into()), ("-0.0", (-0f32).into()), ("2.5", 2.5f32.into())]),
        Type::F64 => Some([("nan", f64::NAN.into()), ("-0.0", (-0f64).into()), ("2.5", 2.5f64.into())]),
        _ => None::<[(&str, Value); 3]>,
    };
    for info in Intrinsic::built_in().map(Intrinsic::info).filter(|info| info.eval.is_some()) {
        let (&[TypeSpec::Fixed(result)], &[TypeSpec::Fixed(ty), ..]) = (info.results, info.params) else {
            continue;
        };
        let Some(samples) = samples(ty).filter(|_| info.params.iter().all(|&it| it == TypeSpec::Fixed(ty)))
        else {
            continue;
        };
        let computed = match ty {
            Type::F32 | Type::F64 => format!("local.get a, {ty}.neg"),
            _ => "extern.get y".to_owned(),
        };
        let sources = ["local.get a".to_owned(), computed, format!("push {ty} {}", samples[2].0)];
        let mut text = format!("extern x: {ty}, extern y: {ty}, local a: {ty}, extern.get x, local.set a");
        let mut outputs = Vec::new();
        for mix in 0..sources.len().pow(info.params.len() as u32) {
            let inputs = (0..info.params.len()).map(|index| &*sources[mix / 3usize.pow(index as u32) % 3]);
            let value = format!("{}, {}", inputs.collect::<Vec<_>>().join(", "), info.name);
            text += &format!(", extern r{mix}: {result}, {value}, extern.set r{mix}");
            outputs.push(airloom::catalog::Constant::zero(result).into());
            for jump in ["jmp_if", "jmp_if_not"].into_iter().filter(|_| result == Type::Bool) {
                let name = format!("{jump}{mix}");
                text += &format!(", extern {name}: bool, {value}, {jump} {name}");
                text += &format!(", push bool true, extern.set {name}, {name}:");
                outputs.push(false.into());
            }
        }
        let pairs = samples.iter().flat_map(|x| samples.iter().map(|y| [x.1.clone(), y.1.clone()]));
        assert_agrees(&text, &pairs.map(|pair| [&pair[..], &outputs].concat()).collect::<Vec<_>>());
    }
}

const PRELUDE: &str = "extern out: i32, memory m: 1, global g: i32 = 5
    import fn host(i32, i32) -> i32
    fn minus(a: i32, b: i32) -> i32 {, local z: i32, local.get a, local.get b, i32.sub, local.get z, i32.add, }
    fn turn(a: i32) -> (i32, i32, i32) {, push i32 9, push i32 1, local.get a, global.get g, }
    fn onward(a: i32) -> i32 {, local.get a, push i32 2, tail_call minus, }
    fn either(a: i32, b: i32) -> i32 {, local.get b, local.get a, func.ref host, func.ref minus
        local.get a, local.get b, i32.lt_s, select, tail_call_indirect (i32, i32) -> i32, }
    fn kept(a: i32) -> i32 {, slot s: 4 align 64, addr s, local.get a, i32.store, push i32 1, call onward
        addr s, i32.load, i32.xor, }
    local l0: i32, local l1: i32, local l2: i32, local l3: i32, local l4: i32, local l5: i32, local f: f64";

/// How many `i32`s each pops and pushes. `#` becomes a digit below six.
const PIECES: &[(usize, usize, &str)] = &[
    (0, 1, "local.get l#"),
    (0, 1, "local.get l#"),
    (0, 1, "local.get l#"),
    (0, 1, "push i32 #"),
    (0, 1, "push i32 -#"),
    (0, 1, "global.get g"),
    (1, 0, "local.set l#"),
    (1, 1, "local.tee l#"),
    (1, 1, "push i32 #, i32.add, local.tee l#"),
    (1, 0, "global.set g"),
    (1, 0, "drop"),
    (1, 2, "dup"),
    (2, 2, "swap"),
    (3, 1, "slide 1 2"),
    (3, 2, "slide 2 1"),
    (2, 1, "i32.add"),
    (2, 1, "i32.sub"),
    (2, 1, "i32.xor"),
    (1, 1, "push i32 #, i32.shl"),
    (2, 1, "push i32 8, i32.add, i32.div_s"),
    (2, 1, "i32.lt_u, i32.from_bool"),
    (3, 1, "i32.eqz, select"),
    (4, 1, "i32.gt_s, select"),
    (1, 1, "push i32 65535, i32.and, memory.i32.load8_s #"),
    (1, 1, "push i32 7, i32.and, memory.i32.load #"),
    (2, 0, "swap, push i32 7, i32.and, swap, memory.i32.store16 #"),
    (1, 1, "f64.convert_i32_s, local.get f, f64.sub, local.tee f, i32.trunc_sat_f64_s"),
    (1, 1, "f32.convert_i32_s, i32.reinterpret_f32"),
    (2, 1, "call minus"),
    (2, 1, "call host"),
    (2, 1, "call either"),
    (2, 1, "func.ref minus, call_indirect (i32, i32) -> i32"),
    (2, 1, "func.ref host, call_indirect (i32, i32) -> i32"),
    (1, 1, "call kept"),
    (1, 3, "call turn"),
];

/// Each has three values below it, as each label has, and pops the number given.
const JUMPS: &[(usize, &str)] = &[
    (0, "jmp b#"),
    (1, "i32.eqz, jmp_if b#"),
    (1, "push i32 1, i32.and, i32.eqz, bool.not, jmp_if_not b#"),
    (2, "i32.le_s, jmp_if_not b#"),
    (2, "i32.gt_u, i32.from_bool, i32.eqz, jmp_if b#"),
    (1, "push i32 3, i32.and, switch [b#, b#] b#"),
];

#[test]
fn random_stack_code_with_irreducible_flow_agrees() {
    const RECORD: &str = "extern.get out, push i32 31, i32.mul, i32.add, extern.set out";
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut lines, mut depth) = (vec![PRELUDE.to_owned()], 0);
        let fit = |lines: &mut Vec<String>, depth: &mut usize, wanted: usize| {
            lines.extend((wanted..*depth).map(|_| RECORD.to_owned()));
            lines.extend((*depth..wanted).map(|_| "local.get l#".to_owned()));
            *depth = wanted;
        };
        for part in 0..18 {
            for _ in 0..random.usize(..10) {
                let (pops, pushes, piece) = PIECES[random.usize(..PIECES.len())];
                let wanted = if random.u8(..40) == 0 { depth + 20 } else { depth.max(pops) };
                fit(&mut lines, &mut depth, wanted);
                lines.push(piece.to_owned());
                depth = depth - pops + pushes;
            }
            let label = format!("b{}:, fuel.spend", part / 3);
            let (pops, line) = if part % 3 == 0 { (0, &*label) } else { JUMPS[random.usize(..JUMPS.len())] };
            fit(&mut lines, &mut depth, 3 + pops);
            lines.push(line.to_owned());
            depth = 3;
        }
        let digit = |c| if c == '#' { random.digit(6) } else { c };
        assert_agrees(&lines.join("\n").chars().map(digit).collect::<String>(), &[vec![1.into()]]);
    }
}

#[test]
fn a_trap_inside_a_fused_handler_has_its_own_position() {
    let text = "extern x: i32, memory m: 1, local p: i32, extern.get x, local.set p
        local.get p, memory.i32.load 4, push i32 1, i32.add, local.get p, i32.add, memory.i32.load 8, local.set p
        local.get p, memory.i32.load 4294967295";
    let cases = [65_530, 65_526, 0].map(|address| vec![address.into()]);
    assert_agrees(text, &cases);
    let program = compile(text, true, 1 << 20);
    let places = cases.map(|bindings| run(&program, &bindings, u64::MAX).0.unwrap_err().1.unwrap());
    assert!(places[0] != places[1] && places[1] != places[2]);
}

const COUNT_DOWN: &str = "extern n: i32
    fn down(n: i32) -> i32 {, slot s: 8 align 8, addr s, local.get n, i32.store, local.get n, i32.eqz, jmp_if end
        local.get n, push i32 1, i32.sub, CALL down, addr s, i32.load, i32.xor, ret, end:, push i32 0, }
    extern.get n, call down";

#[test]
fn calls_take_no_host_stack_and_respect_the_limit() {
    let checks = || {
        let outcome = |call, stack_bytes| {
            let program = compile(&COUNT_DOWN.replace("CALL", call), true, stack_bytes);
            run(&program, &[100_000.into()], u64::MAX).0.map_err(|trap| trap.0)
        };
        assert_eq!(outcome("call", 1 << 24), Ok("100000".to_owned()));
        assert_eq!(outcome("call", 1 << 20), Err(TrapKind::StackExhausted));
        assert_eq!(outcome("tail_call", 4096), Ok("0".to_owned()));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(checks).unwrap().join().unwrap();
}
