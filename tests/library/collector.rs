//! Stack maps, proven by a copying collector that moves every object at every allocation.
#![cfg(jit_host)]

use std::cell::RefCell;
use std::fmt::Write;

use airloom::backend::{CLibrary, Options};
use airloom::diag::Source;
use airloom::engine::{Engine, Input};
use airloom::runtime::{Program, Store};
use airloom::{Dialect, Value};

#[derive(Clone, Copy)]
struct Cell {
    number: i64,
    next: u64,
}

/// A reference is a generation in its high half and an index in its low half, so a stale one is always noticed.
#[derive(Default)]
struct Heap {
    program: Option<Program>,
    generation: u64,
    cells: Vec<Cell>,
    most_cells: usize,
    most_frames: usize,
    faults: usize,
}

thread_local!(static HEAP: RefCell<Heap> = RefCell::default());

impl Heap {
    fn index(&mut self, reference: u64) -> Option<usize> {
        self.faults += usize::from(reference != 0 && reference >> 32 != self.generation);
        (reference != 0 && reference >> 32 == self.generation).then_some(reference as u32 as usize)
    }

    /// Copies what the roots reach, in Cheney's order, and points them at the copies.
    fn collect(&mut self, roots: Vec<&mut u64>) {
        let (mut copies, mut moved) = (Vec::new(), vec![0; self.cells.len()]);
        let mut forward = |heap: &mut Heap, copies: &mut Vec<Cell>, reference: u64| {
            let Some(index) = heap.index(reference) else { return 0 };
            if moved[index] == 0 {
                moved[index] = (heap.generation + 1) << 32 | copies.len() as u64;
                copies.push(heap.cells[index]);
            }
            moved[index]
        };
        roots.into_iter().for_each(|root| *root = forward(self, &mut copies, *root));
        let mut scanned = 0;
        while let Some(&Cell { next, .. }) = copies.get(scanned) {
            copies[scanned].next = forward(self, &mut copies, next);
            scanned += 1;
        }
        (self.cells, self.generation) = (copies, self.generation + 1);
    }
}

/// Passes `allocate` the base of its caller's frame, and the address that it returns to.
#[unsafe(naked)]
extern "C" fn cons(number: i64, next: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("lea rdx, [rsp + 8]", "mov rcx, [rsp]", "jmp {}", sym allocate);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("mov x2, sp", "mov x3, x30", "b {}", sym allocate);
}

extern "C" fn allocate(number: i64, mut next: u64, mut base: *mut u8, mut return_address: usize) -> u64 {
    HEAP.with_borrow_mut(|heap| {
        let (program, mut roots, mut frames) = (heap.program.clone().unwrap(), vec![&mut next], 0);
        // SAFETY: each map describes the frame above `base`.
        unsafe {
            while let Some(map) = program.stack_map(return_address) {
                roots.extend(
                    map.references.iter().map(|&offset| &mut *base.offset(offset as isize).cast::<u64>()),
                );
                return_address = base.add(map.return_address as usize).cast::<usize>().read();
                (base, frames) = (base.add(map.caller as usize), frames + 1);
            }
        }
        heap.collect(roots);
        heap.cells.push(Cell { number, next });
        (heap.most_cells, heap.most_frames) =
            (heap.most_cells.max(heap.cells.len()), heap.most_frames.max(frames));
        heap.generation << 32 | (heap.cells.len() as u64 - 1)
    })
}

extern "C" fn sum(mut list: u64) -> i64 {
    HEAP.with_borrow_mut(|heap| {
        let mut total = 0;
        while let Some(index) = heap.index(list) {
            (total, list) = (total + heap.cells[index].number, heap.cells[index].next);
        }
        total
    })
}

/// Runs a program whose lines are separated by ` | `. Returns its result, and the heap.
fn run(text: &str, optimize: bool) -> (Option<Value>, Heap) {
    let mut options = Options::default();
    (options.optimize, options.verify_each, options.stack_maps) = (optimize, true, true);
    let find = |name: &str| Some(if name == "cons" { cons as *const () } else { sum as *const () } as usize);
    options.c_library = Some(CLibrary::new(find));
    let engine = Engine::builder(Dialect::preset("trusted").unwrap())
        .backend("native")
        .options(options)
        .build()
        .unwrap();
    let text =
        format!("import fn cons(i64, ref) -> ref | import fn sum(ref) -> i64 | {text}").replace(" | ", "\n");
    // SAFETY: the imports are declared as they are defined above.
    let program = unsafe { engine.compile_trusted(Input::air(Source::new("heap.air", &text))) }.unwrap();
    HEAP.set(Heap { program: Some(program.clone()), ..Heap::default() });
    let mut store = Store::new();
    let instance = store.instantiate(&program, |_, _| None).unwrap();
    (store.run(instance, &mut []).unwrap(), HEAP.take())
}

