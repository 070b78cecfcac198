//! Programs without state of their own. They need no store: each call has its context on its own stack.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::context::{Activation, Context, FuncRecord};
use super::instance::{InstanceState, Words};
use super::store::StoreId;
use super::{ContextUse, HostError, ImportFn, Meter, Program, Run, Trap, TypedEntry, os};
use crate::air::{Declarations, FunctionId};
use crate::catalog::rows::Status;
use crate::diag::{Code, Diagnostic, Pos};

/// What many programs share: host functions under their import names.
pub(crate) struct Surroundings {
    functions: Vec<(String, FuncRecord)>,
}

// SAFETY: the record of a host function holds no context, and is never changed.
unsafe impl Send for Surroundings {}
// SAFETY: as above.
unsafe impl Sync for Surroundings {}

impl Surroundings {
    pub fn new(functions: impl Iterator<Item = (String, ImportFn)>) -> Surroundings {
        Surroundings { functions: functions.map(|(name, host)| (name, FuncRecord::of_host(host))).collect() }
    }

    /// The record that satisfies an import.
    pub fn find(&self, decls: &Declarations, import: FunctionId) -> Option<&FuncRecord> {
        let (_, record) = self.functions.iter().find(|(name, _)| *name == decls.functions[import].name)?;
        (record.signature() == decls.signature_of(import)).then_some(record)
    }
}

/// A call by way of a [`TypedEntry`]. If it traps, its results mean nothing, and `status` says why.
#[repr(C)]
pub(crate) struct Visit {
    context: Context,
    pub status: Status,
}

/// A linked program that any number of threads may call at once.
pub(crate) struct Standalone {
    state: InstanceState,
    /// What a call without a meter starts with.
    fuel: u64,
    interrupts: [*const AtomicBool; 2],
    /// Keeps the records that `state` points to.
    _surroundings: Arc<Surroundings>,
}

// SAFETY: its lists of cells are empty, and its pointers lead only to the records of its surroundings and to atomic flags.
unsafe impl Send for Standalone {}
// SAFETY: as above.
unsafe impl Sync for Standalone {}

impl Standalone {
    /// Whether a module declares anything that only an instance in a store can hold.
    pub fn needs_store(decls: &Declarations) -> bool {
        let Declarations { globals, data, memory, tables, segments, elements, tags, .. } = decls;
        memory.is_some()
            || globals.len() + data.len() + tables.len() + segments.len() + elements.len() + tags.len() > 0
    }

    pub fn link(program: Program, surroundings: &Arc<Surroundings>) -> Result<Standalone, Diagnostic> {
        let decls = program.declarations();
        assert!(!Standalone::needs_store(decls), "a context on the stack has no cells");
        let record = |function| {
            if !decls.is_import(function) {
                return Ok(std::ptr::null_mut());
            }
            let missing = || {
                Diagnostic::new(
                    Code::Link,
                    format!("the import {} is not provided", decls.describe(function)),
                )
            };
            Ok(std::ptr::from_ref(surroundings.find(decls, function).ok_or_else(missing)?).cast_mut())
        };
        let functions = decls.functions.ids().map(record).collect::<Result<Words<_>, Diagnostic>>()?;
        let metering = &program.0.metering;
        let (fuel, interrupts) = (metering.fuel(u64::MAX, 1), metering.flags(None));
        let state = InstanceState {
            addresses: functions.iter().map(|&record| record as usize).collect(),
            functions,
            tags: Default::default(),
            tag_numbers: Words::from_iter([]),
            exceptions: std::ptr::null(),
            strays: std::ptr::null(),
            store: StoreId::NONE,
            thread_globals: None,
            program,
            context: std::ptr::null_mut(),
            memory: None,
            tables: Default::default(),
            dropped_segments: Default::default(),
            elements: Default::default(),
            bindings: &mut [],
        };
        Ok(Standalone { state, fuel, interrupts, _surroundings: surroundings.clone() })
    }

    pub fn program(&self) -> &Program {
        &self.state.program
    }

