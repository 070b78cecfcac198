//! The bounds on what a program may ask for.

/// The most pages that 32-bit addresses reach.
pub(crate) const MOST_PAGES: u32 = 1 << 16;

/// Bounds on input and on what it uses at run time. Input past one is refused, or traps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of a source text or Wasm module, in bytes.
    pub source_bytes: usize,
    /// How deeply Wist's constructs may nest. The other languages need no such limit.
    pub nesting: usize,
    /// The parameters and locals of one function.
    pub locals: usize,
    /// The values that are moved more than 16 at a time, summed over a module's functions, calls, returns and slides,
    /// and Wasm's blocks and branches. Each costs the compiler as much as an instruction, though the text of a call is short.
    pub wide_values: usize,
    /// With stack maps: the references that are live at each call and at the end of each block, past the first 16 there,
    /// summed over a module.
    pub live_references: usize,
    /// The stack slots of one function, in bytes.
    pub frame_bytes: usize,
    /// The call depth, as the bytes that all active frames take. Native code also stops short of the
    /// end of its thread's stack.
    pub stack_bytes: usize,
    /// The strings that one call makes, together, in bytes. Each counts as 64 more than its length.
    pub string_bytes: usize,
    /// The exceptions that a store keeps, together, in bytes. Each counts as 64 more than its values.
    pub exception_bytes: usize,
    /// The size of a sandboxed memory, in pages of 64 KiB.
    pub memory_pages: u32,
    /// The elements of all the tables that a module defines, together.
    pub table_elements: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            source_bytes: 1 << 30,
            nesting: 1000,
            locals: 1 << 20,
            wide_values: 1 << 20,
            live_references: 1 << 23,
            frame_bytes: 1 << 26,
            stack_bytes: 1 << 28,
            string_bytes: 1 << 26,
            exception_bytes: 1 << 30,
            memory_pages: MOST_PAGES,
            table_elements: 10_000_000,
        }
    }
}
