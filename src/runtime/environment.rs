//! What a backend of another crate reaches while it runs a program: variables, strings, imports and the budget.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::access::{load, read_value, store, write_value};
use super::context::{Activation, Context, FuncRecord};
use super::datum::{Brand, Datum, pack, unpack};
use super::{HostError, Run, Value, call_record, handler};
use crate::air::{
    BindingId, Declarations, FunctionId, GlobalId, Inst, Signature, Sizes, check_memory, check_operands,
    type_list,
};
use crate::catalog::rows::catch_panic;
use crate::catalog::{Constant, Opcode, OperandKind, Role, TrapKind, Type, slots};
use crate::diag::Pos;

/// One call of an [`Executable`](super::Executable), with all that the program can reach.
///
/// Every method checks its ids and types. A mistake is the trap [`TrapKind::Backend`], whose cause names it.
pub struct Environment<'call> {
    /// Active for as long as this lives.
    cx: *mut Context,
    call: Brand<'call>,
}

crate::base::opaque_debug!(Environment<'call>);

type Outcome<T> = Result<T, TrapKind>;

/// Checks an instruction as the verifier does, but for a function with no locals, slots or labels.
fn check_attributes(decls: &Declarations, inst: &Inst) -> Result<(), &'static str> {
    let no_frame = Sizes { locals: 0, slots: 0, labels: 0 };
    check_operands(decls, &no_frame, &[], inst.operand_kinds(), inst.imm)?;
    inst.intrinsic().map_or(Ok(()), |intrinsic| check_memory(decls, intrinsic))
}

impl<'call> Environment<'call> {
    /// Implements [`Executable::call`](super::Executable::call): `body` gets the function's arguments, and returns
    /// its results. If it panics, the program traps.
    ///
    /// # Safety
    /// `cx`, `function` and `slots` must be the arguments of that `call`.
    pub unsafe fn enter(
        cx: *mut Context,
        function: FunctionId,
        slots: &mut [u64],
        body: impl for<'c> FnOnce(&mut Environment<'c>, Vec<Datum<'c>>) -> Outcome<Vec<Datum<'c>>>,
    ) -> Outcome<()> {
        let mut environment = Environment { cx, call: PhantomData };
        let Signature { params, results, .. } = environment.decls().signature_of(function);
        let arguments = unpack(params, slots);
        let given = catch_panic(|| body(&mut environment, arguments))?;
        environment.expect("the function returns", results, &given)?;
        slots::fill(slots, given.iter().map(|datum| datum.0));
        Ok(())
    }

