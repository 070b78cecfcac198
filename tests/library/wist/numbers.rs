//! Integers stay exact, comparisons are exact across types, and money rounds as on paper.

use super::*;

const ID: i64 = 81234567890123457;

fn integers() -> [(&'static str, Value); 6] {
    [
        ("id", ID.into()),
        ("user", 1234567890123456788i64.into()),
        ("owner", 1234567890123456789i64.into()),
        ("qty", 25.into()),
        ("zero", 0.into()),
        ("x", Value::F64(ID as f64)),
    ]
}

#[test]
fn integer_inputs_are_exact_or_trap() {
    FLOATS.check(
        "
        id ==> 81234567890123457
        id % 10 ==> 7
        -id + 1 - 2 * qty ==> -81234567890123506
        abs(-id) * 3 ==> 243703703670370371
        id ** 1 ==> 81234567890123457
        max(user, owner, 0) - min(user, owner) ==> 1
        clamp(id, 0, owner) ==> 81234567890123457
        floor(id) + ceil(id) - round(id) ==> 81234567890123457
        round(id, 2) ==> 81234567890123457
        round(id, -1) ==> 81234567890123460
        let me = user; me == owner ==> false
        let last = 0; last = id; last ==> 81234567890123457
        if qty > 0 then id else 0 ==> 81234567890123457
        let t = 0; for (let i = 0) (i < 3) (i += 1) (t += id + i); t ==> 243703703670370374
        let a = 0; let b = 0; for (let i = 0) (i < 2) (i += 1) (a = b; b = id); a ==> 81234567890123457
        let a = 0; let b = 0; @again: a = b; b = id; if a == 0 goto @again; a ==> 81234567890123457
        fn next(a: i64) (a + 1); next(id) ==> 81234567890123458
        fn f(n) (if n == 0 return id; f(n - 1) + 1); f(2) ==> 81234567890123459
        id += 2; id ==> 81234567890123459
        qty = id % 100; qty ==> 57
        qty ** 13 ==> 1490116119384765625
        3 ** (qty + 14) ==> trap InexactInteger
        id * id ==> trap IntegerOverflow
        id ** 2 ==> trap IntegerOverflow
        id % zero ==> trap DivideByZero
        qty = id ==> trap IntegerOverflow
        fn same(a, b) (a == b); same(user, owner) ==> trap InexactInteger
        let y: f64 = id ==> trap InexactInteger
        x = id ==> trap InexactInteger
        let t = id; t = t * 0.5 ==> trap InexactInteger
        if qty > 0 then id else 0.5 ==> trap InexactInteger
        id % 2.0 ==> trap InexactInteger
        id + 10 ** qty ==> trap InexactInteger
        -zero ==> 0
        zero * -3 ==> 0
        -qty % 5 ==> 0
        ",
        &integers(),
    );
}

#[test]
fn integer_literals_are_exact_or_refused() {
    FLOATS.check(
        "
        i64(1234567890123456789) ==> 1234567890123456789
        9007199254740992 + 1 ==> 9007199254740993
        -9223372036854775808 ==> -9223372036854775808
        let a = 123456789; let b = 987654321; a * b ==> 121932631112635269
        3 ** 39 ==> 4052555153018976267
        pow(-3, 39) ==> -4052555153018976267
        let s = 1; for (let i = 0) (i < 3) (i += 1) (s = (s * 1103515245 + 12345) % 2147483648); s ==> 662824084
        2 ** 100 % 7 ==> 2
        2 ** 63 - 1 ==> 9223372036854775807
        17000000000000000001 == 17000000000000000002 ==> error BadLiteral
        17000000000000000001 ==> error BadLiteral
        9223372036854775807 + 1 ==> trap IntegerOverflow
        99999999999 * 99999999999 ==> trap IntegerOverflow
        let a = 1; a = 99999999999; a * a ==> trap IntegerOverflow
        2 ** 64 + 1 ==> trap IntegerOverflow
        3 ** 40 ==> trap InexactInteger
        let a = 0; let b = 1; for (let i = 0) (i < 90) (i += 1) (let c = a + b; a = b; b = c); a ==> trap InexactInteger
        fn fib(n) (if n < 3 then 1 else fib(n - 1) + fib(n - 2)); fib(12) ==> 144
        ",
        &[],
    );
}

#[test]
fn floats_stay_floats() {
    FLOATS.check(
        "
        let t = qty; t = t * 0.5; t ==> 12.5
        let t = 0; for (let i = 0) (i < 3) (i += 1) (t += qty / 2); t ==> 37.5
        let f = 1.0; for (let i = 1) (i <= qty) (i += 1) (f *= i); f ==> 15511210043330986000000000
        fn fact(n) (if n < 2 then 1 else n * fact(n - 1)); fact(qty) ==> 15511210043330986000000000
        7 / 2 + qty / 2 ==> 16
        qty / zero ==> inf
        7 % 0 ==> NaN
        2 ** 64 ==> 18446744073709552000
        2 ** -qty * 2 ** qty ==> 1
        1e20 == 100000000000000000000 ==> true
        10000000000000000 * 10000 ==> 100000000000000000000
        17000000000000000001 * 0.5 ==> 8500000000000000000
        round(3 ** 50 / pow(3, 48)) ==> 9
        id * 1000 / id ==> 1000
        id * 1.0 == x and f64(id) == x ==> true
        ",
        &integers(),
    );
}

#[test]
fn a_product_past_every_i64_is_exact_or_traps() {
    FLOATS.check(
        "
        let f = 1; for (let i = 1) (i <= 22) (i += 1) (f *= i); f == 1124000727777607680000 ==> true
        let f = 1; for (let i = 1) (i <= 23) (i += 1) (f *= i); f ==> trap InexactInteger
        let f = 1; for (let i = 0) (i < 100) (i += 1) (f *= -2); f == 2 ** 100 ==> true
        let f = 1; for (let i = 0) (i < 33) (i += 1) (f *= 3); f ==> 5559060566555523
        let f = 1; for (let i = 0) (i < 34) (i += 1) (f *= 3); f ==> trap InexactInteger
        fn square() (let a = 1; a = 99999999999; a * a); square() ==> trap InexactInteger
        3 ** qty * 2 ** qty == 28430288029929701376 ==> true
        3 ** qty * 3 ** qty ==> trap InexactInteger
        10 ** 30 * 7 ==> 7000000000000000000000000000000
        let big = 3 * 10 ** 23; big * 3 ==> 900000000000000000000000
        ",
        &integers(),
    );
}

#[test]
fn an_integer_that_only_feeds_floats_may_round() {
    let powers = "let p = 1; let s = 0.0; for (let i = 0) (i < 60) (i += 1)";
    let factorial = "fn fact(n) (let f = 1; for (let i = 2) (i <= n) (i += 1) (f *= i); f)";
    let fibonacci = "let a = 0; let b = 1; for (let i = 0) (i < 100) (i += 1) (let c = a + b; a = b; b = c)";
    let cases = format!(
        "
        {powers} (p *= 3; s += 1 / p); round(s, 9) ==> 0.5
        {powers} (p *= -qty; s += 1 / abs(p)); round(24 * s, 9) ==> 1
        {powers} (p = if i > 0 then p * 3 else 1; s += 1 / p ** 2); round(s, 9) ==> 1.125
        {factorial}; round(fact(30) / (fact(15) * fact(15))) ==> 155117520
        fn power(n: i32) (if n == 0 then 1 else 3 * power(n - 1)); round(power(50) / power(48)) ==> 9
        {fibonacci}; round(b / a, 6) ==> 1.618034
        let me = id; {powers} (p *= 3; s += 1 / p); me % 10 + round(s, 9) ==> 7.5
        {powers} (p *= 3; s += 1 / p); p % 10 ==> trap InexactInteger
        {powers} (p *= 3; s += 1 / p); let q = p; q == 5 ==> trap InexactInteger
        {powers} (p *= 3; s += (p + 1 - p) / 2); s ==> trap InexactInteger
        {powers} (p *= 3; s = p); s / 2 ==> trap InexactInteger
        {powers} (p *= 3; x = p) ==> trap InexactInteger
        {factorial}; fact(30) / 2 + fact(30) % 7 ==> trap InexactInteger
        {fibonacci}; (b - a) / a ==> trap InexactInteger
        "
    );
    FLOATS.check(&cases, &integers());
}

#[test]
fn a_choice_among_integers_and_floats_traps_if_it_would_round_the_chosen() {
    for bench in [&FLOATS, &TYPED] {
        bench.check(
            "
            max(id, 0.5) ==> trap InexactInteger
            min(1e30, owner, id) ==> trap InexactInteger
            clamp(id, 0.0, 1e30) ==> trap InexactInteger
            clamp(0.5, id, owner) ==> trap InexactInteger
            min(max(id * 2, 0.5), 1e30) ==> trap InexactInteger
            min(id, 0.5) ==> 0.5
            min(id, max(user - owner, -2.5), 0.5) ==> -1
            max(id, 1e18) ==> 1000000000000000000
            max(id - 1, 0.5) == id - 1 ==> true
            max(id, 0.5) / x ==> 1
            ",
            &integers(),
        );
    }
    TYPED.check("max(16777217 + zero, 1f) ==> trap InexactInteger", &integers());
}

#[test]
fn an_integer_becomes_an_f32_exactly_or_traps() {
    FLOATS.check(
        "
        let s: f32 = 16777217 ==> trap InexactInteger
        fn f(a: f32) (a); f(qty * 1000001) ==> trap InexactInteger
        fn f(a: f32) (a); f(qty * 1000000) ==> 25000000
        let s: f32 = 2 ** -qty; s > 0 ==> true
        f32(16777217) ==> 16777216
        ",
        &integers(),
    );
}

#[test]
fn a_long_chain_of_variables_is_still_exact_or_traps() {
    let declared: String = (0..40).map(|n| format!("let v{n} = 0\n")).collect();
    let shifted: String = (0..39).map(|n| format!("v{n} = v{}\n", n + 1)).collect();
    let text = |last| format!("{declared}for (let i = 0) (i < 40) (i += 1) ({shifted}v39 = {last})\nv0");
    assert_eq!(FLOATS.run(&text("qty / 2"), &integers()), "12.5");
    assert_eq!(FLOATS.run(&text("id"), &integers()), "trap InexactInteger");
}

#[test]
fn comparisons_of_an_integer_and_a_float_are_exact() {
    let longs =
        [0, -1, 2049, (1 << 24) + 1, (1 << 53) + 1, -(1 << 53) - 1, ID, i64::MAX - 512, i64::MAX, i64::MIN];
    for (_, engine) in FLOATS.engines.iter().chain(&TYPED.engines) {
        let bit = |test: &str, bit: u32| format!("(if {test} then {bit} else 0)");
        let text = [bit("n < x", 1), bit("n == x", 2), bit("x < n", 4), bit("x >= n", 8), bit("x != n", 16)]
            .join(" + ");
        let double = engine.formula::<(i64, f64), i32>(&*text, ["n", "x"]).unwrap();
        let single = engine.formula::<(i64, f32), i32>(&*text, ["n", "x"]).unwrap();
        // Twice each float is whole here, or far from every i64.
        let expected = |n: i64, x: f64| match (2 * i128::from(n)).cmp(&((2.0 * x) as i128)) {
            _ if x.is_nan() => 16,
            std::cmp::Ordering::Less => 1 + 8 + 16,
            std::cmp::Ordering::Equal => 2 + 8,
            std::cmp::Ordering::Greater => 4 + 16,
        };
        for n in longs {
            for x in
                longs.map(|it| it as f64).into_iter().chain([0.5, -0.5, 1e30, f64::NEG_INFINITY, f64::NAN])
            {
                assert_eq!(double.call((n, x)).unwrap(), expected(n, x), "{n} {x}");
                assert_eq!(single.call((n, x as f32)).unwrap(), expected(n, (x as f32).into()), "{n} {x}");
            }
        }
    }
    TYPED.check(
        "
        i32(16777217) == 16777216f ==> false
        3 ** 39 ==> trap InexactInteger
        fn f(a) (a); f(id) ==> trap InexactInteger
        ",
        &integers(),
    );
}

#[test]
fn a_literal_that_meets_an_f32_means_the_nearest_f32() {
    for bench in [&FLOATS, &TYPED] {
        bench.check(
            "
            rate <= 0.1 and 0.1 >= rate and rate == 0.1 and not rate > 0.1 ==> true
            -rate == -0.1 ==> true
            let r = rate; let limit = 0.1; r <= limit ==> true
            rate * 100 <= 10 ==> true
            min(rate, 0.5) == 0.1 ==> true
            rate <= (if rate > 0 then 0.1 else 0.2) ==> true
            rate < 0.100000002 and rate < 1e300 ==> true
            f64(rate) > 0.1 ==> true
            rate - 0.1 ==> 0
            0.1 - rate ==> 0
            let limit = 0.1; -limit + rate ==> 0
            let one = f32(1); one - 0.1 ==> 0.9
            0.2 - rate > 0.099 ==> true
            round(price, 2) ==> 2.68
            ",
            &[("rate", Value::F32(0.1)), ("price", Value::F32(2.675))],
        );
    }
}

#[test]
fn every_price_rounds_as_exact_arithmetic_would() {
    let prices: Vec<f64> = (1..=100_000).map(|cents| f64::from(cents) / 100.0).collect();
    for (factor, thousandths) in [("1.19", 1190), ("0.15", 150), ("1.075", 1075)] {
        let exact = (1..=100_000).map(|cents| f64::from((cents * thousandths + 500) / 1000) / 100.0);
        for text in [format!("round(p * {factor}, 2)"), format!("round(p * {factor} * 100) / 100")] {
            let (batch, mut found) =
                (Engine::default().batch::<(f64,), f64>(&*text, ["p"]).unwrap(), prices.clone());
            batch.run((&prices,), &mut found).unwrap();
            let wrong = exact.clone().zip(found).position(|(exact, found)| exact != found);
            assert_eq!(wrong.map(|index| prices[index]), None, "{text}");
        }
    }
}

#[test]
fn rounding_gives_no_negative_zero_and_bounds_are_in_order() {
    FLOATS.check(
        "
        round(2.5 * 1.19, 2) ==> 2.98
        round(-4.1 * 1.15, 2) ==> -4.72
        round(x, 2) ==> 0
        round(x) ==> 0
        ceil(x) ==> 0
        floor(x * 0) ==> 0
        clamp(5, 10, 0) ==> trap ReversedBounds
        clamp(x, 1.5, x) ==> trap ReversedBounds
        clamp(x, 2, 2) ==> 2
        clamp(x, 0 / 0, 2) ==> NaN
        ",
        &[("x", Value::F64(-0.001))],
    );
}

#[test]
fn an_integer_reaches_rust_exactly_or_traps() {
    for (_, engine) in &FLOATS.engines {
        assert_eq!(engine.formula::<(i64,), i64>("id + 1", ["id"]).unwrap().call((ID,)).unwrap(), ID + 1);
        let (batch, mut results) = (engine.batch::<(i64,), f64>("id", ["id"]).unwrap(), [0.0; 2]);
        let error = batch.run((&[1 << 60, ID],), &mut results).unwrap_err().to_string();
        assert!(error.starts_with("in row 1") && error.contains("would be rounded"), "{error}");
        assert_eq!(results[0], (1i64 << 60) as f64);
    }
}

#[test]
fn a_fraction_on_its_way_into_an_integer_is_shown() {
    for (_, engine) in &FLOATS.engines {
        let cents = engine.formula::<(i64,), i64>("cents * 1.25", ["cents"]).unwrap();
        assert_eq!(cents.call((8,)).unwrap(), 10);
        let message = cents.call((10,)).unwrap_err().message();
        assert!(message.contains("12.5") && message.contains("`round(…)`"), "{message}");
    }
}

#[test]
fn formulas_that_cannot_lose_an_integer_are_direct() {
    let engine = Engine::default();
    for text in [
        "price * 2 + 1",
        "let off = if price > 100 then 10 else 0; price - off * 2",
        "let total = 0; total += price; if total > 5 (total += 500); total",
        "let t = 0; for (let i = 0) (i < qty) (i += 1) (t += price * (i + 1)); t",
        "(qty + 1) * 2 - qty",
        "qty * qty * qty * price + id * 19 / 100",
        "if id > price or id == 7 then max(qty, 1) else -qty",
        "let area = qty * qty; if area - 1 > id then area * price else 0",
        "clamp(price, 0, 1) + abs(qty)",
    ] {
        let formula = engine.formula::<(f64, i32, i64), f64>(text, ["price", "qty", "id"]).unwrap();
        assert_eq!(formula.is_direct(), engine.backend().name() == "native", "{text}");
    }
}

#[test]
fn kept_variables_stay_exact() {
    let entries = |texts: &[&str]| {
        let (mut inputs, mut values, mut result) = (Vec::<HostInput>::new(), Vec::new(), String::new());
        for text in texts {
            let Lowered { module, kept, .. } =
                lower(text, &Environment::new(&FLOATS.dialect).inputs(&inputs).keep_variables()).unwrap();
            values.extend(
                kept.iter().map(|it| if it.ty.air() == Type::I64 { 0i64.into() } else { Value::F64(0.0) }),
            );
            let mut session = Session::new(FLOATS.engines[0].1.compile(module).unwrap()).unwrap();
            result =
                Outcome::of(session.store.run(session.instance, &mut values).map(Vec::from_iter)).to_string();
            let is_stale = |old: &HostInput| kept.iter().any(|new| new.name == old.name);
            let stale: Vec<usize> = (0..inputs.len()).filter(|&at| is_stale(&inputs[at])).collect();
            stale.into_iter().rev().for_each(|at| _ = (inputs.remove(at), values.remove(at)));
            inputs.extend(kept);
        }
        result
    };
    assert_eq!(entries(&["let id = 81234567890123457", "id % 10 == 7"]), "true");
    assert_eq!(entries(&["let id = 5", "id = 81234567890123457", "id % 10 == 7"]), "true");
    assert_eq!(entries(&["let t = i64(3)", "t = t * 0.5", "let t = t + 1", "t == 2.5"]), "true");
    assert_eq!(entries(&["let a = 123456789", "a * 987654321"]), "trap InexactInteger");
}
