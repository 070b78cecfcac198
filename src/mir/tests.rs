//! Properties of parallel moves and frames, and proof that the allocation checker can fail.

use std::collections::{HashMap, HashSet};

use super::abi::WORD;
use super::frame::{Frame, Needs, Step};
use super::moves::{Location, Move, Resolver, Spare};
use super::regalloc::{Allocation, Allocator, check};
use super::*;
use crate::air::{self, StackSlot};
use crate::base::Flow;
use crate::codegen::{Environment, Placement, Selection};
use crate::diag::Source;
use crate::x86_64::{ISA, TARGET};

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
            places.iter().zip(sources).map(|(&to, from)| Move::new(to, from, WORD as u8)).collect();
        resolve_and_run(&moves, RegSet([0, 1 << 7, 1 << 20, 1 << 7 | 1 << 20][random.usize(..4)]));
    }
}

/// Moves of one and two words, run on single words. Each register and slot starts with words of its own.
#[test]
fn a_parallel_move_keeps_all_of_a_wide_value() {
    let mut random = fastrand::Rng::with_seed(4);
    let word_of = |location, word: u32| match location {
        Location::Slot(slot) => (Location::Slot(slot + word), 0),
        other => (other, word),
    };
    for _ in 0..20_000 {
        let narrow = [Location::Reg(PReg(0)), Location::Reg(PReg(1)), Location::Slot(0), Location::Slot(1)];
        let wide = [Location::Reg(PReg(16)), Location::Reg(PReg(17)), Location::Slot(2), Location::Slot(4)];
        let mut moves = Vec::new();
        for (places, constant, bytes) in
            [(narrow, Location::Constant(1 << 40), 8), (wide, Location::Pooled(PoolId(0)), 16)]
        {
            for to in places {
                let from = *places.get(random.usize(..=places.len())).unwrap_or(&constant);
                moves.push(Move::new(to, from, bytes));
            }
        }
        let (free, mut contents) = (RegSet([0, 1 << 7, 1 << 20][random.usize(..3)]), HashMap::new());
        let read = |contents: &HashMap<_, _>, word| contents.get(&word).copied().unwrap_or(word);
        Resolver::default().resolve(&TARGET, &moves, Spare { free, slots: SPARE_SLOTS }, |step| {
            for word in 0..step.words() {
                let [to, from] = [step.to, step.from].map(|location| word_of(location, word));
                assert!(word == 0 || !matches!(step.to, Location::Reg(PReg(..16))), "{step:?}");
                let (value, old) = (read(&contents, from), read(&contents, to));
                contents.insert(to, value);
                contents.extend(step.is_swap.then_some((from, old)));
            }
        });
        for (step, word) in moves.iter().flat_map(|step| (0..step.words()).map(move |word| (step, word))) {
            assert_eq!(read(&contents, word_of(step.to, word)), word_of(step.from, word), "{moves:?}");
        }
    }
}

#[test]
fn a_frame_record_is_pushed_first_and_only_where_there_is_a_frame() {
    use crate::aarch64::reg::{V8, X19, X20, X21, X29, X30};
    let target = &crate::aarch64::TARGET;
    let plan = |needs| Frame::plan(target, target.abi(AbiId(0)), &Function::default(), needs);
    let written = RegSet::from_iter([X19, X20, X21, V8]);
    let pairs = [Step::PushPair(X19, Some(X20)), Step::PushPair(X21, None), Step::PushPair(V8, None)];
    assert_eq!(plan(Needs::default()).steps[..], []);
    assert_eq!(plan(Needs { written, ..Needs::default() }).steps[..], pairs);
    let record = [Step::PushPair(X29, Some(X30)), Step::Link];
    let spilling = plan(Needs { spill_words: 1, ..Needs::default() });
    assert_eq!(spilling.steps[..], [&record[..], &[Step::Allocate(16)]].concat());
    let calling = plan(Needs { written, makes_calls: true, ..Needs::default() });
    assert_eq!(calling.steps[..], [&record[..], &pairs].concat());
    assert_eq!((calling.size, calling.return_address, calling.offset(Area::Incoming)), (64, 56, 64));
}

