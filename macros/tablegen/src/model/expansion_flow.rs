//! Follows the stack and the locals through an expansion, as far as they are known without its user's code.

use std::collections::HashMap;

use super::intrinsics::{self, Intrinsic};
use super::opcodes::{Argument, Definition, Expansion, Opcode, StackEffect, Step, Value};
use super::types::{Slot, Type};
use crate::error::{Checked, refuse};

/// The stack on one path: how many of the user's values are gone, and what has been pushed since.
#[derive(Clone, Default)]
struct Stack {
    taken: usize,
    values: Vec<Value>,
}

impl Stack {
    /// Relative to the start.
    fn depth(&self) -> isize {
        self.values.len() as isize - self.taken as isize
    }
}

struct Walk<'a> {
    opcodes: &'a [Opcode],
    rows: &'a [Intrinsic],
    locals: &'a [Type],
    /// The types that the steps so far ask of the user's values, from the top down.
    inputs: Vec<Slot>,
    stack: Stack,
}

/// Where control goes after a step.
#[derive(PartialEq)]
enum Next {
    GoesOn,
    Leaves,
    /// The step's effect depends on the module, as that of a call does.
    Unknown,
}

/// The effect of an expansion, unless that of a step is unknown. It refuses one that no use could verify, and gives
/// the index of the step at fault.
pub fn follow(
    expansion: &Expansion,
    opcodes: &[Opcode],
    rows: &[Intrinsic],
) -> Result<Option<StackEffect>, (usize, String)> {
    let mut walk =
        Walk { opcodes, rows, locals: &expansion.locals, inputs: Vec::new(), stack: Stack::default() };
    let (mut at_labels, mut at_jump, mut is_reached) = (HashMap::<usize, Stack>::new(), None, true);
    for (index, step) in expansion.steps.iter().enumerate() {
        let label = if let [Argument::Label(label)] = step.arguments[..] { Some(label) } else { None };
        if step.name == "label"
            && !is_reached
            && let Some(stack) = label.and_then(|label| at_labels.get(&label))
        {
            (walk.stack, is_reached) = (stack.clone(), true);
        }
        if !is_reached {
            continue;
        }
        let next = walk.step(step).map_err(|cause| (index, cause))?;
        if next == Next::Unknown {
            return Ok(None);
        }
        if let Some(label) = label {
            if at_labels.entry(label).or_insert_with(|| walk.stack.clone()).depth() != walk.stack.depth() {
                let cause = "the paths to this label leave different numbers of values on the stack";
                return Err((index, cause.into()));
            }
        } else if walk.opcode(step).is_some_and(Opcode::takes_label) {
            at_jump = Some(walk.stack.clone());
        }
        is_reached = next == Next::GoesOn;
    }
    let outputs = |stack: Stack| {
        let untouched = (stack.taken..walk.inputs.len()).rev().map(Value::Input);
        untouched.chain(stack.values).collect()
    };
    Ok(Some(StackEffect {
        outputs: is_reached.then(|| outputs(walk.stack.clone())),
        outputs_at_jump: at_jump.map(outputs),
        inputs: walk.inputs.clone(),
    }))
}

