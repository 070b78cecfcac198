//! Turns a fault on a guard page into a trap.

pub(crate) fn install_fault_handler() -> bool {
    false
}

pub(crate) fn has_guard_pages() -> bool {
    false
}
