//! The bodies of steps: the primitives, and what the bodies generated from intrinsics' rows call.
//!
//! A body reads its words in the order that `lower` wrote them. Its `form` is a constant in a threaded handler,
//! so only one way through it is left. Whatever takes the address of a local variable must stay in a function
//! that is never inlined, or the handler could not end in a jump.
//!
//! # Safety
//! Everything here has one contract: the registers belong to a running machine, and `ip` points to the words of
//! such a step, lowered from verified code. So each slot lies in the frame and holds the type that is read.
#![allow(unsafe_op_in_unsafe_fn)]

use std::hint::{cold_path, select_unpredictable};

use super::forms::{Form, Sink, Source};
use super::machine::{Exit, Flow, Link, Prologue, Registers};
use crate::air::{Imm, Signature, SignatureId};
use crate::catalog::rows::{Argument, FromSlot, IntoSlot, Status, finish};
use crate::catalog::{Access, Intrinsic, Role, TrapKind, TypeSpec, eval};
use crate::runtime::access;
use crate::runtime::access::{read_bytes, write_bytes};
use crate::runtime::context::FuncRecord;
use crate::runtime::{Context, Handler, call_record};

include!(concat!(env!("OUT_DIR"), "/interpreter/bodies.rs"));

/// A type that steps compute with. Floats have accumulators of their own.
trait Scalar: FromSlot + IntoSlot + Copy {
    /// Whether an immediate takes two words.
    const IS_WIDE: bool;
    unsafe fn held(r: &Registers) -> Self;
    fn hold(self, r: &mut Registers);
}

macro_rules! scalars {
    ($($($ty:ty: $is_wide:literal),* => $register:ident, $get:expr, $set:expr;)*) => {$($(
        impl Scalar for $ty {
            const IS_WIDE: bool = $is_wide;

            #[inline(always)]
            unsafe fn held(r: &Registers) -> $ty {
                $get(r.$register)
            }

            #[inline(always)]
            fn hold(self, r: &mut Registers) {
                r.$register = $set(self);
            }
        }
    )*)*};
}

scalars! {
    bool: false, i8: false, u8: false, i16: false, u16: false, i32: false, u32: false, i64: true, u64: true, usize: true => bits, FromSlot::from_slot, bits_of;
    f32: false => single, f32::from, f32::from;
    f64: true => double, f64::from, f64::from;
}

#[inline(always)]
fn bits_of(value: impl IntoSlot) -> u64 {
    value.into_slot().unwrap_or(0)
}

impl Registers {
    #[cfg_attr(threaded, inline(always))]
    unsafe fn word(&mut self) -> usize {
        self.ip = self.ip.add(1);
        self.ip.sub(1).read() as usize
    }

    #[cfg_attr(threaded, inline(always))]
    pub unsafe fn two_words(&mut self) -> u64 {
        self.ip = self.ip.add(2);
        let bits = self.ip.sub(2).cast::<u64>().read_unaligned();
        if cfg!(target_endian = "big") { bits.rotate_left(32) } else { bits }
    }

    #[cfg_attr(threaded, inline(always))]
    unsafe fn slot(&mut self) -> *mut u64 {
        self.frame.add(self.word()).cast()
    }

    #[cfg_attr(threaded, inline(always))]
    unsafe fn target(&mut self) -> *const u32 {
        self.ip.byte_offset(self.word() as i32 as isize)
    }

    #[cfg_attr(threaded, inline(always))]
    unsafe fn input<T: Scalar>(&mut self, source: Source) -> T {
        match source {
            Source::Slot => T::from_slot(self.slot().read()),
            Source::Accumulator => T::held(self),
            Source::Immediate => T::from_slot(if T::IS_WIDE { self.two_words() } else { self.word() as u64 }),
        }
    }

