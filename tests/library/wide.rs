//! Values that take two slots, at the edges of the library. testdata/run/wide has them within programs.

use airloom::air::{self, Linkage, Module, Signature};
use airloom::backend::{self, Backend, Interpreter, Options};
use airloom::catalog::{Constant, Intrinsic, TrapKind, Type};
use airloom::diag::{Code, Diagnostic, Source};
use airloom::engine::Input;
use airloom::runtime::{Executable, Store, Value};
use airloom::{Dialect, Engine, HostFn, HostInput, ssa};

use crate::common::configurations::{CONFIGURATIONS, verified};
use crate::common::session::{Outcome, Session};

const VECTOR: u128 = 7 << 64 | 5;

fn source(text: &str) -> Source {
    Source::new("wide.air", &text.replace('|', "\n"))
}

#[test]
fn a_constant_keeps_all_its_bits() {
    let constant = Constant::from(VECTOR);
    assert_eq!((constant.ty(), constant.wide_bits()), (Type::V128, VECTOR));
    assert_eq!(Vec::from_iter(constant.words()), [5, 7]);
    assert_eq!(constant.to_string(), "v128 0x00000000000000070000000000000005");
    assert_eq!(Constant::parse(Type::V128, &constant.literal()), Some(constant));
    assert_eq!(Constant::parse(Type::V128, &format!("0x1{:032x}", 0)), None);
    assert_eq!(Constant::from_bits(Type::V128, VECTOR), Some(constant));
    for (ty, bits) in [(Type::I64, VECTOR), (Type::Bool, 2), (Type::Func, 8)] {
        assert_eq!(Constant::from_bits(ty, bits), None, "{ty}");
    }
    let lane = Intrinsic::I64X2_EXTRACT_LANE.evaluate_all(&[1], &[constant]);
    assert_eq!(lane, Some(Ok(vec![7i64.into()])));
}

#[test]
fn the_builder_pools_a_wide_constant() {
    let mut module = Module::new();
    let function = module.function("f", Signature::new([], [Type::V128]), Linkage::Export);
    module.body(function).push(1u128).push(VECTOR).v128_xor();
    let second = &module.code(function)[1];
    assert_eq!((second.constant(), module.constant(function, second)), (None, Some(VECTOR.into())));

    let (program, mut store) = (
        backend::compile(&Interpreter, air::verify(module).unwrap(), &Options::default(), None),
        Store::new(),
    );
    let instance = store.instantiate(&program.unwrap(), |_, _| None).unwrap();
    let results = store.call(store.function_of(instance, function).unwrap(), &[]).unwrap();
    assert_eq!(results, [Value::Other((VECTOR ^ 1).into())]);
    let global = store.add_global(VECTOR.into());
    assert_eq!(store.global(global).unwrap(), Value::Other(VECTOR.into()));
}

#[test]
fn machine_code_keeps_a_whole_vector_across_a_call() -> Result<(), Diagnostic> {
    use airloom::mir::{Arg, Builder, Class};
    use airloom::x86_64::{self, TARGET, abi, reg, row};

    let mut f = Builder::new(&TARGET, abi::SYSV, 0);
    let (callee, [given, sum]) = (f.value(Class::General), [Type::V128; 2].map(|ty| f.value_of(ty)));
    let constant = f.constant_of(VECTOR.into());
    f.emit(row::ENTRY, &[Arg::output(callee, reg::RDI), Arg::output(given, reg::XMM0)])?;
    f.emit(row::CALL, &[callee.into()])?;
    f.emit(row::PADDQ, &[sum.into(), given.into(), constant.into()])?;
    f.emit(row::RET, &[Arg::input(sum, reg::XMM0)])?;
    let text = x86_64::assemble(&f.finish()?, false).to_string();
    for line in ["movups [rsp], xmm0", "movups xmm0, [rsp]", "paddq xmm0, [.L0]", "dd 0x5, 0x0, 0x7, 0x0"] {
        assert!(text.contains(line), "no `{line}` in\n{text}");
    }
    Ok(())
}

#[test]
fn both_optimizers_fold_wide_constants() {
    let text = "push i64 2|i64x2.splat|push v128 0x5_0000000000000003|i64x2.add";
    let folded = Constant::from(VECTOR).to_string();
    let mut module = ssa::Module::from_air(&verified(&source(text)).unwrap()).unwrap();
    module.optimize(&Interpreter.capabilities()).unwrap();
    assert_eq!(module.to_air().unwrap().module().to_string().trim(), format!("push {folded}"));

    let dialect = Dialect::parse(&"dialect Folding\nbackend interpreter\nenable EGraphOptimization".into());
    let engine = Engine::new(dialect.unwrap()).unwrap();
    let optimized = engine.optimize(Input::air(source(text))).unwrap();
    assert_eq!(optimized.module().to_string().trim(), format!("push {folded}"));

    // Only all 128 bits make an identity.
    for (mask, is_needless) in [("-1", true), ("0xffffffffffffffff", false)] {
        let text = format!("extern v: v128|extern.get v|push v128 {mask}|v128.and");
        let optimized = engine.optimize(Input::air(source(&text))).unwrap();
        assert_eq!(optimized.module().to_string().contains("v128.and"), !is_needless, "{mask}");
    }
}