#[test]
fn references_survive_in_every_frame_and_garbage_does_not() {
    // `narrow` tail-calls `wide` with more stack arguments than it got, and `wide` calls it again.
    let text = "fn narrow(depth: i64, list: ref) -> i64 {
          local.get depth | push i64 0 | dup | dup | dup | dup | dup
          local.get depth | local.get list | call cons | local.get list | tail_call wide
        }
        fn wide(depth: i64, i64, i64, i64, i64, i64, i64, longer: ref, list: ref) -> i64 {
          local i: i64
        litter:
          push i64 1000 | local.get longer | call cons | drop
          local.get i | push i64 1 | i64.add | local.tee i | push i64 5 | i64.lt_s | jmp_if litter
          push i64 0 | local.get depth | i64.eqz | jmp_if done
          drop | local.get depth | push i64 1 | i64.sub | local.get longer | call narrow
        done:
          local.get longer | call sum | local.get list | call sum | i64.sub | i64.add
        }
        local list: ref | push i64 20 | local.get list | call narrow";
    for optimize in [false, true] {
        let (result, heap) = run(text, optimize);
        assert_eq!((result, heap.faults, heap.most_cells), (Some(Value::I64(210)), 0, 22));
        assert!(heap.most_frames > 20);
    }
}

#[test]
fn random_programs_with_more_references_than_registers_keep_them_all() {
    const LISTS: usize = 24;
    const ROUNDS: i64 = 4;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text: String = (0..LISTS).map(|list| format!("local l{list}: ref | ")).collect();
        // Each step copies a list, or extends it, in those rounds whose number has no bit of a mask.
        let steps = Vec::from_iter(
            (0..30)
                .map(|_| (random.usize(..LISTS), random.usize(..LISTS), random.i64(0..4), random.i64(0..3))),
        );
        text += "local round: i64 | again: | ";
        for (index, (to, from, mask, number)) in steps.iter().enumerate() {
            let value = if *number == 0 {
                format!("local.get l{from}")
            } else {
                format!("push i64 {number} | local.get l{from} | call cons")
            };
            _ = write!(
                text,
                "local.get round | push i64 {mask} | i64.and | i64.eqz | jmp_if_not s{index} | {value} | local.set l{to} | s{index}: | "
            );
        }
        _ = write!(
            text,
            "local.get round | push i64 1 | i64.add | local.tee round | push i64 {ROUNDS} | i64.lt_s | jmp_if again | push i64 0"
        );
        let kept = random.usize(1..=LISTS);
        (0..kept).for_each(|list| {
            _ = write!(text, " | push i64 3 | i64.mul | local.get l{list} | call sum | i64.add")
        });

        let mut sums = [0; LISTS];
        for round in 0..ROUNDS {
            steps
                .iter()
                .filter(|step| round & step.2 == 0)
                .for_each(|&(to, from, _, number)| sums[to] = sums[from] + number);
        }
        let expected = sums[..kept].iter().fold(0, |hash, sum| hash * 3 + sum);
        for optimize in [false, true] {
            let (result, heap) = run(&text, optimize);
            assert_eq!((result, heap.faults), (Some(Value::I64(expected)), 0), "seed {seed}");
        }
    }
}

/// The switch would pass too many arguments, so the function keeps its locals, and its stack between blocks, in the frame.
#[test]
fn references_that_stay_in_locals_are_mapped_too() {
    let each = |part: fn(usize) -> String| (0..400).map(part).collect::<String>();
    let text = format!(
        "push i64 1 | push ref null | call cons | push i32 7 | switch [{}c0] c0 | {}end: | \
         push i64 0 | push ref null | call cons | drop | call sum | {}",
        each(|i| format!("c{i}, ")),
        each(|i| format!(
            "local l{i}: ref | c{i}: | push i64 {i} | push ref null | call cons | local.set l{i} | jmp end | "
        )),
        each(|i| format!("local.get l{i} | call sum | i64.add | ")),
    );
    for optimize in [false, true] {
        let (result, heap) = run(&text, optimize);
        assert_eq!((result, heap.faults), (Some(Value::I64(8)), 0));
    }
}

#[test]
fn a_reference_follows_its_object_and_an_address_does_not() {
    let list = "local list: ref | push i64 21 | push ref null | call cons | local.set list";
    let collect = "push i64 0 | push ref null | call cons | drop";
    let address = "local.get list | ptr.from_ref";
    let generation = "i64.from_ptr | push i64 32 | i64.shr_u";
    for (code, expected) in [
        (format!("{address} | ref.from_ptr | {collect} | call sum"), 21),
        (format!("{address} | ref.from_ptr | {collect} | ptr.from_ref | {generation}"), 2),
        (format!("{address} | {collect} | {generation} | local.get list | call sum | i64.add"), 22),
        (format!("{address} | {collect} | {address} | ptr.eq | i32.from_bool | i64.extend_i32_u"), 0),
    ] {
        for optimize in [false, true] {
            let (result, heap) = run(&format!("{list} | {code}"), optimize);
            assert_eq!((result, heap.faults), (Some(Value::I64(expected)), 0), "{code}");
        }
    }
}
