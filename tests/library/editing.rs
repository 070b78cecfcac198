//! Passes of another crate that read and edit AIR and SSA, rightly and wrongly.

use airloom::air::passes::Stage;
use airloom::air::{self, Attribute, BlockId, FunctionId, Symbol};
use airloom::backend::{Native, Options, Processor};
use airloom::catalog::{Capabilities, Constant, Intrinsic, SsaOp, TrapKind, Type};
use airloom::diag::{Code, Diagnostic, Diagnostics, Source};
use airloom::engine::{Engine, Input};
use airloom::ssa::{self, Editor, Graph, Operation, ValueId};
use airloom::{Dialect, Error};

use crate::common::run_file;
use crate::common::session::Session;

type Change = fn(&Graph, &mut Editor) -> Result<(), Diagnostic>;

const TEXT: &str = r#"
memory m: 1
import fn host_echo(i32, i64) -> (i32, i64)
export fn f(a: i32) -> i32 {
  x, y = call host_echo a, i64 5
  s = str.const "DE"
  q = memory.i32.load 8 x
  switch [1, 0] q, done(x), done(i32 7)
done(r: i32):
  return r
}"#;

fn parse(text: &str) -> ssa::Module {
    ssa::parse(&Source::new("in.ssa", text)).unwrap()
}

fn find<'a>(graph: &'a Graph, op: SsaOp) -> Operation<'a> {
    graph.operations().find(|operation| operation.op() == op).unwrap()
}

fn ids(operations: Vec<Operation>) -> Vec<ValueId> {
    operations.iter().map(|operation| operation.id()).collect()
}

fn engines(directives: &str, stage: impl Fn() -> Stage) -> impl Iterator<Item = Engine> {
    let dialect =
        Dialect::parse(&Source::new("", &format!("dialect Test\nenable Ssa\n{directives}"))).unwrap();
    let backends = ["interpreter"].into_iter().chain(Native::IS_AVAILABLE.then_some("native"));
    backends
        .map(move |name| Engine::builder(dialect.clone()).backend(name).add_stage(stage()).build().unwrap())
}

fn perform(engine: &Engine, text: &str, request: &str) -> Result<String, Diagnostics> {
    let program = engine.compile(Input::air(text.into()))?;
    Ok(run_file::perform(&mut Session::new(program).unwrap(), request).unwrap())
}

#[test]
fn a_graph_shows_blocks_operations_and_typed_attributes() {
    let module = parse(TEXT);
    let [import, f] = Vec::from_iter(module.declarations().functions().map(|it| it.0))[..] else { panic!() };
    assert!(module.graph(import).is_none() && parse("return").graph(f).is_none());
    let graph = module.graph(f).unwrap();
    let [entry, done] = Vec::from_iter(graph.blocks())[..] else { panic!("there are two blocks") };
    let [call, text, load] = Vec::from_iter(entry.body())[..] else { panic!("there are three operations") };

    assert_eq!(call.attributes(), [Attribute::Callee(import.into())]);
    assert_eq!(Vec::from_iter(call.results().iter().map(|it| it.ty().unwrap())), [Type::I32, Type::I64]);
    assert_eq!(call.operands()[0].id(), entry.params()[0].id());
    assert_eq!(call.operands()[1].attributes(), [Attribute::Constant(5i64.into())]);
    assert_eq!(
        (text.attributes(), load.attributes()),
        (vec![Attribute::String("DE")], vec![Attribute::Number(8)])
    );
    assert!(load.effects().traps && load.pos().offset() == TEXT.find("memory.i32").map(|at| at as u32));
    assert_eq!(entry.terminator().attributes(), [Attribute::Cases(&[1, 0])]);
    let edges = Vec::from_iter(entry.edges().map(|(target, passed)| (target.id(), passed[0].constant())));
    assert_eq!(edges, [(done.id(), None), (done.id(), Some(7.into()))]);
    assert_eq!((done.dominator().unwrap().id(), entry.dominator().is_none()), (BlockId::ENTRY, true));
}

