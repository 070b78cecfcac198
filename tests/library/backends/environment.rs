//! What a backend reaches through its environment, and how its mistakes end.

use airloom::air::{Attribute, FunctionId, Inst, Module, Signature, Verified};
use airloom::backend::{self, Backend, Options};
use airloom::catalog::{Capabilities, Constant, TrapKind, Type};
use airloom::diag::{Diagnostic, Pos, Source};
use airloom::runtime::{Context, Datum, Environment, Executable, ImportFn, Store};
use airloom::{Error, Value};

const TEXT: &str = r#"
extern name: str
extern count: i64
global total: i64 = 40
import fn greet(str) -> str
fn own() {
}
extern.get count
extern.set count
global.get total
drop
str.const "!"
call greet
str.len
func.ref own
call_indirect ()
"#;

type Body = for<'c> fn(&mut Environment<'c>, &Module) -> Result<Vec<Datum<'c>>, TrapKind>;

/// Runs a closure in place of any program.
struct Scripted(Body, Option<Verified>);

// SAFETY: the closures use only what checks their mistakes.
unsafe impl Backend for Scripted {
    fn name(&self) -> &'static str {
        "scripted"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::safe()
    }

    fn translate(&self, module: Verified, _: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Ok(Box::new(Scripted(self.0, Some(module))))
    }
}

// SAFETY: as above.
unsafe impl Executable for Scripted {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        let module = self.1.as_ref().unwrap().module();
        // SAFETY: these are the arguments of this call.
        unsafe { Environment::enter(cx, function, slots, |environment, _| self.0(environment, module)) }
    }

    fn code_bytes(&self) -> usize {
        0
    }
}

/// The result, the bindings and the fuel afterwards.
fn run(body: Body) -> Result<(Option<Value>, [Value; 2], u64), Error> {
    let source = Source::new("in.air", &format!("{TEXT}fuel.spend"));
    let module = airloom::air::verify(airloom::air::parse(&source)?)?;
    let program = backend::compile(&Scripted(body, None), module, &Options::default(), Some(&source))?;
    let mut store = Store::new();
    let greet =
        store.add_function(ImportFn::new(Signature::new([Type::Str], [Type::Str]), |_, given, results| {
            results[0] = format!("hej {}", given[0]).into();
            Ok(())
        }));
    let instance = store.instantiate(&program, |_, _| Some(greet.into()))?;
    let mut bindings = ["Åsa".into(), 2i64.into()];
    store.fuel = 10;
    Ok((store.run(instance, &mut bindings)?, bindings, store.fuel))
}

/// The program's first instruction of this name.
fn inst(module: &Module, name: &str) -> Inst {
    *module.code(module.declarations().main().unwrap()).iter().find(|inst| inst.name() == name).unwrap()
}

fn attribute<'a>(module: &'a Module, name: &str) -> Attribute<'a> {
    module.attributes(module.declarations().main().unwrap(), &inst(module, name))[0]
}

/// The first instruction of another module.
fn foreign(text: &str) -> Inst {
    let module = airloom::air::parse(&text.into()).unwrap();
    module.code(module.declarations().main().unwrap())[0]
}

fn datum<'c>(constant: impl Into<Constant>) -> Datum<'c> {
    constant.into().into()
}

#[test]
fn it_reaches_variables_strings_imports_and_fuel_by_id() {
    let outcome = run(|environment, module| {
        let [Attribute::Binding(count), Attribute::Global(total), Attribute::Callee(greet)] =
            ["extern.set", "global.get", "call"].map(|name| attribute(module, name))
        else {
            panic!("the attributes have other kinds")
        };
        let [name, two] = environment.bindings()[..] else { panic!("there are two bindings") };
        assert_eq!((name.constant(), two.constant()), (None, Some(2i64.into())));
        let greeting = environment.call(greet.function(), &[name])?[0];
        assert_eq!(environment.value(greeting), "hej Åsa".into());

        let forty = environment.global(total)?;
        environment.set_binding(count, forty)?;
        environment.set_global(total, two)?;
        assert_eq!(environment.apply(&inst(module, "global.get"), &[])?, [two]);

        let own = environment.apply(&inst(module, "func.ref"), &[])?[0];
        assert_eq!(
            environment.own_function(own).map(Attribute::Function),
            Some(attribute(module, "func.ref"))
        );
        assert_eq!(environment.fuel(), 10);
        environment.spend_fuel(3)?;
        environment.check_interrupt()?;
        let text = environment.datum(&"miljö".into())?;
        environment.apply(&inst(module, "str.len"), &[text])
    });
    assert_eq!(outcome.unwrap(), (Some(Value::I64(5)), ["Åsa".into(), Value::I64(40)], 7));
}

