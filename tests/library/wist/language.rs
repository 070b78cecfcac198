//! What programs mean, and which are refused.

use airloom::dialect::LanguageModule;

use super::*;

#[test]
fn expressions() {
    FLOATS.check(
        r#"
        1_000.5 + .5 + 010 ==> 1011
        10e-3 ==> 0.01
        2 * 10 ** -2 ==> 0.02
        -3 ** 2 ==> -9
        (-3) ** 2 ==> 9
        2 ** 2 ** 3 ==> 256
        100 - 10 - 1 + 64 / 4 / 2 ==> 97
        -0 ==> -0
        1 / 0 ==> inf
        -7 % 4 + 7%(4) + 5.5 % 2 ==> 1.5
        0.1 + 0.2 == 0.3 ==> false
        miljöavgift + 4 ==> 6
        let order = 2; let 価格 = 3; let abs = -4; order * 価格 + abs(abs) ==> 10
        not 1 > 2 and miljöavgift > -1 ==> true
        true or false and false ==> true
        !false && (false || 2 != 2) == false ==> true
        (true or false) and (false or true) and not (true and false) ==> true
        let n = 0; let b = true or (n = 1; true); n ==> 0
        let nan = 0 / 0; nan == nan or nan < nan or nan >= nan ==> false
        let nan = 0 / 0; if 0 < nan then 0 else nan ==> NaN
        "a\"\u{e5}" ==> a"å
        len("miljö") + 0.5 ==> 5.5
        "a" != "b" and contains("abc", "b") and ends_with("abc", "bc") ==> true
        ==> null
        let x = 1 ==> null
        1e999 ==> error BadLiteral
        if true then i32(16777217) else f32(1) ==> 16777217
        let y: i64 = 2.50e1; y ==> 25
        let y: i64 = 9007199254740993.0; y == 9007199254740993 ==> true
        let y: i64 = 2.0000000000000000001 ==> error BadLiteral
        let y: i64 = 2 ** 53 - 1; y ==> 9007199254740991
        let y: i64 = 2 ** 53 + 1; y ==> 9007199254740993
        let y: i64 = 2.0 ** 53 + 1; y ==> trap IntegerOverflow
        fn f(x: ptr) (x) ==> error UnknownName
        1_ ==> error BadLiteral
        0x10 ==> error BadLiteral
        7l ==> error MissingModule
        1.5m ==> 1.5
        System.Math.PI ==> error DotNet
        Math.Sqrt(4) ==> error DotNet
        1 + ==> error Syntax
        ( ==> error Syntax
        ) ==> error Syntax
        "open ==> error Syntax
        1 + true ==> error TypeMismatch
        "a" < 1 ==> error TypeMismatch
        1 + () ==> error TypeMismatch
        "#,
        &[("miljöavgift", Value::F64(2.0))],
    );
}

#[test]
fn built_in_functions() {
    FLOATS.check(
        "
        min(3, 1, 2) + max(3, 7) * 10 ==> 71
        clamp(5, 0, 3) * 10 + clamp(-5, 1, 3) ==> 31
        round(-2.5) + floor(-1.5) * 10 + ceil(1.2) * 100 ==> 177
        round(1.005, 2) ==> 1.01
        round(1250, -2) ==> 1300
        round(1, 0.5) ==> error BadLiteral
        round(1, 1 / 2) ==> trap InvalidConversion
        sqrt(16) + pow(2, 3) + exp(0) + ln(1) + log10(100) + sin(0) + cos(0) + tan(0) ==> 16
        is_nan(0 / 0) and not is_finite(1 / 0) and not is_finite(0 / 0) and is_finite(1e308) ==> true
        int(7.9) / int(2.9) ==> 3.5
        int(3e9) ==> trap IntegerOverflow
        abs(1, 2) ==> error ArgumentCount
        max(1) ==> error ArgumentCount
        sqr(4) ==> error UnknownName
        ",
        &[],
    );
}

