//! Fuel and interrupts, through every way to call.

use airloom::air::passes::Budget;
use airloom::catalog::{TrapKind, Type};
use airloom::engine::{BatchError, Builder, Input};
use airloom::runtime::Store;
use airloom::{Bindings, Engine, Error, HostFn, HostInput, Interrupt, Meter};

use super::{COUNT_TO_N, engines_with};

#[derive(Bindings)]
struct Bound {
    n: f64,
}

type Way = fn(&Engine, &str, f64, &mut Meter) -> Option<TrapKind>;

fn kind(error: Error) -> TrapKind {
    let Error::Trap(trap) = error else { panic!("{error}") };
    trap.kind()
}

/// Each runs a text on `n` under the meter, and gives its trap.
const WAYS: [(&str, Way); 5] = [
    ("formula", |engine, text, n, meter| {
        let formula = engine.formula::<(f64,), f64>(text, ["n"]).unwrap();
        formula.call_with((n,), meter).err().map(|trap| trap.kind())
    }),
    ("rule", |engine, text, n, meter| {
        engine.rule::<Bound, f64>(text).unwrap().run_with(&Bound { n }, meter).err().map(|trap| trap.kind())
    }),
    ("script", |engine, text, n, meter| {
        let script = engine.script(text, [HostInput::new("n", Type::F64)]).unwrap();
        script.run_with(&mut [n.into()], meter).err().map(kind)
    }),
    ("batch", |engine, text, n, meter| {
        match engine.batch::<(f64,), f64>(text, ["n"]).unwrap().run_with((&[n],), &mut [0.0], meter).err()? {
            BatchError::Trap { trap, .. } => Some(trap.kind()),
            error => panic!("{error}"),
        }
    }),
    ("store", |engine, text, n, meter| {
        let program = engine.compile(Input::wist(text.into(), [HostInput::new("n", Type::F64)])).unwrap();
        let mut store = Store::new();
        let instance = store.instantiate(&program, |_, _| None).unwrap();
        (store.fuel, store.interrupt) = (meter.fuel, std::mem::take(&mut meter.interrupt));
        let trap = store.run(instance, &mut [n.into()]).err().map(kind);
        (meter.fuel, meter.interrupt) = (store.fuel, std::mem::take(&mut store.interrupt));
        trap
    }),
];

/// Counts to `n` in every way and on every backend, and expects this trap and this much fuel to be spent.
#[track_caller]
fn assert_ends(
    configure: impl Fn(Builder) -> Builder,
    meter: impl Fn() -> Meter,
    n: f64,
    expected: (Option<TrapKind>, u64),
) {
    for engine in engines_with("full-default", &configure) {
        for (name, way) in WAYS {
            let mut meter = meter();
            let (before, trap) = (meter.fuel, way(&engine, COUNT_TO_N, n, &mut meter));
            assert_eq!((trap, before - meter.fuel), expected, "a {name} on {}", engine.backend().name());
        }
    }
}

fn raised() -> Interrupt {
    let interrupt = Interrupt::default();
    interrupt.raise();
    interrupt
}

fn watching(interrupt: &Interrupt) -> Meter {
    let mut meter = Meter::new(u64::MAX);
    meter.interrupt = interrupt.clone();
    meter
}

const INTERRUPTED: (Option<TrapKind>, u64) = (Some(TrapKind::Interrupted), 0);
const REFUSED: (Option<TrapKind>, u64) = (Some(TrapKind::Unmetered), 0);

#[test]
fn the_engines_interrupt_stops_a_call_that_has_a_meter() {
    assert_ends(|it| it.fuel(100).interrupt(&raised()), || Meter::new(50), 3.0, INTERRUPTED);
    assert_ends(|it| it.interrupt(&raised()), || watching(&Interrupt::default()), 3.0, INTERRUPTED);
    assert_ends(
        |it| it.interrupt(&raised()).budget(Budget::default()),
        || Meter::new(u64::MAX),
        3.0,
        INTERRUPTED,
    );
}

#[test]
fn a_meters_interrupt_stops_a_call_on_any_engine_with_checks() {
    let meter = || watching(&raised());
    assert_ends(|it| it.fuel(100), meter, 3.0, INTERRUPTED);
    assert_ends(|it| it.budget(Budget::default().fuel(true)), meter, 3.0, INTERRUPTED);
    assert_ends(|it| it.interrupt(&Interrupt::default()), meter, 3.0, INTERRUPTED);
}

#[test]
fn either_handle_stops_a_loop_that_is_running() {
    let handles = [Interrupt::default(), Interrupt::default()];
    for chosen in &handles {
        let handle = chosen.clone();
        let raise = HostFn::new("raise", move || handle.raise());
        let configure = |it: Builder| it.fuel(1000).interrupt(&handles[0]).function(raise.clone());
        for engine in engines_with("full-default", configure) {
            // A store's program gets no host function from its engine.
            for (name, way) in &WAYS[..4] {
                chosen.clear();
                let trap = way(&engine, "raise(); while n > 0 (); n", 1.0, &mut watching(&handles[1]));
                assert_eq!(trap, Some(TrapKind::Interrupted), "{name}");
            }
        }
        chosen.clear();
    }
}

#[test]
fn the_engines_fuel_holds_unless_the_call_brings_a_limit() {
    let quiet = Interrupt::default();
    assert_ends(|it| it.fuel(10), || watching(&quiet), 50.0, (Some(TrapKind::OutOfFuel), 10));
    assert_ends(|it| it.fuel(10), || watching(&quiet), 5.0, (None, 6));
    // What is left of an unlimited meter after a call is still no limit.
    assert_ends(|it| it.fuel(10), || Meter::new(u64::MAX - 6), 50.0, (Some(TrapKind::OutOfFuel), 10));
    assert_ends(|it| it.fuel(10), || Meter::new(Meter::MOST_FUEL), 50.0, (None, 51));
    assert_ends(|it| it.fuel(10), || Meter::new(4), 5.0, (Some(TrapKind::OutOfFuel), 4));
}

#[test]
fn what_the_code_would_not_check_is_refused() {
    let quiet = Interrupt::default();
    assert_ends(|it| it, || watching(&quiet), 3.0, REFUSED);
    assert_ends(|it| it, || watching(&raised()), 3.0, REFUSED);
    assert_ends(|it| it, || Meter::new(100), 3.0, REFUSED);
    assert_ends(|it| it.interrupt(&quiet), || Meter::new(100), 3.0, REFUSED);
    assert_ends(|it| it, || Meter::new(u64::MAX), 3.0, (None, 0));
}
