//! From steps to code: covers each function with as few handlers as possible, and links the functions.
//!
//! A function is the size of its frame, the offset of its link, and then instructions. An instruction is two
//! words that name a handler, followed by the words of the handler's steps. A target is the distance in bytes
//! from the word that holds it.

use super::dispatch;
use super::forms::{Form, HandlerId, Op, Prefix, Sink};
use super::lower::{Lowered, Step, Word, lower};
use super::machine::{Catch, Entry, SlotCode};
use crate::air::{BlockId, FunctionId, Verified};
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

#[derive(Default)]
struct Encoder {
    lowered: Lowered,
    /// For each step: the handler to start there, and the cost of that and all the rest.
    cover: Vec<(Option<HandlerId>, usize)>,
    /// For each step that starts a handler, where.
    places: Vec<usize>,
    jumps: Vec<(usize, BlockId)>,
}

pub fn translate(verified: &Verified, options: &Options) -> Result<SlotCode, Diagnostic> {
    let decls = &*verified.module.decls;
    let too_large = |function| {
        let message = format!("{} needs more than 2 GiB of code or frame", decls.describe(function));
        Diagnostic::new(Code::Limit, message).at(decls.functions[function].pos)
    };
    let layout = Layout::of(decls);
    let ids: Vec<FunctionId> = decls.functions.ids().collect();
    let encoded = parallel_map(options.jobs, ids.into_iter(), |encoder: &mut Encoder, function| {
        if decls.is_import(function) {
            return Some(Encoded::default());
        }
        lower(verified, layout, function, &mut encoder.lowered).map(|()| encoder.encode())
    });
    let halt = Prefix::default().then(Op::HALT, Form::PLAIN).and_then(|node| node.handler);
    // What the outermost function returns to: the slot for its result, and an instruction.
    let mut words = vec![0];
    words.reserve(2 + encoded.iter().flatten().map(|function| function.words.len()).sum::<usize>());
    words.extend(dispatch::header(halt.expect("every primitive has a handler")));
    let (mut entries, mut calls, mut positions) =
        (IdVec::<FunctionId, Entry>::default(), Vec::new(), Vec::new());
    let mut catches = Vec::new();
    for (id, function) in decls.functions.ids().zip(encoded) {
        let start = words.len();
        let fits =
            |function: &Encoded| i32::try_from((start + function.words.len()) * size_of::<u32>()).is_ok();
        let function = function.filter(fits).ok_or_else(|| too_large(id))?;
        let signature = decls.signature_of(id);
        entries.push(Entry {
            start,
            param_words: signature.param_words(),
            result_words: signature.result_words(),
        });
        words.extend(function.words);
        calls.extend(function.calls.iter().map(|&(at, callee)| (start + at, callee)));
        catches.extend(function.catches.into_iter().map(|Catch { words, handler }| Catch {
            words: start + words.start..start + words.end,
            handler: handler.map(|(at, slot)| (start + at, slot)),
        }));
        positions.extend(function.positions.iter().map(|&(at, pos)| (start as u32 + at, pos)));
    }
    for (at, callee) in calls {
        words[at] = distance(at, entries[callee].start);
    }
    Ok(SlotCode { words, entries, positions, catches, stack_bytes: options.limits.stack_bytes })
}

fn distance(from: usize, to: usize) -> u32 {
    to.wrapping_sub(from).wrapping_mul(size_of::<u32>()) as u32
}

impl Encoder {
    fn encode(&mut self) -> Encoded {
        let Lowered { steps, words, frame_bytes, link, catches, .. } = &self.lowered;
        let mut catchers = catches.iter().map(|catch| catch.0).peekable();
        self.cover.clear();
        self.cover.resize(steps.len(), (None, usize::MAX));
        self.cover.push((None, 0));
        for first in (0..steps.len()).rev() {
            try_sequences(&steps[first..], &mut self.cover[first..], Prefix::default(), 0, 0);
        }
        self.places.resize(steps.len(), 0);
        self.jumps.clear();
        let (mut out, mut first) =
            (Encoded { words: vec![*frame_bytes as u32, *link], ..Encoded::default() }, 0);
        while let Some(handler) = self.cover[first].0 {
            let mut start = out.words.len();
            self.places[first] = start;
            out.words.extend(dispatch::header(handler));
            for (index, (op, form)) in (first..).zip(handler.steps()) {
                let step = &steps[index];
                if op.facts().traps {
                    out.positions.push((start as u32, step.pos));
                }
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
                    out.catches.push(Catch { words: start..out.words.len(), handler: None });
                }
                start = out.words.len();
            }
            first += handler.steps().len();
        }
        for (catch, (_, handler)) in out.catches.iter_mut().zip(catches) {
            catch.handler = handler.map(|(block, slot)| (self.places[self.destination(block)], slot));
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
fn try_sequences(
    steps: &[Step],
    cover: &mut [(Option<HandlerId>, usize)],
    prefix: Prefix,
    length: usize,
    wasted: usize,
) {
    const DISPATCH_COST: usize = 4;
    if prefix.handler.is_some() && cover[length].1 + DISPATCH_COST + wasted < cover[0].1 {
        cover[0] = (prefix.handler, cover[length].1 + DISPATCH_COST + wasted);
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
