//! Rows on random operands, which find the faults of rounding that edge values miss.

use airloom::backend::{Backend, Cil};
use airloom::catalog::{Constant, Intrinsic, Type};
use airloom::runtime::Value;
use fastrand::Rng;

use crate::common::session::{Outcome, Session};
use crate::common::values::{edges, list, parse};
use crate::{air, builder};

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
        Type::I32 => (digits(rng) as i32).into(),
        Type::I64 => digits(rng).into(),
        Type::F32 => (float as f32).into(),
        Type::F64 => float.into(),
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
