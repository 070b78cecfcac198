//! Operations, the forms that their steps take, and the sequences of steps that have a handler.

use rustc_hash::FxHashMap;

use crate::base::Lazy;
use crate::catalog::Intrinsic;

include!(concat!(env!("OUT_DIR"), "/interpreter/operations.rs"));

/// A built-in intrinsic, or a primitive of the interpreter.
#[derive(Clone, Copy, PartialEq)]
pub struct Op(pub u16);

/// What the tables say about an operation.
pub struct Facts {
    /// Whether its result has the bits of its input, so that it needs no step.
    pub same_bits: bool,
    /// Whether it only says if its input is zero.
    pub zero_test: bool,
    pub traps: bool,
    /// The operation that gives the same result once the two inputs are exchanged.
    pub mirror: Option<Op>,
    /// The comparison that is true where this one is false.
    pub opposite: Option<Op>,
}

impl Op {
    pub fn of(intrinsic: Intrinsic) -> Option<Op> {
        (intrinsic.0 < Op::INTRINSICS).then_some(Op(intrinsic.0))
    }

    pub fn facts(self) -> &'static Facts {
        &FACTS[self.0 as usize]
    }

    /// Whether such a step has a handler of its own.
    pub fn has(self, form: Form) -> bool {
        HANDLERS.singles[self.0 as usize][form.0 as usize / 64] >> (form.0 % 64) & 1 != 0
    }
}

/// Where an input comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Slot,
    Accumulator,
    Immediate,
}

/// Where a result goes. A step that has none counts as `Slot`.
#[derive(Clone, Copy, PartialEq)]
pub enum Sink {
    /// To a slot, and to the accumulator.
    Slot,
    Accumulator,
    JumpIf,
    JumpUnless,
}

/// The sources of up to three inputs and then a sink, in two bits each.
#[derive(Clone, Copy)]
pub struct Form(pub u8);

impl Form {
    /// Every input comes from a slot.
    pub const PLAIN: Form = Form(0);

    #[inline(always)]
    pub fn source(self, index: usize) -> Source {
        match self.0 >> (2 * index) & 3 {
            0 => Source::Slot,
            1 => Source::Accumulator,
            _ => Source::Immediate,
        }
    }

    #[inline(always)]
    pub fn sink(self) -> Sink {
        match self.0 >> 6 {
            0 => Sink::Slot,
            1 => Sink::Accumulator,
            2 => Sink::JumpIf,
            _ => Sink::JumpUnless,
        }
    }

    pub fn with_source(self, index: usize, source: Source) -> Form {
        Form(self.0 & !(3 << (2 * index)) | (source as u8) << (2 * index))
    }

    pub fn with_sink(self, sink: Sink) -> Form {
        Form(self.0 & 0x3f | (sink as u8) << 6)
    }
}

/// The steps of each handler, followed by a zero. A step is its operation plus one, then eight bits of form.
static SEQUENCES: &[u32] = &include!(concat!(env!("OUT_DIR"), "/interpreter/sequences.rs"));

/// An index in the generated lists of handlers.
#[derive(Clone, Copy)]
pub struct HandlerId(pub u16);

/// A node of the trie of sequences.
#[derive(Clone, Copy, Default)]
pub struct Prefix {
    id: u32,
    /// The handler of exactly these steps.
    pub handler: Option<HandlerId>,
}

struct Handlers {
    sequences: Vec<&'static [u32]>,
    trie: FxHashMap<(u32, u32), Prefix>,
    /// For each operation, a bit per form.
    singles: Vec<[u64; 4]>,
}

static HANDLERS: Lazy<Handlers> = Lazy::new(|| {
    let sequences: Vec<_> = SEQUENCES.split(|&step| step == 0).filter(|steps| !steps.is_empty()).collect();
    let mut trie = FxHashMap::with_capacity_and_hasher(2 * sequences.len(), Default::default());
    let mut singles = vec![[0; 4]; FACTS.len()];
    for (handler, steps) in (0..).map(HandlerId).zip(&sequences) {
        let mut parent = 0;
        for (index, &step) in steps.iter().enumerate() {
            let fresh = Prefix { id: trie.len() as u32 + 1, handler: None };
            let node = trie.entry((parent, step)).or_insert(fresh);
            if index + 1 == steps.len() {
                node.handler.get_or_insert(handler);
            }
            parent = node.id;
        }
        if let &[step] = *steps {
            let (op, form) = unpack(step);
            singles[op.0 as usize][form.0 as usize / 64] |= 1 << (form.0 % 64);
        }
    }
    Handlers { sequences, trie, singles }
});

fn unpack(step: u32) -> (Op, Form) {
    (Op((step >> 8) as u16 - 1), Form(step as u8))
}

impl Prefix {
    /// The node one step further, if some sequence goes on that way.
    pub fn then(self, op: Op, form: Form) -> Option<Prefix> {
        HANDLERS.trie.get(&(self.id, u32::from(op.0 + 1) << 8 | u32::from(form.0))).copied()
    }
}

impl HandlerId {
    pub fn steps(self) -> impl ExactSizeIterator<Item = (Op, Form)> {
        HANDLERS.sequences[self.0 as usize].iter().copied().map(unpack)
    }
}
