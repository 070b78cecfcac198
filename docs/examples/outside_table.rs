//! A crate that brings intrinsics of its own, from `outside_table.toml`.

use airloom::air::Module;
use airloom::catalog::Type;
use airloom::diag::Source;
use airloom::engine::Input;
use airloom::runtime::Store;
use airloom::{Dialect, Engine, Error, HostFn, Value};

mod extra {
    airloom::intrinsics!("docs/examples/outside_table.toml");
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn run(engine: &Engine, input: impl Into<Input>, bindings: &mut [Value]) -> Result<Option<Value>, Error> {
    let mut store = Store::new();
    let instance = store.instantiate(&engine.compile(input)?, |_, _| None)?;
    store.run(instance, bindings)
}

fn main() -> Result<(), Error> {
    // Register first, so that dialects and engines know the rows.
    let rows = extra::register()?;
    let engine = Engine::new(Dialect::default())?;

    let mut module = Module::new();
    let x = module.binding("x", Type::I64);
    module.main().extern_get(x).push(36i64).intrinsic(rows.extra_gcd);
    assert_eq!(run(&engine, module, &mut [Value::I64(84)])?, Some(Value::I64(12)));

    // On constants, the optimizer evaluates the row itself.
    let text =
        || Input::air(Source::new("lerp.air", "push f64 10\npush f64 20\npush f64 0.25\nextra.f64.lerp"));
    assert_eq!(run(&engine, text(), &mut [])?, Some(Value::F64(12.5)));
    let optimized = engine.reporting(&mut Default::default()).ssa(text())?.to_string();
    assert!(optimized.contains("12.5") && !optimized.contains("lerp"));
    println!("{optimized}");

    // A row with `writes` runs each time that the program says so.
    let tickets = Input::air("extra.ticket\ndrop\nextra.ticket".into());
    assert_eq!(run(&engine, tickets, &mut [])?, Some(Value::I64(2)));

    // Wist calls a row by the name that the host gives it.
    let gcd = HostFn::intrinsic("gcd", rows.extra_gcd)?;
    let engine = Engine::builder(Dialect::default()).function(gcd).build()?;
    assert_eq!(engine.formula::<(i64,), i64>("gcd(n, 36)", ["n"])?.call((84,))?, 12);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
