//! Values that take two slots, at the edges of the library. testdata/run/wide has them within programs.

use airloom::air::{self, Linkage, Module, Signature};
use airloom::backend::{self, Backend, Interpreter, Options};
use airloom::catalog::{Constant, Intrinsic, Type};
use airloom::diag::{Code, Diagnostic, Source};
use airloom::engine::Input;
use airloom::runtime::{Executable, Store, Value};
use airloom::{Dialect, Engine, HostFn, HostInput, ssa};

use crate::common::configurations::verified;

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
