//! The body of one function, an instruction at a time.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::code::Code;
use super::sites::Site;
use super::stack::Stack;
use super::{Compiler, held};
use crate::air::{self, Attribute, FunctionId, Inst};
use crate::backend::cil::il::*;
use crate::backend::cil::support::{refusal, start_of};
use crate::catalog::{Constant, Intrinsic, Opcode, Role, Type};
use crate::diag::{self, Diagnostic};

/// IL numbers a method's locals, and its arguments, in 16 bits. This leaves room for those that wrappers add.
const MOST_VARIABLES: usize = 65_000;

static ROWS: LazyLock<FxHashMap<Intrinsic, &Sequence>> =
    LazyLock::new(|| INTRINSICS.iter().filter_map(|(id, row)| Some((*id, row.as_ref()?))).collect());

struct Body<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    function: FunctionId,
    code: Code,
    stack: Stack,
    /// The parameters, and then the other locals.
    variables: Vec<(Variable, Type)>,
    labels: FxHashMap<air::Label, Label>,
    /// Where a tail call of the function itself goes on, once it has set the parameters.
    restart: Label,
}

pub fn compile(compiler: &mut Compiler, function: FunctionId) -> Result<(), Diagnostic> {
    let (module, signature) = (compiler.module, compiler.decls.signature_of(function));
    let insts = module.code(function);
    let param_count = signature.params().len();
    let start = start_of(module, function);
    let mut code = Code::with_context_at(param_count);
    let variables = Vec::from_iter(module.locals(function).enumerate().map(|(index, (_, ty))| {
        (if index < param_count { Variable::Argument(index as u32) } else { code.local(held(ty)) }, ty)
    }));
    let callable = compiler.callables[usize::from(function)];
    if callable.calls {
        let room = Variable::Argument(param_count as u32 + 1);
        code.load(room).number(callable.frame_bytes as i32).plain(Instruction::SUB).store(room);
        code.load(room).push(compiler.sites.at(start).op()).call(MethodId::OPERATIONS_CHECK_STACK);
    }
    let restart = code.label();
    code.place(restart);
    // IL starts a local with zero bits, which need not be its type's zero.
    let restarts = insts.iter().any(|it| it.opcode() == Opcode::TailCall && it.callee() == Some(function));
    for &(variable, ty) in &variables[param_count..] {
        let class = compiler.assembly.class(held(ty).class);
        if restarts || !class.is_value || class.element.is_none() {
            code.constant(Constant::zero(ty)).store(variable);
        }
    }
    let stack = Stack::new(compiler.verified.stack_types(function));
    let mut body = Body { compiler, function, code, stack, variables, labels: FxHashMap::default(), restart };
    for (index, inst) in insts.iter().enumerate() {
        if let Some(depth) = body.stack.turn_to(index, &mut body.code) {
            body.instruction(inst, depth)?;
        }
    }
    if body.stack.turn_to(insts.len(), &mut body.code).is_some() {
        body.ret();
    }
    let Body { code, .. } = body;
    if code.local_count().max(param_count + signature.results().len()) > MOST_VARIABLES {
        let message = format!("a .NET method cannot have more than {MOST_VARIABLES} locals or parameters");
        return Err(Diagnostic::new(diag::Code::Limit, message).at(start));
    }
    compiler.define(callable.body, code);
    Ok(())
}

