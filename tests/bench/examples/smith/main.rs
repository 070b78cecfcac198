//! wasm-smith's modules, under each of Airloom's configurations and under wasmi.

mod generate;
mod runners;

use std::fs;
use std::process::ExitCode;

use airloom::catalog::TrapKind;
use airloom_bench::campaign::{Campaign, Tally, Verdict};
use airloom_bench::{Result, configurations, exit};
use clap::Parser;
use fastrand::Rng;

use generate::{Case, REFUEL};
use runners::{Airloom, Outcome, Plain, Runner, Wasmi};

/// Each function is called this often, so that later calls see what earlier ones left.
const ROUNDS: usize = 3;

/// Compares wasm-smith's modules under Airloom and under wasmi
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    campaign: Campaign,
}

fn main() -> ExitCode {
    let engines = configurations::engines();
    exit(Arguments::parse().campaign.run("smith", |seed, folder, tally| {
        let mut random = Rng::with_seed(seed);
        let Some(case) = Case::new(&mut random) else { return Ok(Verdict::Skipped("wasm-smith gave up")) };
        fs::write(folder.join("case.wasm"), &case.bytes)?;
        let mut runners = vec![("wasmi", Wasmi::start(&case.bytes))];
        runners.extend(engines.iter().map(|(name, engine)| (*name, Airloom::start(engine, &case.bytes))));
        let outcome = compare(&case, runners, &mut random, tally);
        Ok(outcome.unwrap_or_else(|difference| Verdict::Failed(difference.to_string())))
    }))
}

type Started = Result<Result<Box<dyn Runner>, TrapKind>>;

/// The runners of one module, which take each step together. The first is the reference.
struct Lockstep(Vec<(&'static str, Box<dyn Runner>)>);

fn compare(
    case: &Case,
    started: Vec<(&'static str, Started)>,
    random: &mut Rng,
    tally: &mut Tally,
) -> Result<Verdict> {
    let (mut all, mut traps) = (Lockstep(Vec::new()), Vec::new());
    for (name, runner) in started {
        let runner = runner.map_err(|error| format!("{name}: {error}"))?;
        traps.push((name, runner.map(|runner| all.0.push((name, runner))).err()));
    }
    if traps.iter().any(|trap| trap.1 != traps[0].1) {
        return Err(format!("instantiation traps differ: {traps:?}").into());
    } else if traps[0].1.is_some() {
        return Ok(Verdict::Skipped("instantiation traps alike everywhere"));
    }
    all.compare_state(case)?;
    // Loads from zeroed memory would tell little.
    let mut noise = vec![0; all.0[0].1.memory().len()];
    random.fill(&mut noise);
    all.0.iter_mut().for_each(|(_, runner)| runner.memory().copy_from_slice(&noise));

    let mut has_returned = false;
    for (name, parameters) in (0..ROUNDS).flat_map(|_| &case.functions) {
        let arguments: Vec<_> = parameters.iter().map(|&ty| Plain::random(ty, random)).collect();
        all.call(REFUEL, &[])?.map_err(|kind| format!("refuelling traps with {kind:?}"))?;
        match all.call(name, &arguments)? {
            Ok(_) => {
                tally.add("calls returned", 1);
                has_returned = true;
            }
            Err(kind) => tally.add(&format!("calls trapped: {kind:?}"), 1),
        }
        all.compare_state(case).map_err(|error| format!("after `{name}` of {arguments:x?}, {error}"))?;
    }
    for name in &case.tables {
        for index in 0.. {
            if all.call(name, &[Plain::I32(index)])?.is_err() {
                break;
            }
        }
    }
    tally.add("modules in which a call returned", has_returned.into());
    tally.add("bytes of Wasm", case.bytes.len() as u64);
    Ok(Verdict::Same)
}

impl Lockstep {
    fn agree<T: PartialEq + std::fmt::Debug>(
        &mut self,
        what: std::fmt::Arguments,
        step: impl Fn(&mut dyn Runner) -> Result<T>,
    ) -> Result<T> {
        let expected = step(&mut *self.0[0].1)?;
        for (name, runner) in &mut self.0[1..] {
            let found = step(&mut **runner).map_err(|error| format!("{what} on {name}: {error}"))?;
            if found != expected {
                return Err(format!("{what} is {found:x?} on {name}, but {expected:x?} on wasmi").into());
            }
        }
        Ok(expected)
    }

    fn call(&mut self, name: &str, arguments: &[Plain]) -> Result<Outcome> {
        self.agree(format_args!("`{name}` of {arguments:x?}"), |runner| runner.call(name, arguments))
    }

    fn compare_state(&mut self, case: &Case) -> Result<()> {
        for name in &case.globals {
            self.agree(format_args!("`{name}`"), |runner| runner.global(name))?;
        }
        self.agree(format_args!("the memory's size"), |runner| Ok(runner.memory().len()))?;
        let ((_, reference), others) = self.0.split_first_mut().expect("a reference");
        for (name, runner) in others {
            let (found, expected) = (runner.memory(), reference.memory());
            if found != expected {
                let same = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
                return Err(format!("the memories of {name} and wasmi differ at {same:#x}").into());
            }
        }
        Ok(())
    }
}
