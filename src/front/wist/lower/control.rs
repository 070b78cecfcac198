//! Branches, loops and jumps, as AIR.

use super::Lowering;
use crate::air::{Inst, Label};
use crate::front::wist::ast::Syntax;
use crate::front::wist::check::Meaning;

/// The constructs that are open.
#[derive(Default)]
pub(super) struct Control {
    /// A bool made by `and` and `or` is partly on the stack and partly these labels, which are jumped to when it is
    /// false and true. It becomes one value only if something other than a branch wants it.
    decided: [Vec<Label>; 2],
    /// For each open construct, the labels to place where its current part ends.
    skips: Vec<Vec<Label>>,
    /// The loops whose body has not begun.
    heads: Vec<Loop>,
    /// Those whose body has.
    loops: Vec<Loop>,
}

struct Loop {
    top: Label,
    next: Label,
    exit: Label,
    /// Where the code of its step starts.
    step_start: usize,
    /// That code. It is written before the body, and moved behind it.
    step: Vec<Inst>,
}

impl Lowering<'_> {
    /// Lowers a marker between the parts of a construct, or an `and` or `or`.
    pub(super) fn structure(&mut self, syntax: Syntax, meaning: Meaning) {
        match syntax {
            Syntax::Then => self.branch(false),
            Syntax::Shortcut(operator) => self.branch(operator.shortcut() == Some(true)),
            Syntax::Operator(operator) => {
                // Where the left operand has decided, it has decided the whole.
                let mut left = self.take_skips();
                let right = &mut self.control.decided[usize::from(operator.shortcut() == Some(true))];
                left.append(right);
                *right = left;
            }
            Syntax::Else => {
                let (end, second) = (self.code.label(""), self.take_skips());
                self.code.jmp(end);
                self.place(second);
                self.control.skips.push(vec![end]);
            }
            Syntax::EndIf { .. } | Syntax::EndFallback => self.end_part(),
            Syntax::Loop => {
                let [top, next, exit] = [(); 3].map(|()| self.code.label(""));
                self.code.place(top);
                self.control.heads.push(Loop { top, next, exit, step_start: 0, step: Vec::new() });
            }
            Syntax::LoopStep => {
                if let Meaning::Endless = meaning {
                    // The last instruction pushes the `true`.
                    self.code.body.code.pop();
                    self.control.skips.push(Vec::new());
                } else {
                    self.branch(false);
                }
                let head = self.control.heads.last_mut().expect("`Loop` comes first");
                head.step_start = self.code.body.code.len();
            }
            Syntax::LoopBody => {
                let head = self.control.heads.pop().expect("`Loop` comes first");
                let step = self.code.body.code.split_off(head.step_start);
                self.control.loops.push(Loop { step, ..head });
            }
            Syntax::EndLoop => {
                let Loop { top, next, exit, step, .. } =
                    self.control.loops.pop().expect("`LoopBody` comes first");
                self.code.place(next).body.code.extend(step);
                self.code.jmp(top).place(exit);
                self.end_part();
            }
            _ => {}
        }
    }

    /// Lowers `break`, `continue` or a `goto` to `label`, which leaves `abandons` operands behind.
    pub(super) fn jump(&mut self, syntax: Syntax, label: Label, abandons: u32) {
        if abandons > 0 {
            self.code.slide(0, abandons);
        }
        self.code.jmp(match (syntax, self.control.loops.last()) {
            (Syntax::Break, Some(innermost)) => innermost.exit,
            (Syntax::Continue, Some(innermost)) => innermost.next,
            _ => label,
        });
    }

    /// Ends the innermost open part. The jumps that skip it land here.
    pub(super) fn end_part(&mut self) {
        let skips = self.take_skips();
        self.place(skips);
    }

    fn take_skips(&mut self) -> Vec<Label> {
        self.control.skips.pop().expect("a construct's markers come in order")
    }

    fn place(&mut self, labels: Vec<Label>) {
        for label in labels {
            self.code.place(label);
        }
    }

    /// Takes the bool in hand, and opens a part that is skipped if it is `outcome`.
    pub(super) fn branch(&mut self, outcome: bool) {
        let (label, [if_false, if_true]) = (self.code.label(""), std::mem::take(&mut self.control.decided));
        let (mut skip, stay) = if outcome { (if_true, if_false) } else { (if_false, if_true) };
        match outcome {
            true => self.code.jmp_if(label),
            false => self.code.jmp_if_not(label),
        };
        skip.push(label);
        self.control.skips.push(skip);
        self.place(stay);
    }

    /// Makes the bool in hand a value on every path.
    #[inline]
    pub(super) fn gather(&mut self) {
        if self.control.decided.iter().all(Vec::is_empty) {
            return;
        }
        let end = self.code.label("");
        for (outcome, labels) in [false, true].into_iter().zip(std::mem::take(&mut self.control.decided)) {
            if !labels.is_empty() {
                self.code.jmp(end);
                self.place(labels);
                self.code.push(outcome);
            }
        }
        self.code.place(end);
    }
}
