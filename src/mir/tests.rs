//! Properties of parallel moves and frames, and proof that the allocation checker can fail.

use std::collections::{HashMap, HashSet};

use super::abi::WORD;
use super::frame::{Frame, Needs, Step};
use super::moves::{Location, Move, Resolver, Spare};
use super::regalloc::{Allocation, Allocator, check};
use super::*;
use crate::air::{self, StackSlot};
use crate::base::Flow;
use crate::diag::Source;
use crate::x86_64::TARGET;
use crate::x86_64::select::{Environment, Selection};

const SPARE_SLOTS: u32 = 1000;

/// Runs the resolved sequence, checks that it has the effect of the parallel move, and returns its length.
fn resolve_and_run(moves: &[Move], free: RegSet) -> usize {
    let mut steps = Vec::new();
    Resolver::default().resolve(&TARGET, moves, Spare { free, slots: SPARE_SLOTS }, |step| steps.push(step));
    let mut contents = HashMap::new();
    let read = |contents: &HashMap<_, _>, location| contents.get(&location).copied().unwrap_or(location);
    for step in &steps {
        assert!(!matches!(
            (step.to, step.from),
            (Location::Slot(_), Location::Slot(_) | Location::Constant(0x8000_0000..))
        ));
        let (value, old) = (read(&contents, step.from), read(&contents, step.to));
        contents.insert(step.to, value);
        contents.extend(step.is_swap.then_some((step.from, old)));
    }
    moves
        .iter()
        .for_each(|wanted| assert_eq!(read(&contents, wanted.to), wanted.from, "{moves:?} as {steps:?}"));
    for (&location, &content) in
        contents.iter().filter(|(location, _)| moves.iter().all(|it| it.to != **location))
    {
        let is_spare = matches!(location, Location::Slot(SPARE_SLOTS..))
            || matches!(location, Location::Reg(reg) if free.has(reg));
        assert!(is_spare || content == location, "{location:?} is destroyed by {steps:?}");
    }
    steps.len()
}

#[test]
fn any_parallel_move_is_resolved() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let registers = [0, 1, 2, 3, 16, 17, 18].map(|number| Location::Reg(PReg(number)));
        let mut places: Vec<_> = registers.into_iter().chain((0..4).map(Location::Slot)).collect();
        random.shuffle(&mut places);
        places.truncate(random.usize(1..=places.len()));
        let mut sources = places.clone();
        random.shuffle(&mut sources);
        for source in &mut sources {
            match random.u8(..12) {
                0 => *source = Location::Constant(random.u64(..) >> random.u32(..64)),
                1 | 2 => *source = places[random.usize(..places.len())],
                _ => {}
            }
        }
        let moves: Vec<_> =
            places.iter().zip(sources).map(|(&to, from)| Move::new(to, from, false)).collect();
        resolve_and_run(&moves, RegSet([0, 1 << 7, 1 << 20, 1 << 7 | 1 << 20][random.usize(..4)]));
    }
}

/// The fewest copies and swaps that have the effect of the moves, by a search through all sequences. `free` may be ruined.
fn fewest_steps(places: &[Location], sources: &[usize], free: PReg) -> usize {
    let places = [places, &[Location::Reg(free)]].concat();
    let is_general =
        |index: usize| matches!(places[index], Location::Reg(reg) if TARGET.class_of(reg) == Class::General);
    let pairs =
        Vec::from_iter((0..places.len()).flat_map(|to| (0..places.len()).map(move |from| (to, from))));
    let (mut states, mut steps) = (HashSet::from([Vec::from_iter(0..places.len())]), 0);
    while !states.iter().any(|state| state.starts_with(sources)) {
        for state in states.clone() {
            for &(to, from) in &pairs {
                let mut next = state.clone();
                next[to] = state[from];
                states.extend(sources.iter().all(|source| next.contains(source)).then(|| next.clone()));
                next[from] = state[to];
                states.extend((is_general(to) && is_general(from)).then_some(next));
            }
        }
        steps += 1;
    }
    steps
}

#[test]
fn every_move_among_four_registers_takes_the_fewest_steps() {
    for first in [5, 16] {
        let (places, free) =
            (Vec::from_iter((first..first + 4).map(|number| Location::Reg(PReg(number)))), PReg(first + 4));
        for choice in 0..256 {
            let sources = [0, 2, 4, 6].map(|shift| choice >> shift & 3);
            let moves = Vec::from_iter(
                places.iter().zip(sources).map(|(&to, from)| Move::new(to, places[from], false)),
            );
            assert_eq!(
                resolve_and_run(&moves, RegSet::from_iter([free])),
                fewest_steps(&places, &sources, free),
                "{moves:?}"
            );
        }
    }
}

#[test]
fn a_cycle_takes_the_fewest_steps() {
    let cycle = |first: u8, length: u8| -> Vec<Move> {
        let register = |index| Location::Reg(PReg(first + index % length));
        (0..length).map(|index| Move::new(register(index), register(index + 1), false)).collect()
    };
    for length in 2..=8 {
        assert_eq!(resolve_and_run(&cycle(5, length), RegSet::EMPTY), usize::from(length) - 1, "by swaps");
        assert_eq!(
            resolve_and_run(&cycle(16, length), RegSet(1 << 31)),
            usize::from(length) + 1,
            "by a spare register"
        );
        let copy = Move::new(Location::Reg(PReg(30)), Location::Reg(PReg(17)), false);
        assert_eq!(
            resolve_and_run(&[cycle(16, length), vec![copy]].concat(), RegSet::EMPTY),
            usize::from(length) + 1,
            "by a copy"
        );
    }
}

