//! Batches on vectors give what their formulas give row by row.

use std::fmt::Debug;

use airloom::backend::{Native, Options};
use airloom::catalog::TrapKind;
use airloom::engine::{Batch, BatchError, Scalar};
use airloom::runtime::Meter;
use airloom::{Dialect, Engine};
use fastrand::Rng;

type Row = (f64, f64, f32, i32, i64, bool);
const NAMES: [&str; 6] = ["x", "y", "small", "n", "big", "flag"];
/// More than a step of any loop, and no multiple of one.
const ROWS: usize = 203;

fn engines() -> [Engine; 2] {
    [false, true].map(|baseline| {
        let mut options = Options::default();
        (options.baseline, options.verify_each) = (baseline, true);
        Engine::builder(Dialect::default()).options(options).build().unwrap()
    })
}

/// One row in sixteen has edges.
fn rows(random: &mut Rng) -> Vec<Row> {
    let row = |_| {
        let is_odd = random.u8(..16) == 0;
        let mut float = || match is_odd {
            true => random.choice([0.0, -0.0, f64::NAN, f64::INFINITY, 1e300, -3e9, 5e-324]).unwrap(),
            false => f64::from(random.i32(-400..400)) / 8.0,
        };
        let (x, y, small) = (float(), float(), float() as f32);
        let shift = if is_odd { random.u32(..8) } else { 56 };
        (x, y, small, (random.i64(..) >> (32 + shift * 3 / 7)) as i32, random.i64(..) >> shift, random.bool())
    };
    (0..ROWS).map(row).collect()
}

fn run<R: Scalar>(batch: &Batch<Row, R>, rows: &[Row], results: &mut [R]) -> Result<(), BatchError> {
    let (x, y, small, n, big, flag): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        rows.iter().copied().collect();
    batch.run((&x, &y, &small, &n, &big, &flag), results)
}

/// Whether it is vectorized. After a trap, it goes on with the next row. As text, floats are exact but for NaNs.
fn agrees<R: Scalar + Debug>(text: &str, untouched: R) -> bool {
    let outcomes = engines().map(|engine| {
        let batch = engine.batch::<Row, R>(text, NAMES).unwrap_or_else(|error| panic!("{error}"));
        let formula = engine.formula::<Row, R>(text, NAMES).unwrap();
        let all = rows(&mut Rng::with_seed(text.len() as u64));
        let mut rows = &all[..];
        while !rows.is_empty() {
            let mut expected = Vec::from_iter(rows.iter().map_while(|&row| formula.call(row).ok()));
            let (done, mut results) = (expected.len(), vec![untouched; rows.len()]);
            let trap = rows
                .get(done)
                .map(|&row| formula.call(row).unwrap_err())
                .map(|it| (done, it.kind(), it.span()));
            let found = run(&batch, rows, &mut results).err().map(|error| match error {
                BatchError::Trap { row, trap } => (row, trap.kind(), trap.span()),
                other => panic!("{other}"),
            });
            expected.resize(rows.len(), untouched);
            assert_eq!((found, format!("{results:?}")), (trap, format!("{expected:?}")), "{text}");
            rows = rows.get(done + 1..).unwrap_or_default();
        }
        batch.is_vectorized()
    });
    outcomes == [true; 2]
}

#[test]
fn arithmetic_and_conditions_are_vectorized() {
    let floats = [
        "((2.5 * x + 1.5) * x - 3.0) * x + y",
        "sqrt(x * x + y * y) / y",
        "if x > 10 (x * 0.9) elif y < 0 and flag (small) else (n)",
        "min(x, y) + max(x, 0) + abs(y) + floor(x) + ceil(y)",
        "x * n + big",
        "let t = x; if flag (t = t * 2); if n > 3 (t = t + y); t",
        "fn twice(a) (if a > 0 (a * 2 + a * a * a - 1) else (a / 3)); twice(x) + twice(twice(y))",
        "clamp(x, -5, y)",
        "7",
    ];
    for text in floats {
        assert_eq!(agrees(text, -77.0f64), Native::IS_AVAILABLE, "{text}");
    }
    for text in ["x < y or not flag", "n > 0 and (big < 5 or small == 0)", "flag", "true"] {
        assert_eq!(agrees(text, true), Native::IS_AVAILABLE, "{text}");
    }
    for text in ["big * 3 + n", "if flag (big * big) else (big - n)", "i64(x)"] {
        assert_eq!(agrees(text, -77i64), Native::IS_AVAILABLE, "{text}");
    }
    assert_eq!(agrees("if x > 0 (n * n) else (i32(y))", -77i32), Native::IS_AVAILABLE);
    assert_eq!(agrees("f32(x) * small", -77.0f32), Native::IS_AVAILABLE);
}