impl<'a> Body<'_, 'a> {
    fn label(&mut self, label: air::Label) -> Label {
        *self.labels.entry(label).or_insert_with(|| self.code.label())
    }

    fn instruction(&mut self, inst: &Inst, depth: usize) -> Result<(), Diagnostic> {
        let attributes = self.compiler.module.attributes(self.function, inst);
        let opcode = inst.opcode();
        match (opcode, &attributes[..]) {
            (Opcode::Intrinsic, _) => self.intrinsic(inst, &attributes)?,
            (Opcode::Annotate, _) => {}
            (Opcode::Drop, _) if depth == 0 => {}
            (Opcode::Push, &[Attribute::Constant(constant)]) => {
                self.code.constant(constant).hide_identity(constant);
                self.stack.give([constant.ty()]);
            }
            (Opcode::Label, &[Attribute::Label(label)]) => {
                let label = self.label(label);
                self.stack.spill(&mut self.code);
                self.code.place(label);
            }
            (Opcode::Switch, &[Attribute::Labels(cases), Attribute::Label(default)]) => {
                let cases = Vec::from_iter(cases.iter().map(|&it| self.label(it)));
                let default = self.label(default);
                self.stack.take_alone(1, &mut self.code);
                self.code.switch(&cases).jump(Instruction::BR, default);
            }
            (Opcode::Slide, &[Attribute::Number(keep), Attribute::Number(discard)]) => {
                self.rearrange(keep as usize, discard as usize, 0..keep as usize)
            }
            (Opcode::Ret, _) => self.ret(),
            (Opcode::Call | Opcode::CallIndirect, _) => self.call(inst),
            (Opcode::TailCall | Opcode::TailCallIndirect, _) => self.tail_call(inst),
            _ => {
                let row = OPCODES.iter().find(|row| row.0 == opcode).and_then(|row| row.1.as_ref());
                match (opcode.shuffle(), row) {
                    (Some((pops, pushes)), None) => {
                        self.rearrange(pops, 0, pushes.iter().map(|&it| it.into()))
                    }
                    (Some((pops, pushes)), Some(row)) => {
                        let types = self.stack.take(pops, &mut self.code);
                        self.expand(row, inst, &attributes)?;
                        self.stack.give(pushes.iter().map(|&place| types[usize::from(place)]));
                    }
                    // It jumps or traps.
                    (None, Some(row)) => {
                        self.stack.take_alone(opcode.pops().len(), &mut self.code);
                        self.expand(row, inst, &attributes)?;
                    }
                    (None, None) => return Err(unsupported(inst)),
                }
            }
        }
        Ok(())
    }

    fn expand(
        &mut self,
        row: &Sequence,
        inst: &Inst,
        attributes: &[Attribute<'a>],
    ) -> Result<(), Diagnostic> {
        let operand = |attribute: &Attribute<'a>| match *attribute {
            Attribute::Number(number) => Ok(Op::I32(number as i32)),
            Attribute::Trap(kind) => Ok(Op::I32(kind as i32)),
            Attribute::String(text) => Ok(Op::Text(self.compiler.string(text))),
            Attribute::Function(function) => Ok(Op::I32(self.compiler.numbering.number(function))),
            Attribute::Label(label) => Ok(Op::Label(self.label(label))),
            _ => Err(unsupported(inst)),
        };
        let operands: Vec<Op> = attributes.iter().map(operand).collect::<Result<_, _>>()?;
        let has_site = row.steps.iter().any(|step| matches!(step, Step::Site));
        let site = if has_site { self.compiler.sites.at(inst.pos()) } else { Site::NOWHERE };
        self.code.expand(row, &operands, site);
        Ok(())
    }

    /// Pops `count` values, discards some below them, and pushes those at the `places` among them.
    fn rearrange(&mut self, count: usize, discard: usize, places: impl Iterator<Item = usize>) {
        let types = self.stack.take(count, &mut self.code);
        let aside = Vec::from_iter((0..count).map(|place| self.code.scratch(held(types[place]), place)));
        for &variable in aside.iter().rev() {
            self.code.store(variable);
        }
        self.stack.discard(discard, &mut self.code);
        for place in places {
            self.code.load(aside[place]);
            self.stack.give([types[place]]);
        }
    }

    fn intrinsic(&mut self, inst: &Inst, attributes: &[Attribute<'a>]) -> Result<(), Diagnostic> {
        let (intrinsic, any) = inst.intrinsic().zip(inst.any_type()).ok_or_else(|| unsupported(inst))?;
        let info = intrinsic.info();
        self.stack.take(info.params.len(), &mut self.code);
        match (ROWS.get(&intrinsic), info.role, attributes) {
            (Some(row), ..) => self.expand(row, inst, attributes)?,
            (_, Role::Select, _) => {
                let condition = self.code.scratch(held(Type::Bool), 0);
                let other = self.code.scratch(held(any), 1);
                let chosen = self.code.label();
                self.code.store(condition).store(other).load(condition).jump(Instruction::BRTRUE, chosen);
                self.code.plain(Instruction::POP).load(other).place(chosen);
            }
            (_, Role::Get | Role::Set | Role::Tee, &[variable]) => {
                self.access(variable, any, info.role).ok_or_else(|| unsupported(inst))?;
            }
            _ => return Err(unsupported(inst)),
        }
        self.stack.give(info.results.iter().map(|result| result.or(any)));
        Ok(())
    }

    /// Reads or assigns to a variable. `None` if the attribute names none.
    fn access(&mut self, variable: Attribute, ty: Type, role: Role) -> Option<()> {
        let assigns = role != Role::Get;
        if role == Role::Tee {
            self.code.plain(Instruction::DUP);
        }
        let field = match variable {
            Attribute::Local(local) => {
                let (variable, _) = self.variables[usize::from(local)];
                self.code.push(if assigns { Op::Store(variable) } else { Op::Load(variable) });
                return Some(());
            }
            Attribute::Binding(binding) => self.compiler.bindings[usize::from(binding)],
            Attribute::Global(global) => self.compiler.globals[usize::from(global)],
            _ => return None,
        };
        let is_public = self.compiler.assembly.field(field).modifiers.contains(Modifiers::PUBLIC);
        match (assigns, is_public) {
            (false, false) => self.code.get(field),
            (false, true) => self.code.get(field).apply(&Held::of(ty).admit),
            (true, _) => self.code.set(field, held(ty)),
        };
        // Two imports may be one global, which only the host knows.
        if assigns && is_public && self.compiler.may_alias_globals {
            let poll = Op::Method(Instruction::CALLVIRT, MethodId::EXECUTION_ENVIRONMENT_POLL);
            self.code.environment().push(poll);
        }
        Some(())
    }

    fn ret(&mut self) {
        let results = self.compiler.decls.signature_of(self.function).results();
        self.stack.take_alone(results.len(), &mut self.code);
        self.compiler.stow(&mut self.code, results, 1);
        self.code.ret();
    }

    fn signature(&self, call: &Inst) -> &'a air::Signature {
        call.call_signature(self.compiler.decls).expect("a call has a signature")
    }

    fn call(&mut self, inst: &Inst) {
        let signature = self.signature(inst);
        self.stack.take(signature.params().len() + usize::from(inst.callee().is_none()), &mut self.code);
        let site = self.compiler.sites.at(inst.pos()).op();
        match inst.callee() {
            Some(callee) => self.compiler.call(&mut self.code, callee, site),
            None => _ = self.code.push(site).call_in_context(self.compiler.dispatcher(signature, inst)),
        }
        self.compiler.fetch(&mut self.code, signature.results(), 1);
        self.stack.give(signature.results().iter().copied());
    }

    fn tail_call(&mut self, inst: &Inst) {
        let (signature, code) = (self.signature(inst), &mut self.code);
        let count = signature.params().len();
        self.stack.take_alone(count + usize::from(inst.callee().is_none()), code);
        let site = self.compiler.sites.at(inst.pos()).op();
        match inst.callee() {
            Some(callee) if callee == self.function => {
                for &(param, _) in self.variables[..count].iter().rev() {
                    code.store(param);
                }
                code.jump(Instruction::BR, self.restart);
            }
            Some(callee) if self.compiler.is_import(callee) => {
                self.compiler.call(code, callee, site);
                code.ret();
            }
            Some(callee) => {
                let number = Op::I32(self.compiler.numbering.number(callee));
                self.compiler.defer(code, signature, number);
            }
            None => _ = code.push(site).call_in_context(self.compiler.deferrer(signature, inst)).ret(),
        }
    }
}

fn unsupported(inst: &Inst) -> Diagnostic {
    refusal(&format!("`{}`", inst.name()), inst.pos())
}
