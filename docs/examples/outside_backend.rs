//! A backend from outside Airloom. It takes SSA, and either evaluates it or draws it into a Graphviz file.
//!
//! Run it with `cargo run --example outside_backend`.

use std::collections::HashMap;

use airloom::air::{Attribute, BlockId, FunctionId, Inst};
use airloom::backend::{Backend, Build, Image, Options};
use airloom::catalog::{Capabilities, Constant, Opcode, SsaOp, TrapKind};
use airloom::diag::{Code, Diagnostic};
use airloom::engine::Input;
use airloom::runtime::{Context, Datum, Environment, Executable};
use airloom::ssa::{self, BasicBlock, Graph, Operation, ValueId};
use airloom::{Dialect, Engine, Error, host};

/// Calls recurse on the host's stack, so they go no deeper than this.
const MOST_DEPTH: usize = 100;

/// The backend.
#[derive(Debug)]
pub struct Evaluator;

// SAFETY: the executable is a copy of the module that it was given.
unsafe impl Backend for Evaluator {
    fn name(&self) -> &'static str {
        "evaluator"
    }

    fn capabilities(&self) -> Capabilities {
        let mut operations = Capabilities::safe();
        let exceptions = [Opcode::Catch, Opcode::Rethrow, Opcode::ExnNew, Opcode::ExnValues];
        for opcode in [Opcode::TailCall, Opcode::TailCallIndirect].into_iter().chain(exceptions) {
            operations.set_opcode(opcode, false);
        }
        operations
    }

    fn takes_ssa(&self) -> bool {
        true
    }

    fn translate_ssa(&self, module: ssa::Module, _: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        let graphs = module.declarations().functions().filter_map(|(function, ..)| module.graph(function));
        let functions = graphs.map(|graph| Ok((graph.function(), Function::of(&graph)?)));
        Ok(Box::new(Functions(functions.collect::<Result<_, Diagnostic>>()?)))
    }

    fn write(&self, build: Build) -> Result<Image, Diagnostic> {
        Ok(Image::new(build.ssa().dot().to_string()))
    }
}

struct Functions(HashMap<FunctionId, Function>);

struct Function {
    constants: Vec<(ValueId, Constant)>,
    blocks: HashMap<BlockId, Block>,
}

struct Block {
    params: Vec<ValueId>,
    /// The last is the terminator.
    steps: Vec<Step>,
    edges: Vec<(BlockId, Vec<ValueId>)>,
}

struct Step {
    op: SsaOp,
    inst: Option<Inst>,
    cases: Vec<u32>,
    operands: Vec<ValueId>,
    results: Vec<ValueId>,
}

impl Function {
    fn of(graph: &Graph) -> Result<Function, Diagnostic> {
        if graph.locals().next().is_some() {
            return Err(Diagnostic::new(Code::Unsupported, "the function is too tangled for the evaluator"));
        }
        let mut function = Function { constants: Vec::new(), blocks: HashMap::new() };
        graph.blocks().for_each(|block| function.add(block));
        Ok(function)
    }

    fn add(&mut self, block: BasicBlock) {
        let mut ids = |values: Vec<Operation>| {
            self.constants.extend(values.iter().filter_map(|value| Some((value.id(), value.constant()?))));
            Vec::from_iter(values.iter().map(|value| value.id()))
        };
        let step = |operation: Operation| Step {
            op: operation.op(),
            inst: operation.inst(),
            cases: if let [Attribute::Cases(cases)] = operation.attributes()[..] {
                cases.into()
            } else {
                vec![]
            },
            operands: ids(operation.operands()),
            results: ids(operation.results()),
        };
        let steps = block.body().chain([block.terminator()]).map(step).collect();
        let edges = block.edges().map(|(target, arguments)| (target.id(), ids(arguments))).collect();
        self.blocks.insert(block.id(), Block { params: ids(block.params()), steps, edges });
    }
}

impl Functions {
    fn run<'call>(
        &self,
        environment: &mut Environment<'call>,
        function: FunctionId,
        mut arguments: Vec<Datum<'call>>,
        depth: usize,
    ) -> Result<Vec<Datum<'call>>, TrapKind> {
        let function =
            Some(&self.0[&function]).filter(|_| depth < MOST_DEPTH).ok_or(TrapKind::StackExhausted)?;
        let mut values =
            HashMap::<_, Datum>::from_iter(function.constants.iter().map(|it| (it.0, it.1.into())));
        let mut block = &function.blocks[&BlockId::ENTRY];
        loop {
            values.extend(block.params.iter().copied().zip(arguments));
            let mut edge = 0;
            for step in &block.steps {
                let operands = Vec::from_iter(step.operands.iter().map(|id| values[id]));
                let tested = || operands[0].constant().map_or(0, Constant::bits) as usize;
                match (step.op, step.inst) {
                    (SsaOp::Return, _) => return Ok(operands),
                    (SsaOp::Branch, _) => edge = usize::from(tested() == 0),
                    (SsaOp::Switch, _) => edge = step.cases.get(tested()).map_or(0, |&edge| edge as usize),
                    (_, None) => {}
                    (_, Some(inst)) => {
                        let results = match (inst.trap(), inst.callee()) {
                            (Some(kind), _) => return Err(environment.trap(kind, inst.pos())),
                            (_, Some(own)) if self.0.contains_key(&own) => {
                                self.run(environment, own, operands, depth + 1)?
                            }
                            // Arithmetic, bindings, globals, strings, imports and fuel are all the environment's work.
                            _ => environment.apply(&inst, &operands)?,
                        };
                        values.extend(step.results.iter().copied().zip(results));
                    }
                }
            }
            let (target, passed) = &block.edges[edge];
            arguments = passed.iter().map(|id| values[id]).collect();
            block = &function.blocks[target];
        }
    }
}

// SAFETY: it does what the verified code says.
unsafe impl Executable for Functions {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        // SAFETY: these are the arguments of this call.
        unsafe {
            Environment::enter(cx, function, slots, |it, arguments| self.run(it, function, arguments, 0))
        }
    }

    fn code_bytes(&self) -> usize {
        self.0.values().flat_map(|it| it.blocks.values()).map(|block| size_of_val(&block.steps[..])).sum()
    }
}

#[host(pure)]
fn vat(country: &str) -> Result<f64, String> {
    match country {
        "DE" => Ok(0.19),
        "SE" => Ok(0.25),
        _ => Err(format!("no rate is known for {country}")),
    }
}

#[cfg_attr(test, test)]
fn main() -> Result<(), Error> {
    let dialect = Dialect::parse(&"dialect Outside\nuse FullLanguage\nbackend evaluator".into())?;
    let engine = Engine::builder(dialect).add_backend(Evaluator).host::<vat>().build()?;

    let tax = engine.formula::<(f64, &str), f64>("price * vat(country)", ["price", "country"])?;
    assert_eq!(tax.call((80.0, "SE"))?, 20.0);
    let trap = tax.call((80.0, "XX")).expect_err("the host function fails");
    println!("{trap}");
    assert_eq!(trap.span().map(|span| span.start), Some(8));

    let drawing = engine.build(Input::air(include_str!("gcd.air").into()))?.write(&Evaluator)?;
    assert!(drawing.bytes().starts_with(b"digraph"));
    Ok(())
}