#[test]
fn other_formulas_go_by_rows() {
    let looping = "let t = 0.0; for (let i = 0) (i < 3) (i += 1) (t += x); t";
    for text in [
        "sin(x) + y",
        "big % 7",
        "round(x, 2)",
        looping,
        "fn f(a) (if a < 1 (0) else (f(a / 1e99) + 1)); f(n)",
    ] {
        assert!(!agrees(text, -77.0f64), "{text}");
    }
}

fn random_formula(random: &mut Rng, depth: u32, is_condition: bool) -> String {
    let form = match (depth, is_condition) {
        (0, false) => random.choice(["x", "y", "small", "n", "big", "2", "0.5"]),
        (0, true) => random.choice(["flag", "x > 0", "n < 5", "small >= 1"]),
        (_, false) => random.choice([
            "# + #",
            "# - #",
            "# * #",
            "# / #",
            "min(#, #)",
            "abs(#)",
            "if ? (#) else (#)",
            "if ? (#) elif ? (#) else (#)",
            "if (? and ?) or ? (#) elif (? or ?) and ? (#) else (#)",
        ]),
        (_, true) => random.choice(["# < #", "# == #", "? and ?", "? or ?", "not ?"]),
    };
    let fill = |c| match c {
        '#' | '?' => {
            let depth = random.u32(depth.saturating_sub(2)..depth);
            format!("({})", random_formula(random, depth, c == '?'))
        }
        _ => c.to_string(),
    };
    form.unwrap().chars().map(fill).collect()
}

#[test]
fn random_formulas_agree() {
    let count = std::env::var("AIRLOOM_PARITY_COUNT").map_or(30, |count| count.parse().unwrap());
    let try_seed = |&seed: &u64| {
        let text = random_formula(&mut Rng::with_seed(seed), 4, seed % 4 == 0);
        if seed % 4 == 0 { agrees(&text, true) } else { agrees(&format!("1.0 * ({text})"), -77.0f64) }
    };
    let vectorized = (0..count).filter(try_seed).count() as u64;
    assert!(!Native::IS_AVAILABLE || 2 * vectorized > count, "only {vectorized} of {count} were vectorized");
}

/// In `(a and b) or c`, two tests lead to the next and two to the arm, so neither test dominates the arm.
#[test]
fn each_row_takes_one_arm_however_conditions_nest() {
    let operators = ["and", "or", "and not", "or not"];
    for (inner, outer) in operators.into_iter().flat_map(|inner| operators.map(|outer| (inner, outer))) {
        let from_left = format!("(x > 0 {inner} y > 0) {outer} small > 0");
        let from_right = format!("x > 0 {outer} (y > 0 {inner} small > 0)");
        for condition in [from_left, from_right] {
            let text = format!("if {condition} (1.0) elif n > 0 (2.0) elif flag (x / y) else (4.0)");
            assert_eq!(agrees(&text, -77.0f64), Native::IS_AVAILABLE, "{text}");
        }
    }
}

#[test]
fn fuel_and_interrupts_stop_the_same_row() {
    const LEN: usize = 10_000;
    let engine = Engine::builder(Dialect::default()).fuel(5).build().unwrap();
    let batch = engine.batch::<(f64,), f64>("fn twice(a) (a * 2); twice(x) + 1", ["x"]).unwrap();
    assert_eq!((batch.is_vectorized(), batch.lanes() > 1), (Native::IS_AVAILABLE, Native::IS_AVAILABLE));
    let xs = vec![3.0; LEN];
    let outcome = |meter: &mut Meter| {
        let mut results = vec![0.0; LEN];
        let stop = batch.run_with((&xs,), &mut results, meter).err().map(|error| match error {
            BatchError::Trap { row, trap } => (row, trap.kind()),
            other => panic!("{other}"),
        });
        let done = stop.map_or(LEN, |stop| stop.0);
        assert!(results[..done].iter().all(|&it| it == 7.0) && results[done..].iter().all(|&it| it == 0.0));
        (stop, meter.fuel)
    };
    // A row enters two functions.
    assert_eq!(outcome(&mut Meter::new(2 * LEN as u64 + 3)), (None, 3));
    for fuel in [0, 1, 2, 64, 65, 8191, 8192, 8193, 19_999] {
        assert_eq!(outcome(&mut Meter::new(fuel)), (Some((fuel as usize / 2, TrapKind::OutOfFuel)), 0));
    }
    let mut meter = Meter::new(1 << 20);
    meter.interrupt.raise();
    assert_eq!(outcome(&mut meter).0, Some((0, TrapKind::Interrupted)));
}