impl<'a> Walk<'a> {
    fn opcode(&self, step: &Step) -> Option<&'a Opcode> {
        self.opcodes.iter().find(|opcode| opcode.row.name == step.name)
    }

    fn type_of(&self, value: Value) -> Slot {
        match value {
            Value::Of(ty) => Some(ty),
            Value::Input(index) => self.inputs[index],
            Value::Unknown => None,
        }
    }

    fn require(&mut self, value: Value, wanted: Slot, name: &str) -> Checked<()> {
        match (wanted, self.type_of(value), value) {
            (Some(wanted), Some(found), _) if wanted != found => {
                refuse!("`{name}` needs {}, but finds {}", wanted.name, found.name);
            }
            (_, None, Value::Input(index)) => self.inputs[index] = wanted,
            _ => {}
        }
        Ok(())
    }

    /// Pops values of these types, and gives them. Both lists go from the top down.
    fn pop(&mut self, wanted: impl Iterator<Item = Slot>, name: &str) -> Checked<Vec<Value>> {
        let pop_one = |wanted| {
            let value = self.stack.values.pop().unwrap_or_else(|| {
                self.stack.taken += 1;
                self.inputs.resize(self.inputs.len().max(self.stack.taken), None);
                Value::Input(self.stack.taken - 1)
            });
            self.require(value, wanted, name).map(|()| value)
        };
        wanted.map(pop_one).collect()
    }

    fn step(&mut self, step: &Step) -> Checked<Next> {
        let name = &*step.name;
        if step.is_intrinsic {
            self.intrinsic(&self.rows[intrinsics::find(name, self.rows)?], &step.arguments)?;
            return Ok(Next::GoesOn);
        }
        let Some(opcode) = self.opcode(step) else { return Ok(Next::Unknown) };
        let only_steers = opcode.operands.iter().all(|operand| matches!(operand.kind.name, "label" | "trap"));
        match (&opcode.definition, &opcode.effect, &step.arguments[..]) {
            (Definition::Primitive { .. }, _, &[Argument::Constant(ty, _)]) => {
                self.stack.values.push(Value::Of(ty))
            }
            (Definition::Primitive { flow, pops }, ..) if only_steers => {
                self.pop(pops.iter().rev().copied().map(Some), name)?;
                return Ok(if matches!(*flow, "next" | "branch") { Next::GoesOn } else { Next::Leaves });
            }
            (Definition::Primitive { .. }, ..) if name == "push" => self.stack.values.push(Value::Unknown),
            (_, Some(effect), _) if !opcode.takes_label() => {
                let popped = self.pop(effect.inputs.iter().copied(), name)?;
                let Some(outputs) = &effect.outputs else { return Ok(Next::Leaves) };
                let pushed = |&value| if let Value::Input(index) = value { popped[index] } else { value };
                self.stack.values.extend(outputs.iter().map(pushed));
            }
            _ => return Ok(Next::Unknown),
        }
        Ok(Next::GoesOn)
    }

    fn intrinsic(&mut self, row: &Intrinsic, arguments: &[Argument]) -> Checked<()> {
        let params = || row.param_types().rev();
        let popped = self.pop(params(), &row.name)?;
        // All that are `any` have one type: that of the local, if there is one.
        let alike =
            Vec::from_iter(popped.into_iter().zip(params()).filter(|it| it.1.is_none()).map(|it| it.0));
        let any = match arguments {
            &[Argument::Local(local)] => Some(self.locals[local]),
            _ => alike.iter().find_map(|&value| self.type_of(value)),
        };
        alike.iter().try_for_each(|&value| self.require(value, any, &row.name))?;
        let any = any.map(Value::Of).or(alike.first().copied()).unwrap_or(Value::Unknown);
        self.stack.values.extend(row.results.iter().map(|slot| slot.map_or(any, Value::Of)));
        Ok(())
    }
}

/// The steps that zero each local, unless the expansion surely assigns to it first. Each use then starts afresh.
pub fn zeroing(expansion: &Expansion, rows: &[Intrinsic]) -> Vec<Step> {
    let names_local = |row: &Intrinsic| row.operands.iter().any(|operand| operand.kind.name == "local");
    let Some(set) = rows.iter().find(|row| row.role == Some("set") && names_local(row)) else {
        return Vec::new();
    };
    // Up to the first label or jump, each step surely runs.
    let names_label = |step: &Step| step.arguments.iter().any(|it| matches!(it, Argument::Label(_)));
    let straight = || expansion.steps.iter().take_while(|step| !names_label(step));
    let needs_zero = |&(index, _): &(usize, &Type)| {
        let first = straight().find(|step| step.arguments.contains(&Argument::Local(index)));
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
