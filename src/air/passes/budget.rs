//! Makes a program stoppable, by checks at every function entry and before every backward jump.
//!
//! Every cycle of calls or jumps passes one of these. They are placed before any optimization and count as effects,
//! so fuel runs out at the same point on every backend.

use super::Stage;
use crate::air::{Body, Inst, Verified};
use crate::base::Id;
use crate::catalog::{Intrinsic, Opcode};

/// What can stop a running program. With neither, its code holds no check at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// Each check spends one unit of [`Store::fuel`](crate::runtime::Store::fuel), and looks at the interrupt too.
    pub fuel: bool,
    /// Each check looks at [`Store::interrupt`](crate::runtime::Store::interrupt).
    pub interrupt: bool,
}

impl Budget {
    /// With or without fuel.
    pub const fn fuel(self, fuel: bool) -> Budget {
        Budget { fuel, ..self }
    }

    /// With or without interruption.
    pub const fn interrupt(self, interrupt: bool) -> Budget {
        Budget { interrupt, ..self }
    }

    /// The pass that places its checks, if it has any.
    pub(crate) fn stage(self) -> Option<Stage> {
        let checks: &[Intrinsic] = match self {
            // Every meter has an interrupt handle, so code that takes fuel must watch it.
            Budget { fuel: true, .. } => &[Intrinsic::INTERRUPT_CHECK, Intrinsic::FUEL_SPEND],
            Budget { interrupt: true, .. } => &[Intrinsic::INTERRUPT_CHECK],
            _ => return None,
        };
        Some(Stage::pass("budget", move |verified: Verified, run| {
            let mut module = verified.into_module();
            for function in module.bodies.ids().filter(|&function| !module.decls.is_import(function)) {
                place(&mut module.bodies[function], checks);
            }
            module.verify_with(None, run.settings.jobs)
        }))
    }
}

/// Puts `checks` at the entry, and before each jump to a label that lies behind it.
fn place(body: &mut Body, checks: &[Intrinsic]) {
    let checks_at = |pos| checks.iter().map(move |&check| Inst { pos, ..check.into() });
    let mut code = Vec::with_capacity(body.code.len() + 2 * checks.len());
    code.extend(checks_at(body.code.first().map(Inst::pos).unwrap_or_default()));
    let mut is_behind = vec![false; body.label_count as usize];
    for inst in &body.code {
        if inst.opcode == Opcode::Label {
            is_behind[inst.imm.part(0) as usize] = true;
        } else if inst.is_jump() && body.targets(inst).any(|label| is_behind[label.index()]) {
            // Nothing may come between a `catch` and what it follows.
            let at = code.len() - usize::from(inst.opcode == Opcode::Catch);
            code.splice(at..at, checks_at(inst.pos));
        }
        code.push(*inst);
    }
    body.code = code;
}
