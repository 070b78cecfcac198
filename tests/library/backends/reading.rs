//! What a backend that writes a file can learn of a program, with no `Environment` to do the work.

use airloom::air::{self, Attribute, Element, Linkage, Size, Symbol, Verified};
use airloom::catalog::{Constant, Opcode, Type};
use airloom::diag::Source;
use airloom::engine::Input;
use airloom::ssa;

use super::builder;
use crate::editing::run_files;

fn verified(text: &str) -> Verified {
    air::verify(air::parse(&text.into()).unwrap()).unwrap()
}

#[test]
fn the_stack_has_types_wherever_a_path_leads() {
    let text = "push f64 1\npush i64 2\npush bool true\njmp_if on\nswap\nret\nnop\non:\nslide 1 1\nf64.convert_i64_s";
    let module = verified(text);
    let types = module.stack_types(module.module().declarations().main().unwrap());
    let spelled = |index| match types.before(index) {
        Some(stack) => format!("[{}]", Vec::from_iter(stack.map(Type::name)).join(" ")),
        None => "-".to_owned(),
    };
    assert_eq!(
        Vec::from_iter((0..12).map(spelled)).join(" "),
        "[] [f64] [i64 f64] [bool i64 f64] [i64 f64] [f64 i64] - [i64 f64] [i64 f64] [i64] [f64] -"
    );
}

#[test]
fn stack_types_fit_the_blocks_rows_and_calls_of_the_run_files() {
    let mut compared = 0;
    for verified in run_files() {
        let (module, decls) = (verified.module(), verified.module().declarations());
        for (function, _, linkage) in decls.functions() {
            let types = verified.stack_types(function);
            if linkage == Linkage::Import {
                assert!(types.before(0).is_none());
                continue;
            }
            let cfg = verified.cfg(function);
            for block in cfg.blocks() {
                let depth = types.before(cfg.range(block).start).map(|stack| stack.len() as u32);
                assert_eq!(depth, cfg.entry_depth(block));
            }
            for (index, inst) in module.code(function).iter().enumerate() {
                let Some(stack) = types.before(index) else { continue };
                let mut taken = match (inst.intrinsic(), inst.call_signature(decls)) {
                    (Some(intrinsic), _) => Vec::from_iter(
                        intrinsic.info().params.iter().map(|it| it.or(inst.any_type().unwrap())),
                    ),
                    (_, Some(signature)) if inst.callee().is_some() => signature.params().to_vec(),
                    _ => continue,
                };
                taken.reverse();
                assert_eq!(Vec::from_iter(stack.take(taken.len())), taken, "{}", inst.name());
                compared += 1;
            }
        }
    }
    assert!(compared > 1000, "only {compared} instructions were compared");
}

const PROGRAM: &str = r#"extern unused: bool
extern name: str
import pure fn rate(str) -> f64
export global total: f64 = 2.5
export memory heap: 1 max 4
table callbacks: func 3
segment greeting = "hi"
data bytes = "\x01\x02"
elements list: func = [taxed, null]
export fn taxed() -> f64 {
  slot buffer: 24 align 8
  addr buffer
  drop
  str.const "SE"
  call rate
}
extern.get name"#;

#[test]
fn a_build_shows_every_declaration() {
    let engine = builder("security trusted\nbackend interpreter").build().unwrap();
    let build = engine.build(Input::air(PROGRAM.into())).unwrap();
    let (module, decls) = (build.module().module(), build.declarations());

    assert_eq!(Vec::from_iter(decls.bindings()), [("unused", Type::Bool), ("name", Type::Str)]);
    let main = decls.main().unwrap();
    let name = decls.binding_ids().nth(1).unwrap();
    assert_eq!(module.attributes(main, &module.code(main)[0]), [Attribute::Binding(name)]);

    let function = |name| decls.functions().find(|it| it.1 == name).unwrap();
    let [(rate, _, Linkage::Import), (taxed, _, Linkage::Export)] = ["rate", "taxed"].map(function) else {
        panic!("one is imported, and the other exported")
    };
    assert!(decls.is_pure(rate) && !decls.is_pure(taxed));
    let (_, name, initial, linkage) = decls.globals().next().unwrap();
    assert_eq!((name, initial, linkage), ("total", Constant::from(2.5), Linkage::Export));

    let memory = decls.memory().unwrap();
    assert_eq!(
        (&*memory.name, memory.size, memory.linkage),
        ("heap", Size::new(1, Some(4)), Linkage::Export)
    );
    let (_, table) = decls.tables().next().unwrap();
    assert_eq!((table.ty, table.size), (Type::Func, Size::new(3, None)));
    assert_eq!(decls.segments().next().unwrap().1.bytes, b"hi");
    assert_eq!(decls.data().next().unwrap().1.items, [airloom::air::DataItem::Bytes(vec![1, 2])]);
    assert_eq!(decls.elements().next().unwrap().1.items, [Element::Function(taxed), Element::Null]);

    let (id, slot) = module.slots(taxed).next().unwrap();
    assert_eq!((slot.size, slot.align), (24, 8));
    let attributes =
        Vec::from_iter(module.code(taxed).iter().flat_map(|inst| module.attributes(taxed, inst)));
    assert_eq!(
        attributes,
        [Attribute::Symbol(Symbol::Slot(id)), Attribute::String("SE"), Attribute::Callee(rate.into())]
    );
    let ssa = ssa::Module::from_air(build.module()).unwrap();
    assert_eq!(
        Vec::from_iter(ssa.graph(taxed).unwrap().slots().map(|(id, slot)| (id, slot.size))),
        [(id, 24)]
    );
}

#[test]
fn a_build_shows_its_fuel_and_positions() {
    let source = Source::new("loop.air", "again:\npush bool false\n  jmp_if again");
    let build =
        |builder: airloom::engine::Builder| builder.build().unwrap().build(Input::air(source.clone()));
    assert_eq!(build(builder("")).unwrap().options().fuel(), None);
    assert_eq!(build(builder("").interrupt(&Default::default())).unwrap().options().fuel(), None);
    let metered = build(builder("").fuel(50)).unwrap();
    assert_eq!(metered.options().fuel(), Some(50));
    assert!(metered.module().used().has(airloom::catalog::Intrinsic::FUEL_SPEND));

    let plain = build(builder("")).unwrap();
    let code = plain.module().module().code(plain.declarations().main().unwrap());
    let jump = code.iter().find(|inst| inst.opcode() == Opcode::JmpIf).unwrap();
    assert_eq!(plain.source().unwrap().line_and_column(jump.pos().offset().unwrap()), (3, 3));
}
