//! The AIR passes: what each rewrites, and what it must leave. The parity tests check their meaning.

use crate::common::values;
use airloom::air;
use airloom::catalog::{Intrinsic, TrapKind, Type, TypeSpec};
use airloom::diag::Source;
use airloom::dialect::Dialect;
use airloom::engine::{Engine, Input};
use airloom::runtime::{Error, Store, Value};

const ALL: &str = "enable EGraphOptimization";

fn engine(directives: &str) -> Engine {
    let text = format!("dialect Test\nbackend interpreter\n{directives}");
    Engine::new(Dialect::parse(&Source::new("", &text)).unwrap()).unwrap()
}

/// Instructions with `|` between them. `B`, `N` and `X` push a bool, an i32 and an f64 that are not known.
fn source(code: &str) -> Source {
    let code = code.replace('B', "extern.get b").replace('N', "extern.get n").replace('X', "extern.get x");
    Source::new(
        "test.air",
        &format!("extern b: bool\nextern n: i32\nextern x: f64\n{}", code.replace(" | ", "\n")),
    )
}

#[track_caller]
fn assert_becomes(directives: &str, before: &str, after: &str) {
    let optimized = engine(directives).optimize(Input::air(source(before))).unwrap();
    assert_eq!(optimized.module().to_string(), air::parse(&source(after)).unwrap().to_string(), "{before}");
}

#[test]
fn each_rule_rewrites() {
    let cases = [
        ("constants", "push i32 2 | push i32 3 | push i32 4 | i32.mul | i32.add", "push i32 14"),
        ("constants", "push f64 0 | f64.neg", "push f64 -0.0"),
        ("constants", "push i32 7 | push i32 2 | swap | nop | i32.sub | dup | i32.mul", "push i32 25"),
        ("constants", "X | N | N | i32.add | drop", "X"),
        ("identities", "N | push i32 0 | i32.add_checked | push i32 1 | i32.mul_checked", "N"),
        (
            "identities",
            "push i32 1 | push i32 0 | N | N | i32.div_s | i32.add | i32.mul",
            "N | N | i32.div_s",
        ),
        ("identities", "N | dup | push i32 1 | i32.div_s | i32.add", "N | dup | i32.add"),
        ("identities", "push i32 0 | N | i32.mul_checked", "push i32 0"),
        ("identities", "N | N | i32.div_s | push i32 0 | i32.mul", "N | N | i32.div_s | drop | push i32 0"),
        ("identities", "X | push f64 0 | f64.add | push f64 1 | f64.mul", "X | push f64 0 | f64.add"),
        ("identities", "push f64 0 | X | f64.add | push f64 0 | f64.add", "push f64 0 | X | f64.add"),
        ("identities", "N | f64.convert_i32_s | push f64 0 | f64.add", "N | f64.convert_i32_s"),
        ("locals", "local t: i32 | N | local.set t | local.get t", "local t: i32 | N | local.tee t"),
        ("booleans", "B | bool.not | bool.not", "B"),
        ("booleans", "B | push bool true | bool.and | push bool true | bool.xor", "B | bool.not"),
        ("booleans", "B | push bool true | bool.or", "B | drop | push bool true"),
        ("booleans", "B | i32.from_bool | push i32 0 | i32.ne", "B"),
        ("booleans", "B | i32.from_bool | i32.eqz | jmp_if a | a:", "B | jmp_if_not a | a:"),
        ("booleans", "push bool true | jmp_if_not a | push bool false | jmp_if_not a | a:", "jmp a | a:"),
        ("booleans", "N | dup | push bool true | select", "N | dup | drop"),
        ("booleans", "N | dup | push bool false | select", "N | dup | swap | drop"),
        ("comparisons", "N | N | i32.lt_u | bool.not", "N | N | i32.ge_u"),
        ("comparisons", "X | X | f64.eq | bool.not", "X | X | f64.ne"),
        (
            "jumps",
            "c: | B | jmp_if a | ret | a: | jmp d | d: | jmp c",
            "c: | B | jmp_if c | ret | a: | jmp c | d: | jmp c",
        ),
        ("jumps", "B | jmp_if a | jmp c | a: | ret | c:", "B | jmp_if_not c | a: | ret | c:"),
        ("jumps", "B | jmp_if a | a: | N | jmp c | c:", "B | drop | a: | N | c:"),
        ("jumps,unreachable", "N | switch [a, c] a | a: | jmp c | c: | X", "N | switch [c, c] c | c: | X"),
        ("jumps,unreachable", "a: | jmp c | c: | jmp a", "a: | jmp a"),
        ("unreachable", "N | jmp a | f64.add | dead: | jmp dead | a: | ret | X", "N | ret"),
    ];
    for (passes, before, after) in cases {
        assert_becomes(&format!("enable {passes}"), before, after);
    }
}

