//! Has a test that dies of a signal say what it was doing, which the harness cannot.

use std::cell::Cell;
use std::fmt::Arguments;

thread_local! {
    /// An `Arguments` further up this thread's stack, or null.
    static NOTE: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

/// Runs `work`. Should it die, the note goes to stderr.
pub fn noting<T>(note: Arguments, work: impl FnOnce() -> T) -> T {
    struct Restore(*const ());
    impl Drop for Restore {
        fn drop(&mut self) {
            NOTE.set(self.0);
        }
    }
    let _restore = Restore(NOTE.replace((&raw const note).cast()));
    work()
}

/// Call it before `use_guard_pages`, whose handler takes its own faults and hands on the others.
pub fn install() {
    #[cfg(unix)]
    unix::install();
}

#[cfg(unix)]
mod unix {
    use std::fmt::{self, Arguments, Write};
    use std::sync::Once;

    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, c_int};

    pub fn install() {
        static ONCE: Once = Once::new();
        // SAFETY: zeros are a valid `sigaction`, and the handler has the type that these flags ask for.
        ONCE.call_once(|| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (on_signal as *const () as usize, libc::SA_ONSTACK);
            for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT] {
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        });
    }

    extern "C" fn on_signal(signal: c_int) {
        // SAFETY: a note is set only while the frame that holds it is alive.
        if let Some(note) = unsafe { super::NOTE.get().cast::<Arguments>().as_ref() } {
            _ = writeln!(Stderr, "\nsignal {signal} ends the tests, in {note}");
        }
        // SAFETY: both may be called in a handler.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }

    /// Takes no lock, and is not captured by the harness.
    struct Stderr;

    impl Write for Stderr {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            // SAFETY: the pointer and length are those of a string.
            unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
            Ok(())
        }
    }
}