/// Writes every operation anew from what can be read of it.
fn copy_all(graph: &Graph, editor: &mut Editor) -> Result<(), Diagnostic> {
    for block in graph.blocks() {
        for old in block.body() {
            let (attributes, operands) = (old.attributes(), ids(old.operands()));
            let results = match old.intrinsic() {
                Some(intrinsic) => editor.before(old.id())?.apply(intrinsic, &attributes, &operands)?,
                None => editor.before(old.id())?.add(old.op(), &attributes, &operands)?,
            };
            ids(old.results())
                .into_iter()
                .zip(results)
                .try_for_each(|(old, new)| editor.replace(old, new))?;
            editor.remove(old.id())?;
        }
        let (old, edges) =
            (block.terminator(), Vec::from_iter(block.edges().map(|it| (it.0.id(), ids(it.1)))));
        let edges = Vec::from_iter(edges.iter().map(|(target, passed)| (*target, &passed[..])));
        editor.before(old.id())?.terminate(old.op(), &old.attributes(), &ids(old.operands()), &edges)?;
        editor.remove(old.id())?;
    }
    Ok(())
}

pub fn run_files() -> Vec<air::Verified> {
    let paths = walkdir::WalkDir::new("testdata/run").sort_by_file_name().into_iter();
    let paths =
        paths.map(|it| it.unwrap().into_path()).filter(|it| it.extension().is_some_and(|it| it == "air"));
    let read =
        |path| air::parse(&Source::new("", &std::fs::read_to_string(path).unwrap())).and_then(air::verify);
    paths.filter_map(|path| read(path).ok()).collect()
}

#[test]
fn whatever_can_be_read_can_be_written() {
    let modules = run_files();
    assert!(modules.len() > 20);
    for verified in modules {
        let mut module = ssa::Module::from_air(&verified).unwrap();
        let text = module.to_string();
        module.edit(copy_all).unwrap();
        assert_eq!(module.to_string(), text);

        let mut module = verified.module().clone();
        let copy = |old: &air::Module, function, code: &mut air::BodyBuilder| {
            for inst in old.code(function) {
                match inst.intrinsic() {
                    Some(intrinsic) => code.apply(intrinsic, &old.attributes(function, inst))?,
                    None => code.keep(&[*inst]),
                };
            }
            Ok(())
        };
        module.rewrite(copy).unwrap();
        assert_eq!(module.to_string(), verified.module().to_string());
    }
}

/// Makes a division by zero give -1, and a division of a negative number trap.
fn guard_divisions(graph: &Graph, editor: &mut Editor) -> Result<(), Diagnostic> {
    for division in graph.operations().filter(|it| it.intrinsic() == Some(Intrinsic::I32_DIV_S)) {
        let [a, b] = ids(division.operands())[..] else { continue };
        let [refuse, test, divide, join] = [(); 4].map(|()| editor.block());
        let (zero, fallback, quotient) =
            (editor.constant(0), editor.constant(-1), editor.param(join, Type::I32)?);
        let is_negative = editor.before(division.id())?.apply(Intrinsic::I32_LT_S, &[], &[a, zero])?;
        editor.terminate(SsaOp::Branch, &[], &is_negative, &[(refuse, &[]), (test, &[])])?;
        editor.place(refuse)?;
        editor.terminate(SsaOp::Trap, &[Attribute::Trap(TrapKind::NonFinite)], &[], &[])?;
        editor.place(test)?;
        let is_zero = editor.apply(Intrinsic::I32_EQZ, &[], &[b])?;
        editor.terminate(SsaOp::Branch, &[], &is_zero, &[(join, &[fallback]), (divide, &[])])?;
        editor.place(divide)?;
        let divided = editor.apply(Intrinsic::I32_DIV_S, &[], &[a, b])?;
        editor.terminate(SsaOp::Jump, &[], &[], &[(join, &divided)])?;
        editor.place(join)?;
        editor.replace(division.id(), quotient)?;
        editor.remove(division.id())?;
    }
    Ok(())
}

