//! The code of one method, as it is written.

use rustc_hash::FxHashMap;

use super::sites::Site;
use crate::backend::cil::il::*;
use crate::catalog::{Constant, TrapKind, Type};

pub struct Code {
    ops: Vec<Op>,
    locals: Vec<Ty>,
    labels: u32,
    /// Locals that hold a value for a few instructions, by type and place.
    scratch: FxHashMap<(Ty, usize), Variable>,
    /// Where the execution environment is.
    environment: Variable,
    /// Where the bytes of stack that are left are, in a method that the program calls.
    room: Option<Variable>,
}

impl Code {
    pub fn new(environment: Variable) -> Code {
        Code {
            ops: Vec::new(),
            locals: Vec::new(),
            labels: 0,
            scratch: FxHashMap::default(),
            environment,
            room: None,
        }
    }

    /// For a method that takes the environment as this argument.
    pub fn with_environment_at(argument: usize) -> Code {
        Code::new(Variable::Argument(argument as u32))
    }

    /// For a method that takes the environment as this argument, and the room as the next.
    pub fn with_context_at(argument: usize) -> Code {
        Code { room: Some(Variable::Argument(argument as u32 + 1)), ..Code::with_environment_at(argument) }
    }

    pub fn finish(self, method: &mut Method) {
        (method.locals, method.code) = (self.locals.into(), self.ops.into());
    }

    pub fn local_count(&self) -> usize {
        self.locals.len()
    }

    pub fn local(&mut self, ty: Ty) -> Variable {
        self.locals.push(ty);
        Variable::Local(self.locals.len() as u32 - 1)
    }

