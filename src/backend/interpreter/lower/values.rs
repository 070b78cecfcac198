//! Where each value lies, and the choice of a form for each step that follows from that.

use super::*;

/// Some instructions that end in a conditional jump.
struct Branch {
    target: BlockId,
    /// The truth of the tested value for which it jumps.
    is_taken_if: bool,
    length: usize,
}

/// The stack and the accumulators.
impl Lowering<'_> {
    /// The offset of the slot for a depth of the stack.
    pub fn home(&self, depth: u32) -> u32 {
        self.out.link + LINK_BYTES + depth * SLOT_BYTES
    }

    fn is_in_home(&self, value: Value) -> bool {
        matches!(value, Value::Slot(slot) if slot >= self.home(0))
    }

    pub fn push(&mut self, value: Value) {
        if !self.is_in_home(value) {
            if self.symbolic.len() == MOST_SYMBOLIC {
                let oldest = self.symbolic[0].0;
                self.settle(|depth, _| depth == oldest);
            }
            self.symbolic.push((self.depth, value));
        }
        self.depth += 1;
    }

    pub fn pop(&mut self) -> Value {
        self.depth -= 1;
        match self.symbolic.last() {
            Some(&(depth, value)) if depth == self.depth => {
                self.symbolic.pop();
                value
            }
            _ => Value::Slot(self.home(self.depth)),
        }
    }

    pub fn truncate(&mut self, depth: u32) {
        self.depth = depth;
        self.symbolic.retain(|entry| entry.0 < depth);
    }

    /// Moves the symbolic values that `which` picks to their homes.
    pub fn settle(&mut self, which: impl Fn(u32, Value) -> bool) {
        while let Some(index) = self.symbolic.iter().position(|&(depth, value)| which(depth, value)) {
            let (depth, value) = self.symbolic.remove(index);
            self.copy(value, self.home(depth));
        }
    }

    /// Pops `count` values, having moved them to their homes, and returns the first of those.
    pub fn pop_in_place(&mut self, count: usize) -> u32 {
        let base = self.depth - count as u32;
        self.settle(|depth, _| depth >= base);
        self.depth = base;
        self.home(base)
    }

    /// Prepares for other code to read any value from its home.
    pub fn expose_homes(&mut self) {
        for held in self.accumulators.iter_mut().flatten() {
            held.producer = None;
        }
    }

    /// Notes that no accumulator holds the value of this slot any longer.
    fn overwrite(&mut self, slot: u32) {
        for held in &mut self.accumulators {
            *held = held.filter(|held| held.slot != slot);
        }
    }

    pub fn copy(&mut self, value: Value, slot: u32) {
        if value != Value::Slot(slot) {
            self.emit(Op::COPY, &[(value, BITS)], Sink::Slot, [Word::Plain(slot)]);
            self.overwrite(slot);
        }
    }

    /// Pops a word into a local's slot.
    pub fn assign(&mut self, slot: u32) {
        let value = self.pop();
        self.settle(|_, reader| reader == Value::Slot(slot) && reader != value);
        self.copy(value, slot);
    }

    pub fn copy_range(&mut self, from: u32, to: u32, count: u32) {
        self.plain(Op::COPY_RANGE, [from, to, count]);
        self.accumulators = NO_ACCUMULATORS;
    }

    pub fn shuffle(&mut self, pops: usize, pushes: &[impl Copy + Into<usize>]) {
        let mut popped: SmallVec<[Value; 4]> = (0..pops).map(|_| self.pop()).collect();
        popped.reverse();
        let (base, mut spare) = (self.depth, self.home(self.depth + pops.max(pushes.len()) as u32));
        let mut delayed = SmallVec::<[(u32, u32); 4]>::new();
        for (index, &from) in pushes.iter().enumerate().filter(|&(index, &from)| index != from.into()) {
            let (value, home) = (popped[from.into()], self.home(base + index as u32));
            if self.is_in_home(value) {
                self.expose_homes();
                // A home that another value may still be read from is written last.
                let is_busy = popped.get(index).is_some_and(|&old| self.is_in_home(old));
                self.copy(value, if is_busy { spare } else { home });
                if is_busy {
                    delayed.push((spare, home));
                    spare += SLOT_BYTES;
                    self.out.frame_bytes = self.out.frame_bytes.max(spare.into());
                }
            }
        }
        for (spare, home) in delayed {
            self.copy(Value::Slot(spare), home);
        }
        for &from in pushes {
            self.push(popped[from.into()]);
        }
    }

    pub fn slide(&mut self, keep: u32, discard: u32) {
        let base = self.depth - keep - discard;
        if keep == 1 {
            let value = self.pop();
            self.truncate(base);
            if self.is_in_home(value) {
                self.copy(value, self.home(base));
            }
            return self.push(value);
        } else if keep > 0 {
            let from = self.pop_in_place(keep as usize);
            self.copy_range(from, self.home(base), keep);
        }
        self.truncate(base);
        self.depth += keep;
    }
}