fn vector(high: u128, low: u128) -> Value {
    Constant::from(high << 64 | low).into()
}

/// Calls the first function on every configuration, with each list of arguments.
fn expect_everywhere(text: &str, cases: &[(Vec<Value>, Outcome)]) {
    let source = source(text);
    let module = verified(&source).unwrap();
    for configuration in CONFIGURATIONS.iter() {
        let mut session = Session::new(configuration.compile(&module, &source).unwrap()).unwrap();
        let function = session.functions().next().unwrap().1;
        for (arguments, expected) in cases {
            assert_eq!(session.call(function, arguments), *expected, "{}", configuration.name);
        }
    }
}

mod outside {
    airloom::intrinsics!("tests/library/wide.toml");
}

#[test]
fn a_row_with_no_rule_gets_and_gives_whole_vectors() {
    outside::register().unwrap();
    let text = "fn f(a: v128, n: i32, b: v128) -> (v128, v128, i32, v128) {|\
                local.get b|local.get a|local.get n|local.get b|wide.mix 68|}";
    let (a, b) = (vector(1, 2), vector(6 << 32, 8));
    let results = vec![b.clone(), vector(0x20, 0x10), 8.into(), vector(3 << 32, 4)];
    let cases = [
        (vec![a.clone(), 2.into(), b.clone()], Outcome::from(Ok(results))),
        (vec![a, 0.into(), b], Outcome::from(Err(TrapKind::DivideByZero))),
    ];
    expect_everywhere(text, &cases);
}

/// The switch has no small SSA, so the locals stay in the frame, and so does what lies on the stack meanwhile.
#[test]
fn a_function_that_keeps_its_locals_keeps_whole_vectors() {
    let each = |part: fn(usize) -> String| String::from_iter((0..600).map(part));
    let text = format!(
        "fn f(case: i32, a: v128, b: v128) -> (v128, v128, i32, v128) {{|local unset: v128|
         local.get a|local.get b|i64x2.add|local.get case|switch [{}c0] c0|{}
         end:|local.get b|push i32 0|{}local.get unset|}}",
        each(|i| format!("c{i}, ")),
        each(|i| format!("local v{i}: i32|c{i}:|push i32 {i}|local.set v{i}|jmp end|")),
        each(|i| format!("local.get v{i}|i32.add|")),
    );
    let in_ssa = ssa::Module::from_air(&verified(&source(&text)).unwrap()).unwrap();
    assert!(in_ssa.to_string().contains("local.get"));
    let results = vec![vector(4, 7), vector(3, 5), 599.into(), vector(0, 0)];
    expect_everywhere(&text, &[(vec![599.into(), vector(1, 2), vector(3, 5)], Outcome::from(Ok(results)))]);
}

/// It declares nothing, as a backend does that knows only values of one slot.
struct Narrow;

// SAFETY: the interpreter's executable is one of the module.
unsafe impl Backend for Narrow {
    fn name(&self) -> &'static str {
        "narrow"
    }

    fn translate(&self, module: air::Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Interpreter.translate(module, options)
    }
}

#[test]
fn a_backend_gets_no_wide_type_that_it_does_not_declare() {
    let dialect = Dialect::parse(&"dialect Narrow\nuse FullLanguage\nbackend narrow".into()).unwrap();
    let engine = Engine::builder(dialect).add_backend(Narrow).build().unwrap();
    engine.compile(Input::air(source("push i64 1"))).unwrap();
    for text in [
        "push v128 1|drop",
        "push i64 1|i64x2.splat|i64x2.extract_lane 0",
        "local v: v128",
        "global g: v128",
        "extern e: v128",
        "import fn f() -> v128",
        "fn f(v: v128) {|}",
        "ret|v128.and",
        "ret|call_indirect (v128)",
    ] {
        let direct = backend::compile(&Narrow, verified(&source(text)).unwrap(), &Options::default(), None);
        for errors in [direct.unwrap_err(), engine.compile(Input::air(source(text))).unwrap_err()] {
            assert!(
                errors[0].message.ends_with("the narrow backend does not support the type v128"),
                "{text}: {errors}"
            );
        }
    }
    let in_ssa = ssa::Module::from_air(&verified(&source("push v128 1")).unwrap()).unwrap();
    assert!(!Narrow.capabilities().covers(&in_ssa.used()));
}

#[test]
fn tables_and_wist_refuse_a_wide_type_by_name() {
    let engine = Engine::default();
    for (errors, code) in [
        (verified(&source("table t: v128 1")).unwrap_err(), Code::BadDeclaration),
        (engine.script("v", [HostInput::new("v", Type::V128)]).unwrap_err(), Code::Unsupported),
        (engine.script("fn f(v: v128) -> f64 (1)\n2", []).unwrap_err(), Code::UnknownName),
        (HostFn::intrinsic("splat", Intrinsic::I64X2_SPLAT).unwrap_err(), Code::Unsupported),
    ] {
        assert!(errors[0].code == code && errors[0].message.contains("v128"), "{errors}");
    }
}