#[test]
fn a_pass_can_add_blocks() {
    let text = "extern a: i32\nextern b: i32\nextern.get a\nextern.get b\ni32.div_s\nextern.get b\ni32.div_s";
    for engine in engines("", || ssa::Module::pass("guard", |module, _| module.edit(guard_divisions))) {
        assert_eq!(perform(&engine, text, "run: a=36 b=3").unwrap(), "4");
        assert_eq!(perform(&engine, text, "run: a=-1 b=3").unwrap(), "trap NonFinite");
        assert_eq!(perform(&engine, text.rsplit_once("\nextern").unwrap().0, "run: a=5 b=0").unwrap(), "-1");

        let mut session = Session::new(engine.compile(Input::air(text.into())).unwrap()).unwrap();
        let outcome = session.store.run(session.instance, &mut [5.into(), 0.into()]);
        let Err(Error::Trap(trap)) = outcome else { panic!("the second division is of -1") };
        assert_eq!(trap.span().unwrap().start as usize, text.rfind("i32.div_s").unwrap());
    }
}

#[test]
fn each_mistake_is_refused_and_changes_nothing() {
    fn foreign_function() -> FunctionId {
        parse("fn a() {\nreturn\n}\nfn b() {\nreturn\n}\nreturn").declarations().main().unwrap()
    }
    let mistakes: [(Code, &str, Change); _] = [
        (Code::Dominance, "not defined on every path", |g, e| e.remove(find(g, SsaOp::Call).id())),
        (Code::Dominance, "not defined on every path", |g, e| {
            e.apply(Intrinsic::I32_EQZ, &[], &[find(g, SsaOp::Call).id()]).map(drop)
        }),
        (Code::SsaOperand, "takes (i32, i32), but is given ()", |_, e| {
            e.apply(Intrinsic::I32_ADD, &[], &[]).map(drop)
        }),
        (Code::SsaOperand, "has no result", |g, e| {
            e.apply(Intrinsic::I32_EQZ, &[], &[find(g, SsaOp::Return).id()]).map(drop)
        }),
        (Code::SsaOperand, "cannot replace", |g, e| {
            let half = e.constant(0.5);
            e.replace(find(g, SsaOp::Call).id(), half)
        }),
        (Code::SsaOperand, "not one of this function", |_, e| {
            let other = parse("return i32 1");
            let graph = other.graph(FunctionId::default()).unwrap();
            e.apply(Intrinsic::I32_EQZ, &[], &ids(find(&graph, SsaOp::Return).operands())).map(drop)
        }),
        (Code::SsaAttribute, "takes the attributes (global)", |_, e| {
            e.apply(Intrinsic::GLOBAL_GET, &[Attribute::Number(0)], &[]).map(drop)
        }),
        (Code::SsaAttribute, "not declared", |_, e| {
            e.apply(Intrinsic::GLOBAL_GET, &[Attribute::Global(Default::default())], &[]).map(drop)
        }),
        (Code::SsaAttribute, "not declared", |_, e| {
            e.add(SsaOp::Call, &[Attribute::Callee(foreign_function().into())], &[]).map(drop)
        }),
        (Code::SsaAttribute, "takes the attributes", |_, e| {
            e.terminate(SsaOp::Switch, &[Attribute::Labels(&[])], &[], &[])
        }),
        (Code::Misplaced, "cannot write `param`", |_, e| e.add(SsaOp::Param, &[], &[]).map(drop)),
        (Code::Misplaced, "not among", |g, e| e.before(find(g, SsaOp::Call).results()[1].id()).map(drop)),
        (Code::BadTerminator, "is no terminator", |_, e| e.terminate(SsaOp::Call, &[], &[], &[])),
        (Code::BadTerminator, "has no terminator", |g, e| e.remove(find(g, SsaOp::Return).id())),
        (Code::BadTerminator, "follows its block's terminator", |_, e| {
            e.terminate(SsaOp::Return, &[], &[], &[])
        }),
        (Code::BadTerminator, "has no terminator", |g, e| {
            let (never_placed, last) = (e.block(), find(g, SsaOp::Return).id());
            e.before(last)?.terminate(SsaOp::Jump, &[], &[], &[(never_placed, &[])])?;
            e.remove(last)
        }),
        (Code::BadTarget, "only a new block", |_, e| {
            e.terminate(SsaOp::Return, &[], &[], &[]).and(e.place(BlockId::ENTRY))
        }),
        (Code::BlockArguments, "entry", |_, e| e.param(BlockId::ENTRY, Type::Str).map(drop)),
        (Code::ReturnType, "must give (i32)", |g, e| {
            let (text, last) = (e.constant(Constant::zero(Type::Str)), find(g, SsaOp::Return).id());
            e.before(last)?.terminate(SsaOp::Return, &[], &[text], &[])?;
            e.remove(last)
        }),
    ];
    let mut module = parse(TEXT);
    for (code, words, change) in mistakes {
        let error = &module.edit(change).expect_err(words)[0];
        assert!(error.code == code && error.message.contains(words), "wanted {words}, found {error:?}");
        assert_eq!(module.to_string(), parse(TEXT).to_string());
    }
}