#[test]
fn the_parts_of_a_frame_are_aligned_and_apart() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let id = AbiId(random.u8(..TARGET.abis.len() as u8));
        let abi = TARGET.abi(id);
        let needs = Needs {
            written: RegSet(random.u64(..) & random.u64(..)),
            spill_slots: random.u32(..6),
            makes_calls: random.bool(),
            outgoing_bytes: 0,
        };
        let mut function = Function {
            abi: id,
            outgoing_bytes: random.u32(..8) * WORD * u32::from(needs.makes_calls),
            ..Function::default()
        };
        let slots = (0..random.u32(..4)).map(|_| StackSlot {
            name: String::new(),
            size: random.u32(..40_000) >> random.u32(..16),
            align: 1 << random.u32(..8),
        });
        function.slots = slots.collect();
        let frame = Frame::plan(&TARGET, abi, &function, needs);

        // The return address lies just below a multiple of the stack's alignment.
        let return_address = (1i64 << 30) + i64::from(abi.stack_alignment * random.u32(..64)) - 8;
        let (sp, mut parts) = (return_address - i64::from(frame.size), vec![(return_address, 8)]);
        let (mut cursor, mut touched) = (return_address, return_address);
        for step in &frame.steps {
            match *step {
                Step::Push(_) => {
                    (cursor, touched) = (cursor - 8, cursor - 8);
                    parts.push((cursor, 8));
                }
                Step::Probe(depth) => touched = cursor - i64::from(depth),
                Step::ProbeLoop { count, interval } => touched = cursor - i64::from(count * interval),
                Step::Allocate(bytes) => cursor -= i64::from(bytes),
                Step::Save(_, offset) => {
                    assert_eq!((sp + i64::from(offset)) % 16, 0);
                    parts.push((sp + i64::from(offset), 16));
                }
            }
        }
        assert_eq!((cursor, parts.len()), (sp, 1 + (needs.written & abi.callee_saved).size()));
        assert!(touched - sp < abi.probe_interval.into() && (!needs.makes_calls || sp % 16 == 0));
        let start = |area| sp + i64::from(frame.offset(area));
        parts.push((start(Area::Outgoing), function.outgoing_bytes));
        parts.extend((0..needs.spill_slots).map(|slot| (start(Area::Spill(slot)), WORD)));
        for (id, slot) in function.slots.entries() {
            assert_eq!(start(Area::Local(id)) % i64::from(slot.align.min(16)), 0);
            parts.push((
                (start(Area::Local(id)) as u64).next_multiple_of(slot.align.into()) as i64,
                slot.size,
            ));
        }
        parts.retain(|part| part.1 > 0);
        parts.sort_unstable();
        assert!(parts.windows(2).all(|pair| pair[0].0 + i64::from(pair[0].1) <= pair[1].0), "{parts:?}");
        assert!(parts[0].0 >= sp - if needs.makes_calls { 0 } else { abi.red_zone.into() });
        assert_eq!(parts.last(), Some(&(return_address, 8)));
    }
}

#[test]
fn the_checker_misses_no_move_that_is_left_out() {
    let text = "fn f(a: f64, b: f64, n: i64) -> f64 {
        again: local.get a \n local.get b \n local.set a \n local.set b
        local.get b \n local.get a \n local.get n \n call f \n local.get a \n f64.lt \n jmp_if again
        local.get b \n ret }";
    let air = air::verify(air::parse(&Source::new("f.air", text)).unwrap()).unwrap();
    let id = air::FunctionId(0);
    let (mut ssa, mut flow, mut before, mut allocation) = Default::default();
    crate::ssa::FromAir::default().convert(&air, id, &mut ssa);
    let env = Environment::new(&air, None);
    crate::ssa::Function::analyze(&ssa, &mut flow);
    Selection::default().run(&env, Symbol::Function(id), &ssa, &flow, &mut before);
    let mut after = Function::clone(&before);
    Allocator::default().run(&TARGET, &mut after, &flow, &mut allocation);
    let passes =
        |allocation: &Allocation, flow: &Flow| check(&TARGET, &before, &after, flow, allocation).is_ok();
    assert!(
        passes(&allocation, &flow) && allocation.before.len() > 3 && !allocation.edge_moves.items.is_empty()
    );
    for index in 0..allocation.before.len() {
        let removed = allocation.before.remove(index);
        assert!(!passes(&allocation, &flow), "{removed:?} was not missed");
        allocation.before.insert(index, removed);
    }
    for index in 0..allocation.edge_moves.items.len() {
        let step = allocation.edge_moves.items[index];
        allocation.edge_moves.items[index].from = step.to;
        assert!(!passes(&allocation, &flow), "{step:?} was not missed");
        allocation.edge_moves.items[index] = step;
    }
}