#[test]
fn typed_numbers() {
    TYPED.check(
        "
        7 / 2 ==> 3
        7 / 2.0 ==> 3.5
        1 / 3f ==> 0.33333334
        0.1f + 0d ==> 0.10000000149011612
        let x: float = 0.1; x ==> 0.1
        10000000 * 1000 ==> trap IntegerOverflow
        big * 1000 ==> trap IntegerOverflow
        big * 1000l ==> 10000000000
        3000000000 + 1 ==> 3000000001
        -2147483648 - 1 ==> trap IntegerOverflow
        -(-2147483648) ==> trap IntegerOverflow
        abs(-2147483648) ==> trap IntegerOverflow
        -9223372036854775808 / -1 ==> trap IntegerOverflow
        9223372036854775808 ==> error BadLiteral
        -2147483648 % -1 ==> 0
        big / 0 ==> trap DivideByZero
        3 ** 30 ==> 205891132094649
        sqrt(2) ==> 1.4142135623730951
        abs(-3) + min(big, 5l, 9) * 10 + max(-1, -2) ==> 52
        clamp(5, 0, 3) * 100 + clamp(-5, 1, 3) * 10 + clamp(2, 1, 3) ==> 312
        clamp(0, 5, 3) ==> trap ReversedBounds
        (if big > 0 then big else 0.5) / 4000000 ==> 2.5
        let n: long = big; n * n ==> 100000000000000
        let n = 1; n = 2.5 ==> error TypeMismatch
        let n = 1; n += 0.5 ==> error TypeMismatch
        int(3000000000) ==> trap IntegerOverflow
        fn half(n) (n / 2); half(7) ==> 3.5
        fn fib(n: int) (if n < 2 then n else fib(n - 1) + fib(n - 2)); fib(10) / 2 ==> 27
        fn f(n: int) (if n == 0 then 0 else f(n - 1) + 0.5); f(3) ==> 1.5
        fn f(n: int) -> long (n); f(big) * 1000 ==> 10000000000
        ",
        &[("big", Value::I32(10_000_000))],
    );
}

#[test]
fn typed_inputs_among_plain_numbers() {
    FLOATS.check(
        "
        a / b ==> 3.5
        id == other ==> false
        a = a + 1; a ==> 8
        a = a / b ==> trap InvalidConversion
        let n: int = 1.5 ==> error BadLiteral
        ",
        &[
            ("a", 7.into()),
            ("b", 2.into()),
            ("id", (1i64 << 60).into()),
            ("other", ((1i64 << 60) + 1).into()),
        ],
    );
}

#[test]
fn statements() {
    FLOATS.check(
        "
        let x = 10; x += 2; x -= 1 + 1; x *= 2 + 1; x /= 4; x ==> 7.5
        let x = 1; let x = x > 0; x ==> true
        (let x = 5); x ==> 5
        if c (let x = 1) else (let x = true; let x = 2); x ==> 1
        let y = if c then 1 else 2; y ==> 1
        if not c 1 else if c 2 else 3 ==> 2
        if c⏎-1⏎else⏎1 ==> -1
        if c (1); else (2) ==> 1
        if c (1) + 1 else 3 ==> 2
        (if c (1) else (2)) + 10 ==> 11
        let x =⏎1 +⏎2⏎* 3⏎x ==> 7
        max(1⏎- 5,⏎-9) ==> -4
        let x = 1;⏎-x ==> -1
        let t = 0; for (let i = 0) (i < 9) (i += 1) (if i == 2 continue; if i == 5 break; t += i); t ==> 8
        let t = 0; while true (t += 1; t = t + (if t > 3 break else 0)); t ==> 4
        let t = 1; t = 5 + (if c goto @out else 1); @out: t ==> 1
        let n = 0; goto @inside; while n < 5 (n += 10; @inside: n += 1); n ==> 12
        let i = 5; let n = 0; @again: let old = i; i -= 1; if old > 0 (n += 1; goto @again); n ==> 5
        while true (let found = 3; break); found ==> 3
        if c and (let x = 4; true) (x) else (0) ==> 4
        if c (let x = 1); x ==> error Unassigned
        if c (let c = false); c ==> error Captured
        if c (let x = 1) else (let x = true); x ==> error Unassigned
        while c (let x = 1); x ==> error Unassigned
        goto @past; let x = 1; @past: x += 1 ==> error Unassigned
        if c (1) else (true) ==> error TypeMismatch
        if c then 1 ==> error Syntax
        let a = 1; let b = a = 2 ==> error Syntax
        break ==> error OutOfPlace
        return 1 ==> error OutOfPlace
        1 + (@in: 2) ==> error OutOfPlace
        ",
        &[("c", true.into())],
    );
}