    /// A local that the next sequence may overwrite.
    pub fn scratch(&mut self, ty: Ty, place: usize) -> Variable {
        let known = self.scratch.get(&(ty, place)).copied();
        let variable = known.unwrap_or_else(|| self.local(ty));
        self.scratch.insert((ty, place), variable);
        variable
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn push(&mut self, op: Op) -> &mut Code {
        self.ops.push(op);
        self
    }

    pub fn plain(&mut self, instruction: Instruction) -> &mut Code {
        self.push(Op::Plain(instruction))
    }

    pub fn ret(&mut self) -> &mut Code {
        self.plain(Instruction::RET)
    }

    pub fn place(&mut self, label: Label) -> &mut Code {
        self.push(Op::Label(label))
    }

    pub fn jump(&mut self, instruction: Instruction, label: Label) -> &mut Code {
        self.push(Op::Jump(instruction, label))
    }

    /// Pops an index, and jumps to that label if there is one.
    pub fn switch(&mut self, cases: &[Label]) -> &mut Code {
        if cases.is_empty() {
            return self.plain(Instruction::POP);
        }
        self.push(Op::Switch(cases.len() as u32)).ops.extend(cases.iter().copied().map(Op::Case));
        self
    }

    pub fn call(&mut self, method: MethodId) -> &mut Code {
        self.push(Op::Method(Instruction::CALL, method))
    }

    pub fn number(&mut self, number: i32) -> &mut Code {
        self.push(Op::I32(number))
    }

    pub fn load(&mut self, variable: Variable) -> &mut Code {
        self.push(Op::Load(variable))
    }

    pub fn store(&mut self, variable: Variable) -> &mut Code {
        self.push(Op::Store(variable))
    }

    /// Stores the result of a call, if it has one.
    pub fn store_result(&mut self, result: Option<Variable>) -> &mut Code {
        self.ops.extend(result.map(Op::Store));
        self
    }

    /// Loads that result again.
    pub fn load_result(&mut self, result: Option<Variable>) -> &mut Code {
        self.ops.extend(result.map(Op::Load));
        self
    }

    /// `site` loads the position.
    pub fn trap(&mut self, kind: TrapKind, site: Op) {
        let new = Op::Method(Instruction::NEWOBJ, MethodId::TRAP_EXCEPTION_NEW);
        self.number(kind as i32).push(site).push(new).plain(Instruction::THROW);
    }

    pub fn argument(&mut self, index: usize) -> &mut Code {
        self.load(Variable::Argument(index as u32))
    }

    pub fn arguments(&mut self, indices: std::ops::Range<usize>) -> &mut Code {
        self.ops.extend(indices.map(|index| Op::Load(Variable::Argument(index as u32))));
        self
    }

    pub fn environment(&mut self) -> &mut Code {
        self.load(self.environment)
    }

    /// Calls a method of the program, whose last arguments are the environment and the room.
    pub fn call_in_context(&mut self, method: MethodId) -> &mut Code {
        self.environment();
        match self.room {
            Some(room) => self.load(room).call(method),
            None => self.get(FieldId::EXECUTION_ENVIRONMENT_STACK_BYTES).call(method),
        }
    }

    /// Pushes a field of the environment.
    pub fn get(&mut self, field: FieldId) -> &mut Code {
        self.environment().push(Op::Field(Instruction::LDFLD, field))
    }

    /// Pops a value into a field of the environment.
    pub fn set(&mut self, field: FieldId, ty: Ty) -> &mut Code {
        let value = self.scratch(ty, 0);
        self.store(value).environment().load(value).push(Op::Field(Instruction::STFLD, field))
    }

    pub fn constant(&mut self, constant: Constant) -> &mut Code {
        self.bits(constant.ty(), constant.wide_bits())
    }

    pub fn bits(&mut self, ty: Type, bits: u128) -> &mut Code {
        let (held, single, double) = (Held::of(ty), f32::from_bits(bits as u32), f64::from_bits(bits as u64));
        match held.cil.class {
            ClassId::BOOL | ClassId::I32 => self.number(bits as i32),
            ClassId::I64 => self.push(Op::I64(bits as i64)),
            // A runtime may change a NaN that it reads as a float.
            ClassId::F32 if !single.is_nan() => self.push(Op::F32(single)),
            ClassId::F64 if !double.is_nan() => self.push(Op::F64(double)),
            _ => self.push(Op::I64(bits as i64)).push(Op::I64((bits >> 64) as i64)).apply(&held.from_bits),
        }
    }

    /// If the constant on top is a float 0 or 1 of either sign, multiplies it by a 1 that no JIT can see. Otherwise .NET would
    /// drop an operation such as `x * 1`, which has to make a signalling NaN quiet.
    pub fn hide_identity(&mut self, constant: Constant) {
        let (size, one) = match constant.ty() {
            Type::F32 => {
                (f32::from_bits(constant.bits() as u32).abs().into(), FieldId::EXECUTION_ENVIRONMENT_ONE32)
            }
            Type::F64 => (f64::from_bits(constant.bits()).abs(), FieldId::EXECUTION_ENVIRONMENT_ONE64),
            _ => return,
        };
        if size == 0.0 || size == 1.0 {
            self.get(one).plain(Instruction::MUL);
        }
    }

    /// Returns with an arbitrary first result, for a caller that will not look at it.
    pub fn ret_anything(&mut self, results: &[Type]) -> &mut Code {
        if let Some(&ty) = results.first() {
            let any = self.scratch(Held::of(ty).cil, 0);
            self.load(any);
        }
        self.ret()
    }

    /// Places a sequence of a type's row.
    pub fn apply(&mut self, sequence: &Sequence) -> &mut Code {
        self.expand(sequence, &[], Site::NOWHERE)
    }

    /// Places the sequence of an instruction. Each of its `operands` is a constant, or the label that it jumps to.
    pub fn expand(&mut self, sequence: &Sequence, operands: &[Op], site: Site) -> &mut Code {
        let local =
            |code: &mut Code, index: u32| code.scratch(sequence.locals[index as usize], index as usize);
        for step in sequence.steps {
            let op = match (step, operands) {
                (&Step::Op(Op::Load(Variable::Local(index))), _) => Op::Load(local(self, index)),
                (&Step::Op(Op::Store(Variable::Local(index))), _) => Op::Store(local(self, index)),
                (&Step::Op(Op::Address(Variable::Local(index))), _) => Op::Address(local(self, index)),
                (&Step::Op(Op::Jump(instruction, _)), &[Op::Label(target)]) => Op::Jump(instruction, target),
                (&Step::Op(op), _) => op,
                (&Step::Operand(index), _) => operands[index],
                (Step::Site, _) => site.op(),
                (Step::Environment, _) => Op::Load(self.environment),
            };
            self.push(op);
        }
        self
    }
}
