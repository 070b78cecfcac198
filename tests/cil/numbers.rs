//! Rows on random operands, which find the faults of rounding that edge values miss.

use airloom::backend::{Backend, Cil, Options};
use airloom::catalog::{Constant, Intrinsic, Type};
use airloom::runtime::Value;
use fastrand::Rng;

use crate::common::run_file::perform;
use crate::common::session::{Outcome, Session};
use crate::common::values::{edges, list, parse};
use crate::{air, builder};

/// One of any size and places. Many end in a tie, or in zeros.
fn decimal(rng: &mut Rng) -> Value {
    let (digits, unit) = (rng.u128(..) >> rng.u32(32..128), 10u128.pow(rng.u32(..29)));
    let digits = match rng.u8(..4) {
        0 => digits / unit * unit,
        1 => (digits / unit * unit).saturating_sub(unit / 2),
        _ => digits,
    };
    let places = if rng.bool() { rng.u8(..4) } else { rng.u8(..29) };
    parse(Type::Dec, &format!("{}{digits}e-{places}", if rng.bool() { "-" } else { "" }))
}

fn text(rng: &mut Rng) -> String {
    if rng.u8(..4) == 0 {
        return format!(
            "{:04}-{:02}-{:02}",
            rng.u32(..10_000) >> (rng.u32(..2) * 12),
            rng.u8(..14),
            rng.u8(..33)
        );
    }
    let character = |rng: &mut Rng| match rng.u8(..4) {
        0 => rng.char('\0'..'\u{3100}'),
        _ => rng.choice(Vec::from_iter("ΣΣΣaZ ßİǅ.\u{301}\u{1c}\u{85}\u{feff}\u{ffff}𐐀𐐨𝄞".chars())).unwrap(),
    };
    (0..rng.u8(..6)).map(|_| character(rng)).collect()
}

fn operand(ty: Type, earlier: &[Value], rng: &mut Rng) -> Value {
    let digits = |rng: &mut Rng| rng.i64(..) >> rng.u32(..64);
    let float = match (rng.u8(..6), earlier) {
        // A sum that nearly cancels, for a fused multiplication.
        (0 | 1, &[Value::F64(a), Value::F64(b)]) => -(a * b),
        (0 | 1, &[Value::F32(a), Value::F32(b)]) => -f64::from(a * b),
        (0, _) if ty == Type::F32 => f32::from_bits(rng.u32(..)).into(),
        (0, _) => f64::from_bits(rng.u64(..)),
        (1 | 2, _) => (digits(rng) % 1_000_000 * 5) as f64 / 10f64.powi(rng.i32(..7).rem_euclid(7)),
        (3, _) => digits(rng) as f64 * 2f64.powi(rng.i32(-600..500)),
        _ => (rng.f64() - 0.5) * 2f64.powi(rng.i32(-8..70)),
    };
    match ty {
        _ if rng.u8(..10) == 0 => parse(ty, rng.choice(edges(ty)).unwrap()),
        Type::I32 if rng.bool() => rng.i32(-22..32).into(),
        Type::I32 if rng.bool() => rng.i32(-330..330).into(),
        Type::I32 => (digits(rng) as i32).into(),
        Type::I64 => digits(rng).into(),
        Type::F32 => (float as f32).into(),
        Type::F64 => float.into(),
        Type::Dec => decimal(rng),
        Type::Date => parse(ty, &rng.i32(-800_000..3_000_000).to_string()),
        Type::Str => text(rng).into(),
        _ => parse(ty, rng.choice(edges(ty)).unwrap()),
    }
}

#[test]
#[ignore = "needs .NET"]
fn rows_agree_on_random_operands() {
    let count = std::env::var("AIRLOOM_CIL_OPERANDS").map_or(300, |text| text.parse().unwrap());
    let (supported, mut rng) = (Cil::default().capabilities(), Rng::with_seed(0));
    let engines = ["interpreter", "cil"].map(|backend| builder().backend(backend).build().unwrap());
    let is_plain = |row: &Intrinsic| {
        !row.info().examples.is_empty() && row.info().operands.is_empty() && !row.info().raw
    };
    let mut wrong = Vec::new();
    for row in Intrinsic::built_in().filter(|&row| supported.has(row)).filter(is_plain) {
        let [params, results] = [row.info().params, row.info().results]
            .map(|all| Vec::from_iter(all.iter().map(|it| it.or(Type::I64))));
        let declared = list(params.iter().enumerate().map(|(n, ty)| format!("p{n}: {ty}")));
        let loads = String::from_iter((0..params.len()).map(|n| format!("local.get p{n} | ")));
        let text = format!("export fn f({declared}) -> ({}) {{ | {loads}{} | }}", list(results), row.name());
        let mut sessions =
            engines.each_ref().map(|engine| Session::new(engine.compile(air(&text)).unwrap()).unwrap());
        let mut trial = || {
            let mut arguments = Vec::new();
            params.iter().for_each(|&ty| arguments.push(operand(ty, &arguments, &mut rng)));
            let [expected, found]: [Outcome; 2] = sessions.each_mut().map(|session| {
                let function = session.functions().next().unwrap().1;
                session.call(function, &arguments)
            });
            let shown =
                list(arguments.iter().map(|it| it.constant().map_or(format!("{it:?}"), Constant::literal)));
            (found != expected).then(|| format!("{} gives {found}, not {expected}, for {shown}", row.name()))
        };
        wrong.extend((0..count).filter_map(|_| trial()).take(3));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs .NET"]
fn every_character_changes_case_and_is_trimmed_as_in_rust() {
    let text = "extern text: str | extern lower: str | extern upper: str
                extern.get text | str.lower | extern.set lower | extern.get text | str.upper | extern.set upper";
    let mut session = Session::new(builder().build().unwrap().compile(air(text)).unwrap()).unwrap();
    let all = String::from_iter(('\0'..'\u{1f000}').flat_map(|character| [character, ' ']));
    let mut values = [all.as_str(), "", ""].map(Value::from);
    session.store.run(session.instance, &mut values).unwrap();
    assert!(values[1..] == [all.to_lowercase().into(), all.to_uppercase().into()]);

    let trim = builder().build().unwrap().formula::<(&str,), f64>("len(trim(text))", ["text"]).unwrap();
    for character in ('\0'..'\u{3001}').filter(|it| !it.is_alphanumeric()) {
        let is_trimmed = trim.call((&character.to_string(),)).unwrap() == 0.0;
        assert_eq!(is_trimmed, character.is_whitespace(), "{character:?}");
    }
}

#[test]
#[ignore = "needs .NET"]
fn strings_reach_their_limit_where_they_do_in_the_interpreter() {
    let text = "extern made: i32 | again: | str.const \"ö𝄞\" | dup | str.concat | str.upper | str.trim | drop
                extern.get made | push i32 1 | i32.add | extern.set made | jmp again";
    let [expected, found] = ["interpreter", "cil"].map(|backend| {
        let mut options = Options::default();
        options.limits.string_bytes = 10_000;
        let program = builder().backend(backend).options(options).build().unwrap().compile(air(text));
        perform(&mut Session::new(program.unwrap()).unwrap(), "run:").unwrap()
    });
    assert_eq!((&*expected, &*found), ("trap TooMuchText; made=43", &*expected));
}