    /// Runs an intrinsic, or a call of an import or a `func`, on the operands that it would pop, and returns what it
    /// would push. A trap gets its position. Locals are the backend's own, and raw pointers are refused.
    pub fn apply(&mut self, inst: &Inst, operands: &[Datum<'call>]) -> Outcome<Vec<Datum<'call>>> {
        if inst.intrinsic().is_some_and(|intrinsic| intrinsic.info().raw) {
            return Err(self.fail(format!("`{}` needs `apply_trusted`", inst.name())));
        }
        // SAFETY: it follows no raw pointer.
        unsafe { self.apply_trusted(inst, operands) }
    }

    /// As [`Environment::apply`], with the intrinsics on raw pointers.
    ///
    /// # Safety
    /// A pointer among the operands must be valid for the intrinsic, as one is that the program itself passes.
    pub unsafe fn apply_trusted(
        &mut self,
        inst: &Inst,
        operands: &[Datum<'call>],
    ) -> Outcome<Vec<Datum<'call>>> {
        let (decls, name) = (self.decls(), inst.name());
        let outcome = match (check_attributes(decls, inst), inst.opcode, operands) {
            (Err(cause), ..) => Err(self.fail(format!("`{name}` {cause}"))),
            // SAFETY: the attributes have been checked, and the rest is the caller's promise.
            (_, Opcode::Intrinsic, _) => unsafe { self.intrinsic(inst, operands) },
            (_, Opcode::Call | Opcode::TailCall, _) => self.call(inst.imm.callee().function, operands),
            (_, Opcode::CallIndirect | Opcode::TailCallIndirect, [arguments @ .., func]) => {
                self.call_indirect(*func, &decls.signatures[inst.imm.id()], arguments)
            }
            _ => Err(self.fail(format!("`apply` cannot run `{name}` on {} operands", operands.len()))),
        };
        outcome.map_err(|kind| self.trap(kind, inst.pos))
    }

    /// Calls an import.
    pub fn call(&mut self, import: FunctionId, arguments: &[Datum<'call>]) -> Outcome<Vec<Datum<'call>>> {
        if self.decls().functions.get(import).is_none() || !self.decls().is_import(import) {
            return Err(self.fail("the function is no import of this module"));
        }
        // SAFETY: linking gave each import a record, which outlives the call.
        let record = unsafe { &*self.context().state().functions[import] };
        self.call_record(record, arguments)
    }

    /// The function of this instance that a `func` stands for. A backend makes tail calls of these itself.
    pub fn own_function(&self, func: Datum<'call>) -> Option<FunctionId> {
        self.record(func).filter(|record| record.context == self.cx).map(|record| record.function)
    }

    /// The values of the bindings, in order.
    pub fn bindings(&self) -> Vec<Datum<'call>> {
        // SAFETY: the call has a value of its type for each binding.
        let value = |id, ty| unsafe { read_value(self.context().binding(id), ty) };
        self.decls().bindings.entries().map(|(id, binding)| value(id, binding.ty).into()).collect()
    }

    /// Assigns to a binding.
    pub fn set_binding(&mut self, binding: BindingId, value: Datum<'call>) -> Outcome<()> {
        let declared =
            self.decls().bindings.get(binding).ok_or_else(|| self.fail("there is no such binding"))?;
        self.expect("the binding holds", &[declared.ty], &[value])?;
        // SAFETY: the binding is this module's, and has the value's type.
        unsafe { write_value(self.context().binding(binding), value.0) };
        Ok(())
    }

    /// The value of a global.
    pub fn global(&mut self, global: GlobalId) -> Outcome<Datum<'call>> {
        let ty = self.global_type(global)?;
        // SAFETY: the global is this module's, and has this type.
        Ok(unsafe { read_value(self.context().global(global), ty) }.into())
    }

    /// Assigns to a global.
    pub fn set_global(&mut self, global: GlobalId, value: Datum<'call>) -> Outcome<()> {
        let ty = self.global_type(global)?;
        self.expect("the global holds", &[ty], &[value])?;
        // SAFETY: the global is this module's, and has the value's type.
        unsafe { write_value(self.context().global(global), value.0) };
        Ok(())
    }

    /// A datum as the host sees it. This is the way to a string's text.
    pub fn value(&self, datum: Datum<'call>) -> Value {
        // SAFETY: a datum of this call is live, and the run outlives the call.
        unsafe { (*self.context().active.run).value(datum.0) }
    }

    /// The reverse. A string is kept until the host's call ends.
    pub fn datum(&mut self, value: &Value) -> Outcome<Datum<'call>> {
        let lent = self.run().lend(value, value.ty());
        lent.map(Datum::from).ok_or_else(|| self.fail(format!("`{value}` is not a value of this store")))
    }

    /// The fuel that is left.
    pub fn fuel(&self) -> u64 {
        self.context().active.fuel
    }

    /// Does what `fuel.spend` does, `units` times.
    pub fn spend_fuel(&mut self, units: u64) -> Outcome<()> {
        let left = self.fuel().checked_sub(units);
        self.active().fuel = left.unwrap_or(0);
        if left.is_some() { Ok(()) } else { Err(TrapKind::OutOfFuel) }
    }

    /// Does what `interrupt.check` does.
    pub fn check_interrupt(&self) -> Outcome<()> {
        self.context().check_interrupt()
    }

    /// Notes where the program traps, and gives `kind` back to be returned.
    pub fn trap(&mut self, kind: TrapKind, pos: Pos) -> TrapKind {
        self.active().trap_pos = pos;
        kind
    }

    /// Notes why the backend cannot go on, and gives the trap to return.
    pub fn fail(&mut self, cause: impl Into<HostError>) -> TrapKind {
        self.run().kept().cause = Some(cause.into());
        TrapKind::Backend
    }

    fn context(&self) -> &Context {
        // SAFETY: the context is active.
        unsafe { &*self.cx }
    }

    fn active(&mut self) -> &mut Activation {
        // SAFETY: the context is active, and its call is this one.
        unsafe { &mut (*self.cx).active }
    }

    fn run(&mut self) -> &mut Run {
        // SAFETY: the run outlives the call, and nothing else is using it.
        unsafe { &mut *self.context().active.run }
    }

    fn decls(&self) -> &'call Declarations {
        self.context().decls()
    }

