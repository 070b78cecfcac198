//! The raw code that reads and writes the host's values where they lie.
//!
//! Each function appends AIR. What its comment says that it takes and gives are values on AIR's stack.

use crate::air::{BodyBuilder, Label};
use crate::catalog::{Access, Constant, Intrinsic, TrapKind, Type};
use crate::front::wist::data::{Accessor, Cell, Payload, Step, Storage};

const WORD: i64 = size_of::<u64>() as i64;
const POINTER_BYTES: u32 = size_of::<usize>() as u32;

/// An i64 that is shifted right by this is all copies of its sign.
const SIGN_BIT: i64 = i64::BITS as i64 - 1;

/// The raw load of so many bytes, widened to `ty`.
fn raw_load(ty: Type, bytes: u32, is_signed: bool) -> Intrinsic {
    let access = Access { bytes: bytes as u8, signed: is_signed, sandboxed: false };
    Intrinsic::load(ty, access).expect("every scalar has a raw load")
}

/// The raw store of the low `bytes` of a `ty`.
fn raw_store(ty: Type, bytes: u32) -> Intrinsic {
    let access = Access { bytes: bytes as u8, signed: false, sandboxed: false };
    Intrinsic::store(ty, access).expect("every scalar has a raw store")
}

/// Takes an address, and gives the value that lies there with the bytes of its type.
pub(super) fn load(code: &mut BodyBuilder, ty: Type) {
    match ty {
        Type::Dec => code.dup().i64_load().swap().push(WORD).ptr_add().i64_load().dec_join(),
        Type::Date => code.i32_load().date_reinterpret_i32(),
        Type::Str => code.ptr_load().str_from_ptr(),
        _ => code.intrinsic(raw_load(ty, ty.bytes(), false)),
    };
}

/// Takes an address and a value that is no string, and writes that there.
pub(super) fn store(code: &mut BodyBuilder, ty: Type) {
    match ty {
        Type::Dec => {
            let value = code.local("", ty);
            code.local_set(value).dup().local_get(value).dec_head().i64_store();
            code.push(WORD).ptr_add().local_get(value).dec_digits().i64_store()
        }
        Type::Date => code.date_days().i32_store(),
        _ => code.intrinsic(raw_store(ty, ty.bytes())),
    };
}

/// Takes an address, and gives the one that the steps lead to. A step that finds no value jumps to `missing`, with
/// null on the stack. The first such step makes that label, and the caller places it.
fn follow(code: &mut BodyBuilder, steps: &[Step], missing: &mut Option<Label>) {
    for &step in steps {
        match step {
            Step::Offset(0) => {}
            Step::Offset(bytes) => _ = code.push(bytes as i64).ptr_add(),
            Step::Load => _ = code.intrinsic(raw_load(Type::I64, POINTER_BYTES, false)).ptr_from_i64(),
            Step::Inspect(inspector) => {
                code.push(Constant::new(Type::Ptr, inspector.0 as usize as u64)).ptr_inspect().ptr_from_i64();
            }
            Step::MayEnd => {
                let label = *missing.get_or_insert_with(|| code.label(""));
                code.dup().ptr_is_null().jmp_if(label);
            }
        }
    }
}

/// As [`follow`], for steps that end in a number.
fn count(code: &mut BodyBuilder, steps: &[Step]) {
    follow(code, steps, &mut None);
    code.i64_from_ptr();
}

fn trap_unless(code: &mut BodyBuilder, kind: TrapKind) {
    let fine = code.label("");
    code.jmp_if(fine).trap(kind).place(fine);
}

/// Takes the address of a value that is there, and gives the value.
fn read_payload(code: &mut BodyBuilder, payload: &Payload) {
    match (payload.storage(), payload.ty().air()) {
        (&Storage::Integer { bytes, is_signed }, ty) => read_integer(code, ty, bytes.into(), is_signed),
        (Storage::Copied(extent), _) => {
            follow(code.dup(), &extent.start, &mut None);
            count(code.swap(), &extent.length);
            code.str_load();
        }
        #[cfg(feature = "dates")]
        (&Storage::Days(inspector), _) => {
            count(code, &[Step::Inspect(inspector)]);
            code.i32_wrap_i64().date_reinterpret_i32();
        }
        (_, Type::Ref) => _ = code.ref_from_ptr(),
        (_, Type::Str) => _ = code.str_from_ptr(),
        (_, ty) => load(code, ty),
    }
}

