//! Calls across the edge of an instance: from the host, to the host, and into another instance.

use super::access::write_value;
use super::context::{Activation, FuncRecord, View};
use super::exception::{Afterwards, tag_number};
use super::meter::Watch;
use super::trap::Origin;
use super::{Caller, Error, Exception, Func, ImportFn, Instance, Metering, Run, Store, Tag, Trap, Value, os};
use crate::Limits;
use crate::air::{Binding, Declarations, FunctionId, Signature, type_list};
use crate::catalog::slots::unpack;
use crate::catalog::{Constant, TrapKind};
use crate::diag::{Code, Diagnostic, Pos};
#[cfg(jit_host)]
use {super::Context, crate::air::Imm, crate::catalog::rows::Status};

impl Store {
    /// Calls a function, and returns its results.
    pub fn call(&mut self, func: Func, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        self.call_in(&mut Run::new(self.id), func, arguments)
    }

    /// Runs the top-level instructions. `bindings` holds a value per external binding, and receives what the
    /// program assigns to them, even if it then traps.
    pub fn run(&mut self, instance: Instance, bindings: &mut [Value]) -> Result<Option<Value>, Error> {
        let main = self.get(instance.0)?.program.declarations().main;
        self.run_from(instance, main, &[], bindings)
    }

    /// As [`Store::run`], but calls a function in place of the top-level instructions, and gives its last result.
    pub fn run_function(
        &mut self,
        instance: Instance,
        function: FunctionId,
        arguments: &[Value],
        bindings: &mut [Value],
    ) -> Result<Option<Value>, Error> {
        if self.function_of(instance, function).is_none() {
            return Err(Diagnostic::new(Code::Argument, "the instance has no such function").into());
        }
        self.run_from(instance, Some(function), arguments, bindings)
    }

    fn run_from(
        &mut self,
        instance: Instance,
        function: Option<FunctionId>,
        arguments: &[Value],
        bindings: &mut [Value],
    ) -> Result<Option<Value>, Error> {
        // SAFETY: the instance is this store's, and a call changes it only through its cells and pointers.
        let state = unsafe { &*self.own(instance.0)? };
        let (decls, mut run) = (state.program.declarations(), Run::new(self.id));
        let lent = lend_bindings(decls, bindings, &mut run)?;
        let Some(func) = function.and_then(|function| self.function_of(instance, function)) else {
            return Ok(None);
        };
        run.kept().bindings.push(state.bindings);
        let address = |binding: &Binding| state.bindings.cast::<u8>().wrapping_add(binding.offset as usize);
        for (binding, value) in decls.bindings.iter().zip(lent) {
            // SAFETY: the instance has room for a value of its type at each binding's offset.
            unsafe { write_value(address(binding), value) };
        }
        let outcome = self.call_in(&mut run, func, arguments);
        for (binding, value) in decls.bindings.iter().zip(bindings) {
            // SAFETY: as above; the run still holds every string of the call.
            *value = unsafe { run.value_at(address(binding), binding.ty) };
        }
        Ok(outcome?.pop())
    }

