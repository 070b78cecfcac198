//! The environment, random numbers and clocks, and what holds for every call.

use airloom::front::wasm::wasi::{Capture, Wasi};

use super::guest::*;

fn environment(wasi: Wasi) -> (i64, String) {
    let mut guest = Guest::new(wasi);
    let sizes = call!(guest.environ_sizes_get(OUT, OUT + 4)).unwrap();
    call!(guest.environ_get(OUT, BUFFER)).unwrap();
    (sizes & 0xffff_ffff, guest.text(BUFFER, sizes >> 32))
}

#[test]
fn the_environment_holds_only_what_was_granted() -> std::io::Result<()> {
    assert_eq!(environment(Wasi::new(["x"])), (0, String::new()));
    let wasi = Wasi::new(["x"]).env("A", "old")?.env("AB", "x=y")?.env("EMPTY", "")?.env("A", "new")?;
    assert_eq!(environment(wasi), (3, "AB=x=y\0EMPTY=\0A=new\0".to_owned()));
    Ok(())
}

#[test]
fn a_grant_that_the_program_would_misread_is_refused() {
    for (name, value) in [("", "x"), ("A=B", "x"), ("A\0", "x"), ("A", "x\0y")] {
        assert!(Wasi::new(["x"]).env(name, value).is_err(), "{name:?} {value:?}");
    }
    let folder = folder(&["file = x"]);
    for (host, guest) in [("missing", "/"), ("file", "/"), (".", ""), (".", "a\0")] {
        assert!(Wasi::new(["x"]).dir(folder.join(host), guest).is_err(), "{host:?} {guest:?}");
    }
}

#[test]
fn random_numbers_fill_their_buffer_and_no_more() {
    let mut guest = Guest::new(Wasi::new(["x"]));
    let draws = [(); 2].map(|()| {
        call!(guest.random_get(BUFFER, 4096)).unwrap();
        guest.words::<513>(BUFFER)
    });
    assert!((0..512).all(|index| draws[0][index] != draws[1][index]));
    assert_eq!(draws[1][512], 0);
    assert_eq!(call!(guest.random_get(MEMORY_BYTES, 0)), Ok(0));
    assert_eq!(call!(guest.random_get(MEMORY_BYTES, 1)), Err(EFAULT));
}

#[test]
fn the_monotonic_and_processor_clocks_advance() {
    let mut guest = Guest::new(Wasi::new(["x"]));
    for clock in 1..4 {
        assert_eq!(call!(guest.clock_res_get(clock, OUT)), Ok(1));
        let start = call!(guest.clock_time_get(clock, 0, OUT)).unwrap();
        assert!((0..1_000_000).any(|_| call!(guest.clock_time_get(clock, 0, OUT)).unwrap() > start));
    }
    assert_eq!(call!(guest.clock_res_get(4, OUT)), Err(EINVAL));
}

#[test]
fn a_program_can_yield_but_has_no_signals() {
    let mut guest = Guest::new(Wasi::new(["x"]));
    assert_eq!(call!(guest.sched_yield()), Ok(0));
    assert_eq!(call!(guest.proc_raise(9)), Err(ENOSYS));
}

#[test]
fn a_call_with_nowhere_to_put_its_result_has_no_effect() {
    let folder = folder(&["file = text"]);
    let mut guest = Guest::within(&folder);
    let (fd, nowhere) = (guest.open("file", 0, READ).unwrap(), MEMORY_BYTES - 3);
    assert_eq!(call!(guest.path_open(ROOT, 0, "file", TRUNC, WRITE, 0, 0, nowhere)), Err(EFAULT));
    assert_eq!(call!(guest.fd_seek(fd, 2, 0, nowhere)), Err(EFAULT));
    assert_eq!(call!(guest.fd_read(fd, Argument::Texts(&["..."]), nowhere)), Err(EFAULT));
    assert_eq!(guest.read(fd, 9).unwrap(), "text");
}

#[test]
fn no_arguments_make_a_call_trap() {
    const EDGES: [i64; 13] = [0, 0, 1, 1, 2, 3, 3, 4, 8, 65535, 65536, -1, i64::MIN];
    let folder = folder(&["file = text"]);
    let mut random = fastrand::Rng::with_seed(1);
    // These two could sleep, or fill the disk.
    let is_harmless = |name: &str| !["poll_oneoff", "fd_allocate"].contains(&name);
    let calls = CALLS.split_whitespace().map(|call| call.split_once(':').unwrap());
    for (name, letters) in calls.filter(|(name, _)| is_harmless(name)) {
        let wasi =
            Wasi::new(["x"]).stdin(&b"input"[..]).stdout(Capture::default()).stderr(Capture::default());
        let mut guest = Guest::new(wasi.dir(&folder, "/").unwrap());
        guest.open("file", 0, READ | WRITE).unwrap();
        for _ in 0..500 {
            let words: Vec<i64> = letters.bytes().map(|_| random.choice(EDGES).unwrap()).collect();
            let outcome = guest.call(name, &Vec::from_iter(words.iter().map(|&word| word.into())));
            assert!(outcome.is_ok(), "{name}{words:?} gives {outcome:?}");
        }
    }
}
