//! From steps to code: covers each function with as few handlers as possible, and links the functions.
//!
//! A function is the size of its frame, the offset of its link, and then instructions. An instruction is two
//! words that name a handler, followed by the words of the handler's steps. A target is the distance in bytes
//! from the word that holds it.

use super::dispatch;
use super::forms::{Form, HandlerId, Op, Prefix, Sink};
use super::lower::{Lowered, Step, Word, lower};
use super::machine::{Catch, Entry, Landing, SlotCode};
use crate::air::{BlockId, Declarations, FunctionId, Verified};
use crate::backend::Options;
use crate::base::{IdVec, parallel_map};
use crate::diag::{Code, Diagnostic, Pos};
use crate::runtime::context::Layout;

/// How many jumps in a row a target is followed through.
const MOST_HOPS: usize = 4;

/// The code of one function. All places are indices of words.
#[derive(Default)]
struct Encoded {
    words: Vec<u32>,
    calls: Vec<(usize, FunctionId)>,
    positions: Vec<(u32, Pos)>,
    catches: Vec<Catch>,
}

/// The best way to run a function from one step on.
#[derive(Clone, Copy)]
struct Choice {
    /// The handler to start there.
    handler: Option<HandlerId>,
    /// That of this handler and all that follow it.
    cost: usize,
}

#[derive(Default)]
struct Encoder {
    lowered: Lowered,
    /// For each step, and then for the end.
    cover: Vec<Choice>,
    /// For each step that starts a handler, where.
    places: Vec<usize>,
    jumps: Vec<(usize, BlockId)>,
}

pub fn translate(verified: &Verified, options: &Options) -> Result<SlotCode, Diagnostic> {
    let decls = &*verified.module.decls;

    let layout = Layout::of(decls);
    let ids: Vec<FunctionId> = decls.functions.ids().collect();
    let encoded = parallel_map(options.jobs, ids.into_iter(), |encoder: &mut Encoder, function| {
        if decls.is_import(function) {
            return Some(Encoded::default());
        }
        lower(verified, layout, function, &mut encoder.lowered).map(|()| encoder.encode())
    });
    link(decls, encoded, options.limits.stack_bytes)
}

/// Joins the code of all functions. `None` stands for one whose frame is too large.
fn link(
    decls: &Declarations,
    encoded: Vec<Option<Encoded>>,
    stack_bytes: usize,
) -> Result<SlotCode, Diagnostic> {
    let halt = Prefix::default().then(Op::HALT, Form::PLAIN).and_then(|node| node.handler);
    // What the outermost function returns to: the slot for its result, and an instruction.
    let mut words = vec![0];
    words.reserve(2 + encoded.iter().flatten().map(|function| function.words.len()).sum::<usize>());
    words.extend(dispatch::header(halt.expect("every primitive has a handler")));
    let mut entries = IdVec::<FunctionId, Entry>::default();
    let (mut calls, mut positions, mut catches) = (Vec::new(), Vec::new(), Vec::new());
    for (id, function) in decls.functions.ids().zip(encoded) {
        let start = words.len();
        let fits =
            |function: &Encoded| i32::try_from((start + function.words.len()) * size_of::<u32>()).is_ok();
        let Some(function) = function.filter(fits) else {
            let message = format!("{} needs more than 2 GiB of code or frame", decls.describe(id));
            return Err(Diagnostic::new(Code::Limit, message).at(decls.functions[id].pos));
        };
        let signature = decls.signature_of(id);
        entries.push(Entry {
            start,
            param_words: signature.param_words(),
            result_words: signature.result_words(),
        });
        words.extend(function.words);
        calls.extend(function.calls.iter().map(|&(at, callee)| (start + at, callee)));
        catches.extend(function.catches.into_iter().map(|Catch { words, landing }| Catch {
            words: start + words.start..start + words.end,
            landing: landing.map(|it| Landing { start: start + it.start, ..it }),
        }));
        positions.extend(function.positions.iter().map(|&(at, pos)| (start as u32 + at, pos)));
    }
    for (at, callee) in calls {
        words[at] = distance(at, entries[callee].start);
    }
    Ok(SlotCode { words, entries, positions, catches, stack_bytes })
}

