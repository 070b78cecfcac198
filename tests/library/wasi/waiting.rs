//! `poll_oneoff`, and the interrupt that ends a wait.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use airloom::Interrupt;
use airloom::catalog::TrapKind;
use airloom::engine::Engine;
use airloom::front::wasm::wasi::{Capture, Wasi};
use airloom::runtime::Error;

use super::guest::*;

const MILLISECOND: i64 = 1_000_000;
const HOUR: i64 = 3_600_000 * MILLISECOND;
const NONBLOCK: i64 = 4;
const EAGAIN: i32 = 6;

#[derive(Clone, Copy)]
enum Awaited {
    /// A clock, and a time from now.
    After(i64, i64),
    /// A clock, and what it will read.
    At(i64, i64),
    Readable(i64),
    Writable(i64),
}

use Awaited::*;

#[derive(Debug, Default, PartialEq)]
struct Event {
    index: i64,
    errno: i32,
    bytes: i64,
    has_hung_up: bool,
}

fn event(index: i64) -> Event {
    Event { index, ..Event::default() }
}

fn poll(guest: &mut Guest, list: &[Awaited]) -> Result<Vec<Event>, Error> {
    let encode = |(index, awaited): (i64, &Awaited)| match *awaited {
        After(clock, time) => [index, 0, clock, time, 0, 0],
        At(clock, time) => [index, 0, clock, time, 0, 1],
        Readable(fd) => [index, 1, fd, 0, 0, 0],
        Writable(fd) => [index, 2, fd, 0, 0, 0],
    };
    let words: Vec<_> = (0..).zip(list).map(encode).collect();
    let arguments =
        [Argument::Words(words.as_flattened()), BUFFER.into(), (list.len() as i64).into(), OUT.into()];
    let count = guest.call("poll_oneoff", &arguments)?.unwrap();
    let decode = |[index, errno_and_tag, bytes, flags]: [i64; 4]| {
        assert_eq!(errno_and_tag >> 16, words[index as usize][1]);
        Event { index, errno: errno_and_tag as i32 & 0xffff, bytes, has_hung_up: flags == 1 }
    };
    Ok((0..count).map(|index| decode(guest.words(BUFFER + 32 * index))).collect())
}

/// Makes a named pipe, and holds both of its ends.
fn pipe(folder: &Path) -> File {
    let path = std::ffi::CString::new(folder.join("pipe").into_os_string().into_vec()).unwrap();
    // SAFETY: the path ends in NUL.
    assert_eq!(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }, 0);
    OpenOptions::new().read(true).write(true).open(folder.join("pipe")).unwrap()
}

#[test]
fn a_sleep_lasts_until_its_first_clock() {
    let mut guest = Guest::new(Wasi::new(["x"]));
    for clock in [0, 1] {
        let start = Instant::now();
        let events = poll(&mut guest, &[After(clock, -1), After(clock, 20 * MILLISECOND), At(clock, -1)]);
        assert_eq!(events.unwrap(), [event(1)]);
        assert!(start.elapsed() >= Duration::from_millis(20));

        let deadline = call!(guest.clock_time_get(clock, 0, OUT)).unwrap() + 20 * MILLISECOND;
        assert_eq!(poll(&mut guest, &[At(clock, deadline), After(clock, HOUR)]).unwrap(), [event(0)]);
        assert!(call!(guest.clock_time_get(clock, 0, OUT)).unwrap() >= deadline);
        assert_eq!(poll(&mut guest, &[At(clock, 0), After(clock, 0)]).unwrap(), [event(0), event(1)]);
    }
}