/// Makes a few calls with whatever ids it has met, in this function or in others.
struct Monkey {
    random: fastrand::Rng,
    values: Vec<ValueId>,
    blocks: Vec<BlockId>,
}

impl Monkey {
    fn pick<T: Copy>(random: &mut fastrand::Rng, among: &[T]) -> T {
        among[among.len() - 1 - random.usize(..among.len().min(24))]
    }

    fn meddle(&mut self, graph: &Graph, editor: &mut Editor) {
        let operations = Vec::from_iter(graph.operations());
        self.blocks.extend(graph.blocks().map(|block| block.id()).chain([editor.block()]));
        for _ in 0..self.random.usize(..4) {
            let random = &mut self.random;
            let model = Monkey::pick(random, &operations);
            self.values.extend(ids(model.operands()).into_iter().chain([model.id()]));
            let (value, block) = (Monkey::pick(random, &self.values), Monkey::pick(random, &self.blocks));
            let operands = if random.bool() { ids(model.operands()) } else { vec![value; random.usize(..3)] };
            let attributes =
                if random.bool() { model } else { Monkey::pick(random, &operations) }.attributes();
            // A pass may ignore an error and go on.
            _ = editor.before(model.id());
            _ = match (random.u8(..6), model.intrinsic()) {
                (0, _) => editor.remove(value),
                (1, _) => editor.replace(value, model.id()),
                (2, _) => editor.param(block, Type::I32).map(|param| self.values.push(param)),
                (3, _) => {
                    let rest = editor.block();
                    let target = if random.bool() { rest } else { block };
                    _ = editor.terminate(SsaOp::Jump, &[], &[], &[(target, &operands[..operands.len() / 2])]);
                    editor.place(rest)
                }
                (_, Some(it)) => editor.apply(it, &attributes, &operands).map(|new| self.values.extend(new)),
                (_, None) => {
                    editor.add(model.op(), &attributes, &operands).map(|new| self.values.extend(new))
                }
            };
        }
    }
}