/// Making steps.
impl Lowering<'_> {
    /// Adds a step that has no inputs and no result.
    pub fn plain<const N: usize>(&mut self, op: Op, words: [u32; N]) {
        self.emit(op, &[], Sink::Slot, words.map(Word::Plain));
    }

    /// Adds a step, in the cheapest form that has a handler. `inputs` have just been popped.
    pub fn emit(&mut self, op: Op, inputs: &[Input], sink: Sink, rest: impl IntoIterator<Item = Word>) {
        let (op, form, order) = self.cheapest(op, inputs, sink);
        let mut words = SmallVec::<[Word; 6]>::new();
        for (index, &from) in order[..inputs.len()].iter().enumerate() {
            match (inputs[from], form.source(index)) {
                ((Value::Constant(bits), ty), Source::Immediate) => {
                    words.extend_from_slice(&halves(bits)[..ty.bytes().div_ceil(4) as usize]);
                }
                ((constant @ Value::Constant(_), _), _) => {
                    let home = self.home(self.depth + from as u32);
                    self.copy(constant, home);
                    words.push(Word::Plain(home));
                }
                ((_, ty), Source::Accumulator) => {
                    if let Some(producer) = self.accumulators[class(ty)].and_then(|held| held.producer) {
                        let form = &mut self.out.steps[producer].form;
                        *form = form.with_sink(Sink::Accumulator);
                    }
                }
                ((Value::Slot(slot), _), _) => words.push(Word::Plain(slot)),
            }
        }
        let start = self.out.words.len();
        self.out.words.extend(words.into_iter().chain(rest));
        let is_target = std::mem::take(&mut self.at_target);
        self.out.steps.push(Step { op, form, words: start..self.out.words.len(), pos: self.pos, is_target });
    }

    /// The operation, its form, and the order in which it takes the inputs.
    fn cheapest(&self, op: Op, inputs: &[Input], sink: Sink) -> (Op, Form, [usize; 3]) {
        // Each input can come from a slot; `best` is the other source that it offers, and what that saves.
        let best = |&(value, ty): &Input| match (value, self.accumulators[class(ty)]) {
            (Value::Constant(_), _) => (Source::Immediate, 4),
            (Value::Slot(slot), Some(held)) if held.slot == slot => (Source::Accumulator, 1),
            _ => (Source::Slot, 0),
        };
        let best: SmallVec<[(Source, u32); 3]> = inputs.iter().map(best).collect();
        let (plain, mirrored) = (Form::PLAIN.with_sink(sink), op.facts().mirror.map(|op| (op, [1, 0, 2])));
        let (mut choice, mut most_saved) = ((op, plain, [0, 1, 2]), 0);
        for (op, order) in [(op, [0, 1, 2])].into_iter().chain(mirrored) {
            for subset in 1..1 << inputs.len() {
                let (mut form, mut saved) = (plain, 0);
                for index in (0..inputs.len()).filter(|index| subset >> index & 1 != 0) {
                    form = form.with_source(index, best[order[index]].0);
                    saved += best[order[index]].1;
                }
                if saved > most_saved && op.has(form) {
                    (choice, most_saved) = ((op, form, order), saved);
                }
            }
        }
        choice
    }

    /// Adds a step with a result of type `ty`, and hands that straight to a branch or assignment that follows.
    pub fn produce(&mut self, op: Op, inputs: &[Input], words: &[Word], ty: Type) {
        let followed_by = |last| words.iter().copied().chain([last]);
        if let Some(Branch { target, is_taken_if, length }) = self.branch_ahead() {
            let sink = |is_taken_if| if is_taken_if { Sink::JumpIf } else { Sink::JumpUnless };
            let opposite = if op.facts().zero_test { Some(Op::TEST) } else { op.facts().opposite };
            let inverted = opposite.map(|opposite| (opposite, sink(!is_taken_if)));
            let mut choices = [(op, sink(is_taken_if))].into_iter().chain(inverted);
            if let Some((op, sink)) = choices.find(|&(op, sink)| op.has(Form::PLAIN.with_sink(sink))) {
                self.rest = &self.rest[length..];
                return self.jump(op, inputs, sink, followed_by(Word::Block(target)));
            }
        }
        while self.rest.first().and_then(op_of).is_some_and(|op| op.facts().same_bits) {
            self.rest = &self.rest[1..];
        }
        let assignment =
            self.rest.first().and_then(|next| self.local_access(next)).filter(|access| access.0 != Role::Get);
        let slot = assignment.map_or(self.home(self.depth), |access| access.1);
        self.settle(|_, value| value == Value::Slot(slot));
        self.emit(op, inputs, Sink::Slot, followed_by(Word::Plain(slot)));
        self.overwrite(slot);
        let producer = assignment.is_none().then(|| self.out.steps.len() - 1);
        self.accumulators[class(ty)] = Some(Accumulator { slot, producer });
        // An assignment now finds that the local is given its own value.
        self.push(Value::Slot(slot));
    }

    /// The next instructions, if all that they do is to branch on the top value.
    fn branch_ahead(&self) -> Option<Branch> {
        let mut is_negated = false;
        for (length, inst) in (1..=MOST_LOOKAHEAD).zip(self.rest) {
            if matches!(inst.opcode, Opcode::JmpIf | Opcode::JmpIfNot) {
                let target = self.cfg.block_of(inst.imm.id());
                let is_taken_if = (inst.opcode == Opcode::JmpIf) != is_negated;
                return Some(Branch { target, is_taken_if, length });
            }
            let facts = op_of(inst).map(Op::facts).filter(|facts| facts.same_bits || facts.zero_test)?;
            is_negated ^= facts.zero_test;
        }
        None
    }

    /// Adds a step that may go to another block, which expects every value in its home.
    pub fn jump(&mut self, op: Op, inputs: &[Input], sink: Sink, rest: impl IntoIterator<Item = Word>) {
        self.settle(|_, _| true);
        self.emit(op, inputs, sink, rest);
        self.expose_homes();
    }

    /// Adds a call of a function that finds its arguments in slots, and leaves its results there.
    pub fn runtime(&mut self, handler: Handler, imm: Imm, pops: usize, pushes: usize) {
        let base = Word::Plain(self.pop_in_place(pops));
        let words = [halves(handler as usize as u64), halves(imm.0)];
        self.emit(Op::RUNTIME, &[], Sink::Slot, words.into_iter().flatten().chain([base]));
        self.came_back_with(pushes);
    }

    /// Notes that a call has left so many slots of results in their homes, and nothing in the accumulators.
    pub fn came_back_with(&mut self, results: usize) {
        self.accumulators = NO_ACCUMULATORS;
        self.depth += results as u32;
    }
}