    fn global_type(&mut self, global: GlobalId) -> Outcome<Type> {
        let declared = self.decls().globals.get(global);
        declared.map(|it| it.initial.ty()).ok_or_else(|| self.fail("there is no such global"))
    }

    /// Fails unless `given` has the types `wanted`. `who` starts the message.
    fn expect(&mut self, who: &str, wanted: &[Type], given: &[Datum<'call>]) -> Outcome<()> {
        let types = given.iter().map(|datum| datum.ty());
        if types.clone().eq(wanted.iter().copied()) {
            return Ok(());
        }
        let (wanted, given) = (type_list(wanted), type_list(&Vec::from_iter(types)));
        Err(self.fail(format!("{who} ({wanted}), but is given ({given})")))
    }

    /// # Safety
    /// `inst` is an intrinsic whose attributes name what this module declares, and a raw pointer is valid for it.
    unsafe fn intrinsic(&mut self, inst: &Inst, operands: &[Datum<'call>]) -> Outcome<Vec<Datum<'call>>> {
        let info = inst.intrinsic.info();
        let named = info.operands.first().and_then(|&kind| self.decls().type_of(kind, inst.imm));
        let ty = named.or(operands.first().map(|datum| datum.ty())).unwrap_or(Type::Bool);
        let [params, results] = [info.params, info.results]
            .map(|specs| SmallVec::<[Type; 4]>::from_iter(specs.iter().map(|it| it.or(ty))));
        self.expect("the intrinsic takes", &params, operands)?;
        let (cx, offset) = (self.context(), inst.imm.part(0));
        let variable = || match info.operands {
            [OperandKind::Global] => cx.global(inst.imm.id()),
            _ => cx.binding(inst.imm.id()),
        };
        // SAFETY: the context is active, the operands fit the row, and the rest is the caller's promise.
        unsafe {
            Ok(match (info.role, operands) {
                (Role::Get, _) => vec![read_value(variable(), ty).into()],
                (Role::Set | Role::Tee, &[value]) => {
                    write_value(variable(), value.0);
                    vec![value; results.len()]
                }
                (Role::Select, &[a, b, condition]) => vec![if condition.0.bits() != 0 { a } else { b }],
                (Role::Load(access), [address]) => {
                    let bits = load(access, results[0], cx.memory, address.0.bits(), offset)?;
                    vec![Constant::wide(results[0], bits).into()]
                }
                (Role::Store(access), [address, value]) => {
                    store(access, value.0.wide_bits(), cx.memory, address.0.bits(), offset)?;
                    Vec::new()
                }
                _ => {
                    let handler = handler(inst.intrinsic).expect("a row has `eval`, `run` or a role");
                    let mut slots = pack(operands, &results);
                    handler(slots.as_mut_ptr(), inst.imm.0, self.cx).into_result()?;
                    unpack(&results, &slots)
                }
            })
        }
    }

    fn record(&self, func: Datum<'call>) -> Option<&'call FuncRecord> {
        if func.ty() != Type::Func {
            return None;
        }
        // SAFETY: a `func` of this call is null or a record of its store.
        unsafe { (func.0.bits() as usize as *const FuncRecord).as_ref() }
    }

    fn call_indirect(
        &mut self,
        func: Datum<'call>,
        signature: &Signature,
        arguments: &[Datum<'call>],
    ) -> Outcome<Vec<Datum<'call>>> {
        self.expect("an indirect call goes by way of", &[Type::Func], &[func])?;
        let record = self.record(func).ok_or(TrapKind::NullFunction)?;
        if record.signature() != signature {
            return Err(TrapKind::SignatureMismatch);
        }
        self.call_record(record, arguments)
    }

    fn call_record(&mut self, record: &FuncRecord, arguments: &[Datum<'call>]) -> Outcome<Vec<Datum<'call>>> {
        let Signature { params, results, .. } = record.signature();
        self.expect("the callee takes", params, arguments)?;
        let mut slots = pack(arguments, results);
        // SAFETY: the context is active, the record is of its store, and the arguments have been checked.
        unsafe { call_record(&raw mut (*self.cx).active, (*self.cx).memory, record, &mut slots) }?;
        Ok(unpack(results, &slots))
    }
}