    #[cfg_attr(threaded, inline(always))]
    unsafe fn output<T: Scalar>(&mut self, form: Form, value: T) -> Flow {
        match form.sink() {
            Sink::Slot => self.slot().write(bits_of(value)),
            Sink::Accumulator => {}
            sink if (bits_of(value) != 0) == (sink == Sink::JumpIf) => {
                // Keeps this a branch, which the processor predicts better than a computed address.
                #[cfg(threaded)]
                std::arch::asm!("", options(nomem, nostack, preserves_flags));
                return jump(self, form);
            }
            _ => {
                self.word();
                return Ok(());
            }
        }
        value.hold(self);
        Ok(())
    }

    #[inline(always)]
    unsafe fn context(&self) -> *mut Context {
        (*self.machine).cx
    }

    /// Reads the offset of a context's cell.
    #[inline(always)]
    unsafe fn cell<T>(&mut self) -> *mut T {
        self.context().byte_add(self.word()).cast()
    }

    /// Reads an address.
    #[cfg_attr(threaded, inline(always))]
    unsafe fn address(&mut self, form: Form, access: Access) -> u64 {
        let source = form.source(0);
        if access.sandboxed { bits_of(self.input::<i32>(source)) } else { self.input(source) }
    }

    /// Where an access lies. A sandboxed one reads the offset of its last byte.
    #[cfg_attr(threaded, inline(always))]
    unsafe fn locate(&mut self, address: u64, access: Access) -> Result<*mut u8, TrapKind> {
        if !access.sandboxed {
            return Ok(address as usize as *mut u8);
        }
        let last = address + self.word() as u64;
        if last >= (*self.machine).memory_bytes {
            cold_path();
            return Err(TrapKind::MemoryOutOfBounds);
        }
        Ok(self.memory.add(last as usize).sub(usize::from(access.bytes) - 1))
    }

    /// Follows a call out of the handlers, across which the accumulators are not worth saving.
    #[inline(always)]
    unsafe fn come_back(&mut self) {
        (self.bits, self.single, self.double) = (0, 0.0, 0.0);
        self.view_memory();
    }
}

#[cfg_attr(threaded, inline(always))]
unsafe fn load<T: Scalar>(r: &mut Registers, form: Form, access: Access) -> Flow {
    let address = r.address(form, access);
    let bits = read_bytes(r.locate(address, access)?, access.bytes.into());
    let unread = if access.signed { 64 - 8 * access.bytes } else { 0 };
    r.output(form, T::from_slot(((bits << unread) as i64 >> unread) as u64))
}

#[cfg_attr(threaded, inline(always))]
unsafe fn store<T: Scalar>(r: &mut Registers, form: Form, access: Access) -> Flow {
    let (address, value) = (r.address(form, access), r.input::<T>(form.source(1)));
    write_bytes(r.locate(address, access)?, access.bytes.into(), bits_of(value));
    Ok(())
}

