//! Dates, operations on strings, written lists, and the modules of all that is new to plain numbers.

use airloom::Date;
use airloom::diag::Code;

use super::*;

fn inputs() -> [(&'static str, Value); 4] {
    [
        ("due", Date::constant(2028, 2, 28).into()),
        ("s", " Miljö ".into()),
        ("n", 2.into()),
        ("id", i64::MAX.into()),
    ]
}

#[test]
fn dates_and_strings() {
    let cases = r#"
        due + 1 ==> 2028-02-29
        n + due ==> 2028-03-01
        due - 365 ==> 2027-02-28
        date("2026-01-01") - due ==> -788
        year(due) * 10000 + month(due) * 100 + day(due) ==> 20280228
        weekday(due) * 10 + weekday(date("0001-01-07")) ==> 17
        due > date("2028-02-27") and due <= due and due != due + 1 and not due < due ==> true
        max(due, due + n) == min(due + 5, due + 2) ==> true
        let text = "2028-" + "02-28"; date(text) == date(due) ==> true
        fn later(d: date) -> date (d + 30); due = later(due); due ==> 2028-03-29
        date("2027-02-29") ==> error BadLiteral
        date("2026-12-24T23:30:00-05:00") ==> error BadLiteral
        date(s) ==> trap InvalidDate
        date("9999-12-31") + 1 ==> trap DateOutOfRange
        due - id ==> trap DateOutOfRange
        due < "2026-01-01" ==> error TypeMismatch
        due + due ==> error TypeMismatch
        upper(trim(s)) + "/" + lower(s) + "." ==> MILJÖ/ miljö .
        "Z" < "a" and "a" <= "a" and "ab" > "a" and not "a" >= "b" ==> true
        s = s + s; len(s) ==> 14
        s + 1 ==> error TypeMismatch
        fn grow(t: str) -> str (grow(t + t)); grow(s) ==> trap TooMuchText
    "#;
    [&FLOATS, &TYPED, &BUSINESS].into_iter().for_each(|bench| bench.check(cases, &inputs()));
}

#[test]
fn written_lists() {
    let cases = r#"
        n in [1, 2, 3] and not n in [1, n + 1] and not n in [] ==> true
        trim(s) in ["SE",⏎ "Miljö",⏎] ==> true
        due in [date("2026-12-24"), due] ==> true
        id in [9223372036854775806] ==> false
        let hits = 0; (hits += 1; n) in [1, 2, (hits += 10; 3)] and hits == 1 ==> true
        let nordic = ["SE", "DK"]; "DK" in nordic and not "DE" in nordic ==> true
        fn tiers() ([10, 20, 30]); tiers()[n] + len(tiers()) ==> 33
        (if n > 5 then [1] else [7, 8])[1] + len(if n > 5 then [1] else []) ==> 8
        sum([1, 2, 3]) + sum([0.5, 0.25], x => x * n) == 7.5 ==> true
        sum([1, 2, 3], x => x * 0.1m) ==> 0.6
        count([1, 2, 3], a => any([2, 3, 4], b => a == b) and all([0, 1], b => a > b)) ==> 2
        all([true, false]) or count([true, true]) != 2 or not any([false, true]) ==> false
        let seen = 0; any([1, 2, 3], x => (seen += 1; x == 2)) and seen == 2 ==> true
        let x = 5; sum([1, 2], x => x) + x ==> 8
        fn big() (if any([1, 20, 30], x => (if x > 9 (return x); false)) then 1 else 0); big() ==> 20
        sum([1, 2], x => x) + x ==> error UnknownName
        let net = 100; sum([1, 2], x => (let net = x * 2; net)) + net ==> 106
        let x = 100; sum([1, 2], x => (let x = x * 2; x)) + x ==> 106
        sum([1, 2], x => (let y = x; y)) + y ==> error UnknownName
        if n in[1, 2] then 5 else 6 ==> 5
        [1, 2][n] ==> trap IndexOutOfRange
        [1, 2][-1] ==> trap IndexOutOfRange
        [1, "a"][0] ==> error TypeMismatch
        [n][0] ==> error TypeMismatch
        [1, 2] ==> error TypeMismatch
        "a" in s ==> error TypeMismatch
        s in [1] ==> error TypeMismatch
        n in [1,000] ==> error Misleading
        count([1, 2]) ==> error TypeMismatch
        max([1], x => x) ==> error TypeMismatch
        (n ?? 5) + 1 == 3 and has(n) ==> true
        n ?? 5 + 1 ==> error Misleading
    "#;
    [&FLOATS, &TYPED, &BUSINESS].into_iter().for_each(|bench| bench.check(cases, &inputs()));
    FLOATS.check(
        "
        [1, 2][0.5] ==> error BadLiteral
        sum([60, 0], x => 2 ** x) ==> trap InexactInteger
        sum([-1, 2], x => 2 ** x) ==> 4.5
        sum([9007199254740993, 2]) ==> 9007199254740995
        sum([1, 2], x => id) ==> trap IntegerOverflow
        let t = 1; sum([1, 2, 3, 4], x => (t = t * 30011; 0)) + t ==> trap InexactInteger
        let k = 0; while true (k = k + sum([1, 2], x => (if k > 3 (break); x))); k ==> 6
        goto @in; sum([1], x => (@in: x)) ==> error OutOfPlace
        ",
        &inputs(),
    );
}

#[test]
fn no_new_word_is_reserved() {
    FLOATS.check(
        "
        let in = 3; let sum = 4; let date = 5; let dec = 6; let has = 7; in * sum + date * dec + has ==> 49
        let in = 3; if in > 1 in else 0 ==> 3
        let in = 3; if in > 1 in - 1 else 0 ==> 2
        let in = 3⏎in = in + 1⏎in ==> 4
        let in = 2; in in [1, 2] ==> true
        fn in(a) (a + 1); if true in(1) else 0 ==> 2
        fn sum(a, b) (a + b); fn has(a) (a); fn date(a: str) (a); sum(1, has(2)) + len(date(\"x\")) ==> 4
        ",
        &[],
    );
}

#[test]
fn each_addition_is_a_module_that_a_dialect_can_leave_out() {
    let inputs = [
        HostInput::new("price", Type::Dec),
        HostInput::new("due", Type::Date),
        HostInput::new("s", Type::Str),
    ];
    let uses = [
        ("Decimals", &["1.5m", "price * 2", "dec(1)", "round_even(1.5)"][..]),
        ("Records", &["`s`"]),
        ("Lists", &["s in [\"a\"]", "len([1])"]),
        ("MissingValues", &["s ?? \"\"", "has(s)"]),
        ("Dates", &["due + 1", "due < due", "year(due)", "date(\"2026-12-24\")"]),
        ("StringOperations", &["s + s", "s < s", "trim(s)"]),
    ];
    for (module, texts) in uses {
        let (whole, without) = (Dialect::default(), dialect(&format!("use FullLanguage\nexclude {module}")));
        for text in texts {
            lower(text, &Environment::new(&whole).inputs(&inputs)).unwrap();
            let errors = lower(text, &Environment::new(&without).inputs(&inputs)).unwrap_err();
            assert!(errors[0].code == Code::MissingModule && errors[0].message.contains(module), "{errors}");
        }
    }
    // Such a file was valid before the whole language had these modules.
    let narrow = dialect("use FullLanguage\nexclude Strings,Conversions,HostInterop");
    assert_eq!(lower("1 + 1", &Environment::new(&narrow)).unwrap().result, Some(Type::F64.into()));
}
