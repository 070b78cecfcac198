//! The ways in which Airloom compiles a program, all of which must agree.

use airloom::backend::Options;
use airloom::engine::Builder;
use airloom::{Dialect, Engine, Limits};

/// An engine, and what it is called in messages.
pub type Named = (&'static str, Engine);

/// Every configuration, with the default dialect and limits.
pub fn engines() -> Vec<Named> {
    let built = builders(&Dialect::default(), Limits::default()).map(|(name, it)| (name, it.build()));
    built.map(|(name, engine)| (name, engine.expect("the host has a JIT"))).into()
}

/// Every configuration, with the checks between its stages on. The first is the oracle.
pub fn builders(dialect: &Dialect, limits: Limits) -> [(&'static str, Builder); 5] {
    airloom::runtime::use_guard_pages();
    let engine = |name: &'static str, adjust: fn(&mut Options)| {
        let mut options = Options::default();
        (options.verify_each, options.limits) = (true, limits);
        adjust(&mut options);
        let backend = name.split([' ', ',']).next().unwrap_or(name);
        (name, Engine::builder(dialect.clone()).backend(backend).options(options))
    };
    [
        engine("interpreter -O0", |options| options.optimize = false),
        engine("interpreter", |_| ()),
        engine("native -O0", |options| options.optimize = false),
        engine("native", |_| ()),
        engine("native, unguarded, baseline", |it| (it.guard_pages, it.baseline) = (false, true)),
    ]
}
