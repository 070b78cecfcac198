//! Tries every rule against `eval`: alone, since a dialect may switch off the rules before it, and among the others.

use fastrand::Rng;

use super::super::links::Links;
use super::super::simplify::Simplify;
use super::super::{Env, Inlinable, Scope};
use crate::air::{BlockId, FunctionId, Imm};
use crate::base::{Flow, IdVec};
use crate::catalog::{Capabilities, Constant, Intrinsic, Role, Slots, SsaOp, TrapKind, Type, pack};
use crate::ssa::{Function, Node, Value};

/// How many choices of constants each rule must pass, how many are tried to find them, and the inputs for each.
const MATCHES: usize = 24;
const ATTEMPTS: usize = 4000;
const INPUTS: usize = 40;

struct Case {
    name: &'static str,
    /// The type of each, and whether it is a constant.
    variables: &'static [(Type, bool)],
    variants: &'static [Tree],
}

enum Tree {
    Variable(usize),
    Literal(Type, u128),
    /// What `any` stands for, the immediates if they are listed, and the operands.
    Apply(Intrinsic, Option<Type>, &'static [Tree], &'static [Tree]),
}

include!(concat!(env!("OUT_DIR"), "/rewrite_cases.rs"));

/// Which rules may fire, and which did.
#[derive(Default)]
pub(in crate::ssa::opt) struct Trial {
    only: Option<usize>,
    fired: Vec<usize>,
}

impl Trial {
    pub fn admits(&mut self, rule: usize) -> bool {
        let is_admitted = self.only.is_none_or(|only| only == rule);
        self.fired.extend(is_admitted.then_some(rule));
        is_admitted
    }
}

/// An edge value or a random one; `near` suggests multiples, at which quotients step.
fn sample(ty: Type, near: u64, random: &mut Rng) -> u64 {
    const FLOATS: [f64; 10] =
        [0.0, 1.0, 2.0, 0.5, 3.0, 0.1, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE];
    let width = ty.bytes() * 8;
    let (mask, fraction) = (u64::MAX >> (64 - width), if width == 32 { 23 } else { 52 });
    let float = FLOATS[random.usize(..FLOATS.len())] * if random.bool() { 1.0 } else { -1.0 };
    let (step, power) = (random.i64(-1..=1), 1u64 << random.u32(..width));
    let signed_near = (near << (64 - width)).cast_signed() >> (64 - width);
    let bits = match (ty, random.u8(..8)) {
        (Type::Bool, _) => random.u64(..2),
        (Type::F32, 0..4) => (float as f32).to_bits().into(),
        (Type::F64, 0..4) => float.to_bits(),
        // Powers of two, and signalling NaNs.
        (Type::F32 | Type::F64, 4) => random.u64(..) << fraction,
        (Type::F32 | Type::F64, 5) => u64::MAX << fraction | 1,
        (_, 0) => random.u64(..=u64::from(width) + 1),
        (_, 1) => power.wrapping_add_signed(step),
        (_, 2) => power.wrapping_neg().wrapping_add_signed(step),
        (_, 3) => [0, mask >> 1, !(mask >> 1)][random.usize(..3)].wrapping_add_signed(step),
        (_, 4) => (mask - mask % (near & mask).max(1)).wrapping_add_signed(step),
        (_, 5) => {
            let multiple = (mask >> 1) - (mask >> 1) % signed_near.unsigned_abs().max(1);
            let value = multiple.wrapping_add_signed(step);
            if random.bool() { value } else { value.wrapping_neg() }
        }
        (_, 6) => (random.i64(..) >> random.u32(..64)).cast_unsigned(),
        _ => random.u64(..),
    };
    bits & mask
}

/// As [`sample`], for a type of any size.
fn wide_sample(ty: Type, near: u64, random: &mut Rng) -> u128 {
    if !ty.is_wide() {
        return sample(ty, near, random).into();
    }
    if random.u8(..8) == 0 {
        // The indices of a shuffle.
        return random.u128(..) & (u128::MAX / 0xff * [15, 31][random.usize(..2)]);
    }
    u128::from(sample(Type::I64, near, random)) << 64 | u128::from(sample(Type::I64, near, random))
}

