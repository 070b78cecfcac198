//! AIR through the public API: the builder, the text form and the control-flow graph.

use airloom::air::{self, EdgeKind, Linkage, Module, Signature};
use airloom::backend::{self, Interpreter, Options};
use airloom::catalog::Type;
use airloom::diag::Source;
use airloom::runtime::{Store, Value};

fn gcd_of(a: i64, b: i64) -> Module {
    let mut module = Module::new();
    let gcd = module.function("gcd", Signature::new([Type::I64; 2], [Type::I64]), Linkage::Export);
    let mut code = module.body(gcd);
    let (x, y, again, done) = (code.param(0), code.param(1), code.label("again"), code.label("done"));
    code.place(again).local_get(y).i64_eqz().jmp_if(done);
    code.local_get(y).local_get(x).local_get(y).i64_rem_s().local_set(y).local_set(x).jmp(again);
    code.place(done).local_get(x).ret();
    module.main().push(a).push(b).call(gcd);
    module
}

#[test]
fn a_built_module_survives_its_text_and_runs() {
    let text = gcd_of(84, 36).to_string();
    let parsed = air::parse(&Source::new("gcd.air", &text)).unwrap();
    assert_eq!(parsed.to_string(), text);
    let program =
        backend::compile(&Interpreter, air::verify(parsed).unwrap(), &Options::default(), None).unwrap();
    let mut store = Store::new();
    let instance = store.instantiate(&program, |_, _| None).unwrap();
    assert_eq!(store.run(instance, &mut []).unwrap(), Some(Value::I64(12)));
}

#[test]
fn the_graph_has_jump_branch_and_fall_through_edges() {
    let verified = air::verify(gcd_of(1, 1)).unwrap();
    let (gcd, ..) = verified.module().declarations().functions().next().unwrap();
    let cfg = verified.cfg(gcd);
    let blocks: Vec<_> = cfg.blocks().collect();
    assert_eq!(blocks.iter().map(|&block| cfg.range(block).start).collect::<Vec<_>>(), [0, 4, 11, 14]);
    assert_eq!(
        cfg.successors(blocks[0]),
        [(EdgeKind::Branch, blocks[2]), (EdgeKind::FallThrough, blocks[1])]
    );
    assert_eq!(cfg.predecessors()[0], [(EdgeKind::Jump, blocks[1])]);
    assert_eq!(cfg.entry_depth(blocks[3]), None);
}
