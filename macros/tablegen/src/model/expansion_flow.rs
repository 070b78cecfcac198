//! Follows the stack and the locals through an expansion, as far as they are known without its user's code.

use std::collections::HashMap;

use super::intrinsics::{self, Intrinsic, Slot};
use super::opcodes::{Argument, Definition, Expansion, Opcode, Step};
use super::types::Type;
use crate::error::Checked;

/// What the expansion has pushed, above values of its user's whose types are unknown.
#[derive(Default)]
struct Stack {
    known: Vec<Slot>,
    /// Relative to the start.
    depth: isize,
}

impl Stack {
    fn push(&mut self, ty: Slot) {
        self.known.push(ty);
        self.depth += 1;
    }

    /// Pops values of these types, and gives those that it found.
    fn pop(&mut self, wanted: &[Slot], name: &str) -> Checked<Vec<Slot>> {
        let mut found = vec![None; wanted.len()];
        found.iter_mut().rev().for_each(|slot| *slot = self.known.pop().flatten());
        self.depth -= wanted.len() as isize;
        match wanted.iter().zip(&found).filter_map(|(a, b)| a.zip(*b)).find(|(a, b)| a != b) {
            Some((wanted, found)) => Err(format!("`{name}` needs {}, but finds {}", wanted.name, found.name)),
            None => Ok(found),
        }
    }
}

/// Refuses an expansion that no use could verify, and gives the index of the step at fault. It stops looking at a step
/// whose effect depends on the module, such as a call.
pub fn check(expansion: &Expansion, opcodes: &[Opcode], rows: &[Intrinsic]) -> Result<(), (usize, String)> {
    let (mut stack, mut depths) = (Some(Stack::default()), HashMap::new());
    for (index, step) in expansion.steps.iter().enumerate() {
        let fault = |message| (index, message);
        let label = if let [Argument::Label(label)] = step.arguments[..] { Some(label) } else { None };
        if step.name == "label" {
            let depth = stack.map(|it| it.depth).or(label.and_then(|label| depths.get(&label).copied()));
            stack = depth.map(|depth| Stack { known: Vec::new(), depth });
        }
        let Some(current) = &mut stack else { continue };
        let Some(goes_on) = apply(step, current, &expansion.locals, opcodes, rows).map_err(fault)? else {
            return Ok(());
        };
        if label.is_some_and(|label| *depths.entry(label).or_insert(current.depth) != current.depth) {
            return Err(fault(
                "the paths to this label leave different numbers of values on the stack".into(),
            ));
        }
        stack = stack.filter(|_| goes_on);
    }
    Ok(())
}

/// Whether control goes on to the next step; `None` if the step's effect is unknown.
fn apply(
    step: &Step,
    stack: &mut Stack,
    locals: &[Type],
    opcodes: &[Opcode],
    rows: &[Intrinsic],
) -> Checked<Option<bool>> {
    let name = &*step.name;
    if step.is_intrinsic {
        let row = &rows[intrinsics::find(name, rows)?];
        let any = if let [Argument::Local(local)] = step.arguments[..] { Some(locals[local]) } else { None };
        stack.pop(&Vec::from_iter(row.params.iter().map(|param| param.1.or(any))), name)?;
        row.results.iter().for_each(|ty| stack.push(ty.or(any)));
        return Ok(Some(true));
    }
    let Some(opcode) = opcodes.iter().find(|opcode| opcode.row.name == name) else { return Ok(None) };
    let takes = |kinds: &[&str]| opcode.operands.iter().all(|operand| kinds.contains(&operand.kind.name));
    Ok(match &opcode.definition {
        Definition::Shuffle { pops, pushes, .. } => {
            let found = stack.pop(&vec![None; *pops], name)?;
            pushes.iter().for_each(|&index| stack.push(found[index as usize]));
            Some(true)
        }
        Definition::Primitive { .. } if opcode.operands.len() == 1 && takes(&["constant"]) => {
            stack.push(if let [Argument::Constant(ty, _)] = step.arguments[..] { Some(ty) } else { None });
            Some(true)
        }
        Definition::Primitive { flow, pops } if takes(&["label", "trap"]) => {
            stack.pop(&Vec::from_iter(pops.iter().copied().map(Some)), name)?;
            Some(matches!(*flow, "next" | "branch"))
        }
        _ => None,
    })
}

/// The steps that zero each local, unless the expansion surely assigns to it first. Each use then starts afresh.
pub fn zeroing(expansion: &Expansion, rows: &[Intrinsic]) -> Vec<Step> {
    let names_local = |row: &Intrinsic| row.operands.iter().any(|operand| operand.kind.name == "local");
    let Some(set) = rows.iter().find(|row| row.role == Some("set") && names_local(row)) else {
        return Vec::new();
    };
    let straight = || {
        expansion
            .steps
            .iter()
            .take_while(|step| !step.arguments.iter().any(|it| matches!(it, Argument::Label(_))))
    };
    let needs_zero = |&(index, _): &(usize, &Type)| {
        let first = straight().find(|step| {
            step.arguments.iter().any(|it| matches!(it, Argument::Local(local) if *local == index))
        });
        first.is_none_or(|step| step.name != set.name)
    };
    let steps = |(index, &ty)| {
        [
            Step { name: "push".into(), is_intrinsic: false, arguments: vec![Argument::Constant(ty, 0)] },
            Step { name: set.name.clone(), is_intrinsic: true, arguments: vec![Argument::Local(index)] },
        ]
    };
    expansion.locals.iter().enumerate().filter(needs_zero).flat_map(steps).collect()
}
