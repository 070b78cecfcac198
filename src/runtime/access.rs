//! Loads and stores of any width, straight from their descriptors.

use super::context::{View, read_wide, write_wide};
use crate::catalog::{Access, TrapKind, Type};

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
    let (unread, unused) = (128 - 8 * u32::from(access.bytes), 128 - 8 * ty.bytes());
    Ok(match ty {
        Type::Bool => u128::from(bits != 0),
        _ if access.signed => ((bits << unread).cast_signed() >> unread).cast_unsigned() << unused >> unused,
        _ => bits,
    })
}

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