#[test]
fn with_trust_it_follows_a_pointer() {
    let outcome = run(|environment, _| {
        let field = 99i64;
        let address = environment.datum(&Value::Ptr((&raw const field).expose_provenance()))?;
        // SAFETY: the address is that of a live i64.
        unsafe { environment.apply_trusted(&foreign("i64.load"), &[address]) }
    });
    assert_eq!(outcome.unwrap().0, Some(Value::I64(99)));
}

#[test]
fn its_traps_reach_the_host() {
    let trap = |body| match run(body) {
        Err(Error::Trap(trap)) => (trap.kind(), trap.span().map(|span| span.start)),
        other => panic!("{other:?}"),
    };
    assert_eq!(trap(|it, _| Err(it.trap(TrapKind::NonFinite, Pos::new(8)))), (TrapKind::NonFinite, Some(8)));
    assert_eq!(trap(|it, _| it.spend_fuel(11).map(|()| vec![])), (TrapKind::OutOfFuel, None));
    assert_eq!(trap(|_, _| std::panic::resume_unwind(Box::new(()))).0, TrapKind::Panic);
    let null: Body =
        |it, module| it.apply(&inst(module, "call_indirect"), &[datum(Constant::zero(Type::Func))]);
    assert_eq!(trap(null), (TrapKind::NullFunction, TEXT.find("call_indirect").map(|at| at as u32)));
}

#[test]
fn each_mistake_is_a_trap_that_names_it() {
    let mistakes: [(&str, Body); _] = [
        ("returns (i64), but is given ()", |_, _| Ok(vec![])),
        ("returns (i64), but is given (i32)", |_, _| Ok(vec![datum(1)])),
        ("takes (str), but is given (i64)", |it, module| it.apply(&inst(module, "str.len"), &[datum(8i64)])),
        ("takes (str), but is given (i64)", |it, module| it.apply(&inst(module, "call"), &[datum(8i64)])),
        ("takes (i64), but is given ()", |it, module| it.apply(&inst(module, "extern.set"), &[])),
        ("by way of (func)", |it, module| it.apply(&inst(module, "call_indirect"), &[datum(8i64)])),
        ("cannot run `call_indirect`", |it, module| it.apply(&inst(module, "call_indirect"), &[])),
        ("cannot run `drop`", |it, module| it.apply(&inst(module, "drop"), &[datum(1)])),
        ("no import", |it, module| it.call(module.declarations().main().unwrap(), &[])),
        ("needs `apply_trusted`", |it, _| {
            it.apply(&foreign("i64.load"), &[datum(Constant::zero(Type::Ptr))])
        }),
        ("needs a `memory`", |it, _| it.apply(&foreign("memory.i64.load"), &[datum(0)])),
        ("not declared", |it, _| it.apply(&foreign("local n: i64\nlocal.get n"), &[])),
        ("not declared", |it, _| {
            it.apply(&foreign("global a: i64 = 0\nglobal b: i64 = 0\nglobal.get b"), &[])
        }),
        ("holds (str), but is given (i64)", |it, _| {
            it.set_binding(Default::default(), datum(8i64)).map(|()| vec![])
        }),
        ("holds (i64), but is given (f64)", |it, _| {
            it.set_global(Default::default(), datum(0.5)).map(|()| vec![])
        }),
        ("not a value of this store", |it, _| {
            let func = Store::new().add_function(ImportFn::new(Signature::default(), |_, _, _| Ok(())));
            Ok(vec![it.datum(&func.into())?])
        }),
    ];
    for (words, body) in mistakes {
        let Err(Error::Trap(trap)) = run(body) else { panic!("no trap for: {words}") };
        assert!(
            trap.kind() == TrapKind::Backend && trap.message().contains(words),
            "wanted {words}, found {trap}"
        );
    }
}