#[test]
fn functions() {
    FLOATS.check(
        r#"
        even(9); fn even(n) (n == 0 or odd(n - 1)); fn odd(n) (n != 0 and even(n - 1)) ==> false
        fn sign(x) (if x < 0 return -1; 1 + (if x == 0 return 0 else 0)); sign(-5) + sign(0) * 10 + sign(2) * 100 ==> 99
        fn root(n) (let i = 0; while true (if i * i >= n return i; i += 1)); root(50) ==> 8
        fn bump(n) (if n == 0 return; rate += 1; bump(n - 1)); bump(3); rate ==> 5
        fn next() (rate += 1; rate); next(); next() ==> 4
        fn abs(x) (42); abs(1) ==> 42
        fn rate(s: str) (len(s) * rate); rate("abc") ==> 6
        fn down(n) (down(n + 1) + 1); down(0) ==> trap StackExhausted
        let x = 1; fn f() (x); f() ==> error UnknownName
        fn f() (goto @end); @end: ==> error UnknownName
        fn f(x) (if x > 0 return 1); 1 ==> error TypeMismatch
        fn f(x) (x); f(true) ==> error TypeMismatch
        fn f(x) (x); f() ==> error ArgumentCount
        fn f(x) (x); f(1); 2 ==> error Discarded
        fn f() (1); fn f() (2) ==> error DuplicateName
        fn f(a, a) (1) ==> error DuplicateName
        (fn f() (1)) ==> error OutOfPlace
        "#,
        &[("rate", Value::F64(2.0))],
    );
}

#[test]
fn nothing_is_silently_wrong() {
    FLOATS.check(
        "
        let y = x⏎- 2⏎y ==> error Misleading
        if x > 0 (1) else (2) * 3 ==> error Misleading
        if x > 0 then 1 else 2⏎+ 3 ==> error Misleading
        max(0, if x > 0 then 1 else 2⏎+ 3) ==> error Misleading
        if x = 1 (2) else (3) ==> error Misleading
        if (x = 1) (2) else (3) ==> error Misleading
        while x > 0 and x = 1 () ==> error Misleading
        1 < x < 3 ==> error Misleading
        x * 15% ==> error Misleading
        x * 15%-2 ==> error Misleading
        max(x, 1,5) ==> error Misleading
        x + 1; x ==> error Discarded
        x == 2⏎x ==> error Discarded
        while x < 0 (x + 1) ==> error Discarded
        if x > 0 (1) ==> error Discarded
        let y = if x > 0 (1) elif x < 0 (2) ==> error Discarded
        let y = if x > 0 (x = 1) ==> error TypeMismatch
        if x > 0 (x = 1) else (2) ==> error TypeMismatch
        ",
        &[("x", Value::F64(2.0))],
    );
}

#[test]
fn a_dialect_can_trap_on_what_is_not_finite() {
    Bench::new(dialect("use FullLanguage,FiniteNumbers")).check(
        "
        1e308 + 1 / 2 > 0 ==> true
        1 / (1 / 0) ==> trap NonFinite
        sqrt(-1) > 0 ==> trap NonFinite
        10 ** 400 ==> trap NonFinite
        let x = 1e308; x *= 10 ==> trap NonFinite
        let x: float = 1e30 * 1e30 ==> trap NonFinite
        ",
        &[],
    );
}

