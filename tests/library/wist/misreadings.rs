//! Text that would run, but not as its author means it.

use airloom::diag::Code;

use super::*;

#[test]
fn a_date_is_not_arithmetic() {
    FLOATS.check(
        "
        x >= 2026-12-24 ==> error Misleading
        31/12/2024 ==> error Misleading
        12/31/2024 ==> error Misleading
        1/2/2024 ==> error Misleading
        2024/1/5 ==> error Misleading
        24-12-2026 ==> error Misleading
        x - 2026-01-05 ==> error Misleading
        x < 9999-12-31 ==> error Misleading
        max(x, 2026-02-30) ==> error Misleading
        31/12/24 ==> error Misleading
        26-12-24 ==> error Misleading
        x > 2026-12 ==> error Misleading
        03/2026 ==> error Misleading
        24.12.2026 ==> error BadLiteral
        100-20-5 ==> 75
        1000-10-10 ==> 980
        2026 - 12 - 24 ==> 1990
        2026-12 ==> 2014
        x / 12 / 100 ==> 2
        x/12/10/10 ==> 2
        1200/12/10 ==> 10
        10/2/5 ==> 1
        2026-12-24.5 ==> 1989.5
        ",
        &[("x", Value::F64(2400.0))],
    );
}

#[test]
fn a_comma_in_a_number_does_not_separate_arguments() {
    FLOATS.check(
        "
        max(x, 1,000) ==> error Misleading
        max(x,1,000) ==> error Misleading
        max(x,1,500) ==> error Misleading
        max(1,000,000) ==> error Misleading
        min(x,1,234.56) ==> error Misleading
        max(x, 1.234,56) ==> error Misleading
        round(x*1,19) ==> error Misleading
        round(x * 0,5) ==> error Misleading
        round(2,5) ==> error Misleading
        pow(1,05) ==> error Misleading
        clamp(x, 0,5) ==> error Misleading
        fn f(a, b, c) (a); f(x, 2,5) ==> error Misleading
        max(1,2) + pow(2,10) ==> 1026
        max(1,2,3) + min(5,100) ==> 8
        clamp(x,0,100) ==> 2
        max(x-1,0) + pow(x+1,2) + min(x*2,10) ==> 14
        round(x*1.075,2) + round(x,2) ==> 4.15
        round(x*100,0) ==> 200
        round(x / 3, 2) ==> 0.67
        ",
        &[("x", Value::F64(2.0))],
    );
}

#[test]
fn a_percent_sign_is_not_a_remainder() {
    FLOATS.check(
        "
        x * rate% - 5 ==> error Misleading
        x * rate%-5 ==> error Misleading
        x * rate % - 5 ==> error Misleading
        x * 15 % - 5 ==> error Misleading
        x * (rate + 1)% -5 ==> error Misleading
        x * rate% + 5 ==> error Misleading
        x * (1 - rate %) ==> error Misleading
        let r = rate%⏎x * r ==> error Misleading
        x % -rate ==> 2
        x%rate + x % rate + x%(rate) ==> 6
        ",
        &[("x", Value::F64(17.0)), ("rate", Value::F64(5.0))],
    );
}

#[test]
fn each_error_says_how_to_write_either_meaning() {
    let inputs = [HostInput::new("x", Type::F64), HostInput::new("n", Type::I32)];
    for (bench, text, hints) in [
        (&FLOATS, "x > 2026-12-24", ["`date(\"2026-12-24\")`", "`2026 - 12 - 24`"]),
        (&FLOATS, "round(x*1,19)", ["`1.19`", "`1, 19`"]),
        (&FLOATS, "max(x, 1,000)", ["`1_000`", "`1, 000`"]),
        (&FLOATS, "2 * x% - 5", ["`(x / 100)`", "`a % -b`"]),
        (&FLOATS, "x.total", ["no member `total`", "only a record has members"]),
        (&FLOATS, "let k: i64 = 2.5", ["`2.5`", "`round(…)`"]),
        (&TYPED, "x * (n / 100)", ["`a / 100.0`", "`i64(a / b)`"]),
        (&TYPED, "let total = 0; total += x", ["`0.0`", "`let total: f64 = …`"]),
        (&TYPED, "let k: i64 = x", ["`i64(round(…))`", "`i64(…)`"]),
    ] {
        let errors = lower(text, &Environment::new(&bench.dialect).inputs(&inputs)).unwrap_err().to_string();
        assert!(hints.iter().all(|hint| errors.contains(hint)), "{errors}");
    }
}