    fn call_in(&mut self, run: &mut Run, func: Func, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        // SAFETY: the record is this store's.
        let record = unsafe { &*self.own(func.0)? };
        let signature = record.signature();
        let mut slots = slots_for(signature, arguments, run)?;
        // SAFETY: a record's context is null or lives in the same store.
        let program = unsafe { record.context.as_ref() }.map(|cx| &*cx.state().program.0);
        let metering = program.map_or(&Metering::OF_HOST_FUNCTION, |program| &program.metering);
        metering.admit(self.fuel, &self.interrupt).map_err(Trap::at_start)?;
        let fuel = metering.fuel(self.fuel, 1);
        let stack_limit = os::stack_limit(program.map_or(Limits::default(), |it| it.limits).stack_bytes);
        let mut active = Activation::new(stack_limit, fuel, metering.flags(Some(&self.interrupt)), run);

        // SAFETY: the arguments were checked, and the store is borrowed exclusively for the call.
        let mut call = || unsafe { call_record(&raw mut active, View::EMPTY, record, &mut slots) };
        let outcome = if self.needs_fault_signals { os::with_fault_signals(call) } else { call() };
        self.fuel -= fuel - active.fuel;

        // An exception's values are read before its box is cleared with all the others.
        let uncaught = program.filter(|_| active.thrown != 0).map(|program| {
            let place = Trap::in_program(TrapKind::UncaughtException, active.thrown_at, program, None);
            self.uncaught(active.thrown, place, run)
        });
        if !self.tags.is_empty() && !self.keeps_exceptions {
            self.exceptions().clear();
        }
        if self.has_callbacks
            && let Some(stray) = self.strays().take()
        {
            return Err(Error::Trap(stray));
        }
        if let Some(error) = uncaught {
            return Err(error);
        }
        if let Err(kind) = outcome {
            let (pos, origin) = run.kept().origin.take().unwrap_or_default();
            return Err(Trap::new(kind, pos, origin, run.kept().cause.take()).into());
        }
        // SAFETY: the function has left results of these types.
        Ok(unpack(signature.results.iter().copied(), &slots).map(|raw| unsafe { run.value(raw) }).collect())
    }

    /// An exception as the host sees it. One from another store is a trap.
    fn uncaught(&self, exception: u64, place: Trap, run: &Run) -> Error {
        let index = (tag_number(exception) as usize).checked_sub(1);
        let Some(&record) = index.and_then(|index| self.tags.get(index)) else { return place.into() };
        // SAFETY: the record is this store's.
        let tag = unsafe { &*record };
        let Some(words) = self.exceptions().read(tag, exception, Afterwards::Keep) else {
            return place.into();
        };
        let values = unpack(tag.declared.types.iter().copied(), &words);
        Error::Exception(Box::new(Exception {
            tag: Tag(self.id.handle(record)),
            name: tag.declared.name.clone(),
            // SAFETY: the words were values of these types in this store, and no tag holds a `str`.
            values: values.map(|raw| unsafe { run.value(raw) }).collect(),
            place,
        }))
    }
}

/// What the program sees of the host's values, if there is one of the right type for each binding.
fn lend_bindings(decls: &Declarations, values: &[Value], run: &mut Run) -> Result<Vec<Constant>, Diagnostic> {
    let (given, wanted) = (values.len(), decls.bindings.len());
    if given > wanted {
        let message = format!("the number of values is {given}, but that of bindings is {wanted}");
        return Err(Diagnostic::new(Code::Argument, message));
    }
    let lend = |(index, Binding { name, ty, .. }): (usize, &Binding)| {
        let misfit =
            || Diagnostic::new(Code::Argument, format!("the binding `{name}` needs a value of type {ty}"));
        values.get(index).and_then(|value| run.lend(value, *ty)).ok_or_else(misfit)
    };
    decls.bindings.iter().enumerate().map(lend).collect()
}

/// The slots of a call: its arguments, if they fit the signature, and room for the results.
fn slots_for(signature: &Signature, arguments: &[Value], run: &mut Run) -> Result<Vec<u64>, Diagnostic> {
    let misfit = || {
        let given = type_list(&Vec::from_iter(arguments.iter().map(Value::ty)));
        let wanted = type_list(&signature.params);
        let message = format!("the function takes ({wanted}) of this store, but is given ({given})");
        Diagnostic::new(Code::Argument, message)
    };
    if arguments.len() != signature.params.len() {
        return Err(misfit());
    }
    let mut slots = Vec::with_capacity(signature.slot_count());
    for (value, &ty) in arguments.iter().zip(&signature.params) {
        slots.extend(run.lend(value, ty).ok_or_else(misfit)?.words());
    }
    slots.resize(signature.slot_count(), 0);
    Ok(slots)
}