fn distance(from: usize, to: usize) -> u32 {
    to.wrapping_sub(from).wrapping_mul(size_of::<u32>()) as u32
}

impl Encoder {
    /// Fills in `cover`, from the last step to the first.
    fn choose_handlers(&mut self) {
        let steps = &self.lowered.steps;
        self.cover.clear();
        self.cover.resize(steps.len(), Choice { handler: None, cost: usize::MAX });
        self.cover.push(Choice { handler: None, cost: 0 });
        for first in (0..steps.len()).rev() {
            try_sequences(&steps[first..], &mut self.cover[first..], Prefix::default(), 0, 0);
        }
    }

    fn encode(&mut self) -> Encoded {
        self.choose_handlers();
        let Lowered { steps, words, frame_bytes, link, catches, .. } = &self.lowered;
        let mut catchers = catches.iter().map(|&(step, _)| step).peekable();
        self.places.resize(steps.len(), 0);
        self.jumps.clear();
        let mut out = Encoded { words: vec![*frame_bytes as u32, *link], ..Encoded::default() };
        let mut first = 0;
        while let Some(handler) = self.cover[first].handler {
            let mut start = out.words.len();
            self.places[first] = start;
            out.words.extend(dispatch::header(handler));
            for (index, (op, form)) in (first..).zip(handler.steps()) {
                let step = &steps[index];
                if op.facts().traps {
                    out.positions.push((start as u32, step.pos));
                }
                // The last word is the slot for the result, which a handler that keeps it in the accumulator does not read.
                let end = step.words.end - usize::from(form.sink() == Sink::Accumulator);
                for &word in &words[step.words.start..end] {
                    match word {
                        Word::Plain(_) => {}
                        Word::Block(block) => self.jumps.push((out.words.len(), block)),
                        Word::Function(function) => out.calls.push((out.words.len(), function)),
                    }
                    out.words.push(if let Word::Plain(bits) = word { bits } else { 0 });
                }
                if catchers.next_if_eq(&index).is_some() {
                    out.catches.push(Catch { words: start..out.words.len(), landing: None });
                }
                start = out.words.len();
            }
            first += handler.steps().len();
        }
        for (catch, (_, landing)) in out.catches.iter_mut().zip(catches) {
            catch.landing =
                landing.map(|it| Landing { start: self.places[self.destination(it.start)], slot: it.slot });
        }
        for &(at, block) in &self.jumps {
            out.words[at] = distance(at, self.places[self.destination(block)]);
        }
        out
    }

    /// The first step from the start of `block` that is not a mere jump.
    fn destination(&self, block: BlockId) -> usize {
        let Lowered { steps, words, starts, .. } = &self.lowered;
        (0..MOST_HOPS).fold(starts[block], |at, _| match words[steps[at].words.clone()] {
            [Word::Block(next)] if steps[at].op == Op::JUMP => starts[next],
            _ => at,
        })
    }
}

/// Notes in `cover[0]` the best sequence that goes on from `prefix`, which covers `length` steps and writes
/// `wasted` slots needlessly. Recurses no deeper than the table's longest sequence.
fn try_sequences(steps: &[Step], cover: &mut [Choice], prefix: Prefix, length: usize, wasted: usize) {
    /// In needless writes of a slot.
    const DISPATCH_COST: usize = 4;
    if prefix.handler.is_some() {
        let cost = cover[length].cost + DISPATCH_COST + wasted;
        if cost < cover[0].cost {
            cover[0] = Choice { handler: prefix.handler, cost };
        }
    }
    let Some(step) = steps.get(length).filter(|step| length == 0 || !step.is_target) else { return };
    let wasteful =
        (step.form.sink() == Sink::Accumulator).then(|| (step.form.with_sink(Sink::Slot), wasted + 1));
    for (form, wasted) in [(step.form, wasted)].into_iter().chain(wasteful) {
        if let Some(longer) = prefix.then(step.op, form) {
            try_sequences(steps, cover, longer, length + 1, wasted);
        }
    }
}
