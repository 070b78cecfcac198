//! The process's standard streams, without a buffer.
//!
//! The standard library's own read ahead, take a bad descriptor for success, and give up on a full pipe that some
//! other process has made non-blocking. Each of those loses data.

#[cfg(not(unix))]
pub use std::io::{stderr, stdin, stdout};

#[cfg(unix)]
pub use unix::{Descriptor, stderr, stdin, stdout};

#[cfg(unix)]
mod unix {
    use std::io::{self, ErrorKind, Read, Write};
    use std::os::fd::RawFd;

    /// The most that one read or write moves. Some systems refuse a count above `INT_MAX`.
    const MOST_BYTES: usize = 1 << 30;

    /// A descriptor that the process was started with. Reads and writes wait, whatever its mode.
    #[derive(Clone, Copy, Debug)]
    pub struct Descriptor(pub(crate) RawFd);

    /// Standard input.
    pub fn stdin() -> Descriptor {
        Descriptor(libc::STDIN_FILENO)
    }

    /// Standard output.
    pub fn stdout() -> Descriptor {
        Descriptor(libc::STDOUT_FILENO)
    }

    /// Standard error.
    pub fn stderr() -> Descriptor {
        Descriptor(libc::STDERR_FILENO)
    }

    impl Descriptor {
        /// Repeats a system call until it moves bytes or fails for good. `ready` is the event that lets it go on.
        fn transfer(self, ready: libc::c_short, mut call: impl FnMut() -> isize) -> io::Result<usize> {
            loop {
                match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        let mut request = libc::pollfd { fd: self.0, events: ready, revents: 0 };
                        // SAFETY: the list has one entry. Whatever ends the wait, the next call tells the cause.
                        unsafe { libc::poll(&mut request, 1, -1) };
                    }
                    outcome => return outcome,
                }
            }
        }
    }

    impl Read for Descriptor {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let (fd, len) = (self.0, buffer.len().min(MOST_BYTES));
            // SAFETY: the buffer has room for `len` bytes.
            self.transfer(libc::POLLIN, || unsafe { libc::read(fd, buffer.as_mut_ptr().cast(), len) })
        }
    }

    impl Write for Descriptor {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if self.0 == libc::STDOUT_FILENO {
                // What the host has printed comes first.
                io::stdout().flush()?;
            }
            let (fd, len) = (self.0, bytes.len().min(MOST_BYTES));
            // SAFETY: there are `len` bytes to read.
            self.transfer(libc::POLLOUT, || unsafe { libc::write(fd, bytes.as_ptr().cast(), len) })
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
}
