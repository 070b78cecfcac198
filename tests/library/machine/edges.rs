//! Random graphs whose edges permute virtual and physical registers, against a direct evaluation of the same graph.

use airloom::mir::{AbiId, Arg, Builder, Class, Reg, SymbolId};
use airloom::x86_64::{abi, cc, reg, row};
use fastrand::Rng;

use crate::machine::emulator;
use crate::machine::programs::{self, Built, args, values};

const STEPS: u64 = 40;

/// What an edge passes to one parameter: a value of its block, or a constant.
#[derive(Clone, Copy)]
enum Source {
    Value(usize),
    Constant(u64),
}

/// Every block has `width` parameters and a counter. It mixes two of them into a third, or has a function do that, and
/// picks one of its edges by the result.
struct Node {
    mixed: [usize; 3],
    callee: Option<AbiId>,
    edges: Vec<(usize, Vec<Source>)>,
}

struct Graph {
    width: usize,
    nodes: Vec<Node>,
}

fn mix(a: u64, b: u64) -> u64 {
    a.rotate_left(b as u32).wrapping_add(b) ^ 0x55
}

impl Graph {
    fn random(random: &mut Rng, conventions: &[AbiId]) -> Graph {
        let (width, count) = (random.usize(1..24), random.usize(1..6));
        let edge = |random: &mut Rng| {
            let mut sources = Vec::from_iter((0..width).map(Source::Value));
            random.shuffle(&mut sources);
            sources.iter_mut().for_each(|source| match random.u8(..16) {
                0 => *source = Source::Constant(random.u64(..) >> random.u32(..64)),
                1 => *source = Source::Value(random.usize(..width)),
                _ => {}
            });
            (random.usize(..count), sources)
        };
        let node = |_| Node {
            mixed: [(); 3].map(|()| random.usize(..width)),
            callee: conventions.get(random.usize(..2 * conventions.len())).copied(),
            edges: (0..[1, 2, 4][random.usize(..3)]).map(|_| edge(random)).collect(),
        };
        Graph { width, nodes: (0..count).map(node).collect() }
    }

    fn evaluate(&self, arguments: &[u64]) -> u64 {
        let (mut state, mut node) = (arguments.to_vec(), &self.nodes[0]);
        for _ in 0..STEPS {
            let [to, a, b] = node.mixed;
            state[to] = mix(state[a], state[b]);
            let (next, sources) = &node.edges[state[to] as usize % node.edges.len()];
            let read = |source: &Source| match *source {
                Source::Value(index) => state[index],
                Source::Constant(bits) => bits,
            };
            (state, node) = (sources.iter().map(read).collect(), &self.nodes[*next]);
        }
        state.iter().fold(0, |hash, &value| hash.wrapping_mul(31).wrapping_add(value))
    }