fn plant(tree: &Tree, variables: &[Value], function: &mut Function) -> Value {
    match *tree {
        Tree::Variable(index) => variables[index],
        Tree::Literal(ty, bits) => function.constant(Constant::wide(ty, bits)),
        Tree::Apply(intrinsic, any, immediates, operands) => {
            let [immediates, operands] = [immediates, operands]
                .map(|trees| Vec::from_iter(trees.iter().map(|tree| plant(tree, variables, function))));
            let node = Node::apply(
                intrinsic,
                any.unwrap_or(Type::Bool),
                function.values.add(operands),
                BlockId::ENTRY,
            );
            let is_listed = immediates.len() == intrinsic.info().operands.len();
            let imm =
                if is_listed { pack(immediates.iter().map(|&it| function.bits(it).unwrap())) } else { 12 };
            let value = function.push(BlockId::ENTRY, Node { imm: Imm(imm), ..node });
            for (index, ty) in intrinsic.info().results.iter().enumerate().skip(1) {
                function.push_result(value, index, ty.or(Type::Bool));
            }
            value
        }
    }
}

/// A function that returns the pattern's results, and the constant chosen for each variable that is one.
fn instance(case: &Case, tree: &Tree, random: &mut Rng) -> (Function, Vec<Option<Constant>>) {
    let (mut function, mut constants) = (Function::default(), Vec::new());
    let entry = function.add_block();
    let variables = case.variables.iter().map(|&(ty, is_constant)| {
        let constant = is_constant.then(|| Constant::wide(ty, wide_sample(ty, 1, random)));
        constants.push(constant);
        match constant {
            Some(constant) => function.constant(constant),
            None => function.add_param(entry, ty),
        }
    });
    let variables: Vec<_> = variables.collect();
    let root = plant(tree, &variables, &mut function);
    let results = function.operations(BlockId::ENTRY).skip_while(|&value| value != root);
    let results = Vec::from_iter(results.filter(|&value| function.nodes[value].ty.is_some()));
    function.end(entry, SsaOp::Return, &results, &[]);
    (function, constants)
}

/// The result, then each store's address, width and bits. Memory holds a mix of each address's own bits.
fn evaluate(function: &Function, inputs: &[u128]) -> Result<Vec<u128>, TrapKind> {
    let block = function.blocks[BlockId::ENTRY];
    let mut bits: IdVec<Value, u128> =
        function.nodes.ids().map(|it| function.constant_of(it).map_or(0, Constant::wide_bits)).collect();
    function.values[block.params].iter().zip(inputs).for_each(|(&param, &input)| bits[param] = input);
    let (mut stores, mut latest_results) = (Vec::new(), Vec::new());
    for &value in &function.code[block.body] {
        let (node, args): (_, Vec<_>) =
            (function.nodes[value], function.args(value).iter().map(|&it| bits[it]).collect());
        if node.op == SsaOp::Result {
            bits[value] = latest_results[node.imm.0 as usize];
            continue;
        }
        bits[value] = match node.intrinsic.info().role {
            Role::Select => args[usize::from(args[2] == 0)],

            Role::Load(access) => {
                let unused = 128 - access.bytes * 8;
                let word = Rng::with_seed(args[0] as u64 ^ node.imm.0).u128(..);
                let word = if access.signed {
                    (word.cast_signed() >> unused).cast_unsigned()
                } else {
                    word >> unused
                };
                word & u128::MAX >> (128 - function.ty(value).bytes() * 8)
            }
            Role::Store(access) => {
                stores.extend([
                    args[0],
                    node.imm.0.into(),
                    access.bytes.into(),
                    args[1] << (128 - access.bytes * 8),
                ]);
                0
            }
            _ => {
                let arguments =
                    function.args(value).iter().map(|&it| Constant::wide(function.ty(it), bits[it]));
                let outcome = node
                    .intrinsic
                    .on_slots(node.imm.0, &Slots::from_iter(arguments.flat_map(Constant::words)));
                let results = outcome.expect("rules use only what can be evaluated")?;
                latest_results = node.intrinsic.constants(&results).map(Constant::wide_bits).collect();
                latest_results[0]
            }
        };
    }
    // Of a NaN, only whether it is quiet counts.
    let results =
        function.args(block.terminator).iter().map(|&value| match (function.ty(value), bits[value]) {
            (Type::F32, bits) if f32::from_bits(bits as u32).is_nan() => !(bits & 1 << 22),
            (Type::F64, bits) if f64::from_bits(bits as u64).is_nan() => !(bits & 1 << 51),
            (_, bits) => bits,
        });
    Ok(results.chain(stores).collect())
}

