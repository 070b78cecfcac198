//! Where a frame keeps its `ref` values while it waits for a call.

/// The frame of a function that waits for one call.
///
/// Offsets are in bytes from the frame's *base*: the stack pointer with which the call returns. Below a C function, that
/// is the address just above the return address. A collector may overwrite the references; the code reads them again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackMap {
    /// Each `ref` that is needed after the call, null or not, in rising order. A function that keeps its locals in
    /// its frame lists all of those.
    pub references: Box<[i32]>,
    /// The function's own return address, which is the key to its caller's map.
    pub return_address: u32,
    /// The base of its caller's frame.
    pub caller: u32,
}
