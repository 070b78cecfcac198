//! Decimals: where they meet other numbers, and that their arithmetic is rust_decimal's.

use airloom::Decimal;
use fastrand::Rng;
use rust_decimal::RoundingStrategy::{MidpointAwayFromZero, MidpointNearestEven};

use super::*;

fn inputs() -> [(&'static str, Value); 4] {
    [("price", Decimal::new(1999, 2).into()), ("n", 3.into()), ("id", i64::MAX.into()), ("x", 2.5.into())]
}

const UNDER_ANY_NUMBERS: &str = "
    0.1m + 0.2M == 0.3m ==> true
    round(2.5m * 1.19, 2) ==> 2.98
    round_even(2.965m, 2) + round_even(2.5m) ==> 4.96
    round(-2.5m) + round(1250m, -2) ==> 1297
    round(10m,2) ==> 10
    1e3m + 1.10m ==> 1001.10
    0 * price ==> 0.00
    -0.0m ==> 0.0
    7m / 2 ==> 3.5
    price * (1 - 15 / 100) ==> 16.9915
    price * (1 - n / 100) ==> 19.3903
    price * (if n > 2 then 0.9 else 1) ==> 17.991
    price > n / 2 + 18.48 ==> true
    if n > 5 then price else 0.1 + 0.2 ==> 0.3
    id + price ==> 9223372036854775826.99
    sum([15, 10], part => part / 100) * price ==> 4.9975
    let q = 3; price * q ==> 59.97
    let fee: decimal = 0.1 * 3; fee ==> 0.3
    fn twice(p: dec) (p * 2); twice(price) + twice(0.05) ==> 40.08
    fn power(k: i64) (if k == 0 then 1 else price * power(k - 1)); power(2) ==> 399.6001
    max(price, 20.5, n) - min(price, 1) + clamp(price, 0, 0.25) ==> 19.75
    abs(-price) + floor(-price) + ceil(price) + price % 3 ==> 21.98
    sqrt(6.25m) + 100m ** 1.5 + log10(0.01m) + ln(1m) + exp(0m) + sin(0m) + cos(0m) + tan(0m) ==> 1002.5
    abs(tan(1m) - 1.5574077246549022305069748075) < 1e-26 ==> true
    is_finite(price) and not is_nan(price) ==> true
    price * dec(x) ==> 49.975
    dec(0.1 + 0.2) ==> 0.3
    f64(price) ==> 19.99
    i32(-price) ==> -19
    price = price * 2; price ==> 39.98
    price * x ==> error FloatMeetsDecimal
    price * (x + 1) ==> error FloatMeetsDecimal
    price == x ==> error FloatMeetsDecimal
    if n > 2 then price else x ==> error FloatMeetsDecimal
    x = price ==> error TypeMismatch
    1e-29m ==> error BadLiteral
    price / 0 ==> trap DecimalDivideByZero
    79228162514264337593543950335m + 1 ==> trap DecimalOverflow
    sqrt(-price) ==> trap NonFinite
    clamp(price, 2, 1) ==> trap ReversedBounds
";

#[test]
fn literals_and_integers_become_decimals_and_floats_do_not() {
    [&FLOATS, &TYPED, &BUSINESS].into_iter().for_each(|bench| bench.check(UNDER_ANY_NUMBERS, &inputs()));
    FLOATS.check(
        "
        let rate = 0.19; price * rate ==> error FloatMeetsDecimal
        fn rate() (0.19); price * rate() ==> error FloatMeetsDecimal
        fn twice(p) (p * 2); twice(price) ==> error TypeMismatch
        let t = 0.1; for (let i = 0) (i < 3) (i += 1) (t += price * i); t ==> 60.07
        let a = 0; let b = 0; for (let i = 0) (i < 2) (i += 1) (a = b + 0.1; b = price); a ==> 20.09
        let t = x; t = price; t ==> error FloatMeetsDecimal
        1m * 12345678901234567890123 ==> 12345678901234567890123
        price * 10 ** 20 ==> 1999000000000000000000.00
        n = price * 100; n ==> 1999
        n = price; n ==> trap InvalidConversion
        round_even(x) + round_even(2.675, 2) ==> 4.68
        round_even(id - 57, -2) ==> 9223372036854775800
        ",
        &inputs(),
    );
}

#[test]
fn under_business_every_plain_number_is_a_decimal() {
    BUSINESS.check(
        r#"
        0.1 + 0.2 ==> 0.3
        2 / 3 ==> 0.6666666666666666666666666667
        n / (n + n) ==> 0.5
        let k = n; k = k / 2; k ==> 1.5
        let rate = 0.19; fn tax(net) (net * 0.19); tax(price) == price * rate ==> true
        x * 1.5 ==> 3.75
        [10, 20][1] + len("abc") ==> 23
        date("2026-12-24") + 7 ==> 2026-12-31
        date("2026-12-24") + price ==> trap InvalidConversion
        while true () ==> error MissingModule
        @again: 1 ==> error MissingModule
        "#,
        &inputs(),
    );
}

/// Mostly amounts of money, and then any size and count of places.
fn any_decimal(random: &mut Rng) -> Decimal {
    let (bits, places) = match random.u8(..8) {
        0 => (random.u32(..=96), random.u32(..=28)),
        1 => ([32, 40, 63, 64][random.usize(..4)], random.u32(..=9)),
        _ => (random.u32(..=20), random.u32(..=4)),
    };
    let digits = random.i128(0..1 << bits) * if random.u8(..5) == 0 { -1 } else { 1 };
    Decimal::from_i128_with_scale(digits, places)
}

/// A text, and what rust_decimal makes of it; `None` where it must trap.
fn expression(random: &mut Rng, inputs: &[(&str, Decimal)], depth: u32) -> (String, Option<Decimal>) {
    if depth == 0 {
        let (literal, (name, value)) = (any_decimal(random), inputs[random.usize(..inputs.len())]);
        return if random.u8(..4) == 0 {
            (format!("({literal}m)"), Some(literal))
        } else {
            (name.into(), Some(value))
        };
    }
    let [(left, a), (right, b)] = [(); 2].map(|()| {
        let depth = random.u32(..depth);
        expression(random, inputs, depth)
    });
    let both = |compute: fn(Decimal, Decimal) -> Option<Decimal>| compute(a?, b?);
    let places = random.u32(..6);
    match random.u8(..12) {
        0 | 1 => (format!("({left} + {right})"), both(Decimal::checked_add)),
        2 | 3 => (format!("({left} - {right})"), both(Decimal::checked_sub)),
        4 | 5 => (format!("({left} * {right})"), both(Decimal::checked_mul)),
        6 => (format!("({left} / {right})"), both(Decimal::checked_div)),
        7 => (format!("({left} % {right})"), both(Decimal::checked_rem)),
        8 => (
            format!("round({left}, {places})"),
            a.map(|a| a.round_dp_with_strategy(places, MidpointAwayFromZero)),
        ),
        9 => (
            format!("round_even(-{left}, {places})"),
            a.map(|a| (-a).round_dp_with_strategy(places, MidpointNearestEven)),
        ),
        10 => (format!("max({left}, abs({right}))"), both(|a, b| Some(a.max(b.abs())))),
        _ => (
            format!("(if {left} < {right} then 1m else 2m)"),
            both(|a, b| Some((1 + i32::from(a >= b)).into())),
        ),
    }
}

#[test]
fn generated_expressions_agree_with_rust_decimal() {
    let count = std::env::var("AIRLOOM_PARITY_COUNT").map_or(100, |count| count.parse().unwrap());
    let mut results = 0;
    for seed in 0..3 * count {
        let random = &mut Rng::with_seed(seed);
        let inputs = ["a", "b", "c"].map(|name| (name, any_decimal(random)));
        let (text, expected) = expression(random, &inputs, 5);
        let found = FLOATS.run(&text, &inputs.map(|(name, value)| (name, value.into())));
        let agrees = expected.map_or(found.starts_with("trap D"), |value| found.parse().ok() == Some(value));
        assert!(agrees, "{text} on {inputs:?} gives {found}, not {expected:?}");
        results += u64::from(expected.is_some());
    }
    assert!(results > 2 * count, "only {results} expressions end without a trap");
}
