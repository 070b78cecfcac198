//! The examples of intrinsic and opcode rows hold.

use airloom::catalog::{Buffer, Example, Intrinsic, Opcode, Regions, Type};
use airloom::runtime::Value;

use crate::batch::{Batch, Operand, Running, mixes, signature};
use crate::common::session::Outcome;
use crate::common::values::{list, parse};

/// What a buffer of an example is made of, so that it is aligned.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Chunk([u8; 16]);

/// The contents, and then bytes that no operation may change.
fn chunks(contents: &[u8]) -> Vec<Chunk> {
    let mut bytes = contents.to_vec();
    bytes.resize(contents.len().next_multiple_of(16) + 16, 0xa5);
    bytes.as_chunks().0.iter().copied().map(Chunk).collect()
}

fn bytes_of(chunks: &[Chunk]) -> Vec<u8> {
    chunks.iter().flat_map(|chunk| chunk.0).collect()
}

/// The calls that try an example, one for each choice of which arguments are constants.
fn trials(batch: &mut Batch, intrinsic: Intrinsic, example: &'static Example) -> Vec<Trial> {
    let (params, results) = signature(intrinsic, Type::I64);
    let operands = Vec::from_iter(params.into_iter().zip(example.arguments.iter().copied()));
    let code = format!("{} {}", intrinsic.name(), list(example.immediates));
    let expected = Outcome::from(
        example.outcome.map(|texts| results.iter().zip(texts).map(|(&ty, text)| parse(ty, text)).collect()),
    );
    // The address of a buffer is known only at run time.
    let mut mixes = mixes(&operands);
    mixes.retain(|(mix, _)| example.buffers.iter().all(|buffer| mix[buffer.argument].1.is_none()));
    let trial = |(mix, arguments): (Vec<Operand>, _)| {
        let place = |argument: usize| mix[..argument].iter().filter(|operand| operand.1.is_none()).count();
        let buffers = example.buffers.iter().map(|buffer| (place(buffer.argument), buffer)).collect();
        Trial { function: batch.add(&mix, &code, &results), arguments, buffers, expected: expected.clone() }
    };
    mixes.into_iter().map(trial).collect()
}

/// A call that is made from an example.
struct Trial {
    function: usize,
    arguments: Vec<Value>,
    /// Each with the place of the argument that points to it.
    buffers: Vec<(usize, &'static Buffer)>,
    expected: Outcome,
}

impl Trial {
    fn run(&self, running: &mut Running) {
        let mut memories = Vec::from_iter(self.buffers.iter().map(|(_, buffer)| chunks(buffer.before)));
        let mut arguments = self.arguments.clone();
        for ((place, _), memory) in self.buffers.iter().zip(&mut memories) {
            arguments[*place] = Value::Ptr(memory.as_mut_ptr().expose_provenance());
        }
        running.expect(self.function, &arguments, &self.expected);
        let (name, text) = (&running.configuration.name, &running.batch.0[self.function]);
        for ((_, buffer), memory) in self.buffers.iter().zip(&memories) {
            let (found, expected) = (bytes_of(memory), bytes_of(&chunks(buffer.after)));
            assert_eq!(found, expected, "{name} leaves wrong bytes, for {arguments:?} in\n{text}");
        }
    }
}

/// The oracle goes first, so a failure there means that an example and its row's Rust disagree.
#[test]
fn every_example_holds() {
    for intrinsic in Intrinsic::built_in() {
        let (info, mut batch) = (intrinsic.info(), Batch::default());
        assert!(info.eval.is_none() || !info.examples.is_empty(), "`{}` has no example", info.name);
        let trials = Vec::from_iter(info.examples.iter().flat_map(|it| trials(&mut batch, intrinsic, it)));
        let uses_memory = info.effects.reads.with(info.effects.writes).overlaps(Regions::MEMORY);
        for mut running in batch.instantiate(if uses_memory { "memory heap: 1" } else { "" }) {
            trials.iter().for_each(|trial| trial.run(&mut running));
        }
    }
}

#[test]
fn every_example_of_an_opcode_holds() {
    for opcode in Opcode::ALL.iter().filter(|opcode| !opcode.examples().is_empty()) {
        let (mut batch, mut cases) = (Batch::default(), Vec::new());
        for example in opcode.examples() {
            let results = example.outcome.unwrap_or_default();
            let types = Vec::from_iter(results.iter().map(|result| result.0));
            let values = results.iter().map(|&(ty, text)| parse(ty, text)).collect();
            let expected = Outcome::from(example.outcome.map(|_| values));
            // The path that the example rules out ends in a trap.
            let end = match (example.operands.contains(&"target"), example.jumps) {
                (true, true) => "trap Unreachable | target:",
                (true, false) => "ret | target: | trap Unreachable",
                (false, _) => "ret",
            };
            let code = format!("{opcode} {} | {end}", list(example.operands));
            for (mix, arguments) in mixes(example.arguments) {
                cases.push((batch.add(&mix, &code, &types), arguments, expected.clone()));
            }
        }
        batch.expect_all(&cases);
    }
}