#[test]
fn a_forbidden_operation_has_no_other_spelling() {
    Bench::new(dialect("use FullLanguage\nforbid f64.div\nforbid f64.pow\nenable Ssa")).check(
        "
        2 * 3 ==> 6
        4 / 2 ==> error Forbidden
        let x = 4; x /= 2 ==> error Forbidden
        if false (4 / 2) else (1) ==> error Forbidden
        2 ** 2 ==> error Forbidden
        pow(2, 2) ==> error Forbidden
        ",
        &[],
    );
}

#[test]
fn syntax_exists_only_where_its_module_is_selected() {
    use LanguageModule::*;
    let uses: &[(LanguageModule, &[&str])] = &[
        (Whitespaces, &[" "]),
        (Comments, &["// a", "/* a */"]),
        (SemicolonAsNewLine, &["1;", "if true 1; else 2"]),
        (Scopes, &["(1)"]),
        (Identifier, &["x", "x = 1"]),
        (Numbers, &["1"]),
        (Arithmetic, &["x + x", "-x", "-1", "x / x"]),
        (Variables, &["let y = 1"]),
        (Equality, &["x = 1"]),
        (ComparisonConditions, &["x == x", "x <= x"]),
        (BooleanConditions, &["true", "x > 1 and x > 2", "not x > 1"]),
        (Conditions, &["if true then 1 else 2"]),
        (Loops, &["while false ()", "for () (false) () ()"]),
        (Labels, &["@a:", "goto @a; @a:"]),
        (FunctionCalls, &["abs(1)"]),
        (SafeMathFunctions, &["abs(1)"]),
        (Remainder, &["x % 2"]),
        (Power, &["x ** 2"]),
        (LogicalSymbols, &["!true", "true && true", "true || true"]),
        (CompoundAssignment, &["x += 1", "x /= 1"]),
        (LoopControl, &["while true (break)", "while false (continue)"]),
        (Functions, &["fn f() (1)"]),
        (Conversions, &["i32(x)", "int(x)"]),
        (Strings, &["\"a\"", "len(s)"]),
    ];
    let inputs = [HostInput::new("x", Type::F64).mutable(), HostInput::new("s", Type::Str)];
    for &(module, texts) in uses {
        let stands = |other: &LanguageModule| {
            let alone = airloom::Dialect::builder("Alone").uses([other.name()]).exclude([module.name()]);
            alone.build().is_ok_and(|it| it.modules().contains(*other))
        };
        let rest: Vec<&str> =
            FLOATS.dialect.modules().iter().filter(stands).map(LanguageModule::name).collect();
        let without = dialect(&format!("use {}", rest.join(",")));
        for text in texts {
            lower(text, &Environment::new(&FLOATS.dialect).inputs(&inputs)).unwrap();
            let errors = lower(text, &Environment::new(&without).inputs(&inputs)).unwrap_err();
            let message = format!("needs the module {module}, which dialect Pricing leaves out");
            assert!(errors.iter().any(|error| error.message.ends_with(&message)), "{text}: {errors}");
        }
    }
}

#[test]
fn each_preset_has_its_language() {
    for (preset, accepted, refused) in [
        ("function-calls-safe-math", "if 1 < 2 then abs(1) else 2", "while false ()"),
        ("minimal-arithmetic", "(1 + 2) * -3", "let x = 1"),
        ("minimal-arithmetic-native", "(1 + 2) * -3", "1 < 2"),
        ("pricing-restricted", "let x = 7l; x * 2", "let x = 1; x = 2"),
        ("composition-restricted", "if 1 < 2 and true (1) else (2)", "let x = 1"),
    ] {
        let dialect = Dialect::preset(preset).unwrap();
        lower(accepted, &Environment::new(&dialect)).unwrap();
        assert_eq!(lower(refused, &Environment::new(&dialect)).unwrap_err()[0].code.name(), "MissingModule");
    }
}