fn run(simplify: &mut Simplify, function: &mut Function, scope: &Scope) {
    let env = Env { scope, inlinable: &Inlinable::default(), function: FunctionId(0), machine: None };
    let mut flow = Flow::default();
    function.analyze(&mut flow);
    simplify.run(function, &flow, &mut Links::default(), &env);
}

/// Simplifies instances of a variant of a rule, checks each, and returns how often the rule fired.
fn exercise(rule: usize, tree: &Tree, only: Option<usize>, allowed: &Capabilities) -> usize {
    let (case, mut random) = (&CASES[rule], Rng::with_seed(rule as u64));
    let (mut simplify, mut matches) = (Simplify::default(), 0);
    let scope = Scope::new(allowed.clone());
    let has_constants = case.variables.iter().any(|variable| variable.1);
    for _ in 0..if has_constants { ATTEMPTS } else { 4 } {
        let (before, constants) = instance(case, tree, &mut random);
        let near = constants.iter().flatten().last().map_or(1, |constant| constant.wide_bits() as u64);
        let mut after = before.clone();
        simplify.trial = Trial { only, fired: Vec::new() };
        run(&mut simplify, &mut after, &scope);
        if !simplify.trial.fired.contains(&rule) {
            continue;
        }
        let params = &before.values[before.blocks[BlockId::ENTRY].params];
        for _ in 0..INPUTS {
            let inputs: Vec<_> =
                params.iter().map(|&param| wide_sample(before.ty(param), near, &mut random)).collect();
            let (expected, found) = (evaluate(&before, &inputs), evaluate(&after, &inputs));
            let values = || {
                let mut inputs =
                    params.iter().zip(&inputs).map(|(&it, &bits)| Constant::wide(before.ty(it), bits));
                let values = constants.iter().filter_map(|constant| constant.or_else(|| inputs.next()));
                Vec::from_iter(values.map(|value| value.to_string())).join(", ")
            };
            assert!(
                found == expected,
                "{}\nwith its variables, in order, as {}, the bits are {expected:x?} before the rule and {found:x?} after",
                case.name,
                values()
            );
        }
        matches += 1;
        if matches == MATCHES {
            break;
        }
    }
    matches
}

fn exercise_all(is_alone: bool) {
    let allowed = Capabilities::of_backend("native");
    for (rule, case) in CASES.iter().enumerate() {
        let counts =
            case.variants.iter().map(|tree| exercise(rule, tree, is_alone.then_some(rule), &allowed));
        assert!(counts.min() > Some(0), "this rule never fires: {}", case.name);
    }
}

#[test]
fn each_rule_alone_agrees_with_eval() {
    exercise_all(true);
}

#[test]
fn each_rule_fires_among_the_others_and_agrees_with_eval() {
    exercise_all(false);
}

#[test]
fn no_rule_introduces_an_intrinsic_that_is_not_allowed() {
    let (mut simplify, mut random) = (Simplify::default(), Rng::with_seed(1));
    for case in CASES {
        for _ in 0..10 {
            let mut function = instance(case, &case.variants[0], &mut random).0;
            let mut allowed = Capabilities::default();
            let is_applied = |node: &&Node| node.op == SsaOp::Intrinsic;
            function.nodes.iter().filter(is_applied).for_each(|node| allowed.set(node.intrinsic, true));
            run(&mut simplify, &mut function, &Scope::new(allowed.clone()));
            assert!(
                function.nodes.iter().filter(is_applied).all(|node| allowed.has(node.intrinsic)),
                "{}",
                case.name
            );
        }
    }
}