#[test]
fn random_edits_are_refused_or_compile() {
    let mut monkey = Monkey { random: fastrand::Rng::with_seed(7), values: Vec::new(), blocks: Vec::new() };
    let (mut options, mut outcomes) = (Options::default(), [0; 2]);
    options.verify_each = true;
    let modules = run_files().into_iter().map(|air| ssa::Module::from_air(&air).unwrap());
    for mut module in modules.filter(|module| module.to_string().len() < 1500) {
        let functions = Vec::from_iter(module.declarations().functions().map(|it| it.0));
        for _ in 0..30 {
            let chosen = monkey.random.choice(&functions).copied();
            let edited = module.edit(|graph, editor| {
                if Some(graph.function()) == chosen {
                    monkey.meddle(graph, editor);
                }
                Ok(())
            });
            outcomes[usize::from(edited.is_ok())] += 1;
        }
        parse(&module.to_string());
        module.optimize(&Capabilities::safe()).unwrap();
        Processor::HOST.assembly(&module.to_air().unwrap(), &options).unwrap();
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}

#[test]
fn what_a_pass_makes_is_held_to_the_verifier_and_the_policy() {
    let refusal = |directives, stage: fn() -> Stage| {
        let engine = engines(directives, stage).next().unwrap();
        let error = &perform(&engine, "global g: i32 = 1\npush i32 1", "run:").unwrap_err()[0];
        (error.code, error.message.clone())
    };
    let (code, message) = refusal("security trusted", || {
        let address = [Attribute::Symbol(Symbol::Global(Default::default()))];
        ssa::Module::pass("peek", move |module, _| {
            module.edit(|_, it| it.add(SsaOp::Addr, &address, &[]).map(drop))
        })
    });
    assert!(code == Code::Untrusted && message.starts_with("after `peek`: `addr`"), "{message}");

    let (code, message) = refusal("", || {
        ssa::Module::pass("odd", |module, _| {
            module.edit(|_, it| it.apply(Intrinsic::I32_ADD, &[], &[]).map(drop))
        })
    });
    assert!(
        code == Code::SsaOperand && message.starts_with("after `odd`: in the program: `i32.add` takes"),
        "{message}"
    );

    fn appending(intrinsic: Intrinsic) -> Stage {
        air::Module::pass("append", move |module, _| {
            module
                .rewrite(|old, function, code| code.keep(old.code(function)).apply(intrinsic, &[]).map(drop))
        })
    }
    assert_eq!(refusal("forbid i32.eqz", || appending(Intrinsic::I32_EQZ)).0, Code::Forbidden);
    assert!(refusal("", || appending(Intrinsic::I32_ADD)).1.starts_with("`append` made invalid AIR"));
    assert!(refusal("", || appending(Intrinsic::GLOBAL_GET)).1.contains("takes the attributes (global)"));
}

#[test]
fn instructions_of_another_module_are_verified_like_any_other() {
    let (mut random, modules, mut refused) = (fastrand::Rng::with_seed(3), run_files(), 0);
    let all = modules.iter().map(air::Verified::module);
    let strays = all.flat_map(|it| it.declarations().functions().flat_map(|function| it.code(function.0)));
    let strays = Vec::from_iter(strays.copied());
    for stray in (0..500).map(|_| *random.choice(&strays).unwrap()) {
        let mut module = air::parse(&"push i32 1\ndup".into()).unwrap();
        let append = |old: &air::Module, function, code: &mut air::BodyBuilder| {
            assert!(old.attributes(function, &stray).len() <= 2);
            code.keep(old.code(function)).keep(&[stray]);
            Ok(())
        };
        module.rewrite(append).unwrap();
        assert!(module.to_string().starts_with("push i32 1\ndup\n"));
        match air::verify(module) {
            Ok(verified) => _ = Processor::HOST.assembly(&verified, &Options::default()).unwrap(),
            Err(_) => refused += 1,
        }
    }
    assert!((50..450).contains(&refused), "{refused}");
}

#[test]
fn a_rewrite_that_appends_nothing_or_fails_keeps_the_code() {
    let mut module = air::parse(&"push i32 1".into()).unwrap();
    module.rewrite(|_, _, _| Ok(())).unwrap();
    module.rewrite(|_, _, code| code.nop().apply(Intrinsic::LOCAL_GET, &[]).map(drop)).unwrap_err();
    assert_eq!(module.to_string(), "push i32 1\n");
}
