//! A whole IR layer from outside Airloom: expression trees, with two converters, a verifier and a pass.
//!
//! Run it with `cargo run --example custom_layer`.

use airloom::air::passes::{Stage, verify_output};
use airloom::air::{BindingId, BodyBuilder, Module, Verified};
use airloom::catalog::{Constant, Intrinsic, Opcode, Type};
use airloom::diag::{Code, Diagnostic, Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::{Engine, Input};
use airloom::route::{Artifact, Layer, Property, Report};
use airloom::runtime::{Store, Value};

/// One expression over one binding. Operands come before their users, and the last node is the root.
#[derive(Debug)]
struct Tree {
    binding: (String, Type),
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Node {
    Input,
    Constant(Constant),
    Binary(Intrinsic, usize, usize),
}

impl Artifact for Tree {
    const KIND: &str = "tree";

    fn text(&self) -> Option<String> {
        Some(format!("{:?}", self.nodes))
    }
}

/// Keeps the recursion of `write` shallow, and its output small.
const MOST_NODES: usize = 16;
const ORDERED: Property = Property::Fact("operands-first");

fn refuse(what: &str) -> Diagnostics {
    Diagnostic::new(Code::Unsupported, format!("a tree cannot hold {what}")).into()
}

fn from_air(air: &Verified) -> Result<Tree, Diagnostics> {
    let decls = air.module().declarations();
    let (Some(main), 1, [(name, ty)]) =
        (decls.main(), decls.functions().count(), &decls.bindings().collect::<Vec<_>>()[..])
    else {
        return Err(refuse("anything but one expression over one binding"));
    };
    let (mut nodes, mut stack) = (Vec::new(), Vec::new());
    for inst in air.module().code(main) {
        let is_binary = |it: &Intrinsic| it.info().effects.is_pure() && it.info().params.len() == 2;
        nodes.push(match (inst.constant(), inst.intrinsic().filter(is_binary), &stack[..]) {
            (Some(constant), ..) => Node::Constant(constant),
            (_, Some(intrinsic), &[.., left, right]) => {
                stack.truncate(stack.len() - 2);
                Node::Binary(intrinsic, left, right)
            }
            _ if inst.intrinsic() == Some(Intrinsic::EXTERN_GET) => Node::Input,
            _ => return Err(refuse(&format!("`{}`", inst.name()))),
        });
        stack.push(nodes.len() - 1);
    }
    if !(1..=MOST_NODES).contains(&nodes.len()) {
        return Err(refuse(&format!("{} nodes", nodes.len())));
    }
    Ok(Tree { binding: (name.to_string(), *ty), nodes })
}

fn verify(tree: &Tree) -> Result<(), Diagnostics> {
    let looks_ahead =
        |(index, node): (usize, &Node)| matches!(*node, Node::Binary(_, a, b) if a.max(b) >= index);
    if tree.nodes.iter().enumerate().any(looks_ahead) {
        Err(refuse("a node before its operands"))
    } else {
        Ok(())
    }
}

/// Turns `x * 2` into `x + x`.
fn double_by_adding(mut tree: Tree) -> Tree {
    for index in 0..tree.nodes.len() {
        if let Node::Binary(Intrinsic::F64_MUL, x, two) = tree.nodes[index]
            && tree.nodes[two] == Node::Constant(2.0.into())
        {
            tree.nodes[index] = Node::Binary(Intrinsic::F64_ADD, x, x);
        }
    }
    tree
}

fn to_air(tree: &Tree) -> Module {
    let mut module = Module::new();
    let input = module.binding(&tree.binding.0, tree.binding.1);
    write(tree, tree.nodes.len() - 1, input, &mut module.main());
    module
}

fn write(tree: &Tree, node: usize, input: BindingId, code: &mut BodyBuilder) {
    match tree.nodes[node] {
        Node::Input => code.extern_get(input),
        Node::Constant(constant) => code.push(constant),
        Node::Binary(intrinsic, left, right) => {
            write(tree, left, input, code);
            write(tree, right, input, code);
            code.intrinsic(intrinsic)
        }
    };
}

#[cfg_attr(test, test)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dialect = Dialect::parse(&Source::new("trees.wistdialect", "dialect Trees\nlayer tree prefer"))?;
    let doubling = Stage::pass("double-by-adding", |tree, _| Ok(double_by_adding(tree)));
    let engine = Engine::builder(dialect)
        .add_layer(Layer::new::<Verified, Tree>("tree"))
        .add_stage(Stage::converter("from-air", |air, _| from_air(&air)))
        .add_stage(Stage::verifier("verify", |tree, _| verify(tree)).produces(ORDERED))
        .add_stage(doubling.requires(ORDERED).requires(Property::Capability("f64.add")))
        .add_stage(Stage::converter("to-air", |tree, run| {
            verify_output("to-air", to_air(&tree), run.settings)
        }))
        .build()?;

    let input = || Input::air(Source::new("double.air", "extern x: f64\nextern.get x\npush f64 2\nf64.mul"));
    let optimized = engine.optimize(input())?;
    println!("{}", optimized.module());
    assert!(optimized.used().has(Intrinsic::F64_ADD) && !optimized.used().has_opcode(Opcode::Push));

    let (mut report, mut store) = (Report::default(), Store::new());
    let program = engine.reporting(&mut report).compile(input())?;
    let instance = store.instantiate(&program, |_, _| None)?;
    assert_eq!(store.run(instance, &mut [Value::F64(21.0)])?, Some(Value::F64(42.0)));
    print!("{report}");
    Ok(())
}
