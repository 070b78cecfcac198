//! Programs without state of their own. They need no store: each call has its context on its own stack.

use std::sync::Arc;

use super::context::{Activation, Context, FuncRecord, Run};
use super::instance::{InstanceState, Words};
use super::store::StoreId;
use super::trap::Origin;
use super::{HostFunction, Meter, Program, Trap, os};
use crate::air::{Declarations, FunctionId};
use crate::diag::{Code, Diagnostic};

/// What many programs share: host functions under their import names.
pub(crate) struct Surroundings {
    functions: Vec<(String, FuncRecord)>,
}

// SAFETY: the record of a host function holds no context, and is never changed.
unsafe impl Send for Surroundings {}
// SAFETY: as above.
unsafe impl Sync for Surroundings {}

impl Surroundings {
    pub fn new(functions: impl Iterator<Item = (String, HostFunction)>) -> Surroundings {
        Surroundings { functions: functions.map(|(name, host)| (name, FuncRecord::of_host(host))).collect() }
    }

    /// The record that satisfies an import.
    pub fn find(&self, decls: &Declarations, import: FunctionId) -> Option<&FuncRecord> {
        let (_, record) = self.functions.iter().find(|(name, _)| *name == decls.functions[import].name)?;
        (record.signature() == decls.signature_of(import)).then_some(record)
    }
}

/// A linked program that any number of threads may call at once.
pub(crate) struct Standalone {
    state: InstanceState,
    /// Keeps the records that `state` points to.
    _surroundings: Arc<Surroundings>,
}

// SAFETY: its lists of cells are empty, and its pointers lead only to the records of its surroundings.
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
        let record = |function| match decls.is_import(function) {
            true => surroundings
                .find(decls, function)
                .map(|record| (&raw const *record).cast_mut())
                .ok_or_else(|| {
                    Diagnostic::new(
                        Code::Link,
                        format!("the import {} is not provided", decls.describe(function)),
                    )
                }),
            false => Ok(std::ptr::null_mut()),
        };
        let functions = Words::from_iter(decls.functions.ids().map(record).collect::<Result<Vec<_>, _>>()?);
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
        Ok(Standalone { state, _surroundings: surroundings.clone() })
    }

    pub fn program(&self) -> &Program {
        &self.state.program
    }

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
        if let Some(meter) = &meter {
            let admitted = compiled.metering.admit(meter.fuel, &meter.interrupt);
            admitted.map_err(Trap::at_start)?;
        }
        let fuel = compiled.metering.fuel(meter.as_ref().map_or(u64::MAX, |meter| meter.fuel), 1);
        let interrupts = compiled.metering.flags(meter.as_ref().map(|meter| &meter.interrupt));
        let active = Activation::new(os::stack_limit(compiled.limits.stack_bytes), fuel, interrupts, run);
        let active = Activation { bindings: bindings.as_mut_ptr().cast(), ..active };
        let mut context = Context::header(active, (&raw const self.state).cast_mut(), std::ptr::null_mut());
        // SAFETY: the caller's promise. The module has no cells, so the header is its whole context.
        let outcome = unsafe { compiled.executable.call(&raw mut context, function, slots) };
        if let Some(meter) = meter {
            meter.fuel -= fuel - context.active.fuel;
        }
        outcome.map_err(|kind| {
            let pos = context.active.trap_pos;
            Trap::new(kind, pos, Origin::of(pos, compiled), run.cause.take())
        })
    }
}
