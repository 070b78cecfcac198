//! Loads and stores of any width: by their descriptors, or by a number of bytes.

use super::context::View;
use crate::catalog::{Access, Constant, TrapKind, Type};

/// Where an access goes. One in the sandbox is checked against the memory, and a raw one is not.
fn locate(access: Access, memory: View, address: u64, offset: u32) -> Result<*mut u8, TrapKind> {
    if !access.sandboxed {
        return Ok(address as usize as *mut u8);
    }
    let start = address + u64::from(offset);
    let is_inside = start + u64::from(access.bytes) <= memory.len as u64;
    is_inside.then(|| memory.base.wrapping_add(start as usize)).ok_or(TrapKind::MemoryOutOfBounds)
}

/// The bits of the `ty` that a load gives.
///
/// # Safety
/// The view is current, and a raw address is valid.
#[inline]
pub unsafe fn load(
    access: Access,
    ty: Type,
    memory: View,
    address: u64,
    offset: u32,
) -> Result<u128, TrapKind> {
    // SAFETY: the caller's promise, and a sandboxed address has been checked.
    let bits = unsafe { read_wide(locate(access, memory, address, offset)?, access.bytes.into()) };
    Ok(match ty {
        Type::Bool => u128::from(bits != 0),
        _ if access.signed => {
            let (unread, unused) = (u128::BITS - 8 * u32::from(access.bytes), u128::BITS - 8 * ty.bytes());
            let extended = ((bits << unread).cast_signed() >> unread).cast_unsigned();
            extended << unused >> unused
        }
        _ => bits,
    })
}

/// Stores the low bits of a value.
///
/// # Safety
/// As for [`load`].
#[inline]
pub unsafe fn store(
    access: Access,
    bits: u128,
    memory: View,
    address: u64,
    offset: u32,
) -> Result<(), TrapKind> {
    // SAFETY: the caller's promise, and a sandboxed address has been checked.
    unsafe { write_wide(locate(access, memory, address, offset)?, access.bytes.into(), bits) };
    Ok(())
}

/// Reads a value of 1, 2, 4 or 8 bytes, zero-extended.
///
/// # Safety
/// The bytes must be readable.
#[inline]
pub(crate) unsafe fn read_bytes(address: *const u8, bytes: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => address.read().into(),
            2 => u16::from_le_bytes(address.cast::<[u8; 2]>().read()).into(),
            4 => u32::from_le_bytes(address.cast::<[u8; 4]>().read()).into(),
            _ => u64::from_le_bytes(address.cast::<[u8; 8]>().read()),
        }
    }
}

/// Writes the low bytes of a word.
///
/// # Safety
/// The bytes must be writable.
#[inline]
pub(crate) unsafe fn write_bytes(address: *mut u8, bytes: u32, bits: u64) {
    // SAFETY: the caller's promise.
    unsafe { address.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), bytes.min(8) as usize) }
}

/// As [`read_bytes`], and for 16 bytes too.
///
/// # Safety
/// The bytes must be readable.
#[inline]
pub(crate) unsafe fn read_wide(address: *const u8, bytes: u32) -> u128 {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            16 => u128::from_le_bytes(address.cast::<[u8; 16]>().read()),
            _ => read_bytes(address, bytes).into(),
        }
    }
}

/// As [`write_bytes`], and for 16 bytes too.
///
/// # Safety
/// The bytes must be writable.
#[inline]
pub(crate) unsafe fn write_wide(address: *mut u8, bytes: u32, bits: u128) {
    // SAFETY: the caller's promise.
    unsafe { address.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), bytes.min(16) as usize) }
}

/// The value of a variable.
///
/// # Safety
/// As many bytes as the type has must be readable.
#[inline]
pub(super) unsafe fn read_value(address: *const u8, ty: Type) -> Constant {
    // SAFETY: the caller's promise.
    Constant::wide(ty, unsafe { read_wide(address, ty.bytes()) })
}

/// Assigns to a variable.
///
/// # Safety
/// As many bytes as the value's type has must be writable.
#[inline]
pub(super) unsafe fn write_value(address: *mut u8, value: Constant) {
    // SAFETY: the caller's promise.
    unsafe { write_wide(address, value.ty.bytes(), value.wide_bits()) }
}
