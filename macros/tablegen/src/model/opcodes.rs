//! Opcodes: primitives that the backends implement, stack shuffles, and expansions.

use super::names::Named;
use super::operands::Operand;
use super::types::{Slot, Type};

pub struct Opcode {
    pub row: Named,
    pub operands: Vec<Operand>,
    pub definition: Definition,
    pub raw: bool,
    pub spelled: bool,
    /// Absent for a primitive, and for an expansion whose effect depends on the module.
    pub effect: Option<StackEffect>,
    pub examples: Vec<OpcodeExample>,
}

impl Opcode {
    pub fn takes_label(&self) -> bool {
        self.operands.iter().any(Operand::is_label)
    }
}

pub enum Definition {
    Primitive {
        flow: &'static str,
        pops: Vec<Type>,
    },
    /// `pushes` holds positions among the popped values, deepest first.
    Shuffle {
        written: String,
        pops: usize,
        pushes: Vec<u8>,
    },
    Expansion(Expansion),
}

pub struct Expansion {
    pub written: Vec<String>,
    pub locals: Vec<Type>,
    pub labels: usize,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub name: String,
    pub is_intrinsic: bool,
    pub arguments: Vec<Argument>,
}

#[derive(PartialEq)]
pub enum Argument {
    Operand(usize),
    Label(usize),
    Local(usize),
    Number(u32),
    Constant(Type, u64),
}

/// What is known of the type of a value on the stack.
#[derive(Clone, Copy)]
pub enum Value {
    Of(Type),
    /// That of what the user left, this many places below the top.
    Input(usize),
    Unknown,
}

/// What an opcode pops and pushes.
#[derive(Clone, Default)]
pub struct StackEffect {
    /// From the top down. `None` is any type.
    pub inputs: Vec<Slot>,
    /// What stands in their place at its end, deepest first; `None` if control never gets there.
    pub outputs: Option<Vec<Value>>,
    /// The same where it jumps to a label of its user's.
    pub outputs_at_jump: Option<Vec<Value>>,
}

impl StackEffect {
    /// `pushes` holds positions among the popped values, deepest first.
    pub fn of_shuffle(pops: usize, pushes: &[u8]) -> StackEffect {
        let outputs = pushes.iter().map(|&index| Value::Input(pops - 1 - usize::from(index))).collect();
        StackEffect { inputs: vec![None; pops], outputs: Some(outputs), outputs_at_jump: None }
    }

    /// The same effect on `count` values, of which it leaves alone those below its own inputs.
    pub fn on(&self, count: usize) -> StackEffect {
        let mut effect = self.clone();
        effect.inputs.resize(count, None);
        for outputs in effect.outputs.iter_mut().chain(&mut effect.outputs_at_jump) {
            outputs.splice(..0, (self.inputs.len()..count).rev().map(Value::Input));
        }
        effect
    }
}

/// A type, and a literal of it as AIR text spells that.
pub type Typed = (Type, String);

pub struct OpcodeExample {
    pub written: String,
    /// As AIR text spells them. A label is called `target`.
    pub operands: Vec<String>,
    pub arguments: Vec<Typed>,
    /// Whether control goes to the label.
    pub jumps: bool,
    /// What it leaves, or the kind of trap.
    pub outcome: Result<Vec<Typed>, String>,
}