    /// Calls a function by way of slots. What it spends is taken from `meter`.
    ///
    /// # Safety
    /// `function` is defined here, `slots` holds valid arguments and has room for the results, and `bindings`
    /// holds a valid value for each of the program's bindings.
    #[inline(always)]
    pub unsafe fn call(
        &self,
        function: FunctionId,
        slots: &mut [u64],
        bindings: &mut [u64],
        run: &mut Run,
        meter: Option<&mut Meter>,
    ) -> Result<(), Trap> {
        let compiled = &*self.state.program.0;
        let (stack_limit, bindings) = (self.stack_limit(), bindings.as_mut_ptr().cast());
        let start = Activation { stack_limit, bindings, run, ..self.start(meter.as_deref())? };
        let mut context = self.context(start);
        // SAFETY: the caller's promise. The module has no cells, so the header is its whole context.
        let outcome = unsafe { compiled.executable.call(&raw mut context, function, slots) };
        if let Some(meter) = meter {
            meter.fuel -= start.fuel - context.active.fuel;
        }
        outcome
            .map_err(|kind| self.trap(Status::trap(kind), context.active.trap_pos, run.kept().cause.take()))
    }

    /// As [`Standalone::call_typed`] with no meter, and with little enough work to stand in the caller's own code.
    ///
    /// # Safety
    /// The entry's use of its context must be [`ContextUse::Budget`].
    #[inline(always)]
    pub unsafe fn call_on_budget<Returned>(
        &self,
        enter: impl FnOnce(*mut Visit) -> Returned,
    ) -> Result<Returned, Trap> {
        let mut room = MaybeUninit::<Visit>::uninit();
        let visit = room.as_mut_ptr();
        // SAFETY: the room is valid, and neither the program nor this reads any other field.
        unsafe {
            let active = &raw mut (*visit).context.active;
            ((*active).fuel, (*active).interrupts) = (self.fuel, self.interrupts);
            ((*active).trap_pos, (*visit).status) = (Pos::NONE, Status::OK);
            let returned = enter(visit);
            if (*visit).status == Status::OK {
                Ok(returned)
            } else {
                Err(self.trap((*visit).status, (*active).trap_pos, None))
            }
        }
    }

    /// Has `enter` call the program's typed entry. The program must have no bindings.
    #[inline(always)]
    pub fn call_typed<Returned>(
        &self,
        entry: TypedEntry,
        meter: Option<&mut Meter>,
        enter: impl FnOnce(*mut Visit) -> Returned,
    ) -> Result<Returned, Trap> {
        let mut run = Run::without_store();
        let stack_limit = if entry.context_use == ContextUse::StackLimit { self.stack_limit() } else { 0 };
        let start = Activation { stack_limit, run: &raw mut run, ..self.start(meter.as_deref())? };
        let mut visit = Visit { context: self.context(start), status: Status::OK };
        let returned = enter(&raw mut visit);
        if let Some(meter) = meter {
            meter.fuel -= start.fuel - visit.context.active.fuel;
        }
        if visit.status == Status::OK {
            Ok(returned)
        } else {
            Err(self.trap(visit.status, visit.context.active.trap_pos, run.kept().cause.take()))
        }
    }

    #[inline(always)]
    fn stack_limit(&self) -> usize {
        os::stack_limit(self.state.program.0.limits.stack_bytes)
    }

    /// An activation with the fuel and the flags of a call. The caller adds the stack limit and the run.
    #[inline(always)]
    fn start(&self, meter: Option<&Meter>) -> Result<Activation, Trap> {
        let Some(meter) = meter else {
            return Ok(Activation::new(0, self.fuel, self.interrupts, std::ptr::null_mut()));
        };
        let metering = &self.state.program.0.metering;
        metering.admit(meter.fuel, &meter.interrupt).map_err(Trap::at_start)?;
        let (fuel, interrupts) = (metering.fuel(meter.fuel, 1), metering.flags(Some(&meter.interrupt)));
        Ok(Activation::new(0, fuel, interrupts, std::ptr::null_mut()))
    }

    #[inline(always)]
    fn context(&self, start: Activation) -> Context {
        Context::header(start, (&raw const self.state).cast_mut(), std::ptr::null_mut())
    }

    #[cold]
    #[inline(never)]
    fn trap(&self, status: Status, pos: Pos, cause: Option<HostError>) -> Trap {
        let kind = status.into_result().expect_err("the call has trapped");
        Trap::in_program(kind, pos, &self.state.program.0, cause)
    }
}
