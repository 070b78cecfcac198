//! The contents and the status of files, and the entries of folders.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::guest::*;

const APPEND: i64 = 1;

#[test]
fn a_file_is_read_and_written_at_its_position() {
    let folder = folder(&[]);
    let mut guest = Guest::within(&folder);
    let fd = guest.open("file", CREAT, READ | WRITE).unwrap();
    assert_eq!(call!(guest.fd_write(fd, Argument::Texts(&["ab", "", "cdef"]), OUT)), Ok(6));
    assert_eq!(call!(guest.fd_seek(fd, -5, 2, OUT)), Ok(1));
    let two_and_nine = [BUFFER | 2 << 32, (BUFFER + 3) | 9 << 32];
    assert_eq!(call!(guest.fd_read(fd, Argument::Words(&two_and_nine), 2, OUT)), Ok(5));
    assert_eq!(guest.text(BUFFER, 7), "bc\0def\0");
    assert_eq!(guest.read(fd, 9).unwrap(), "");
    assert_eq!(call!(guest.fd_seek(fd, -7, 1, OUT)), Err(EINVAL));
    assert_eq!(call!(guest.fd_seek(fd, -1, 0, OUT)), Err(EINVAL));
    assert_eq!(call!(guest.fd_seek(fd, 0, 3, OUT)), Err(EINVAL));
    assert_eq!(call!(guest.fd_seek(fd, 2, 1, OUT)), Ok(8));
    guest.write(fd, "!").unwrap();
    assert_eq!(entries(&folder), ["file = abcdef\0\0!"]);
}

#[test]
fn positioned_reads_and_writes_leave_the_position() {
    let folder = folder(&["file = abcdef"]);
    let mut guest = Guest::within(&folder);
    let fd = guest.open("file", 0, READ | WRITE).unwrap();
    guest.read(fd, 1).unwrap();
    assert_eq!(call!(guest.fd_pwrite(fd, Argument::Texts(&["X", "YZ"]), 4, OUT)), Ok(3));
    let two_and_nine = [BUFFER | 2 << 32, (BUFFER + 2) | 9 << 32];
    assert_eq!(call!(guest.fd_pread(fd, Argument::Words(&two_and_nine), 2, 3, OUT)), Ok(4));
    assert_eq!(guest.text(BUFFER, 4), "dXYZ");
    assert_eq!(call!(guest.fd_pwrite(fd, Argument::Texts(&["a", "b"]), -1, OUT)), Err(EINVAL));
    assert_eq!(call!(guest.fd_tell(fd, OUT)), Ok(1));
    assert_eq!(entries(&folder), ["file = abcdXYZ"]);
}

#[test]
fn appending_writes_at_the_end_until_it_is_switched_off() {
    let folder = folder(&["file = old"]);
    let mut guest = Guest::within(&folder);
    let fd = call!(guest.path_open(ROOT, 0, "file", TRUNC, WRITE, 0, APPEND, OUT)).unwrap();
    assert_eq!(call!(guest.fd_fdstat_get(fd, OUT)), Ok(FILE_TYPE | APPEND << 16));
    guest.write(fd, "ab").unwrap();
    call!(guest.fd_seek(fd, 0, 0, OUT)).unwrap();
    guest.write(fd, "cd").unwrap();
    call!(guest.fd_pwrite(fd, Argument::Texts(&["ef"]), 0, OUT)).unwrap();
    assert_eq!(call!(guest.fd_tell(fd, OUT)), Ok(4));
    call!(guest.fd_fdstat_set_flags(fd, 0)).unwrap();
    guest.write(fd, "E").unwrap();
    assert_eq!(entries(&folder), ["file = abcdEf"]);
}

#[test]
fn a_file_grows_shrinks_and_syncs() {
    let folder = folder(&["file = abcdef"]);
    let mut guest = Guest::within(&folder);
    let fd = guest.open("file", 0, WRITE).unwrap();
    call!(guest.fd_allocate(fd, 1, 2)).unwrap();
    assert_eq!(guest.status_of(fd).unwrap().size, 6);
    call!(guest.fd_filestat_set_size(fd, 2)).unwrap();
    call!(guest.fd_allocate(fd, 3, 1)).unwrap();
    assert_eq!([5, 6].map(|advice| call!(guest.fd_advise(fd, 0, 0, advice))), [Ok(0), Err(EINVAL)]);
    assert_eq!([fd, ROOT, 1].map(|fd| call!(guest.fd_sync(fd))), [Ok(0), Ok(0), Err(EINVAL)]);
    assert_eq!(call!(guest.fd_datasync(fd)), Ok(0));
    let read_only = guest.open("file", 0, READ).unwrap();
    assert_eq!(call!(guest.fd_filestat_set_size(read_only, 0)), Err(EINVAL));
    assert_eq!(entries(&folder), ["file = ab\0\0"]);
}