#[test]
fn a_wrong_subscription_gives_its_error_at_once() {
    let mut guest = Guest::new(Wasi::new(["x"]));
    let events = poll(&mut guest, &[After(1, HOUR), Readable(9), Writable(0), After(7, 0), After(2, 0)]);
    let errors = [(1, EBADF), (2, EBADF), (3, EINVAL), (4, ENOTSUP)];
    assert_eq!(events.unwrap(), errors.map(|(index, errno)| Event { errno, ..event(index) }));
    assert_eq!(call!(guest.poll_oneoff(0, BUFFER, 0, OUT)), Err(EINVAL));
    assert_eq!(call!(guest.poll_oneoff(Argument::Words(&[0, 3]), BUFFER, 1, OUT)), Err(EINVAL));
    assert_eq!(call!(guest.poll_oneoff(0, BUFFER, -1, OUT)), Err(EFAULT));
}

#[test]
fn files_and_the_hosts_own_streams_are_always_ready() {
    let wasi = Wasi::new(["x"]).stdin(&b""[..]).stdout(Capture::default());
    let mut guest = Guest::new(wasi.dir(folder(&["file = text"]), "/").unwrap());
    let fd = guest.open("file", 0, READ).unwrap();
    let events = poll(&mut guest, &[Readable(0), Writable(1), Readable(fd), After(1, HOUR)]);
    assert_eq!(events.unwrap(), [event(0), event(1), Event { bytes: 4, ..event(2) }]);
    call!(guest.fd_seek(fd, 9, 0, OUT)).unwrap();
    assert_eq!(poll(&mut guest, &[Readable(fd)]).unwrap(), [event(0)]);
}

#[test]
fn a_pipe_is_ready_once_it_has_bytes_or_has_ended() {
    let folder = folder(&[]);
    let (mut guest, mut pipe) = (Guest::within(&folder), pipe(&folder));
    let fd = call!(guest.path_open(ROOT, 0, "pipe", 0, READ, 0, NONBLOCK, OUT)).unwrap();
    assert_eq!(poll(&mut guest, &[Readable(fd), After(1, MILLISECOND)]).unwrap(), [event(1)]);
    assert_eq!(guest.read(fd, 9), Err(EAGAIN));
    pipe.write_all(b"abc").unwrap();
    assert_eq!(poll(&mut guest, &[Readable(fd), After(1, HOUR)]).unwrap(), [Event { bytes: 3, ..event(0) }]);
    assert_eq!(guest.read(fd, 9).unwrap(), "abc");
    drop(pipe);
    assert_eq!(poll(&mut guest, &[Readable(fd)]).unwrap(), [Event { has_hung_up: true, ..event(0) }]);
}

#[test]
fn an_interrupt_ends_any_wait() {
    const PIPE: i64 = 4;
    type Wait = fn(&mut Guest) -> Result<(), Error>;
    let waits: [Wait; 4] = [
        |guest| poll(guest, &[After(1, HOUR)]).map(drop),
        |guest| poll(guest, &[Readable(PIPE)]).map(drop),
        |guest| guest.call("fd_read", &[PIPE.into(), Argument::Texts(&["."]), OUT.into()]).map(drop),
        |guest| {
            // Far more than a pipe holds.
            let list = [MEMORY_BYTES << 32; 64];
            guest.call("fd_write", &[PIPE.into(), Argument::Words(&list), 64.into(), OUT.into()]).map(drop)
        },
    ];
    let interrupt = Interrupt::default();
    let builder = || Engine::builder(Default::default()).interrupt(&interrupt);
    for engine in [builder(), builder().backend("interpreter")].map(|builder| builder.build().unwrap()) {
        let folder = folder(&[]);
        let _pipe = pipe(&folder);
        let mut guest = Guest::on(&engine, Wasi::new(["x"]).dir(&folder, "/").unwrap());
        assert_eq!(guest.open("pipe", 0, READ | WRITE), Ok(PIPE));
        for wait in waits {
            let outcome = thread::scope(|scope| {
                scope.spawn(|| {
                    thread::sleep(Duration::from_millis(50));
                    interrupt.raise();
                });
                wait(&mut guest)
            });
            assert!(
                matches!(&outcome, Err(Error::Trap(trap)) if trap.kind() == TrapKind::Interrupted),
                "{outcome:?}"
            );
            interrupt.clear();
        }
    }
}