/// The [`Handler`](super::Handler) that calls the import whose function id is `imm`.
///
/// # Safety
/// `cx` is active, and `slots` fits the import's signature.
#[cfg(jit_host)]
pub(crate) unsafe extern "C" fn call_import(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    // SAFETY: the caller's promise; linking checked that the record has the declared signature.
    let outcome = unsafe {
        let record = &*(*cx).state().functions[FunctionId(imm as u32)];
        let (from, slots) = (&raw mut (*cx).active, |count| std::slice::from_raw_parts_mut(slots, count));
        match &record.host {
            Some(host) => call_host(from, (*cx).memory, host, slots(host.slot_count)),
            None => call_record(from, (*cx).memory, record, slots(record.signature().slot_count())),
        }
    };
    outcome.map_or_else(Status::trap, |()| Status::OK)
}

/// As [`call_import`] for a call that is caught. The exception, or null, goes into the slot that the high half of `imm` names.
///
/// # Safety
/// As there, and `slots` has room for that.
#[cfg(jit_host)]
pub(crate) unsafe extern "C" fn try_call_import(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        let status = call_import(slots, Imm(imm).part(0).into(), cx);
        let thrown = std::mem::take(&mut (*cx).active.thrown);
        slots.add(Imm(imm).part(1) as usize).write(thrown);
        if thrown == 0 { status } else { Status::OK }
    }
}

/// Calls a host function, unless the stack is used up.
///
/// # Safety
/// As for [`call_record`].
#[inline(always)]
unsafe fn call_host(
    from: *mut Activation,
    memory: View,
    host: &ImportFn,
    slots: &mut [u64],
) -> Result<(), TrapKind> {
    // SAFETY: the caller's promise.
    let call = || unsafe {
        let watch = Watch((*from).interrupts.map(|flag| &*flag));
        host.call(&mut Caller { run: &mut *(*from).run, memory, watch }, slots)
    };
    os::with_stack_left(call).unwrap_or(Err(TrapKind::StackExhausted))
}

/// Calls a host function, or enters an instance, on behalf of the call that `from` describes.
///
/// # Safety
/// `from` is that of a call in progress in the record's store, `memory` is its current memory, and `slots`
/// holds valid arguments and is long enough for the results.
pub(crate) unsafe fn call_record(
    from: *mut Activation,
    memory: View,
    record: &FuncRecord,
    slots: &mut [u64],
) -> Result<(), TrapKind> {
    // SAFETY: the caller's promise. `from` may lie in the very context that is entered, so both are only
    // copied through raw pointers.
    unsafe {
        let (run, cx) = ((*from).run, record.context);
        if let Some(host) = &record.host {
            return call_host(from, memory, host, slots);
        }
        if os::stack_pointer() < (*from).stack_limit {
            return Err(TrapKind::StackExhausted);
        }
        let state = (*cx).state();
        if !state.bindings.is_empty() && !(*run).kept().bindings.contains(&state.bindings) {
            (*run).kept().bindings.push(state.bindings);
        }
        let (bindings, thread_globals) = (state.bindings.cast(), state.thread_globals());
        let entered = Activation { bindings, thread_globals, trap_pos: Pos::NONE, ..*from };
        let outer = (&raw mut (*cx).active).replace(entered);
        let outcome = state.program.0.executable.call(cx, record.function, slots);
        let left = (&raw mut (*cx).active).replace(outer);
        (*from).fuel = left.fuel;
        if left.thrown != 0 {
            ((*from).thrown, (*from).thrown_at) = (left.thrown, left.trap_pos);
            (*state.exceptions).share(left.thrown);
        } else if outcome.is_err() {
            // The innermost instance is the first to get here, and knows where the trap arose.
            let origin = &mut (*run).kept().origin;
            origin.get_or_insert_with(|| (left.trap_pos, Origin::of(left.trap_pos, &state.program.0)));
        }
        outcome
    }
}