/// Takes the address of an integer of so many bytes, and gives its value. Traps if `ty` does not hold that.
fn read_integer(code: &mut BodyBuilder, ty: Type, bytes: u32, is_signed: bool) {
    if bytes > ty.bytes() {
        code.dup().push(WORD).ptr_add().i64_load();
        let high = code.local("", ty);
        code.local_set(high).i64_load().dup().push(SIGN_BIT).i64_shr_s().local_get(high).i64_eq();
        trap_unless(code, TrapKind::IntegerOverflow);
    } else {
        code.intrinsic(raw_load(ty, bytes, is_signed));
    }
    if bytes >= ty.bytes() && !is_signed {
        trap_unless(code.dup().push(0i64).i64_ge_s(), TrapKind::IntegerOverflow);
    }
}

/// Takes an address and an integer, and traps on one that so many bytes do not hold.
fn write_integer(code: &mut BodyBuilder, ty: Type, bytes: u32, is_signed: bool) {
    let value = code.local("", Type::I64);
    if ty == Type::I32 {
        code.i64_extend_i32_s();
    }
    let value_bits = 8 * bytes - u32::from(is_signed);
    let highest = i64::MAX >> (i64::BITS - 1).saturating_sub(value_bits);
    let lowest = if is_signed { !highest } else { 0 };
    code.local_tee(value).push(lowest).i64_ge_s().local_get(value).push(highest).i64_le_s().bool_and();
    trap_unless(code, TrapKind::IntegerOverflow);
    if bytes > Type::I64.bytes() {
        code.dup().push(WORD).ptr_add().local_get(value).push(SIGN_BIT).i64_shr_s().i64_store();
    }
    code.local_get(value).intrinsic(raw_store(Type::I64, bytes.min(Type::I64.bytes())));
}

/// Takes the address that a cell starts from, and gives its value, or its `ref` if that may be missing.
pub(super) fn read(code: &mut BodyBuilder, cell: &Cell) {
    if cell.is_optional() {
        return refer(code, &cell.steps);
    }
    follow(code, &cell.steps, &mut None);
    read_payload(code, &cell.payload);
}

/// Takes an address, and gives the `ref` that the steps lead to, which is null if the value is missing.
fn refer(code: &mut BodyBuilder, steps: &[Step]) {
    let (steps, mut missing) = (steps.strip_suffix(&[Step::MayEnd]).unwrap_or(steps), None);
    follow(code, steps, &mut missing);
    if let Some(label) = missing {
        code.place(label);
    }
    code.ref_from_ptr();
}

/// Takes a value and then the address that the cell of a mutable field starts from.
pub(super) fn write(code: &mut BodyBuilder, cell: &Cell) {
    follow(code, &cell.steps, &mut None);
    code.swap();
    match (cell.payload.storage(), cell.payload.ty().air()) {
        (&Storage::Integer { bytes, is_signed }, ty) => write_integer(code, ty, bytes.into(), is_signed),
        (Storage::Copied(_), _) => _ = code.str_store(),
        (_, ty) => store(code, ty),
    }
}

/// What a call of an accessor becomes. Requires that its `ref` refers to what it takes, or is null if `may_be_null`.
pub(super) fn inline(code: &mut BodyBuilder, accessor: &Accessor, may_be_null: bool) {
    let address = |code: &mut BodyBuilder, if_null| {
        if may_be_null {
            trap_unless(code.dup().ref_is_null().bool_not(), if_null);
        }
        code.ptr_from_ref();
    };
    match accessor {
        Accessor::Member(record, index) => {
            address(code, TrapKind::Unreachable);
            read(code, &record.members()[*index].cell);
        }
        Accessor::MemberIfAny(record, index) => {
            refer(code.ptr_from_ref(), &[&[Step::MayEnd], &record.members()[*index].cell.steps[..]].concat());
        }
        Accessor::Length(list) => {
            // A missing list ends the steps at null, which is also its length.
            let mut missing = None;
            follow(code.ptr_from_ref(), if may_be_null { &[Step::MayEnd] } else { &[] }, &mut missing);
            follow(code, &list.extent().length, &mut None);
            if let Some(label) = missing {
                code.place(label);
            }
            code.i64_from_ptr();
        }
        Accessor::Element(list) => {
            let index = code.local("", Type::I64);
            address(code.local_set(index), TrapKind::IndexOutOfRange);
            count(code.dup(), &list.extent().length);
            trap_unless(code.local_get(index).swap().i64_lt_u(), TrapKind::IndexOutOfRange);
            follow(code, &list.extent().start, &mut None);
            code.local_get(index).push(list.stride() as i64).i64_mul().ptr_add();
            read(code, list.element());
        }
        Accessor::Present(payload) => {
            address(code, TrapKind::Unreachable);
            read_payload(code, payload);
        }
    }
}