#[test]
fn the_last_of_64_registers_is_one() {
    let last = Reg::from(PReg(63));
    assert_eq!((last.physical(), Reg::NONE.physical()), (Some(PReg(63)), None));
    assert!(!last.is_virtual() && !Reg::NONE.is_virtual() && <Reg as crate::base::Id>::new(0).is_virtual());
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
        let places = Vec::from_iter((first..first + 4).map(|number| Location::Reg(PReg(number))));
        let free = PReg(first + 4);
        for choice in 0..256 {
            let sources = [0, 2, 4, 6].map(|shift| choice >> shift & 3);
            let moves = Vec::from_iter(
                places.iter().zip(sources).map(|(&to, from)| Move::new(to, places[from], WORD as u8)),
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
        (0..length).map(|index| Move::new(register(index), register(index + 1), WORD as u8)).collect()
    };
    for length in 2..=8 {
        assert_eq!(resolve_and_run(&cycle(5, length), RegSet::EMPTY), usize::from(length) - 1, "by swaps");
        assert_eq!(
            resolve_and_run(&cycle(16, length), RegSet(1 << 31)),
            usize::from(length) + 1,
            "by a spare register"
        );
        let copy = Move::new(Location::Reg(PReg(30)), Location::Reg(PReg(17)), WORD as u8);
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
    for target in [&TARGET, &crate::aarch64::TARGET].repeat(3000) {
        let id = AbiId(random.u8(..target.abis.len() as u8));
        let abi = target.abi(id);
        let needs = Needs {
            written: RegSet(random.u64(..) & random.u64(..)),
            spill_words: random.u32(..6),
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
        let frame = Frame::plan(target, abi, &function, needs);

        let top = (1i64 << 30) + i64::from(abi.stack_alignment * random.u32(..64));
        let entered = top - i64::from(target.pushed_by_call());
        let sp = entered - i64::from(frame.size);
        let mut parts = Vec::from_iter((entered < top).then_some((entered, 8)));
        let (mut cursor, mut touched) = (entered, entered);
        for step in &frame.steps {
            match *step {
                Step::Push(_) => {
                    (cursor, touched) = (cursor - 8, cursor - 8);
                    parts.push((cursor, 8));
                }
                Step::PushPair(first, second) => {
                    (cursor, touched) = (cursor - 16, cursor - 16);
                    // The frame pointer is no callee-saved register, so only the return address beside it is counted.
                    parts.extend((Some(first) != target.frame_pointer).then_some((cursor, 8)));
                    parts.extend(second.map(|_| (cursor + 8, 8)));
                }
                Step::Link => assert_eq!(cursor, top - 16),
                Step::Anchor(_) => assert_eq!(cursor, sp),
                Step::Probe(depth) => touched = cursor - i64::from(depth),
                Step::ProbeLoop { count, interval } => touched = cursor - i64::from(count * interval),
                Step::Allocate(bytes) => cursor -= i64::from(bytes),
                Step::Save(_, offset) => {
                    assert_eq!((sp + i64::from(offset)) % 16, 0);
                    parts.push((sp + i64::from(offset), 16));
                }
            }
        }
        let has_return_address = target.link.is_none() || frame.steps.contains(&Step::Link);
        let saved = usize::from(has_return_address) + (needs.written & abi.callee_saved).size();
        assert_eq!((cursor, parts.len()), (sp, saved));
        assert!(has_return_address || !needs.makes_calls);
        assert!(
            touched - sp < abi.probe_interval.into()
                && (!needs.makes_calls && target.link.is_none() || sp % 16 == 0)
        );
        let start = |area| sp + i64::from(frame.offset(area));
        parts.push((start(Area::Outgoing), function.outgoing_bytes));
        parts.extend((0..needs.spill_words).map(|slot| (start(Area::Spill(slot)), WORD)));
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
        let lowest = sp - if needs.makes_calls { 0 } else { abi.red_zone.into() };
        assert!(parts.first().is_none_or(|part| part.0 >= lowest));
        assert!(!has_return_address || parts.last() == Some(&(top - 8, 8)));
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
    let env = Environment::new(&ISA, &air, Placement::in_process(&TARGET));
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