#[test]
fn the_status_is_the_hosts() {
    let folder = folder(&["file = text", "link -> file"]);
    let (mut guest, host) = (Guest::within(&folder), fs::metadata(folder.join("file")).unwrap());
    let expected = Status {
        identity: (host.dev() as i64, host.ino() as i64),
        file_type: FILE_TYPE,
        links: 1,
        size: 4,
        accessed: host.atime() * 1_000_000_000 + host.atime_nsec(),
        modified: host.mtime() * 1_000_000_000 + host.mtime_nsec(),
    };
    let fd = guest.open("link", 0, 0).unwrap();
    assert_eq!(guest.status_of(fd).unwrap(), expected);
    assert_eq!(guest.status(FOLLOW, "link").unwrap(), expected);
    assert_eq!(guest.status(NOFOLLOW, "link").unwrap().file_type, LINK_TYPE);
    assert_eq!(guest.status_of(ROOT), guest.status(NOFOLLOW, "."));
}

#[test]
fn each_time_is_set_or_left() {
    let [access, access_now, modification, modification_now] = [1, 2, 4, 8];
    let mut guest = Guest::within(&folder(&["file = text", "link -> file"]));
    let times = |status: Outcome<Status>| status.map(|it| (it.accessed, it.modified)).unwrap();
    let second = 1_000_000_000;
    for fd in [guest.open("file", 0, READ).unwrap(), ROOT] {
        call!(guest.fd_filestat_set_times(fd, second, 2 * second, access | modification)).unwrap();
        call!(guest.fd_filestat_set_times(fd, 9, 3 * second, modification)).unwrap();
        assert_eq!(call!(guest.fd_filestat_set_times(fd, 0, 0, access | access_now)), Err(EINVAL));
        assert_eq!(times(guest.status_of(fd)), (second, 3 * second));
    }
    call!(guest.path_filestat_set_times(ROOT, FOLLOW, "link", 4 * second, 0, access)).unwrap();
    call!(guest.path_filestat_set_times(ROOT, NOFOLLOW, "link", 0, 5 * second, modification)).unwrap();
    assert_eq!(times(guest.status(FOLLOW, "file")), (4 * second, 3 * second));
    assert_eq!(times(guest.status(NOFOLLOW, "link")).1, 5 * second);
    call!(guest.path_filestat_set_times(ROOT, FOLLOW, ".", 0, 0, modification_now)).unwrap();
    assert!(times(guest.status_of(ROOT)).1 > 1_000_000_000 * second);
}

/// The name, inode and type of each entry. `seen` is called between reads.
fn list(guest: &mut Guest, room: i64, mut seen: impl FnMut(&mut Guest, &str)) -> Vec<(String, i64, i64)> {
    let (mut found, mut cookie) = (Vec::new(), 0);
    loop {
        let (used, mut at) = (call!(guest.fd_readdir(ROOT, BUFFER, room, cookie, OUT)).unwrap(), 0);
        while let [next, inode, rest] = guest.words(BUFFER + at)
            && let (len, file_type) = (rest & 0xffff_ffff, rest >> 32)
            && at + 24 + len <= used
        {
            let name = guest.text(BUFFER + at + 24, len);
            seen(guest, &name);
            found.push((name, inode, file_type));
            (cookie, at) = (next, at + 24 + len);
        }
        if used < room {
            found.sort();
            return found;
        }
    }
}

#[test]
fn a_listing_is_the_same_through_any_buffer() {
    let mut guest = Guest::within(&folder(&["file = x", "inner/", "link -> file"]));
    let expected = [(".", "."), ("..", "."), ("file", "file"), ("inner", "inner"), ("link", "link")].map(
        |(name, path)| {
            let status = guest.status(NOFOLLOW, path).unwrap();
            (name.to_owned(), status.identity.1, status.file_type)
        },
    );
    for room in 29..150 {
        assert_eq!(list(&mut guest, room, |_, _| ()), expected, "{room}");
    }
    for room in [0, 1, 23, 24] {
        guest.memory(BUFFER, 32).fill(b'?');
        assert_eq!(call!(guest.fd_readdir(ROOT, BUFFER, room, 0, OUT)), Ok(room));
        assert_eq!(guest.text(BUFFER + room, 1), "?");
    }
    assert_eq!(call!(guest.fd_readdir(ROOT, BUFFER, 99, -1, OUT)), Ok(0));
}

#[test]
fn a_listing_misses_nothing_while_entries_are_removed() {
    let folder = folder(&[]);
    (0..300).for_each(|number| fs::write(folder.join(number.to_string()), "").unwrap());
    let mut guest = Guest::within(&folder);
    let removed = list(&mut guest, 100, |guest, name| _ = call!(guest.path_unlink_file(ROOT, name)));
    assert_eq!((removed.len(), list(&mut guest, 100, |_, _| ()).len()), (302, 2));
}
