//! Two passes from outside Airloom: one on SSA turns whole powers into multiplications, and one on AIR counts the
//! calls that a program makes of its host.
//!
//! Run it with `cargo run --example outside_pass`.

use airloom::air::{self, Linkage};
use airloom::catalog::{Intrinsic, Type};
use airloom::diag::{Diagnostic, Diagnostics};
use airloom::engine::{Engine, Input};
use airloom::route::Property;
use airloom::runtime::{ImportFn, Item, Store, Value};
use airloom::ssa::{self, Editor, Graph, Operation};
use airloom::{Dialect, Error};

/// The exponent, if it is a small whole constant.
fn whole(exponent: Operation) -> Option<u32> {
    let Value::F64(exponent) = exponent.constant()?.into() else { return None };
    (exponent.fract() == 0.0 && (1.0..=64.0).contains(&exponent)).then_some(exponent as u32)
}

/// Computes `pow(x, 10)` by squaring, in four multiplications.
fn expand_powers(graph: &Graph, editor: &mut Editor) -> Result<(), Diagnostic> {
    for power in graph.operations().filter(|it| it.intrinsic() == Some(Intrinsic::F64_POW)) {
        let [base, exponent] = power.operands()[..] else { continue };
        let Some(exponent) = whole(exponent) else { continue };
        editor.before(power.id())?;
        let mut product = base.id();
        for bit in (0..exponent.ilog2()).rev() {
            product = editor.apply(Intrinsic::F64_MUL, &[], &[product, product])?[0];
            if exponent >> bit & 1 == 1 {
                product = editor.apply(Intrinsic::F64_MUL, &[], &[product, base.id()])?[0];
            }
        }
        editor.replace(power.id(), product)?;
        editor.remove(power.id())?;
    }
    Ok(())
}

/// Adds one to an exported global before each call of an import.
fn count_host_calls(module: &mut air::Module) -> Result<(), Diagnostics> {
    let calls = module.global("host_calls", 0i64, Linkage::Export);
    module.rewrite(|old, function, code| {
        for inst in old.code(function) {
            if inst.callee().is_some_and(|callee| old.declarations().linkage(callee) == Some(Linkage::Import))
            {
                code.at(inst.pos()).global_get(calls).push(1i64).i64_add().global_set(calls);
            }
            code.keep(&[*inst]);
        }
        Ok(())
    })
}

/// Savings after ten years.
const PROGRAM: &str = "\
import fn growth() -> f64
extern savings: f64
call growth
push f64 10
f64.pow
extern.get savings
f64.mul";

#[cfg_attr(test, test)]
fn main() -> Result<(), Error> {
    // Multiplying rounds in another way than `pow`, so the dialect has to agree.
    let powers = ssa::Module::pass("powers", |module, _| module.edit(expand_powers))
        .requires(Property::Capability("fast-math"))
        .requires(Property::Capability("f64.mul"));
    let counting = air::Module::pass("count-host-calls", |module, _| count_host_calls(module));
    let dialect = Dialect::parse(&"dialect Fast\nenable Ssa\ncapability fast-math".into())?;
    let engine = Engine::builder(dialect).add_stage(powers).add_stage(counting).build()?;

    let optimized = engine.reporting(&mut Default::default()).ssa(Input::air(PROGRAM.into()))?.to_string();
    println!("{optimized}");
    assert_eq!((optimized.matches("f64.pow").count(), optimized.matches("f64.mul").count()), (0, 5));

    let mut store = Store::new();
    let growth = store.add_function(ImportFn::new(air::Signature::new([], [Type::F64]), |_, _, results| {
        results[0] = Value::F64(1.5);
        Ok(())
    }));
    let instance =
        store.instantiate(&engine.compile(Input::air(PROGRAM.into()))?, |_, _| Some(growth.into()))?;
    for _ in 0..3 {
        assert_eq!(store.run(instance, &mut [Value::F64(1024.0)])?, Some(Value::F64(59049.0)));
    }
    let Some(Item::Global(calls)) = store.export(instance, "host_calls") else {
        panic!("the pass exports it")
    };
    assert_eq!(store.global(calls)?, Value::I64(3));
    Ok(())
}