#[test]
fn a_truncated_quotient_stays_among_integers() {
    TYPED.check(
        "
        price * (1 - pct / 100) ==> error TruncatedQuotient
        round(cents * 19 / 100) ==> error TruncatedQuotient
        ceil(cents / 100) ==> error TruncatedQuotient
        round(cents / 100, 2) ==> error TruncatedQuotient
        price * (1 / 3) ==> error TruncatedQuotient
        price ** (1 / 2) ==> error TruncatedQuotient
        cents ** (1 / 2) ==> error TruncatedQuotient
        sqrt(cents / 100) ==> error TruncatedQuotient
        f64(cents / 100) ==> error TruncatedQuotient
        pct / 100 > 0.1 ==> error TruncatedQuotient
        let share = pct / 100; price * abs(-share) ==> error TruncatedQuotient
        let share = pct; share /= 100; price * share ==> error TruncatedQuotient
        let share: f64 = pct / 100 ==> error TruncatedQuotient
        price = pct / 100 ==> error TruncatedQuotient
        price * (if pct > 0 then pct / 100 else 1) ==> error TruncatedQuotient
        if pct > 0 then pct / 100 else 0.5 ==> error TruncatedQuotient
        let q = 1; while price > 0 (price -= q; q = pct / 2) ==> error TruncatedQuotient
        fn f(x) (x); f(pct / 100) ==> error TruncatedQuotient
        fn f() (pct / 100); price * f() ==> error TruncatedQuotient
        fn f() -> f64 (pct / 100); f() ==> error TruncatedQuotient
        cents / 100 + cents / 10 % 10 ==> 7
        cents / 100 == 2 ==> true
        price * (1 - pct / 100.0) ==> 68
        price * (6 / 3) ==> 160
        price * pct / 100 ==> 12
        price * i32(cents / 100) ==> 160
        let whole: int = cents / 100; price * whole ==> 160
        fn whole() -> int (cents / 100); price * whole() ==> 160
        round(price / 3, pct / 10) ==> 26.7
        ",
        &[("price", Value::F64(80.0)), ("pct", 15.into()), ("cents", 250.into())],
    );
}

#[test]
fn a_let_captures_neither_a_mutable_input_nor_a_loops_variable() {
    FLOATS.check(
        "
        if price > 50 (let allow = false) ==> error Captured
        let allow = false ==> error Captured
        fn deny() (let allow = false); deny() ==> error Captured
        while price > 50 (let price = price - 1) ==> error Captured
        let t = 0; for (let i = 0) (i < 3) (i += 1) (for (let i = 0) (i < 3) (i += 1) (t += 1)); t ==> error Captured
        let t = 0; for (let i = 0) (i < 3) (i += 1) (if t == 0 (let i = i * 2); t += i); t ==> error Captured
        let i = 0; while i < 3 (i += 1; for (let j = 0) (j < 3) (j += 1) (let i = 7)) ==> error Captured
        let n = 3; for (let i = 0) (i < n) (i += 1) (let n = 1) ==> error Captured
        let t = 0; for (let i = 0) (i < 3) (i += 1) (t += 1); for (let i = 0) (i < 3) (i += 1) (t += 1); t ==> 6
        let i = 0; while i < 3 (let i = i + 1); i ==> 3
        let price = price * 2; price ==> 160
        ",
        &[("price", Value::F64(80.0)), ("allow", true.into())],
    );
}

#[test]
fn a_let_hides_no_input_from_a_function_that_is_called_after_it() {
    let (engine, rate) = (Engine::default(), [HostInput::new("rate", Type::F64)]);
    let check = |rest: &str| engine.validate(&*format!("fn tax(sum) (sum * rate)\n{rest}"), &rate);
    assert_eq!(check("let rate = 0.2; tax(100)").unwrap_err()[0].code, Code::Captured);
    assert_eq!(check("let rate = rate * 2; tax(100) + rate").unwrap_err()[0].code, Code::Captured);
    check("let rate = tax(2); rate").unwrap();
    check("fn own() (let rate = 0.2; tax(rate)); own()").unwrap();
}

#[test]
fn a_host_that_reads_an_input_back_lets_no_variable_take_its_name() {
    let (engine, discount) = (Engine::default(), HostInput::new("discount", Type::F64));
    let text = "let discount = 5; 80 - discount";
    assert_eq!(engine.validate(text, &[discount.clone().mutable()]).unwrap_err()[0].code, Code::Captured);
    engine.validate(text, &[discount]).unwrap();
}
