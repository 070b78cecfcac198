//! Calls that pass their arguments in registers, and still have a context.

use airloom::catalog::TrapKind;
use airloom::{Date, Decimal, Engine, Formula, HostFn, Meter};

use super::{engines, engines_with};

/// Keeps more values across a call than there are registers, and traps in that call if `n` is zero.
fn crowded(engine: &Engine) -> Formula<(i64,), i64> {
    let values = String::from_iter((1..=24).map(|index| format!("let v{index} = n * {index} + 1; ")));
    let sum = String::from_iter((1..=24).map(|index| format!(" + v{index}")));
    let share =
        "fn share(n: i64, depth: i64) -> i64 (if depth > 0 then share(n, depth - 1) - depth else 100 / n)";
    engine.formula(format!("{share}; {values}share(n, 3){sum}"), ["n"]).unwrap()
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn a_trap_leaves_the_callers_registers_as_they_were() {
    extern "C" fn traps(formula: &Formula<(i64,), i64>) -> u64 {
        formula.call((0,)).is_err_and(|trap| trap.kind() == TrapKind::DivideByZero).into()
    }
    for engine in engines() {
        let (formula, mut kept, has_trapped) =
            (crowded(&engine), [12u64, 13, 14, 15], std::cell::Cell::new(0));
        // SAFETY: this is a call by the C convention, with what that may change declared.
        unsafe {
            std::arch::asm!(
                "call {traps}", traps = sym traps, in("rdi") &formula, out("rax") *has_trapped.as_ptr(), clobber_abi("C"),
                inout("r12") kept[0], inout("r13") kept[1], inout("r14") kept[2], inout("r15") kept[3],
            );
        }
        assert_eq!((has_trapped.get(), kept), (1, [12, 13, 14, 15]));
    }
}

#[test]
fn a_formula_can_be_called_again_after_a_trap_with_its_place() {
    for engine in engines() {
        let formula = crowded(&engine);
        for _ in 0..2 {
            let trap = formula.call((0,)).unwrap_err();
            assert!(trap.kind() == TrapKind::DivideByZero && trap.to_string().contains("100 / n"), "{trap}");
            assert_eq!(formula.call((2,)).unwrap(), 44 + 624);
        }
    }
}

#[test]
fn the_context_finds_a_place_after_any_number_of_arguments() {
    macro_rules! check {
        ($engine:expr, $($name:ident: $ty:ty = $value:expr),*) => {
            let text = ["1000 / a", $(concat!("i64(", stringify!($name), ")")),*].join(" + ");
            let formula = $engine.formula::<(i64, $($ty),*), i64>(text, ["a", $(stringify!($name)),*]).unwrap();
            let mut meter = Meter::new(5);
            assert_eq!(formula.call_with((10, $($value),*), &mut meter).unwrap(), 100 $(+ $value as i64)*);
            assert_eq!(meter.fuel, 4);
            assert_eq!(formula.call((0, $($value),*)).unwrap_err().kind(), TrapKind::DivideByZero);
        };
    }
    for engine in engines_with("full-default-native", |builder| builder.fuel(100)) {
        check!(engine, b: f64 = 2.0, c: i32 = -3);
        check!(engine, b: i64 = 2, c: i64 = 3, d: i64 = 4, e: i64 = 5);
        check!(engine, b: i64 = 2, c: i64 = 3, d: i64 = 4, e: i64 = 5, f: i64 = 6);
        check!(engine, b: i64 = 2, c: f32 = 3.0, d: i64 = 4, e: i64 = 5, f: i64 = 6, g: i64 = 7, h: i64 = 8, i: i64 = 9);
    }
}

#[test]
fn decimals_and_dates_travel_in_registers_too() {
    let number = |text: &str| text.parse::<Decimal>().unwrap();
    for engine in
        engines_with("business", |builder| builder.function(HostFn::new("twice", |it: Decimal| it + it)))
    {
        let two =
            engine.formula::<(i64, Decimal, Decimal), Decimal>("twice(a) / b + n", ["n", "a", "b"]).unwrap();
        assert_eq!(two.call((1, number("-0.75"), number("4"))).unwrap(), number("0.625"));
        assert_eq!(
            two.call((1, number("1"), number("0"))).unwrap_err().kind(),
            TrapKind::DecimalDivideByZero
        );
        // The last of these would have one word in a register of x86-64, and one on the stack.
        let names = ["n", "a", "b", "c"];
        let three = engine.formula::<(i64, Decimal, Decimal, Decimal), Decimal>("c", names).unwrap();
        assert_eq!(three.call((1, number("2"), number("3"), number("-4.5"))).unwrap(), number("-4.5"));
        let later = engine.formula::<(Date, Date), Date>("if a > b then a else b", ["a", "b"]).unwrap();
        let [old, older] = ["1969-07-20", "1903-12-17"].map(|text| text.parse::<Date>().unwrap());
        assert_eq!(later.call((older, old)).unwrap(), old);
    }
}
