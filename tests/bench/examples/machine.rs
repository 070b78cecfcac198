//! Times the machine layer: a function of 100,000 MIR instructions, and parallel moves from 4 to 100,000.

use std::hint::black_box;
use std::time::Instant;

use airloom::diag::Diagnostic;
use airloom::mir::{self, Arg, Builder, Class, Location};
use airloom::x86_64::{self, TARGET, abi, cc, reg, row};

const INSTRUCTIONS: usize = 100_000;
const BLOCK: usize = 20;
/// More values are live than there are registers.
const LIVE: usize = 18;
const ROUNDS: usize = 9;

/// A chain of loops, each of which passes on all its values, rotated.
fn build() -> Result<Builder, Diagnostic> {
    let mut f = Builder::new(&TARGET, abi::SYSV, 0);
    let first = f.value(Class::General);
    f.emit(row::ENTRY, &[Arg::output(first, reg::RDI)])?;
    let mut params = [(); LIVE].map(|()| f.value(Class::General));
    let mut block = f.block(&params);
    f.branch(row::JMP, &[], &[(block, &[first; LIVE])])?;
    for _ in 0..INSTRUCTIONS / BLOCK {
        let mut values = params;
        f.switch_to(block);
        for step in 0..BLOCK - 1 {
            let (result, row) = (f.value(Class::General), [row::ADD64, row::IMUL64, row::XOR64][step % 3]);
            f.emit(row, &[result, values[step % LIVE], values[(step + 5) % LIVE]].map(Arg::from))?;
            values[step % LIVE] = result;
        }
        values.rotate_left(1);
        params = [(); LIVE].map(|()| f.value(Class::General));
        let next = f.block(&params);
        f.branch(row::JCC, &[cc::NE.into()], &[(block, &values), (next, &values)])?;
        block = next;
    }
    f.switch_to(block).emit(row::RET, &[Arg::input(params[0], reg::RAX)])?;
    Ok(f)
}

/// The least time of `work`, in seconds, on fresh input each round.
fn best<In, Out>(mut prepare: impl FnMut() -> In, mut work: impl FnMut(In) -> Out) -> f64 {
    let time = |_| {
        let (input, start) = (prepare(), Instant::now());
        let _output = black_box(work(input));
        start.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(time).fold(f64::INFINITY, f64::min)
}

fn main() -> Result<(), Diagnostic> {
    let function = build()?.finish()?;
    let stages = [
        ("build", best(|| (), |()| build())),
        ("verify", best(|| build().unwrap(), Builder::finish)),
        ("allocate and emit", best(|| (), |()| x86_64::assemble(&function, false))),
        ("print", best(|| (), |()| function.to_string())),
    ];
    println!("{INSTRUCTIONS} instructions, best of {ROUNDS}");
    for (stage, seconds) in stages {
        println!("  {stage:18} {:7.2} ms {:6.0} ns each", seconds * 1e3, seconds * 1e9 / INSTRUCTIONS as f64);
    }

    println!("a random permutation of registers and slots, with no register free");
    let registers = TARGET.registers().filter(|it| it.0 != reg::RSP).map(|it| Location::Reg(it.0));
    let places = Vec::from_iter(registers.chain((0..100_000).map(Location::Slot)));
    for count in [4, 16, 100, 1000, 10_000, 100_000] {
        let mut sources = places[..count].to_vec();
        fastrand::Rng::with_seed(1).shuffle(&mut sources);
        let (moves, repeats) = (Vec::from_iter(places.iter().copied().zip(sources)), 100_000 / count);
        let resolve = || mir::resolve_moves(&TARGET, black_box(&moves), &[], 1 << 20);
        let seconds = best(|| (), |()| (0..repeats).for_each(|_| _ = black_box(resolve())));
        println!(
            "  {count:6} moves {:6} steps {:6.0} ns a move",
            resolve()?.len(),
            seconds * 1e9 / (repeats * count) as f64
        );
    }
    Ok(())
}