#[test]
fn traps_effects_nans_and_merges_stay() {
    let unchanged = [
        "push i32 1 | push i32 0 | i32.div_s",
        "push i32 1 | N | i32.div_s | drop",
        "local t: i32 | N | local.tee t | drop",
        "X | X | f64.lt | bool.not",
        "X | push f64 0 | f64.add",
        "X | push f64 1 | f64.mul",
        "X | X | f64.mul | push f64 0 | f64.add",
        "X | X | f64.mul | push f64 0 | f64.mul",
        "X | X | f64.mul | push f64 -0.0 | f64.sub",
        "push i32 0 | N | i32.sub",
        "push i32 1 | N | i32.div_s",
        "push i32 1 | N | swap | i32.sub | N | i32.mul",
        "local t: i32 | local u: i32 | N | local.set t | local.get u",
        "local t: i32 | N | local.set t | a: | local.get t | B | jmp_if_not c | drop | jmp a | c:",
        "push i32 1 | a: | push i32 2 | i32.add | B | jmp_if a",
    ];
    unchanged.into_iter().for_each(|code| assert_becomes(ALL, code, code));
    let ill_typed = "ret | push i32 2 | bool.not | push f64 1 | jmp_if a | a:";
    assert_becomes("enable constants,booleans", ill_typed, ill_typed);
}

#[test]
fn no_rewrite_brings_in_what_the_dialect_lacks() {
    for (forbidden, code) in [
        ("local.tee", "local t: i32 | N | local.set t | local.get t"),
        ("i32.ge_s", "N | N | i32.lt_s | bool.not"),
        ("bool.not", "B | push bool true | bool.xor"),
    ] {
        assert_becomes(&format!("{ALL}\nforbid {forbidden}"), code, code);
    }
}

#[test]
fn a_trap_keeps_its_position() {
    let source = source("push i32 1 | push i32 2 | dup | i32.sub | i32.div_u");
    let mut store = Store::new();
    let instance =
        store.instantiate(&engine(ALL).compile(Input::air(source.clone())).unwrap(), |_, _| None).unwrap();
    let Err(Error::Trap(trap)) = store.run(instance, &mut [true.into(), 0.into(), 0.0.into()]) else {
        panic!("no trap")
    };
    assert_eq!(
        (trap.kind(), source.line_and_column(trap.span().unwrap().start)),
        (TrapKind::DivideByZero, (8, 1))
    );
}

#[test]
fn a_program_found_never_to_end_keeps_its_result_type() {
    let verified = engine(ALL).optimize(Input::air(source("a: | push bool true | jmp_if a | X"))).unwrap();
    let decls = verified.module().declarations();
    assert_eq!(verified.module().code(decls.main().unwrap()).len(), 2);
    assert_eq!(decls.signature_of(decls.main().unwrap()).results(), [Type::F64]);
}

#[test]
fn opposites_disagree_on_every_edge() {
    let (engine, mut store) = (engine(""), Store::new());
    let pairs: Vec<_> =
        Intrinsic::built_in().filter_map(|it| Some((it.info(), it.info().opposite?.name()))).collect();
    assert!(!pairs.is_empty());
    for (info, opposite) in pairs {
        let &[TypeSpec::Fixed(ty), _] = info.params else { panic!("`{}` is not binary", info.name) };
        let operands = "extern.get a\nextern.get b";
        let text = format!(
            "extern a: {ty}\nextern b: {ty}\n{operands}\n{}\n{operands}\n{opposite}\nbool.xor",
            info.name
        );
        let instance = store
            .instantiate(&engine.compile(Input::air(Source::new("", &text))).unwrap(), |_, _| None)
            .unwrap();
        let edges: Vec<_> =
            values::core_edges(ty).into_iter().map(|literal| values::parse(ty, literal)).collect();
        for mut arguments in values::product([edges.clone(), edges]) {
            assert_eq!(
                store.run(instance, &mut arguments).unwrap(),
                Some(Value::Bool(true)),
                "{} {arguments:?}",
                info.name
            );
        }
    }
}

#[test]
fn long_chains_collapse() {
    const LENGTH: usize = 20_000;
    let sum = format!("push i32 0{}", " | push i32 1 | i32.add".repeat(LENGTH));
    assert_becomes(ALL, &sum, &format!("push i32 {LENGTH}"));
    let backwards: String = (0..LENGTH).map(|index| format!(" | l{}: | jmp l{index}", index + 1)).collect();
    assert_becomes(ALL, &format!("jmp l{LENGTH} | l0: | ret{backwards}"), "ret");
}
