//! Calls out of generated code, through a `func` that is not the instance's own.

use smallvec::SmallVec;

use super::transfer::places;
use crate::backend::target::HOST;
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::codegen::host::Transfer;
use crate::mir::abi::Place;
use crate::runtime::{Context, call_record};

/// Calls the context's `callee`, which belongs to the host or to another instance.
///
/// # Safety
/// Only the stub calls this, for generated code that has set `callee` and passed arguments of `callee_signature`.
pub(super) unsafe extern "C" fn call_foreign(cx: *mut Context, transfer: &mut Transfer) -> Status {
    // SAFETY: the caller's promise; the outgoing area is laid out by the same signature.
    unsafe {
        let (record, signature) = (&*(*cx).callee, &(*cx).decls().signatures[(*cx).callee_signature]);
        if record.signature() != signature {
            return Status::trap(TrapKind::SignatureMismatch);
        }
        let places = places(signature);
        // An unwinder reads this during the call, so it must not be put off.
        let top = transfer.word(Place::Reg(HOST.target.stack_pointer));
        top.write_volatile(*top + u64::from(places.argument_bytes));
        let mut slots = SmallVec::<[u64; 8]>::from_elem(0, signature.slot_count());
        transfer.take(&places.arguments, &signature.params, &mut slots);
        let outcome = call_record(&raw mut (*cx).active, (*cx).memory, record, &mut slots);
        if let Some(home) = (*cx).home.as_ref().filter(|_| (*cx).home != cx) {
            (*cx).memory = home.memory;
        }
        match outcome {
            Ok(()) => transfer.put(&places.results, &signature.results, &slots),
            Err(kind) => {
                // The stub keeps its return address right below the stack arguments.
                let return_address = transfer.stack.sub(1);
                if (*cx).active.thrown == 0 {
                    return Status::trap(kind);
                }
                let Some(landing) = (*cx).state().program.0.executable.landing(*return_address as usize)
                else {
                    return Status::trap(kind);
                };
                return_address.write(landing as u64);
                let exception = std::mem::take(&mut (*cx).active.thrown);
                transfer.word(Place::Reg(HOST.target.exception_register())).write(exception);
            }
        }
        Status::OK
    }
}