    fn build(&self, own: AbiId, mixer: impl Fn(AbiId) -> SymbolId, random: &mut Rng) -> Built {
        let (mut f, mut arguments) = programs::start(own, self.width)?;
        // These are preserved under every convention. Two blocks may give one register different places.
        let mut physical = [reg::RBX, reg::RBP, reg::R12, reg::R13, reg::R14, reg::R15];
        let named = random.usize(..=physical.len());
        let mut blocks = Vec::new();
        for _ in 0..=self.nodes.len() {
            random.shuffle(&mut physical[..named]);
            let mut params = Vec::from_iter((0..=self.width).map(|_| f.value(Class::General)));
            params.iter_mut().zip(&physical[..named]).for_each(|(param, &register)| *param = register.into());
            random.shuffle(&mut params);
            blocks.push((f.block(&params), params));
        }
        let (exit, results) = blocks.pop().unwrap();
        arguments.push(f.constant(Class::General, STEPS));
        f.branch(row::JMP, &[], &[(blocks[0].0, &arguments)])?;
        for (node, (block, params)) in self.nodes.iter().zip(&blocks) {
            let ([left, choice, table, entry], body, [to, a, b]) = (values(&mut f), f.block(&[]), node.mixed);
            f.switch_to(*block).emit(row::SUB64, args![left, params[self.width], 1])?;
            f.branch(row::JCC, args![cc::B], &[(exit, params), (body, &[])])?.switch_to(body);
            let mut state = params.clone();
            state[to] = match node.callee {
                // The last two of eight arguments travel on the stack.
                Some(callee) => programs::call(
                    &mut f,
                    callee,
                    mixer(callee).into(),
                    &[left, left, left, left, left, left, state[a], state[b]],
                )?,
                None => build_mix(&mut f, state[a], state[b])?,
            };
            let mut read = |source: &Source| match *source {
                Source::Value(index) => state[index],
                Source::Constant(bits) => f.constant(Class::General, bits),
            };
            let passed = Vec::from_iter(
                node.edges.iter().map(|edge| Vec::from_iter(edge.1.iter().map(&mut read).chain([left]))),
            );
            let edges = Vec::from_iter(
                node.edges.iter().zip(&passed).map(|(edge, passed)| (blocks[edge.0].0, &passed[..])),
            );
            f.emit(row::AND32, args![choice, state[to], edges.len() as i64 - 1])?;
            match edges.len() {
                1 => f.branch(row::JMP, &[], &edges),
                2 => f.branch(row::JCC, args![cc::E], &edges),
                _ => f.switch(
                    row::SWITCH,
                    args![choice, table, entry],
                    &[edges[3], edges[0], edges[1], edges[2]],
                    &[1, 2, 3],
                ),
            }?;
        }
        let mut hash = f.switch_to(exit).constant(Class::General, 0);
        for &value in &results[..self.width] {
            let [scaled, sum] = values(&mut f);
            f.emit(row::IMUL64_BY, args![scaled, hash, 31])?.emit(row::SUM64, args![sum, scaled, value])?;
            hash = sum;
        }
        programs::finish(f, hash)
    }
}

fn build_mix(f: &mut Builder, a: Reg, b: Reg) -> Result<Reg, airloom::diag::Diagnostic> {
    let [count, rotated, sum, result] = values(f);
    f.emit(row::MOV64, args![count, b])?.emit(row::ROL64, args![rotated, a, count])?;
    f.emit(row::ADD64, args![sum, rotated, b])?.emit(row::XOR64, args![result, sum, 0x55]).map(|_| result)
}

/// Mixes its last two arguments, and ruins every register that it may.
fn mixer(abi: AbiId) -> Built {
    let (mut f, params) = programs::start(abi, 8)?;
    let (result, slot) = (build_mix(&mut f, params[6], params[7])?, f.slot(8, 8)?);
    f.emit(row::STORE64, args![Arg::slot(slot, 0), result])?;
    let target = &airloom::x86_64::TARGET;
    let junk = [Class::General, Class::Vector].map(|class| f.constant(class, 0xbad));
    let ruined = target
        .registers()
        .map(|it| it.0)
        .filter(|&it| it != reg::RSP && target.abi(abi).callee_saved().all(|saved| saved != it));
    let ruined =
        Vec::from_iter(ruined.map(|register| Arg::input(junk[target.class_of(register) as usize], register)));
    let [again] = values(&mut f);
    f.emit(row::NOP, &ruined)?.emit(row::MOV64, args![again, Arg::slot(slot, 0)])?;
    programs::finish(f, again)
}

#[test]
fn random_edges_carry_every_value_under_both_conventions() {
    // A System V function may use the red zone, which a Windows stack lacks.
    let conventions = [abi::WIN64, abi::SYSV, abi::AIRLOOM];
    let (_, symbols) = programs::declare(["win64", "sysv", "airloom", "graph"]);
    let mixers = conventions.map(|abi| mixer(abi).unwrap());
    for seed in 0..300 {
        let (mut random, own) = (Rng::with_seed(seed), conventions[seed as usize % 2]);
        let graph =
            Graph::random(&mut random, if own == abi::WIN64 { &conventions[..1] } else { &conventions });
        let symbol_of = |abi| symbols[conventions.iter().position(|&it| it == abi).unwrap()];
        let function = graph.build(own, symbol_of, &mut random).unwrap();
        let image = programs::link(&Vec::from_iter(
            [(symbols[3], &function)].into_iter().chain(symbols.into_iter().zip(&mixers)),
        ));
        let arguments = Vec::from_iter((0..graph.width).map(|_| random.u64(..)));
        assert_eq!(
            emulator::call(&image, 0, own, &arguments),
            Some(graph.evaluate(&arguments)),
            "seed {seed}:\n{function}"
        );
    }
}