macro_rules! primitives {
    ($($(#[$doc:meta])* fn $name:ident($r:ident, $form:pat) $body:block)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub unsafe fn $name($r: &mut Registers, $form: Form) -> Flow $body
    )*};
}

primitives! {
    /// Unlike a result, a copy leaves the accumulators alone.
    fn copy(r, form) {
        let bits = r.input(form.source(0));
        r.slot().write(bits);
        Ok(())
    }

    fn copy_range(r, _) {
        r.slot().copy_to(r.slot(), r.word());
        Ok(())
    }

    fn zero_range(r, _) {
        r.slot().write_bytes(0, r.word());
        Ok(())
    }

    fn choose(r, form) {
        let (a, b) = (r.input::<u64>(form.source(0)), r.input(form.source(1)));
        let condition = r.input(form.source(2));
        r.output(form, select_unpredictable(condition, a, b))
    }

    fn get_cell(r, form) {
        let bits = u64::from_le(r.cell::<u64>().read());
        r.output(form, bits)
    }

    fn set_cell(r, form) {
        let bits = r.input::<u64>(form.source(0));
        r.cell::<u64>().write(bits.to_le());
        Ok(())
    }

    fn get_indirect(r, form) {
        let bits = read_bytes(r.cell::<*mut u8>().read().add(r.word()), r.word() as u32);
        r.output(form, bits)
    }

    fn set_indirect(r, form) {
        let bits = r.input(form.source(0));
        write_narrow(r.cell::<*mut u8>().read().add(r.word()), r.word() as u32, bits);
        Ok(())
    }

    fn reserve(r, _) {
        Ok((*r.machine).reserve(r.frame, r.word(), r.word())?)
    }

    fn release(r, _) {
        (*r.machine).release();
        Ok(())
    }

    fn reserved(r, form) {
        let address = (*r.machine).reserved().add(r.word());
        r.output(form, address as usize)
    }

    fn allocate(r, form) {
        let bytes = r.input::<u64>(form.source(0));
        match (*r.machine).allocate(r.frame, bytes) as usize {
            0 => Err(TrapKind::StackExhausted.into()),
            address => r.output(form, address),
        }
    }

    fn runtime(r, _) {
        let handler = std::mem::transmute::<usize, Handler>(r.two_words() as usize);
        let imm = r.two_words();
        let status = call_handler(r.slot(), imm, r.context(), handler);
        r.come_back();
        if status != Status::OK {
            cold_path();
            return Ok(status.into_result()?);
        }
        Ok(())
    }

    fn test(r, form) {
        let bits = r.input::<u64>(form.source(0));
        r.output(form, bits)
    }

    fn jump(r, _) {
        r.ip = r.target();
        Err(Exit::Jump)
    }

    /// The number of cases, their targets, and the default.
    fn switch(r, form) {
        let case = (r.input::<i32>(form.source(0)) as u32 as usize).min(r.word());
        r.ip = r.ip.add(case);
        jump(r, form)
    }

    fn stop(r, _) {
        Err(TrapKind::ALL[r.word()].into())
    }

    /// Its last word is there so that it has one, whatever its form.
    fn rethrow(r, form) {
        let exception = r.input::<u64>(form.source(0));
        r.word();
        Err((*r.context()).active.throw(exception).into())
    }

    fn halt(_r, _) {
        Err(Exit::Halt)
    }

    fn call(r, _) {
        let callee = r.target().cast();
        push_frame(r, callee)
    }

    fn call_indirect(r, form) {
        match own_function(r, form) {
            Ok(callee) => push_frame(r, callee),
            Err(foreign) => call_out(r, foreign, 0),
        }
    }

    fn tail_call(r, _) {
        let callee = r.target().cast();
        replace_frame(r, callee)
    }

    fn tail_call_indirect(r, form) {
        match own_function(r, form) {
            Ok(callee) => replace_frame(r, callee),
            Err(foreign) => call_out(r, foreign, 2),
        }
    }

    /// Several results are left at the start of the frame.
    fn leave(r, _) {
        pop_frame(r);
        r.word();
        Err(Exit::Jump)
    }

    /// A single result is the output of the caller's step.
    fn leave_with(r, form) {
        let bits = r.input::<u64>(form.source(0));
        pop_frame(r);
        r.output(Form::PLAIN, bits)?;
        Err(Exit::Jump)
    }
}

/// Leaves the dispatch as the only computed call in any handler, so that a test can look for one.
#[inline(never)]
unsafe extern "C" fn call_handler(slots: *mut u64, imm: u64, cx: *mut Context, handler: Handler) -> Status {
    handler(slots, imm, cx)
}

#[inline(never)]
unsafe fn write_narrow(address: *mut u8, bytes: u32, bits: u64) {
    write_bytes(address, bytes, bits);
}

#[inline(always)]
unsafe fn push_frame(r: &mut Registers, callee: *const Prologue) -> Flow {
    let distance = r.word();
    r.frame = r.frame.add(distance);
    Err(r.enter(callee, Link { ip: r.ip, distance }))
}

#[inline(always)]
unsafe fn replace_frame(r: &mut Registers, callee: *const Prologue) -> Flow {
    let (arguments, link) = (r.slot(), r.slot().cast::<Link>().read());
    arguments.copy_to(r.frame.cast(), r.word());
    Err(r.enter(callee, link))
}

#[inline(always)]
unsafe fn pop_frame(r: &mut Registers) {
    let link = r.slot().cast::<Link>().read();
    (r.ip, r.frame) = (link.ip, r.frame.sub(link.distance));
}

/// A `func`, and the signature that it is called with.
type Foreign = (*const FuncRecord, SignatureId);

/// Reads a `func` and a signature, and gives its code if it has that signature and belongs to this instance.
#[inline(always)]
unsafe fn own_function(r: &mut Registers, form: Form) -> Result<*const Prologue, Foreign> {
    let record = r.input::<usize>(form.source(0)) as *const FuncRecord;
    let signature = SignatureId(r.word() as u32);
    match record.as_ref() {
        Some(own) if own.context == r.context() && own.signature == signature => Ok(own.entry as *const _),
        _ => Err((record, signature)),
    }
}

/// Ends an indirect call of anything else. `unused` words lie between the arguments' slot and the result's.
#[inline(always)]
unsafe fn call_out(r: &mut Registers, (record, signature): Foreign, unused: usize) -> Flow {
    cold_path();
    let (slots, signature) = (r.slot(), &(*r.context()).decls().signatures[signature]);
    call_foreign(r.context(), record, signature, slots)?;
    r.come_back();
    r.ip = r.ip.add(unused);
    if returns_one_word(signature) {
        return r.output(Form::PLAIN, slots.read());
    }
    r.word();
    Ok(())
}

#[inline(always)]
fn returns_one_word(signature: &Signature) -> bool {
    matches!(signature.results[..], [ty] if !ty.is_wide())
}

#[inline(never)]
unsafe fn call_foreign(
    cx: *mut Context,
    record: *const FuncRecord,
    signature: &Signature,
    slots: *mut u64,
) -> Result<(), TrapKind> {
    let record = record.as_ref().ok_or(TrapKind::NullFunction)?;
    if record.signature() != signature {
        return Err(TrapKind::SignatureMismatch);
    }
    let (params, count) = (signature.param_words(), signature.slot_count());
    slots.add(params).write_bytes(0, count - params);
    call_record(&raw mut (*cx).active, (*cx).memory, record, std::slice::from_raw_parts_mut(slots, count))
}

/// The [`Handler`] of a `call` of an import.
pub unsafe extern "C" fn call_import(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    let (callee, state) = (Imm(imm).callee(), (*cx).state());
    finish(slots, call_foreign(cx, state.functions[callee.function], callee.signature((*cx).decls()), slots))
}

/// The [`Handler`] of `addr`, for what belongs to the instance.
pub unsafe extern "C" fn address_of(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    finish(slots, Ok((*cx).address_of(Imm(imm).symbol()) as usize))
}

/// The [`Handler`] of a `select` between values of `words` slots each.
pub unsafe extern "C" fn choose_wide(slots: *mut u64, words: u64, _: *mut Context) -> Status {
    let words = words as usize;
    if slots.add(2 * words).read() == 0 {
        slots.copy_from_nonoverlapping(slots.add(words), words);
    }
    Status::OK
}

/// The [`Handler`] of a load or store of a wide value. `imm` holds its offset, and then its intrinsic.
pub unsafe extern "C" fn access_wide(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    let (offset, info) = (Imm(imm).part(0), Intrinsic(Imm(imm).part(1) as u16).info());
    let (memory, mut next) = ((*cx).memory, slots.cast_const());
    let address = u64::take(&mut next);
    match (info.role, info.results) {
        (Role::Load(load), &[TypeSpec::Fixed(ty)]) => {
            finish(slots, access::load(load, ty, memory, address, offset))
        }
        (Role::Store(store), _) => {
            finish(slots, access::store(store, u128::take(&mut next), memory, address, offset))
        }
        _ => unreachable!("only loads of a fixed type and stores are lowered to this"),
    }
}
