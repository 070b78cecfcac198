//! Work that waits until C's destructors of a thread's data have run.

use std::cell::Cell;
use std::ffi::c_void;

use crate::base::Lazy;

/// C runs the destructors again while any key has a value, and POSIX promises four such rounds. The work is done in
/// the third.
const ROUNDS_TO_WAIT: usize = 3;

thread_local!(static WORK: Cell<fn()> = const { Cell::new(|| ()) });

/// None if the process has used up its keys. The work is then never done.
static KEY: Lazy<Option<libc::pthread_key_t>> = Lazy::new(|| {
    let mut key = 0;
    // SAFETY: `key` is writable.
    (unsafe { libc::pthread_key_create(&mut key, Some(next_round)) } == 0).then_some(key)
});

/// The key's value is the number of rounds that are left.
fn wait(rounds: usize) {
    if let Some(key) = *KEY {
        // SAFETY: the key is never deleted, and its value is never followed.
        unsafe { libc::pthread_setspecific(key, std::ptr::without_provenance(rounds)) };
    }
}

extern "C" fn next_round(left: *mut c_void) {
    match left.addr() - 1 {
        0 => WORK.get()(),
        rounds => wait(rounds),
    }
}

/// Runs `work` when this thread ends, in place of any that it was given before.
pub(crate) fn at_thread_exit(work: fn()) {
    WORK.set(work);
    wait(ROUNDS_TO_WAIT);
}
